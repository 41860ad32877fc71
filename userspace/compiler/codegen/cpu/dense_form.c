// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/dense_form.h"

#include "compiler/ir/broadcast.h"

/* A kernel with more pairs of sizes to compare than this has only the general form. */
#define MAX_PAIRS 16

struct pairs {
	size_t count;
	struct bz_substitution items[MAX_PAIRS];
};

/* Returns false if there is no room. */
static bool add_pair(struct pairs *pairs, const struct bz_expr *from, const struct bz_expr *to)
{
	for (size_t i = 0; i < pairs->count; i++)
		if (pairs->items[i].from == from && pairs->items[i].to == to)
			return true;
	if (pairs->count == MAX_PAIRS)
		return false;
	pairs->items[pairs->count++] = (struct bz_substitution){ from, to };
	return true;
}

/* Lists each size that may be broadcast, with its result. Operands come before their readers. */
static struct pairs find_pairs(const struct bz_group *group)
{
	struct pairs pairs = { 0 };

	for (size_t i = group->members.count; i-- > 0;) {
		const struct bz_node *node = group->members.items[i]->node;
		const struct bz_shape *to = &node->results->shape;

		for (int axis = 0; node->op == BZ_OP_DYNAMIC_BROADCAST && axis < to->rank; axis++) {
			const struct bz_expr *from = bz_operand(node, 0)->shape.dims[axis];

			/* A single row is there to be broadcast, so no dense form would pay. */
			if (from != to->dims[axis] && (bz_expr_range(from).high <= 1 ||
						       !add_pair(&pairs, from, to->dims[axis])))
				return (struct pairs){ 0 };
		}
	}
	return pairs;
}

/* Returns a size that is 1 if the sizes of any pair differ, and otherwise 0. */
static const struct bz_expr *any_differs(struct bz_exprs *exprs, const struct pairs *pairs)
{
	const struct bz_expr *total = bz_expr_int(exprs, 0);

	for (size_t i = 0; i < pairs->count; i++) {
		const struct bz_expr *gap = bz_expr_sub(pairs->items[i].to, pairs->items[i].from);

		total = bz_expr_add(total, bz_expr_max(gap, bz_expr_scale(gap, -1)));
	}
	return bz_expr_min(total, bz_expr_int(exprs, 1));
}

static void substitute(struct bz_space *space, const struct bz_expr *from, const struct bz_expr *to)
{
	if (bz_expr_atom(from))
		bz_vec_push(space->exprs->arena, &space->substitutions,
			    (struct bz_substitution){ from, to });
}

/* Lowers @group again. That merges more of its axes, so the general form must be finished. */
static const struct bz_body *dense_body(struct bz_group *group, const struct pairs *pairs)
{
	struct bz_space *space = &group->space;

	for (size_t i = 0; i < pairs->count; i++) {
		substitute(space, bz_dynamic_step(pairs->items[i].from),
			   bz_expr_int(space->exprs, 1));
		substitute(space, pairs->items[i].from, pairs->items[i].to);
	}
	return bz_body_of(group);
}

struct bz_kir *bz_schedule_with_dense_form(bz_emit_schedule_fn *emit, const struct bz_body *body,
					   const struct bz_target *target)
{
	struct bz_kir *k = bz_kir_new(body->group->space.exprs);
	struct pairs pairs = find_pairs(body->group);
	const struct bz_expr *broadcasts, *tasks, *grain;

	if (!pairs.count) {
		emit(k, body, target);
		return k;
	}
	broadcasts = any_differs(k->exprs, &pairs);
	bz_kir_if(k, bz_kir_with(k, BZ_OP_NE, bz_kir_size(k, broadcasts), 0));
	emit(k, body, target);
	tasks = k->tasks;
	grain = k->grain;

	bz_kir_else(k);
	emit(k, dense_body(body->group, &pairs), target);
	bz_kir_end(k);

	k->tasks = bz_expr_choose(broadcasts, tasks, k->tasks);
	k->grain = bz_expr_choose(broadcasts, grain, k->grain);
	return k;
}
