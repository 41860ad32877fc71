// SPDX-License-Identifier: MIT
#include "compiler/onnx/container.h"

#include "base/error.h"
#include "compiler/compose/arithmetic.h"
#include "compiler/compose/index.h"

/* No value of a graph has this id, so the tables that are keyed by id hold nothing for a handle. */
#define HANDLE SIZE_MAX

static const struct bz_expr *number(struct bz_builder *b, int64_t value)
{
	return bz_expr_int(&b->graph->exprs, value);
}

const struct bz_onnx_container *bz_onnx_container(const struct bz_value *value)
{
	return value && value->id == HANDLE ? (const struct bz_onnx_container *)value : NULL;
}

struct bz_value *bz_onnx_contain(struct bz_builder *b, enum braze_dtype dtype,
				 struct bz_onnx_container container)
{
	container.handle = (struct bz_value){ HANDLE, .dtype = dtype };
	return bz_memdup(b->graph->arena, &container, sizeof(container));
}

struct bz_value *bz_onnx_sequence(struct bz_builder *b, enum braze_dtype dtype,
				  struct bz_value *const *items, size_t count)
{
	struct bz_onnx_container sequence = { .is_sequence = true };

	for (size_t i = 0; i < count; i++) {
		if (bz_onnx_container(items[i]))
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "a sequence can hold only tensors");
		if (items[i]->dtype != dtype)
			bz_raise(BRAZE_ERROR_MODEL, "a sequence of %s cannot hold %s",
				 bz_dtypes[dtype].name, bz_dtypes[items[i]->dtype].name);
		bz_vec_push(b->graph->arena, &sequence.items, items[i]);
	}
	return bz_onnx_contain(b, dtype, sequence);
}

struct bz_value *bz_onnx_unwrap(struct bz_builder *b, struct bz_value *value)
{
	static const char rule[] = "optional input must have an element";
	const struct bz_onnx_container *optional = bz_onnx_container(value);
	struct bz_onnx_container sequence;

	if (!optional || !optional->present)
		return value;
	if (!optional->is_sequence) {
		if (!optional->items.count)
			bz_raise(BRAZE_ERROR_MODEL, "the optional is always empty");
		return bz_compose_checked(b, optional->items.items[0], optional->present, rule);
	}
	sequence = *optional;
	sequence.present = NULL;
	if (sequence.padded)
		sequence.padded = bz_compose_checked(b, sequence.padded, optional->present, rule);
	return bz_onnx_contain(b, value->dtype, sequence);
}

static bool widen_shape(struct bz_onnx_form *form, const struct bz_shape *other)
{
	struct bz_shape *shape = &form->shape;
	bool changed = !form->has_elements || other->rank > shape->rank;

	if (!form->has_elements)
		*shape = *other;
	form->has_elements = true;
	while (shape->rank < other->rank)
		bz_shape_append(shape, NULL);
	for (int axis = 0; axis < shape->rank; axis++) {
		if (axis < other->rank && other->dims[axis] == shape->dims[axis])
			continue;
		changed |= shape->dims[axis] != NULL;
		shape->dims[axis] = NULL;
	}
	return changed;
}

struct bz_onnx_form bz_onnx_form_of(const struct bz_value *value, size_t limit)
{
	const struct bz_onnx_container *container = bz_onnx_container(value);
	struct bz_onnx_form form = { .dtype = value->dtype };

	if (!container) {
		widen_shape(&form, &value->shape);
	} else if (container->padded) {
		const struct bz_shape *stack = &container->padded->shape;

		form.has_elements = true;
		for (int axis = 0; axis < stack->rank - 1; axis++)
			bz_shape_append(&form.shape, container->ragged >> axis & 1 ?
							     NULL :
							     stack->dims[1 + axis]);
	} else {
		bz_vec_each(item, &container->items)
			widen_shape(&form, &(*item)->shape);
	}
	form.is_sequence = container && container->is_sequence;
	form.is_optional = container && container->present;
	for (int axis = 0; axis < form.shape.rank; axis++)
		if (form.shape.dims[axis] && !bz_expr_predates(form.shape.dims[axis], limit))
			form.shape.dims[axis] = NULL;
	return form;
}

bool bz_onnx_widen_form(struct bz_onnx_form *form, struct bz_onnx_form other)
{
	bool changed = other.is_optional && !form->is_optional;

	if (form->is_sequence != other.is_sequence)
		bz_raise(BRAZE_ERROR_MODEL,
			 "a value is a sequence on one path, but not on another");
	if (form->dtype != other.dtype)
		bz_raise(BRAZE_ERROR_MODEL, "a value is %s on one path, but %s on another",
			 bz_dtypes[form->dtype].name, bz_dtypes[other.dtype].name);
	form->is_optional |= other.is_optional;
	return (other.has_elements && widen_shape(form, &other.shape)) || changed;
}

/* Pads the @stacks to one shape but for their first axes, and joins them on those. */
static struct bz_value *join_padded(struct bz_builder *b, struct bz_value **stacks, size_t count)
{
	for (int axis = 1; axis < stacks[0]->shape.rank; axis++) {
		const struct bz_expr *widest = stacks[0]->shape.dims[axis];

		for (size_t i = 1; i < count; i++)
			widest = bz_expr_max(widest, stacks[i]->shape.dims[axis]);
		for (size_t i = 0; i < count; i++)
			if (stacks[i]->shape.dims[axis] != widest)
				stacks[i] = bz_compose_pad_axis(b, stacks[i], axis, number(b, 0),
								widest, (union bz_scalar){ 0 });
	}
	return count == 1 ? stacks[0] : bz_build_concat(b, stacks, count, 0);
}

void bz_onnx_join_parts(struct bz_builder *b, struct bz_value **first,
			struct bz_value *const *second)
{
	for (size_t i = 0; i < 2; i++)
		first[i] = join_padded(b, (struct bz_value *[]){ first[i], second[i] }, 2);
}

static struct bz_value *with_rank(struct bz_builder *b, struct bz_value *x, int rank)
{
	struct bz_shape shape = x->shape;

	while (shape.rank < rank)
		bz_shape_append(&shape, number(b, 1));
	return bz_compose_reshape(b, x, &shape);
}

/* Returns what stands in for an element where there is none, after the axes in @shape. */
static struct bz_value *blank(struct bz_builder *b, const struct bz_onnx_form *form,
			      struct bz_shape shape)
{
	for (int axis = 0; axis < form->shape.rank; axis++)
		bz_shape_append(&shape, form->shape.dims[axis] ?: number(b, 0));
	return bz_zeros(b, form->dtype, &shape);
}

static void pack_items(struct bz_builder *b, const struct bz_onnx_container *sequence,
		       const struct bz_onnx_form *form, struct bz_value **parts)
{
	size_t count = sequence->items.count, rank = (size_t)form->shape.rank;
	struct bz_shape table = { 2, { number(b, (int64_t)count), number(b, (int64_t)rank) } };
	const struct bz_expr **sizes =
		bz_new_array(b->graph->arena, const struct bz_expr *, count *rank);
	struct bz_value **stacks = bz_new_array(b->graph->arena, struct bz_value *, count);

	for (size_t i = 0; i < count; i++) {
		struct bz_value *item = sequence->items.items[i];

		for (int axis = 0; axis < (int)rank; axis++)
			sizes[i * rank + axis] =
				axis < item->shape.rank ? item->shape.dims[axis] : number(b, -1);
		stacks[i] = bz_compose_unsqueeze(b, with_rank(b, item, (int)rank), 0);
	}
	parts[0] = count ? join_padded(b, stacks, count) :
			   blank(b, form, (struct bz_shape){ 1, { table.dims[0] } });
	parts[1] =
		count && rank ? bz_build_sizes(b, &table, sizes) : bz_zeros(b, BRAZE_INT64, &table);
}

static void pack(struct bz_builder *b, const struct bz_onnx_container *sequence,
		 const struct bz_onnx_form *form, struct bz_value **parts)
{
	int rank = form->shape.rank;

	if (!sequence->padded) {
		pack_items(b, sequence, form, parts);
		return;
	}
	parts[0] = with_rank(b, sequence->padded, 1 + rank);
	parts[1] = sequence->shapes;
	if (parts[0] != sequence->padded)
		parts[1] = bz_compose_pad_axis(b, parts[1], 1, number(b, 0), number(b, rank),
					       (union bz_scalar){ .integer = -1 });
}

size_t bz_onnx_to_parts(struct bz_builder *b, struct bz_value *value,
			const struct bz_onnx_form *form, struct bz_value **parts)
{
	const struct bz_onnx_container *container = bz_onnx_container(value);
	const struct bz_shape scalar = { 0 };
	size_t count = form->has_elements ? 1 + form->is_sequence : 0;

	if (count && !container)
		parts[0] = value;
	else if (count && form->is_sequence)
		pack(b, container, form, parts);
	else if (count)
		parts[0] =
			container->items.count ? container->items.items[0] : blank(b, form, scalar);
	if (form->is_optional)
		parts[count++] = container && container->present ?
					 container->present :
					 bz_compose_splat(b, BRAZE_BOOL, &scalar,
							  (union bz_scalar){ .natural = true });
	return count;
}

struct bz_value *bz_onnx_from_parts(struct bz_builder *b, const struct bz_onnx_form *form,
				    struct bz_value *const **parts)
{
	struct bz_onnx_container container = { .is_sequence = form->is_sequence };

	if (bz_onnx_is_plain(form))
		return *(*parts)++;
	if (form->has_elements && form->is_sequence) {
		container.padded = *(*parts)++;
		container.shapes = *(*parts)++;
		for (int axis = 0; axis < form->shape.rank; axis++)
			container.ragged |= (uint32_t)!form->shape.dims[axis] << axis;
	} else if (form->has_elements) {
		bz_vec_push(b->graph->arena, &container.items, *(*parts)++);
	}
	if (form->is_optional && !form->has_elements && !form->is_sequence) {
		/* A constant lets a branch on it be chosen at once. */
		container.present = bz_zeros(b, BRAZE_BOOL, &(*(*parts)++)->shape);
	} else if (form->is_optional) {
		container.present = *(*parts)++;
	}
	return bz_onnx_contain(b, form->dtype, container);
}
