// SPDX-License-Identifier: MIT
#include "compiler/passes/pipeline.h"

#include <string.h>

#include "base/error.h"
#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"

#define PASS(name) { #name, bz_pass_##name, BZ_NO_WRITES }
#define SAFE(name) { #name, bz_pass_##name, BZ_ANY_GRAPH }
#define AROUND_WRITES(name) { #name, bz_pass_##name, BZ_FOR_WRITES }

static const struct bz_pass optimisation[] = {
	SAFE(detach_profiles),
	SAFE(dce),
	AROUND_WRITES(purify_private_writes),
	SAFE(dce),
	AROUND_WRITES(outline_functional),
	SAFE(inline_regions),
	AROUND_WRITES(pool_constants),
	AROUND_WRITES(purify_writes),

	PASS(fold),
	PASS(simplify_control),
	SAFE(dce),
	PASS(unroll_loops),
	PASS(fold),
	PASS(simplify_control),
	PASS(slice_gathers),
	PASS(sink_transposes),
	PASS(simplify),
	PASS(fold),
	PASS(cse),
	SAFE(dce),

	/* It counts uses, so no dead node may be left before it. */
	PASS(hoist_elementwise),
	SAFE(dce),
	{ 0 },
};

static const struct bz_pass selection[] = {
	PASS(promote_half),    PASS(fold),     SAFE(dce),  PASS(simplify), PASS(expand_contract),
	PASS(split_concats),   PASS(simplify), PASS(fold), PASS(cse),	   SAFE(dce),
	PASS(isolate_outputs), { 0 },
};

/* For gradients, and for some targets. */
static const struct bz_pass others[] = {
	PASS(outline_differentiable),
	PASS(bytes_as_floats),
	PASS(merge_products),
	PASS(expand_single_rows),
	{ 0 },
};

static const struct bz_pass *const lists[] = { optimisation, selection, others };

const struct bz_pass *bz_find_pass(const char *name)
{
	for (size_t i = 0; i < BZ_COUNT_OF(lists); i++)
		for (const struct bz_pass *pass = lists[i]; pass->name; pass++)
			if (!strcmp(pass->name, name))
				return pass;
	return NULL;
}

const char *bz_pass_names(struct bz_arena *arena)
{
	struct bz_text names = { .arena = arena };

	for (size_t i = 0; i < BZ_COUNT_OF(lists); i++)
		for (const struct bz_pass *pass = lists[i]; pass->name; pass++)
			if (bz_find_pass(pass->name) == pass)
				bz_text_printf(&names, "%s%s", names.length ? ", " : "",
					       pass->name);
	return bz_text_string(&names);
}

static void verify_graph(void *graph)
{
	bz_graph_verify(graph);
}

bool bz_run_pass(struct bz_graph *graph, const struct bz_pass *pass, bool verify)
{
	bool changed = pass->run(graph);

	if (changed && verify)
		bz_raise_if(
			bz_error_wrap(bz_try(verify_graph, graph), "after pass %s", pass->name));
	return changed;
}

static void run_list(struct bz_graph *graph, const struct bz_pass *pass, bool verify)
{
	for (; pass->name; pass++)
		if (pass->scope != BZ_FOR_WRITES || bz_block_has(&graph->body, BZ_OP_WRITE))
			bz_run_pass(graph, pass, verify);
}

void bz_optimise(struct bz_graph *graph, bool verify)
{
	run_list(graph, optimisation, verify);
}

void bz_select_kernels(struct bz_graph *graph, bool verify)
{
	run_list(graph, selection, verify);
}

void bz_run_pipeline(struct bz_graph *graph, bool verify)
{
	bz_optimise(graph, verify);
	bz_select_kernels(graph, verify);
}
