/* SPDX-License-Identifier: MIT */
/* The state of one ONNX node while it is lowered: its operands, attributes and results. */
#ifndef BZ_ONNX_CALL_H
#define BZ_ONNX_CALL_H

#include "base/error.h"
#include "compiler/compose/arithmetic.h"
#include "compiler/onnx/container.h"
#include "compiler/onnx/scope.h"

struct bz_onnx_call {
	struct bz_builder *builder;
	struct bz_onnx_scope *scope;
	const struct bz_onnx_node *node;
	int64_t opset;
	int selector; /* It comes from the operator's table entry. */

	/*
	 * An entry is NULL where the node leaves it out. The arrays hold all that the operator can
	 * have.
	 */
	struct bz_value **inputs, **outputs;
	size_t input_count, output_count; /* The node lists so many. */
	bool has_int4;			  /* Some input is an int4 constant. */
	bool dequantises; /* The lowering sets this for DequantizeLinear: see qdq.h. */
};

/* Returns the attribute @name, or NULL if it is absent. Raises if it has another type. */
const struct bz_onnx_attribute *bz_onnx_attribute(const struct bz_onnx_call *call, const char *name,
						  enum bz_onnx_attribute_type type);

int64_t bz_onnx_int(const struct bz_onnx_call *call, const char *name, int64_t default_value);
int64_t bz_onnx_required_int(const struct bz_onnx_call *call, const char *name);
float bz_onnx_float(const struct bz_onnx_call *call, const char *name, float default_value);

/*
 * Returns the position of a string attribute among @choices, which end with NULL. The default is
 * the first.
 */
int bz_onnx_choice(const struct bz_onnx_call *call, const char *name, const char *const *choices);

/* Returns the attribute "axis", resolved for @rank axes. */
int bz_onnx_axis(const struct bz_onnx_call *call, int64_t default_value, int rank);

/*
 * Returns an attribute that must be positive. If @default_value is zero, the attribute is required.
 */
int64_t bz_onnx_count(const struct bz_onnx_call *call, const char *name, int64_t default_value);

/* Returns the element type in attribute @name. */
enum braze_dtype bz_onnx_type(const struct bz_onnx_call *call, const char *name,
			      enum braze_dtype default_value);

/* Returns whether the node has a name for output @index. */
bool bz_onnx_wants(const struct bz_onnx_call *call, size_t index);

/* Returns input @index, or NULL. Raises unless it has @rank axes. */
struct bz_value *bz_onnx_input(const struct bz_onnx_call *call, size_t index, int rank);

/* Returns input @index, or NULL. Raises if it is a sequence or an optional. */
struct bz_value *bz_onnx_tensor_input(const struct bz_onnx_call *call, size_t index);

/* Raises unless input @index is a sequence, or an optional one. */
const struct bz_onnx_container *bz_onnx_sequence_input(const struct bz_onnx_call *call,
						       size_t index);

/* Raises if the node has any input from @first on. */
void bz_onnx_refuse_inputs(const struct bz_onnx_call *call, size_t first);

/* Returns a bit for each axis from @first to the last of @rank. */
static inline uint32_t bz_onnx_axes_from(int first, int rank)
{
	return (1u << rank) - (1u << first);
}

const struct bz_expr *bz_onnx_number(const struct bz_onnx_call *call, int64_t value);
void bz_onnx_require(const struct bz_onnx_call *call, const struct bz_expr *left,
		     enum bz_relation relation, const struct bz_expr *right);

/*
 * Returns whether the lowering may guard against a rare but valid case, because that makes the code
 * faster. If so, a run that fails a guard tries the general import, in which this returns false.
 */
bool bz_onnx_may_assume(const struct bz_onnx_call *call);

/* Returns whether the shapes of the model's inputs do not suffice to work @size out. */
bool bz_onnx_is_from_data(const struct bz_onnx_call *call, const struct bz_expr *size);

/* Returns @size, behind a guard that it is not negative. */
const struct bz_expr *bz_onnx_size(const struct bz_onnx_call *call, const struct bz_expr *size);

/* Reshapes a tensor of one element to a scalar. */
struct bz_value *bz_onnx_scalar(const struct bz_onnx_call *call, struct bz_value *x);

/* Makes two axes of @axis, the first of size @parts. */
struct bz_value *bz_onnx_divide_axis(const struct bz_onnx_call *call, struct bz_value *x, int axis,
				     int64_t parts);

#endif
