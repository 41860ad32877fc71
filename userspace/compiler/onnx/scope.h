/* SPDX-License-Identifier: MIT */
/* The names of one ONNX graph or function, and the walk that lowers its nodes. */
#ifndef BZ_ONNX_SCOPE_H
#define BZ_ONNX_SCOPE_H

#include "compiler/onnx/import.h"
#include "compiler/onnx/proto.h"
#include "compiler/onnx/tensor.h"

/* What all scopes of a model share. */
struct bz_onnx_importer {
	struct bz_onnx_source *source;
	struct bz_onnx_model model;
	struct bz_onnx_files files;
	struct bz_value *seed; /* This is the input BZ_ONNX_SEED, once it is needed. */
	size_t lowered_nodes;
	size_t input_atoms; /* The symbols of the inputs are among so many first atoms. */
	bool has_new_pin;
	struct bz_map unrounded; /* It maps value ids to their float32 forms. See float16.h. */
	struct bz_map tables; /* It names sliced constants, by the slice's end and their length. */
	struct bz_map dequantised; /* It is keyed by value id. See qdq.h. */
};

struct bz_onnx_scope {
	struct bz_onnx_importer *importer;
	struct bz_onnx_scope *outer;
	struct bz_builder builder;
	int64_t opset;
	int depth;

	/*
	 * Within a function, these are the caller's attributes and the function's default values.
	 */
	const bz_onnx_attributes *arguments, *defaults;
	bool is_function; /* A function sees no outer names. */

	struct bz_value *trip; /* In the body of a loop, this is its counter. */
	struct bz_map definitions;
	/* It has the symbols that elements of values have been made into. */
	struct bz_map measures;
};

/* These raise past the limits on functions and subgraphs. */
void bz_onnx_check_depth(int depth);
void bz_onnx_check_expansion(size_t nodes);

/* Returns a scope for a subgraph of a node in @outer. @builder makes the subgraph's nodes. */
struct bz_onnx_scope bz_onnx_scope_inside(struct bz_onnx_scope *outer,
					  const struct bz_builder *builder);

/* These raise if a name is taken. An initializer is read on first use. */
void bz_onnx_define(struct bz_onnx_scope *scope, const char *name, struct bz_value *value);
void bz_onnx_define_initializers(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph);

/*
 * Returns whether @name is an initializer of @scope. If so, reads it into @tensor and frees the
 * name.
 */
bool bz_onnx_take_initializer(struct bz_onnx_scope *scope, const char *name,
			      struct bz_onnx_tensor *tensor);

struct bz_value *bz_onnx_value_named(struct bz_onnx_scope *scope, const char *name);

void bz_onnx_lower_nodes(struct bz_onnx_scope *scope, const struct bz_onnx_graph *graph);

/* Lowers @graph with @inputs, of which it must take @count. Returns its outputs. */
struct bz_value **bz_onnx_lower_subgraph(struct bz_onnx_scope *scope,
					 const struct bz_onnx_graph *graph,
					 struct bz_value *const *inputs, size_t count);

#endif
