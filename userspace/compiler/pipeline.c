// SPDX-License-Identifier: MIT
#include "compiler/pipeline.h"

#include <string.h>

#include "base/error.h"
#include "compiler/fusion/fusion.h"
#include "compiler/fusion/levels.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"

#define UNUSED __attribute__((unused))

static bool has_writes(const struct bz_graph *graph, const struct bz_pass_setup *setup UNUSED)
{
	return bz_block_has(&graph->body, BZ_OP_WRITE);
}

/* Merging sibling matmuls is fusion, although a pass does it, so the fusion options govern it. */
static bool merges_matmuls(const struct bz_graph *graph UNUSED, const struct bz_pass_setup *setup)
{
	return setup->target->merges_matmuls && bz_levels[setup->fusion.level].merges_siblings &&
	       !setup->fusion.off[setup->target->placement];
}

static bool has_tensor_cores(const struct bz_graph *graph UNUSED, const struct bz_pass_setup *setup)
{
	return setup->target->has_tensor_cores;
}

static bool splits_sorts(const struct bz_graph *graph UNUSED, const struct bz_pass_setup *setup)
{
	return setup->target->splits_sorts;
}

static bool orders_caches(const struct bz_graph *graph UNUSED, const struct bz_pass_setup *setup)
{
	return setup->orders_caches;
}

static bool place_by_groups(struct bz_graph *graph, const struct bz_pass_setup *setup)
{
	return bz_place_by_groups(graph, &setup->fusion);
}

static bool narrow_half(struct bz_graph *graph, const struct bz_pass_setup *setup)
{
	return bz_pass_narrow_half(graph, setup->target);
}

static bool promote_half(struct bz_graph *graph, const struct bz_pass_setup *setup)
{
	return bz_pass_promote_half(graph,
				    bz_find_half_groups(graph, &setup->fusion, setup->target));
}

static bool expand_blocks(struct bz_graph *graph, const struct bz_pass_setup *setup)
{
	return bz_pass_expand_blocks(graph, setup->target);
}

static bool expand_contract(struct bz_graph *graph, const struct bz_pass_setup *setup)
{
	return bz_pass_expand_contract(graph, setup->target);
}

static bool split_reductions(struct bz_graph *graph, const struct bz_pass_setup *setup)
{
	return bz_pass_split_reductions(graph, setup->target);
}

#define PASS(in, name) #name, .part = BZ_PART_##in, .run = bz_pass_##name
#define PASS_WITH_SETUP(in, name) #name, .part = BZ_PART_##in, .run_with = name

static const struct bz_pass pipeline[] = {
	{ PASS(OPTIMISE, detach_profiles), .allows_writes = true },
	{ PASS(OPTIMISE, dce), .allows_writes = true },
	{ PASS(OPTIMISE, purify_private_writes), .when = has_writes, .allows_writes = true },
	{ PASS(OPTIMISE, dce), .allows_writes = true },
	{ PASS(OPTIMISE, outline_functional), .when = has_writes, .allows_writes = true },
	{ PASS(OPTIMISE, inline_regions), .allows_writes = true },
	{ PASS(OPTIMISE, pool_constants), .when = has_writes, .allows_writes = true },
	{ PASS(OPTIMISE, purify_writes), .when = has_writes, .allows_writes = true },

	{ PASS(OPTIMISE, fold) },
	{ PASS(OPTIMISE, simplify_control) },
	{ PASS(OPTIMISE, dce) },
	{ PASS(OPTIMISE, unroll_loops) },
	{ PASS(OPTIMISE, fold) },
	{ PASS(OPTIMISE, simplify_control) },
	{ PASS(OPTIMISE, slice_gathers) },
	{ PASS(OPTIMISE, sink_transposes) },
	{ PASS(OPTIMISE, simplify) },
	{ PASS(OPTIMISE, fold) },
	{ PASS(OPTIMISE, cse) },
	{ PASS(OPTIMISE, dce) },
	/* This pass counts uses, so no dead node may be left before it. */
	{ PASS(OPTIMISE, hoist_elementwise) },
	{ PASS(OPTIMISE, dce) },

	{ PASS(PLACE, order_caches), .when = orders_caches },
	{ PASS_WITH_SETUP(PLACE, place_by_groups) },
	{ PASS(PLACE, isolate_outputs) },

	{ PASS_WITH_SETUP(SELECT, narrow_half) },
	{ PASS(SELECT, dce) },
	{ PASS_WITH_SETUP(SELECT, promote_half) },
	{ PASS(SELECT, fold_tiny) },
	{ PASS(SELECT, dce) },
	{ PASS(SELECT, simplify) },
	{ PASS_WITH_SETUP(SELECT, expand_blocks) },
	{ PASS_WITH_SETUP(SELECT, expand_contract) },
	{ PASS(SELECT, widen_last), .when = has_tensor_cores },
	{ PASS(SELECT, split_sorts), .when = splits_sorts },
	{ PASS(SELECT, split_concats) },
	{ PASS(SELECT, simplify) },
	{ PASS(SELECT, fold_tiny) },
	{ PASS(SELECT, cse) },
	{ PASS(SELECT, dce) },
	{ PASS(SELECT, merge_products), .when = merges_matmuls },
	{ PASS(SELECT, dce) },
	{ PASS_WITH_SETUP(SELECT, split_reductions) },
	{ PASS(SELECT, dce) },
	{ PASS(SELECT, isolate_outputs) },

	{ PASS(NONE, outline_differentiable) },
	{ 0 },
};

const struct bz_pass *bz_find_pass(const char *name)
{
	for (const struct bz_pass *pass = pipeline; pass->name; pass++) {
		if (!strcmp(pass->name, name))
			return pass;
	}
	return NULL;
}

const char *bz_pass_names(struct bz_arena *arena)
{
	struct bz_text names = { .arena = arena };

	for (const struct bz_pass *pass = pipeline; pass->name; pass++) {
		if (bz_find_pass(pass->name) == pass)
			bz_text_printf(&names, "%s%s", names.length ? ", " : "", pass->name);
	}
	return bz_text_string(&names);
}

static void verify_graph(void *graph)
{
	bz_graph_verify(graph);
}

bool bz_run_pass(struct bz_graph *graph, const struct bz_pass *pass,
		 const struct bz_pass_setup *setup)
{
	bool changed = pass->run ? pass->run(graph) : pass->run_with(graph, setup);

	if (changed && setup->verify)
		bz_raise_if(
			bz_error_wrap(bz_try(verify_graph, graph), "after pass %s", pass->name));
	return changed;
}

void bz_run_part(struct bz_graph *graph, enum bz_pipeline_part part,
		 const struct bz_pass_setup *setup)
{
	for (const struct bz_pass *pass = pipeline; pass->name; pass++) {
		if (pass->part == part && (!pass->when || pass->when(graph, setup)))
			bz_run_pass(graph, pass, setup);
	}
}

struct bz_pass_setup bz_default_pass_setup(struct bz_arena *arena)
{
	return (struct bz_pass_setup){ .target = bz_target_named(arena, "cpu:baseline"),
				       .verify = true };
}

void bz_run_pipeline(struct bz_graph *graph, const struct bz_pass_setup *setup)
{
	for (enum bz_pipeline_part part = 0; part < BZ_PART_NONE; part++)
		bz_run_part(graph, part, setup);
}
