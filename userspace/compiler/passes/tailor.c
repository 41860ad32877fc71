// SPDX-License-Identifier: MIT
#include "compiler/passes/tailor.h"

#include "compiler/ir/clone.h"
#include "compiler/passes/passes.h"

struct bz_block bz_tailor(struct bz_graph *graph, const struct bz_tailoring *tailoring)
{
	struct bz_block original = graph->body;

	graph->body = (struct bz_block){ 0 };
	bz_clone_block(&(struct bz_cloner){ .builder = bz_builder_at_end(graph) }, &original);

	if (tailoring->merges_products)
		bz_pass_merge_products(graph);
	if (tailoring->expands_single_rows)
		bz_pass_expand_single_rows(graph);
	if (tailoring->bytes_as_floats) {
		bz_pass_dce(graph);
		bz_pass_bytes_as_floats(graph);
	}
	bz_pass_dce(graph);
	if (tailoring->tasks)
		bz_pass_split_reductions(graph, tailoring);
	bz_pass_dce(graph);
	bz_pass_isolate_outputs(graph);
	return original;
}
