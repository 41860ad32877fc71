/* SPDX-License-Identifier: MIT */
/*
 * Sequences and optionals. The graph has only tensors, so these exist while a model is imported.
 *
 * A sequence whose length is known then is a list of values, and costs nothing. Any other is
 * packed into two tensors: its elements, padded to one shape and stacked, and an int64 row of sizes
 * for each. An element that has fewer axes than the rest has a size of -1 for those that it lacks.
 * An optional has a bool beside its contents.
 */
#ifndef BZ_COMPILER_ONNX_CONTAINER_H
#define BZ_COMPILER_ONNX_CONTAINER_H

#include "compiler/compose/compose.h"

/* So many tensors stand for one value at most. */
#define BZ_ONNX_MAX_PARTS 3

struct bz_onnx_container {
	/* It stands for the container among tensors, and is in no graph. It has the element type.
	 */
	struct bz_value handle;
	bool is_sequence;
	struct bz_value *present; /* This is NULL unless it is an optional. */

	/* These are the elements, unless `padded` is set. An optional tensor has one at most. */
	BZ_VEC(struct bz_value *) items;
	struct bz_value *padded, *shapes;
	uint32_t ragged; /* It has a bit for each axis on which an element may have been padded. */
};

/* What the values that meet after a branch, or at the start of a trip, have in common. */
struct bz_onnx_form {
	bool is_sequence, is_optional;
	enum braze_dtype dtype;
	bool has_elements;     /* If not, it is always empty, and no tensor stands for it. */
	struct bz_shape shape; /* This is that of an element. A size that may vary is NULL. */
};

/* Returns NULL if @value is a tensor, or NULL itself. */
const struct bz_onnx_container *bz_onnx_container(const struct bz_value *value);

/* Returns the handle of a copy of @container. */
struct bz_value *bz_onnx_contain(struct bz_builder *b, enum braze_dtype dtype,
				 struct bz_onnx_container container);

/* Returns a sequence of the @count @items, which it copies. */
struct bz_value *bz_onnx_sequence(struct bz_builder *b, enum braze_dtype dtype,
				  struct bz_value *const *items, size_t count);

/* Returns the contents of an optional, or any other @value itself. An empty one fails the run. */
struct bz_value *bz_onnx_unwrap(struct bz_builder *b, struct bz_value *value);

/* Returns the form of @value. Sizes with a symbol from atom number @limit on count as varying. */
struct bz_onnx_form bz_onnx_form_of(const struct bz_value *value, size_t limit);

/* Widens @form so that it also serves @other, and returns whether that changed it. */
bool bz_onnx_widen_form(struct bz_onnx_form *form, struct bz_onnx_form other);

/* Returns whether @form is that of a plain tensor. */
static inline bool bz_onnx_is_plain(const struct bz_onnx_form *form)
{
	return !form->is_sequence && !form->is_optional;
}

/* Stores the tensors that stand for @value in this @form, and returns their number. */
size_t bz_onnx_to_parts(struct bz_builder *b, struct bz_value *value,
			const struct bz_onnx_form *form, struct bz_value **parts);

/* This is the reverse. It advances *@parts past those that it takes. */
struct bz_value *bz_onnx_from_parts(struct bz_builder *b, const struct bz_onnx_form *form,
				    struct bz_value *const **parts);

/* Stacks two packed sequences of one form, each given as its parts, into @first. */
void bz_onnx_join_parts(struct bz_builder *b, struct bz_value **first,
			struct bz_value *const *second);

#endif
