/* SPDX-License-Identifier: MIT */
/* The operators that braze imports. Each family keeps its table beside its lowerings. */
#ifndef BZ_ONNX_OPERATORS_H
#define BZ_ONNX_OPERATORS_H

#include "compiler/onnx/list.h"

#define BZ_ONNX_OLDEST_OPSET 7
#define BZ_ONNX_NEWEST_OPSET 29

/* No operator but a variadic one has more inputs or outputs. */
#define BZ_ONNX_MAX_ARITY 17

enum bz_onnx_precision {
	BZ_ONNX_AS_GIVEN,
	/* 16-bit float inputs arrive as float32, and the first output is rounded back. */
	BZ_ONNX_WIDENED,
	BZ_ONNX_ALL_WIDENED, /* Every output is rounded back. */
	BZ_ONNX_INT4,	     /* int4 constants arrive as 8-bit values. */
	BZ_ONNX_CAST,	     /* It really rounds: see float16.h. */
	/* It does no arithmetic of its own, and its inputs may be sequences or optionals. */
	BZ_ONNX_PASSES_ON,
};

struct bz_onnx_operator {
	/* It has its domain and a dot before it, if there is one. NULL ends a table. */
	const char *name;
	int required_inputs;
	int most_inputs; /* If this is BZ_VARIADIC and any input is required, all are. */

	/* Returns the first output, and stores any others in the call. */
	struct bz_value *(*lower)(struct bz_onnx_call *call);
	int selector; /* It tells apart the operators that share a lowering. */
	enum bz_onnx_precision precision;
};

struct bz_onnx_family {
	const char *title;
	const struct bz_onnx_operator *operators;
};

extern const struct bz_onnx_operator bz_onnx_activations[], bz_onnx_attention[],
	bz_onnx_containers[], bz_onnx_control[], bz_onnx_retired[], bz_onnx_fused_layers[],
	bz_onnx_elementwise[], bz_onnx_functions[], bz_onnx_indexing[], bz_onnx_layouts[],
	bz_onnx_losses[], bz_onnx_transformer_layers[], bz_onnx_normalisations[], bz_onnx_orders[],
	bz_onnx_packing[], bz_onnx_matmuls[], bz_onnx_qlinear[], bz_onnx_quantised[],
	bz_onnx_random[], bz_onnx_recurrent[], bz_onnx_reductions[], bz_onnx_sampling[],
	bz_onnx_scatters[], bz_onnx_signals[], bz_onnx_sources[], bz_onnx_windows[];

/* This lists every family. One without a title ends the list. */
extern const struct bz_onnx_family bz_onnx_families[];

/* Returns the operator of @node, or NULL if braze lacks it. */
const struct bz_onnx_operator *bz_onnx_find_operator(const struct bz_onnx_node *node);

/*
 * Returns the first output of the standard operator @name on the @count @inputs, for a lowering
 * that has it as a step. It gets these @attributes, or for NULL those of @call.
 */
struct bz_value *bz_onnx_apply(const struct bz_onnx_call *call, const char *name,
			       const bz_onnx_attributes *attributes, struct bz_value *const *inputs,
			       size_t count);

typedef BZ_VEC(struct bz_span) bz_onnx_tensors;

/*
 * Walks @graph and all that it calls, and returns their TensorProtos. If braze lacks any of their
 * operators, it raises one error that counts them all.
 */
bz_onnx_tensors bz_onnx_survey(struct bz_arena *arena, const struct bz_onnx_model *model,
			       const struct bz_onnx_graph *graph);

#endif
