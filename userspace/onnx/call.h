/* SPDX-License-Identifier: MIT */
/* One ONNX node while it is lowered: its operands, attributes and results. */
#ifndef BZ_ONNX_CALL_H
#define BZ_ONNX_CALL_H

#include "base/error.h"
#include "graph/compose.h"
#include "onnx/proto.h"

struct bz_onnx_call {
	struct bz_builder *builder;
	const struct bz_onnx_node *node;
	int64_t opset;
	int variant; /* from the operator's table entry */

	/* NULL where one is left out. There is room for all that the operator can have. */
	struct bz_value **inputs, **outputs;
	size_t input_count, output_count; /* as the node lists them */
};

/* Integers that are known while compiling, at least as expressions. */
struct bz_onnx_list {
	const struct bz_expr *const *items; /* NULL if the list is absent */
	size_t count;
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

/* The elements of @value, of any type, if they are whole numbers that are known. */
struct bz_onnx_list bz_onnx_known_integers(const struct bz_onnx_call *call,
					   const struct bz_value *value);

/*
 * The list @name: input number @input, or the attribute that it was in older opsets. Raises if it
 * depends on the data of a run.
 */
struct bz_onnx_list bz_onnx_list(const struct bz_onnx_call *call, const char *name, size_t input);
struct bz_onnx_list bz_onnx_required_list(const struct bz_onnx_call *call, const char *name,
					  size_t input);
_Noreturn void bz_onnx_raise_dynamic(const struct bz_onnx_call *call, const char *name,
				     size_t input);

/* An item of the list @name that must not depend on symbolic sizes either. */
int64_t bz_onnx_fixed(const struct bz_expr *item, const char *name);

/* Resolves distinct @axes for @rank axes: returns a bit for each, and lists them in any @order. */
uint32_t bz_onnx_axes(struct bz_onnx_list axes, int rank, int *order);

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

#endif
