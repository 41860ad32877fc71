/* SPDX-License-Identifier: MIT */
/* One ONNX node while it is lowered: its operands, attributes and results. */
#ifndef BZ_ONNX_CALL_H
#define BZ_ONNX_CALL_H

#include "base/error.h"
#include "compiler/compose/arithmetic.h"
#include "compiler/onnx/scope.h"

struct bz_onnx_call {
	struct bz_builder *builder;
	struct bz_onnx_scope *scope;
	const struct bz_onnx_node *node;
	int64_t opset;
	int variant; /* from the operator's table entry */

	/* NULL where one is left out. There is room for all that the operator can have. */
	struct bz_value **inputs, **outputs;
	size_t input_count, output_count; /* as the node lists them */
	bool dequantises; /* The lowering sets this for DequantizeLinear: see qdq.h. */
	bool has_nibbles; /* some input is a 4-bit constant */
};

/* NULL if it is absent; raises if it has another type. */
const struct bz_onnx_attribute *bz_onnx_attribute(const struct bz_onnx_call *call, const char *name,
						  enum bz_onnx_attribute_type type);

int64_t bz_onnx_int(const struct bz_onnx_call *call, const char *name, int64_t fallback);
int64_t bz_onnx_required_int(const struct bz_onnx_call *call, const char *name);
float bz_onnx_float(const struct bz_onnx_call *call, const char *name, float fallback);

/* The position of a string attribute among @choices, which end with NULL. Absent gives zero. */
int bz_onnx_choice(const struct bz_onnx_call *call, const char *name, const char *const *choices);

/* The attribute "axis", resolved for @rank axes. */
int bz_onnx_axis(const struct bz_onnx_call *call, int64_t fallback, int rank);

/* An attribute that counts something, and so is positive. A @fallback of zero requires it. */
int64_t bz_onnx_count(const struct bz_onnx_call *call, const char *name, int64_t fallback);

/* The element type in attribute @name. */
enum braze_dtype bz_onnx_type(const struct bz_onnx_call *call, const char *name,
			      enum braze_dtype fallback);

/* Whether the node has a name for output @index. */
bool bz_onnx_wants(const struct bz_onnx_call *call, size_t index);

/* Input @index, or NULL, once it is required to have @rank axes. */
struct bz_value *bz_onnx_input(const struct bz_onnx_call *call, size_t index, int rank);

/* Raises if the node has any input from @first on. */
void bz_onnx_refuse_inputs(const struct bz_onnx_call *call, size_t first);

/* A bit for each axis from @first to the last of @rank. */
static inline uint32_t bz_onnx_axes_from(int first, int rank)
{
	return (1u << rank) - (1u << first);
}

const struct bz_expr *bz_onnx_number(const struct bz_onnx_call *call, int64_t value);
void bz_onnx_require(const struct bz_onnx_call *call, const struct bz_expr *left,
		     enum bz_relation relation, const struct bz_expr *right);

/* Returns @size, once it is required to be possible. */
const struct bz_expr *bz_onnx_size(const struct bz_onnx_call *call, const struct bz_expr *size);

/* A tensor of one element, as a scalar. */
struct bz_value *bz_onnx_scalar(const struct bz_onnx_call *call, struct bz_value *x);

/* Makes two axes of @axis, the first of size @parts. */
struct bz_value *bz_onnx_divide_axis(const struct bz_onnx_call *call, struct bz_value *x, int axis,
				     int64_t parts);

#endif
