// SPDX-License-Identifier: MIT
#include "passes/pipeline.h"

#include <string.h>

#include "base/error.h"
#include "graph/verify.h"
#include "passes/passes.h"

#define PASS(name) { #name, bz_pass_##name }

static const struct bz_pass pipeline[] = {
	PASS(dce),
	PASS(fold),
	PASS(slice_gathers),
	PASS(simplify),
	PASS(fold),
	PASS(cse),
	PASS(dce),

	/* It counts uses, so no dead node may be left before it. */
	PASS(hoist_elementwise),
	PASS(dce),

	PASS(promote_half),
	PASS(fold),
	PASS(dce),
	PASS(simplify),
	PASS(expand_contract),
	PASS(simplify),
	PASS(fold),
	PASS(cse),
	PASS(dce),
	PASS(isolate_outputs),
};

const struct bz_pass *bz_find_pass(const char *name)
{
	for (size_t i = 0; i < BZ_COUNT_OF(pipeline); i++)
		if (!strcmp(pipeline[i].name, name))
			return &pipeline[i];
	return NULL;
}

static void verify_graph(void *graph)
{
	bz_graph_verify(graph);
}

void bz_run_pipeline(struct bz_graph *graph, bool verify)
{
	for (size_t i = 0; i < BZ_COUNT_OF(pipeline); i++)
		if (pipeline[i].run(graph) && verify)
			bz_raise_if(bz_error_wrap(bz_try(verify_graph, graph), "after pass %s",
						  pipeline[i].name));
}
