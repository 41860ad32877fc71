/* SPDX-License-Identifier: MIT */
/*
 * The passes, each in the file of its name. Each returns whether it changed anything. Only dce
 * removes nodes; the others leave what they replace without uses.
 */
#ifndef BZ_PASSES_PASSES_H
#define BZ_PASSES_PASSES_H

#include "passes/tailor.h"

bool bz_pass_fold(struct bz_graph *graph);
bool bz_pass_simplify(struct bz_graph *graph);
bool bz_pass_slice_gathers(struct bz_graph *graph);
bool bz_pass_hoist_elementwise(struct bz_graph *graph);
bool bz_pass_cse(struct bz_graph *graph);
bool bz_pass_dce(struct bz_graph *graph);
bool bz_pass_promote_half(struct bz_graph *graph);
bool bz_pass_expand_contract(struct bz_graph *graph);
bool bz_pass_isolate_outputs(struct bz_graph *graph);

/* For some targets only. */
bool bz_pass_expand_single_rows(struct bz_graph *graph);
bool bz_pass_split_reductions(struct bz_graph *graph, const struct bz_tailoring *tailoring);

#endif
