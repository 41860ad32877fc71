// SPDX-License-Identifier: MIT
/*
 * A gather whose indices are constant, evenly spaced and certainly in range is a slice, which
 * needs no checks and reads whole vectors:
 *
 *	x[:, 3]		->	reshape(x[:, 3:4])
 *	x[[4, 2, 0]]	->	x[4::-2]
 */
#include "compiler/compose/compose.h"
#include "compiler/eval/known.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

#define NO_AXIS (-1)

/* The index is `first` plus `step` times the position along the result's `axis`, if any. */
struct progression {
	int64_t first, step;
	int axis;
};

static int64_t element(const struct bz_tensor *tensor, size_t index)
{
	return bz_scalar_load(BRAZE_INT64, tensor->data, index).integer;
}

static bool match_tensor(const struct bz_tensor *tensor, struct progression *p)
{
	size_t count = bz_tensor_elements(tensor), stride = 1, length = 1;

	for (size_t i = 0; i < count; i++)
		if (element(tensor, i) > BZ_MAX_SIZE || element(tensor, i) < -BZ_MAX_SIZE)
			return false;
	if (!count)
		return false;

	*p = (struct progression){ .first = element(tensor, 0), .axis = NO_AXIS };
	for (int axis = tensor->rank - 1; axis >= 0; stride *= tensor->dims[axis--]) {
		if (tensor->dims[axis] > 1 && element(tensor, stride) != p->first) {
			p->step = element(tensor, stride) - p->first;
			p->axis = axis;
			length = tensor->dims[axis];
			break;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (element(tensor, i) - p->first != p->step * (int64_t)(i / stride % length))
			return false;
	return true;
}

static bool match(struct bz_arena *arena, const struct bz_value *index, struct progression *p)
{
	const struct bz_node *broadcast = bz_look_through(index, BZ_OP_BROADCAST);
	struct bz_tensor tensor;

	if (broadcast)
		index = bz_operand(broadcast, 0);
	if (bz_made_by(index, BZ_OP_IOTA) &&
	    !bz_expr_is(index->shape.dims[index->node->attributes.axis], 1))
		*p = (struct progression){ .step = 1, .axis = index->node->attributes.axis };
	else if (!bz_known_tensor(arena, index, &tensor) || !match_tensor(&tensor, p))
		return false;
	if (broadcast && p->axis != NO_AXIS)
		p->axis = broadcast->attributes.axes[p->axis];
	return true;
}

/* Where @length indices begin on an axis of @size; NULL unless all are in range, and of one sign.
 */
static const struct bz_expr *start_of(const struct progression *p, const struct bz_expr *length,
				      const struct bz_expr *size)
{
	const struct bz_expr *first = bz_expr_int(size->pool, p->first);
	const struct bz_expr *last, *low, *high;

	if (p->first < 0)
		first = bz_expr_add(first, size);
	last = bz_expr_add(first, bz_expr_scale(bz_expr_offset(length, -1), p->step));
	low = p->step < 0 ? last : first;
	high = p->step < 0 ? first : last;
	return bz_expr_proves_le(bz_expr_int(size->pool, 0), low) &&
			       bz_expr_proves_le(bz_expr_offset(high, 1), size) ?
		       first :
		       NULL;
}

static struct bz_value *slice_gather(struct bz_builder *b, const struct bz_node *node)
{
	const struct bz_shape *result = &node->results->shape;
	const struct bz_expr *starts[BRAZE_MAX_RANK] = { 0 };
	int64_t steps[BRAZE_MAX_RANK] = { 0 };
	int axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape sliced = { 0 }, kept = { 0 };
	struct bz_value *data;
	size_t next_index = 1;

	if (node->op != BZ_OP_GATHER)
		return NULL;
	data = bz_operand(node, 0);
	for (int i = 0; i < data->shape.rank; i++) {
		struct progression p = { .step = 1, .axis = node->attributes.axes[i] };
		bool indexed = p.axis == BZ_INDEXED;
		const struct bz_expr *length = bz_expr_int(&b->graph->exprs, 1);

		if (indexed && !match(b->graph->arena, bz_operand(node, next_index++), &p))
			return NULL;
		if (p.axis != NO_AXIS) {
			/* Otherwise it transposes, or takes a diagonal. */
			if (kept.rank && p.axis <= axes[kept.rank - 1])
				return NULL;
			length = result->dims[p.axis];
			axes[kept.rank] = p.axis;
			bz_shape_append(&kept, length);
		}
		starts[i] = indexed ? start_of(&p, length, data->shape.dims[i]) :
				      bz_expr_int(&b->graph->exprs, 0);
		if (!starts[i])
			return NULL;
		steps[i] = p.step ? p.step : 1;
		bz_shape_append(&sliced, length);
	}

	data = bz_build_slice(b, data, &sliced, starts, steps);
	if (kept.rank == result->rank || bz_shape_equal(&sliced, result))
		return bz_compose_reshape(b, data, result);
	return bz_build_broadcast(b, bz_compose_reshape(b, data, &kept), result, axes);
}

bool bz_pass_slice_gathers(struct bz_graph *graph)
{
	return bz_rewrite(graph, slice_gather);
}
