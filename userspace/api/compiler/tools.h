/* SPDX-License-Identifier: MIT */
/*
 * The compiler's tools, for the command line. It is the one private header that a client of the
 * library may include. The calls that take an arena raise.
 */
#ifndef BZ_API_COMPILER_TOOLS_H
#define BZ_API_COMPILER_TOOLS_H

#include <braze/braze.h>

#include "base/arena.h"

/* Returns the text of the graph at @path after the comma-separated @passes, which may be NULL. */
const char *bz_tool_run_passes(struct bz_arena *arena, const char *path, const char *fusion,
			       const char *passes);

/* Returns the ONNX operators by family, as a table in Markdown. */
const char *bz_tool_list_operators(struct bz_arena *arena);

/* Returns the name of the GPU target whose code runs on all the others. */
const char *bz_tool_oldest_gpu_target(struct bz_arena *arena);

/* Reads an ONNX TensorProto. Its external data is found from @path. */
struct braze_tensor bz_tool_read_tensor_proto(struct bz_arena *arena, const char *path,
					      struct bz_span file);

/* Returns an element exactly, for a long double holds every value of every type. */
long double bz_tool_element(const struct braze_tensor *tensor, size_t index);

/* Returns an element as the text format spells it. */
const char *bz_tool_element_text(struct bz_arena *arena, const struct braze_tensor *tensor,
				 size_t index);

/* Sets element @index of @to to element @from_index of @from, as a cast converts it. */
void bz_tool_cast_element(const struct braze_tensor *to, size_t index,
			  const struct braze_tensor *from, size_t from_index);

/* It holds what the evaluator gives for a model's graph as it was before any pass. */
struct bz_reference {
	/* These are the graph's outputs, and after them each value that leaves a node of the file.
	 */
	struct braze_tensor *tensors;
	const char **nodes; /* They name what made each. */
	size_t count;

	struct bz_graph *graph;
	struct bz_onnx_source *onnx;
};

/* It says what to evaluate. */
struct bz_reference_input {
	const struct braze_model *model;
	const char *path;		    /* The model was loaded from there. */
	const struct braze_tensor *tensors; /* They have their names, and are not changed. */
	size_t count;
	const struct braze_dim *sizes; /* The graph is made for just these. */
	size_t size_count;
};

struct bz_reference bz_tool_evaluate(struct bz_arena *arena,
				     const struct bz_reference_input *input);

/* Tells whether the value of input @name is built into the graph, which then has no such input. */
bool bz_tool_is_built_in(const struct bz_reference *reference, const char *name);

/* Compiles the graph with all of the reference's tensors as outputs. It can be called only once. */
struct braze_error *bz_tool_compile_reference(const struct bz_reference *reference,
					      const struct braze_options *options,
					      struct braze_model **model);

#endif
