/* SPDX-License-Identifier: MIT */
/*
 * The passes, each in a file with its variants. Each returns whether it changed anything. Most
 * leave what they replace without uses, for dce to remove.
 */
#ifndef BZ_PASSES_PASSES_H
#define BZ_PASSES_PASSES_H

#include "compiler/target/target.h"

/* These passes are safe on a graph with writes. */
bool bz_pass_detach_profiles(struct bz_graph *graph);
bool bz_pass_purify_private_writes(struct bz_graph *graph);
bool bz_pass_pool_constants(struct bz_graph *graph);
bool bz_pass_outline_functional(struct bz_graph *graph);
bool bz_pass_inline_regions(struct bz_graph *graph);
bool bz_pass_purify_writes(struct bz_graph *graph);
bool bz_pass_dce(struct bz_graph *graph);

/* These passes need a graph, or a block, that has no writes. */
bool bz_simplify_block(struct bz_graph *graph, struct bz_block *block);
bool bz_cse_block(struct bz_graph *graph, struct bz_block *block);
bool bz_pass_simplify_control(struct bz_graph *graph);
bool bz_pass_unroll_loops(struct bz_graph *graph);
bool bz_pass_outline_differentiable(struct bz_graph *graph);
bool bz_pass_fold(struct bz_graph *graph);
bool bz_pass_fold_tiny(struct bz_graph *graph);
bool bz_pass_simplify(struct bz_graph *graph);
bool bz_pass_slice_gathers(struct bz_graph *graph);
bool bz_pass_sink_transposes(struct bz_graph *graph);
bool bz_pass_hoist_elementwise(struct bz_graph *graph);
bool bz_pass_cse(struct bz_graph *graph);
bool bz_pass_expand_blocks(struct bz_graph *graph, const struct bz_target *target);
bool bz_pass_expand_contract(struct bz_graph *graph, const struct bz_target *target);
bool bz_pass_split_concats(struct bz_graph *graph);
bool bz_pass_isolate_outputs(struct bz_graph *graph);
bool bz_pass_order_caches(struct bz_graph *graph);

/* @stays_half, unless it is NULL, marks the values that are to be left alone. */
bool bz_pass_promote_half(struct bz_graph *graph, const bool *stays_half);

/* These are the target-specific passes. */
bool bz_pass_narrow_half(struct bz_graph *graph, const struct bz_target *target);
bool bz_pass_widen_last(struct bz_graph *graph);
bool bz_pass_merge_products(struct bz_graph *graph);
bool bz_pass_split_sorts(struct bz_graph *graph);
bool bz_pass_split_reductions(struct bz_graph *graph, const struct bz_target *target);

#endif
