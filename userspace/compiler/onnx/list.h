/* SPDX-License-Identifier: MIT */
/*
 * The integers that shape an operator: sizes, bounds and axes. Most follow from constants and
 * shapes. Of the rest, a size becomes a symbol that takes its value during the run; what sets a
 * rank or an axis pins the inputs that it follows from (see import.h).
 */
#ifndef BZ_ONNX_LIST_H
#define BZ_ONNX_LIST_H

#include "compiler/onnx/call.h"

struct bz_onnx_list {
	const struct bz_expr **items; /* This is NULL if the list is absent. */
	size_t count;
	/* The list was read from this input. It is NULL for an attribute. */
	struct bz_value *value;
};

/*
 * Returns element @index of @value, of any type, if it is a known integer. Otherwise returns NULL.
 */
const struct bz_expr *bz_onnx_known_item(const struct bz_onnx_call *call,
					 const struct bz_value *value, size_t index);

/*
 * Returns the list @name, from input number @input or from the attribute that it was in older
 * opsets. Items that depend on the data of a run are NULL.
 */
struct bz_onnx_list bz_onnx_partial_list(const struct bz_onnx_call *call, const char *name,
					 size_t input);

/* Returns item @index of @list as an int64 scalar. */
struct bz_value *bz_onnx_item_value(const struct bz_onnx_call *call, struct bz_onnx_list list,
				    size_t index);

/*
 * These return complete lists. The first makes a symbol of each item from data, and items cannot be
 * negative. The second pins the inputs behind such items.
 */
struct bz_onnx_list bz_onnx_sizes(const struct bz_onnx_call *call, const char *name, size_t input);
struct bz_onnx_list bz_onnx_list(const struct bz_onnx_call *call, const char *name, size_t input);

/* It stands for the input number of a list that is only an attribute. */
#define BZ_ONNX_ATTRIBUTE SIZE_MAX

/* Returns @list, unless it is absent. */
struct bz_onnx_list bz_onnx_present(struct bz_onnx_list list, const char *name);

/*
 * Returns the one item of @list, or @default_value if it is absent. Without that, it must be
 * present.
 */
const struct bz_expr *bz_onnx_only_item(struct bz_onnx_list list, const char *name,
					const struct bz_expr *default_value);

/* Returns the sizes in @list as a shape. */
struct bz_shape bz_onnx_shape(const struct bz_onnx_call *call, struct bz_onnx_list list);

/* Returns whether element @index of the float @value is a constant, and if so stores it. */
bool bz_onnx_known_float(const struct bz_onnx_call *call, const struct bz_value *value,
			 size_t index, double *element);

/* Returns whether input @input follows from constants and from lists of integers or bools. */
bool bz_onnx_follows_from_flags(const struct bz_onnx_call *call, size_t input);

/* Ends the import, asking for the pins that would make input @input known, if any would. */
_Noreturn void bz_onnx_raise_unknown(const struct bz_onnx_call *call, const char *name,
				     size_t input);

/*
 * Returns an item of the list @name as a number. If it is symbolic, the error asks for fixed sizes.
 */
int64_t bz_onnx_fixed(const struct bz_expr *item, const char *name);

/* Resolves distinct @axes for @rank axes: returns a bit for each, and lists them in any @order. */
uint32_t bz_onnx_axes(struct bz_onnx_list axes, int rank, int *order);

#endif
