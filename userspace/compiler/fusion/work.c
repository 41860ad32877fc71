// SPDX-License-Identifier: MIT
#include "compiler/fusion/work.h"

/* Of the axes that @access depends on. */
static const struct bz_expr *count_points(struct bz_group *group, const struct bz_access *access)
{
	const struct bz_expr *points = bz_expr_int(group->space.exprs, 1);
	bz_axes axes = bz_access_dependence(access).axes;

	for (const struct bz_loop *loop = bz_space_home(&group->space, axes); loop;
	     loop = loop->parent)
		bz_vec_each(axis, &loop->axes)
			if (axes & bz_axis_bit(*axis))
				points = bz_expr_mul(points, (*axis)->extent);
	return points;
}

struct reach {
	const struct bz_value *value;
	const struct bz_expr *elements;
};

const struct bz_expr *bz_group_bytes(struct bz_group *group)
{
	struct bz_exprs *exprs = group->space.exprs;
	const struct bz_expr *bytes =
		group->feeder ? bz_group_bytes(group->feeder) : bz_expr_int(exprs, 0);
	BZ_VEC(struct reach) reaches = { 0 };

	bz_vec_each(at, &group->members) {
		const struct bz_member *member = *at;

		if (member->stored && !group->feeds)
			bytes = bz_expr_add(bytes, bz_value_bytes(exprs, member->node->results));
		bz_each_memory_read(read, member) {
			size_t i = 0;

			if (group->feeder && read->value == bz_group_root(group->feeder)->results)
				continue;
			while (i < reaches.count && reaches.items[i].value != read->value)
				i++;
			if (i == reaches.count)
				bz_vec_push(exprs->arena, &reaches,
					    (struct reach){ read->value, bz_expr_int(exprs, 0) });
			reaches.items[i].elements = bz_expr_add(reaches.items[i].elements,
								count_points(group, &read->access));
		}
	}
	bz_vec_each(reach, &reaches) {
		const struct bz_expr *part = bz_expr_scale(
			reach->elements, (int64_t)bz_dtypes[reach->value->dtype].size);
		const struct bz_expr *whole = bz_value_bytes(exprs, reach->value);

		bytes = bz_expr_add(
			bytes, bz_expr_estimate(part) < bz_expr_estimate(whole) ? part : whole);
	}
	return bytes;
}

const struct bz_expr *bz_group_operations(struct bz_group *group)
{
	const struct bz_expr *operations = group->feeder ? bz_group_operations(group->feeder) :
							   bz_expr_int(group->space.exprs, 0);

	bz_vec_each(at, &group->members) {
		const struct bz_member *member = *at;
		const struct bz_expr *points = count_points(group, &member->access);
		int cost = bz_op_contracts(member->node->op) ? 2 : bz_ops[member->node->op].cost;

		if (member->loop)
			points = bz_expr_mul(points, bz_loop_trips(&group->space, member->loop));
		if (group->by_winograd && member->node == group->matmul)
			points = bz_expr_ceil_div(bz_expr_scale(points, 16),
						  bz_expr_int(group->space.exprs, 36));
		operations = bz_expr_add(operations, bz_expr_scale(points, cost));
	}
	return operations;
}
