// SPDX-License-Identifier: MIT
/*
 * Symbolic sizes cannot be packed like numbers, so the arena is a row of slots. Temporaries whose
 * lives do not overlap share a slot if one size provably covers the other.
 */
#include "compiler/assemble/plan.h"

#include <math.h>

/* A slot within this factor of the wanted size is good enough, and recency decides. */
#define CLOSE_FIT 2.0

/* Looking no further back keeps planning linear. */
#define SEARCH_DEPTH 64

struct slot {
	const struct bz_expr *bytes, *offset;
};

struct tenancy {
	struct slot *slot;
	size_t last_launch;
	bool ended;
};

struct planner {
	struct bz_arena *arena;
	struct tenancy *tenancies; /* by storage id */
	BZ_VEC(struct slot *) slots;
	BZ_VEC(struct slot *) vacant; /* the most recently freed last */
};

static bool covers(const struct bz_expr *large, const struct bz_expr *small)
{
	return large == small || bz_expr_proves_le(small, large);
}

/* By what factor the sizes typically differ; infinite if they cannot share a slot. */
static double misfit(const struct bz_expr *a, const struct bz_expr *b)
{
	double ratio;

	if (!covers(a, b) && !covers(b, a))
		return INFINITY;
	ratio = fmax(bz_expr_estimate(a), BZ_CACHE_LINE) / fmax(bz_expr_estimate(b), BZ_CACHE_LINE);
	return fmax(ratio, 1 / ratio);
}

/* Memory that was freed last is the likeliest to be in the cache still. */
static struct slot *take_vacant(struct planner *p, const struct bz_expr *bytes)
{
	size_t count = p->vacant.count, oldest = count - BZ_MIN(count, SEARCH_DEPTH), best = count;
	double best_misfit = INFINITY;
	struct slot *slot;

	for (size_t i = count; i-- > oldest && best_misfit > CLOSE_FIT;) {
		double candidate = misfit(p->vacant.items[i]->bytes, bytes);

		if (candidate < best_misfit) {
			best_misfit = candidate;
			best = i;
		}
	}
	if (best == count)
		return NULL;
	slot = p->vacant.items[best];
	for (p->vacant.count--; best < p->vacant.count; best++)
		p->vacant.items[best] = p->vacant.items[best + 1];
	return slot;
}

static struct slot *occupy(struct planner *p, const struct bz_expr *bytes)
{
	struct slot *slot = take_vacant(p, bytes);

	if (!slot) {
		slot = bz_new(p->arena, struct slot);
		bz_vec_push(p->arena, &p->slots, slot);
	}
	if (!slot->bytes || !covers(slot->bytes, bytes))
		slot->bytes = bytes;
	return slot;
}

static void plan_launch(struct planner *p, const struct bz_launch *launch, size_t number)
{
	bz_vec_each(binding, &launch->bindings) {
		struct tenancy *tenancy = &p->tenancies[binding->storage->id];

		if (binding->storage->role == BZ_STORAGE_TEMPORARY && !tenancy->slot)
			tenancy->slot = occupy(p, binding->storage->bytes);
	}
	/* Only now, so that a launch never writes over what it reads. */
	bz_vec_each(binding, &launch->bindings) {
		struct tenancy *tenancy = &p->tenancies[binding->storage->id];

		if (tenancy->slot && tenancy->last_launch == number && !tenancy->ended) {
			tenancy->ended = true;
			bz_vec_push(p->arena, &p->vacant, tenancy->slot);
		}
	}
}

struct bz_plan bz_plan_memory(const struct bz_module *module, const struct bz_launch *launches,
			      size_t count)
{
	struct bz_graph *graph = module->graph;
	const struct bz_expr *line = bz_expr_int(&graph->exprs, BZ_CACHE_LINE);
	size_t storage_count = module->storages.count;
	struct planner p = {
		.arena = graph->arena,
		.tenancies = bz_new_array(graph->arena, struct tenancy, storage_count),
	};
	struct bz_plan plan = {
		.bytes = bz_expr_int(&graph->exprs, 0),
		.offsets = bz_new_array(graph->arena, const struct bz_expr *, storage_count),
	};

	for (size_t i = 0; i < count; i++)
		bz_vec_each(binding, &launches[i].bindings)
			p.tenancies[binding->storage->id].last_launch = i;
	for (size_t i = 0; i < count; i++)
		plan_launch(&p, &launches[i], i);

	bz_vec_each(slot, &p.slots) {
		(*slot)->offset = plan.bytes;
		plan.bytes = bz_expr_add(plan.bytes,
					 bz_expr_mul(bz_expr_ceil_div((*slot)->bytes, line), line));
	}
	for (size_t id = 0; id < storage_count; id++)
		if (p.tenancies[id].slot)
			plan.offsets[id] = p.tenancies[id].slot->offset;
	return plan;
}
