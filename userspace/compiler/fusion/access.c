// SPDX-License-Identifier: MIT
#include "compiler/fusion/access.h"

#include "compiler/ir/broadcast.h"

struct bz_access bz_access_walk(struct bz_space *space, struct bz_loop *loop,
				const struct bz_shape *shape)
{
	struct bz_access access = { .shape = shape };

	for (int i = 0; i < shape->rank; i++)
		access.index[i] = bz_expr_is(shape->dims[i], 1) ?
					  bz_expr_int(space->exprs, 0) :
					  bz_loop_add_axis(space, loop, shape->dims[i])->symbol;
	return access;
}

static const struct bz_expr *substitute_strides(const struct bz_space *space,
						const struct bz_expr *offset)
{
	struct bz_linear linear;

	bz_index_linear(offset, &linear);
	offset = linear.base;
	for (const struct bz_stride *s = linear.strides; s < linear.strides + linear.count; s++) {
		const struct bz_expr *step = s->step, *rest;

		bz_vec_each(substitution, &space->substitutions) {
			/* A broadcast's step of 0 may become 1 only where all of its terms do. */
			if (!bz_expr_is(bz_expr_divide(linear.base, substitution->from, &rest), 0))
				continue;
			step = bz_expr_divide(step, substitution->from, &rest);
			step = bz_expr_add(rest, bz_expr_mul(step, substitution->to));
		}
		offset = bz_expr_add(offset, bz_expr_mul(step, s->axis->symbol));
	}
	return offset;
}

const struct bz_expr *bz_access_offset(struct bz_space *space, const struct bz_access *access)
{
	const struct bz_expr *offset = bz_expr_int(space->exprs, 0);

	for (int i = 0; i < access->shape->rank; i++)
		offset = bz_expr_add(bz_expr_mul(offset, access->shape->dims[i]), access->index[i]);
	return space->substitutions.count ? substitute_strides(space, offset) :
					    bz_index_update(offset);
}

bool bz_access_equal(struct bz_space *space, const struct bz_access *a, const struct bz_access *b)
{
	const struct bz_condition *x = a->condition, *y = b->condition;

	for (; x && y; x = x->outer, y = y->outer)
		if (bz_index_update(x->slack) != bz_index_update(y->slack))
			return false;
	/* An axis of no elements takes those before it out of the offset. */
	if (bz_expr_is(bz_shape_elements(space->exprs, a->shape), 0))
		for (int i = 0; i < BZ_MIN(a->shape->rank, b->shape->rank); i++)
			if (bz_index_update(a->index[i]) != bz_index_update(b->index[i]))
				return false;
	return x == y && bz_access_offset(space, a) == bz_access_offset(space, b);
}

/* Returns *@offset modulo @size and leaves the quotient there, or NULL if neither is linear. */
static const struct bz_expr *peel(struct bz_space *space, const struct bz_expr **offset,
				  const struct bz_expr *size)
{
	const struct bz_expr *rest;
	struct bz_linear linear;

	bz_index_linear(*offset, &linear);
	for (size_t i = 0; i < linear.count; i++) {
		const struct bz_expr *steps = bz_expr_divide(size, linear.strides[i].step, &rest);

		if (bz_expr_range(steps).high <= 0)
			steps = bz_expr_scale(steps, -1);
		if (bz_expr_is(rest, 0) && bz_expr_range(steps).low >= 0)
			bz_space_split(space, linear.strides[i].axis, steps);
	}
	*offset = bz_expr_divide(bz_index_update(*offset), size, &rest);
	if (bz_index_below(rest, size))
		return rest;

	/* A reversed axis of symbolic size leaves a remainder that is one whole size too low. */
	*offset = bz_expr_offset(*offset, -1);
	rest = bz_expr_add(rest, size);
	return bz_index_below(rest, size) ? rest : NULL;
}

/* The axes of a shape that are not 1. */
struct long_axes {
	int count;
	int axes[BRAZE_MAX_RANK];
};

static struct long_axes long_axes_of(const struct bz_shape *shape)
{
	struct long_axes list = { 0 };

	for (int i = 0; i < shape->rank; i++)
		if (!bz_expr_is(shape->dims[i], 1))
			list.axes[list.count++] = i;
	return list;
}

bool bz_access_reshape(struct bz_space *space, struct bz_access *access,
		       const struct bz_shape *shape)
{
	const struct bz_expr *zero = bz_expr_int(space->exprs, 0), *offset = zero;
	struct bz_access result = { .shape = shape,
				    .condition = access->condition,
				    .overlaps = access->overlaps };
	struct long_axes from = long_axes_of(access->shape), to = long_axes_of(shape);
	const struct bz_expr *const *old = access->shape->dims;
	int first = 0;

	if (bz_shape_equal(access->shape, shape))
		return true;
	if (bz_shape_elements(space->exprs, access->shape) !=
	    bz_shape_elements(space->exprs, shape))
		return false;
	for (int i = 0; i < shape->rank; i++)
		result.index[i] = zero;

	/* Axes that both shapes begin or end with keep their indices, whatever those are. */
	for (; first < BZ_MIN(from.count, to.count) &&
	       old[from.axes[first]] == shape->dims[to.axes[first]];
	     first++)
		result.index[to.axes[first]] = access->index[from.axes[first]];
	while (first < BZ_MIN(from.count, to.count) &&
	       old[from.axes[from.count - 1]] == shape->dims[to.axes[to.count - 1]])
		result.index[to.axes[--to.count]] = access->index[from.axes[--from.count]];

	for (int i = first; i < from.count; i++)
		offset = bz_expr_add(bz_expr_mul(offset, old[from.axes[i]]),
				     access->index[from.axes[i]]);
	for (int i = to.count - 1; i >= first; i--) {
		int axis = to.axes[i];

		result.index[axis] = i == first ? offset : peel(space, &offset, shape->dims[axis]);
		if (!result.index[axis])
			return false;
	}
	*access = result;
	return true;
}

/* Adds the condition @slack >= 0 unless it is certain. False if it never holds. */
static bool add_condition(struct bz_space *space, struct bz_access *access,
			  const struct bz_expr *slack, bool likely)
{
	struct bz_condition condition = { slack, likely, access->condition };
	const struct bz_expr *low, *high;

	if (bz_index_bounds(slack, &low, &high)) {
		if (bz_expr_proves_le(bz_expr_int(space->exprs, 0), low))
			return true;
		if (bz_expr_proves_le(high, bz_expr_int(space->exprs, -1)))
			return false;
	}
	access->condition = bz_memdup(space->exprs->arena, &condition, sizeof(condition));
	return true;
}

/* Reads an operand that covers @axis of the result from @start on. */
static bool inset(struct bz_space *space, struct bz_access *access, int axis,
		  const struct bz_expr *start, const struct bz_expr *result_size, bool likely)
{
	const struct bz_expr *size = access->shape->dims[axis];
	const struct bz_expr *index = bz_expr_sub(access->index[axis], start);
	bool open_below = bz_expr_proves_le(start, bz_expr_int(space->exprs, 0));
	bool open_above = bz_expr_proves_le(result_size, bz_expr_add(start, size));

	access->index[axis] = bz_expr_is(size, 1) ? bz_expr_int(space->exprs, 0) : index;
	return (open_below || add_condition(space, access, index, likely)) &&
	       (open_above ||
		add_condition(space, access, bz_expr_sub(bz_expr_offset(size, -1), index), likely));
}

static bool concat_part(struct bz_space *space, const struct bz_node *node, size_t part,
			struct bz_access *access)
{
	const struct bz_expr *start = bz_expr_int(space->exprs, 0);
	int axis = node->attributes.axis;

	for (size_t i = 0; i < part; i++)
		start = bz_expr_add(start, bz_operand(node, i)->shape.dims[axis]);
	return inset(space, access, axis, start, node->results->shape.dims[axis], false);
}

static bool padded_data(struct bz_space *space, const struct bz_node *node,
			struct bz_access *access)
{
	for (int i = 0; i < access->shape->rank; i++)
		if (!inset(space, access, i, node->attributes.starts[i],
			   node->results->shape.dims[i], true))
			return false;
	return true;
}

static const struct bz_expr *sliced(const struct bz_attributes *slice, int axis,
				    const struct bz_expr *position)
{
	return bz_expr_add(slice->starts[axis], bz_expr_scale(position, slice->steps[axis]));
}

bool bz_access_operand(struct bz_space *space, const struct bz_node *node, size_t operand,
		       const struct bz_access *access, const struct bz_expr *const *free,
		       struct bz_access *result)
{
	const struct bz_attributes *attributes = &node->attributes;
	const struct bz_shape *shape = &bz_operand(node, operand)->shape;
	const struct bz_expr *const *from = access->index;
	const struct bz_expr **to = result->index;

	*result = *access;
	if (node->op != BZ_OP_RESHAPE)
		result->shape = shape;

	switch (node->op) {
	case BZ_OP_BROADCAST:
		for (int i = 0; i < shape->rank; i++)
			to[i] = bz_expr_is(shape->dims[i], 1) ? bz_expr_int(space->exprs, 0) :
								from[attributes->axes[i]];
		return true;
	case BZ_OP_DYNAMIC_BROADCAST:
		for (int i = 0; i < shape->rank; i++)
			to[i] = bz_dynamic_index(node, i, from[i]);
		return true;
	case BZ_OP_TRANSPOSE:
		for (int i = 0; i < shape->rank; i++)
			to[attributes->axes[i]] = from[i];
		return true;
	case BZ_OP_STORE:
		/* Nothing is read of the input, but that access is where the elements go. */
		for (int i = 0; !operand && i < shape->rank; i++)
			to[i] = sliced(attributes, i, from[i]);
		return operand;
	case BZ_OP_SLICE:
		for (int i = 0; i < shape->rank; i++)
			to[i] = sliced(attributes, i, from[i]);
		return true;
	case BZ_OP_WINDOW:
		for (int i = 0; i < shape->rank; i++)
			to[i] = bz_expr_int(space->exprs, 0);
		for (int i = 0; i < access->shape->rank; i++)
			to[attributes->axes[i]] =
				bz_expr_add(to[attributes->axes[i]],
					    bz_expr_scale(from[i], attributes->steps[i]));
		result->overlaps = true;
		return true;
	case BZ_OP_PAD:
		return operand == 1 || padded_data(space, node, result);
	case BZ_OP_CONCAT:
		return concat_part(space, node, operand, result);
	case BZ_OP_GATHER:
		for (int i = 0; operand == 0 && i < shape->rank; i++)
			to[i] = attributes->axes[i] == BZ_INDEXED ? *free++ :
								    from[attributes->axes[i]];
		return true;
	case BZ_OP_REDUCE:
		for (int i = 0; i < shape->rank; i++)
			to[i] = attributes->reduced >> i & 1 ? *free++ : *from++;
		return true;
	case BZ_OP_BLOCK_CONTRACT:
	case BZ_OP_BLOCK_CONTRACT_INT8:
		if (operand)
			to[0] = from[access->shape->rank - 1];
		to[shape->rank - 1] = free[operand];
		return true;
	case BZ_OP_CONTRACT:
		if (operand == 1)
			to[shape->rank - 1] = from[access->shape->rank - 1];
		to[shape->rank - 1 - (int)operand] = *free;
		return true;
	default:
		return true;
	}
}
