/* SPDX-License-Identifier: MIT */
/*
 * The nodes that decide what runs, or how large it is.
 *
 * range COUNT		gives 0, 1, … COUNT - 1. A negative count fails the run.
 * if CONDITION		gives the results of its first block, or else of its second.
 * region		gives the results of its block.
 * loop LIMIT, CONDITION, CARRIED…
 *			runs its block at most LIMIT times, and while the condition holds. The block
 *			takes the trip's number and the carried values. It gives the next condition,
 *			the next carried values, and any further rows. The loop gives the last
 *			carried values, and then each of those rows from all trips, stacked.
 *
 * Counts are int64[], and conditions bool[]. Where a size of a parameter or a result need not be
 * that of what it receives, it is a plain symbol. That takes its value there; or if it has one
 * already, the run checks it.
 */
#ifndef BZ_IR_CONTROL_H
#define BZ_IR_CONTROL_H

#include "compiler/ir/builder.h"

/* Passes recurse into blocks. */
#define BZ_MAX_DEPTH 64

/* A loop's operands. */
enum {
	BZ_LOOP_LIMIT,
	BZ_LOOP_CONDITION,
	BZ_LOOP_FIRST_CARRIED,
};

static inline size_t bz_loop_carried(const struct bz_node *loop)
{
	return loop->operand_count - BZ_LOOP_FIRST_CARRIED;
}

/* Returns whether the condition of @loop always holds. */
bool bz_loop_is_counted(const struct bz_node *loop);

/* Returns the trip count of a counted loop whose limit is a known size, or NULL. */
const struct bz_expr *bz_loop_trips_known(struct bz_exprs *exprs, const struct bz_node *loop);

/*
 * Returns the shape of a stacked result after no trips. It keeps only the sizes that rows must
 * have.
 */
struct bz_shape bz_loop_empty_stack(const struct bz_node *loop, size_t result);

/* Returns whether a symbol may take its value at @node itself. */
bool bz_defines_sizes(const struct bz_node *node);

/* Returns whether a symbol may take its value at any node of @block. */
bool bz_block_defines_sizes(const struct bz_block *block);

/*
 * Gives @node, from @position on, more results of the types of @values; a loop also carries them
 * in. Its blocks have been given their part. Its old results move, but keep their ids and uses.
 */
void bz_control_widen(struct bz_graph *graph, struct bz_node *node, size_t position,
		      struct bz_value *const *values, size_t count);

/* Returns what is wrong with a control node, or NULL. */
const char *bz_control_problem(const struct bz_node *node);

/* Raises if blocks may not be nested that deep. */
void bz_check_depth(int depth);

/* Returns a builder for a new block, which is to belong to a node that @b builds afterwards. */
struct bz_builder bz_builder_inside(const struct bz_builder *b);

/*
 * Returns a symbol for the value of an integer of rank 0. A negative or vast value fails the run.
 */
const struct bz_expr *bz_build_size(struct bz_builder *b, struct bz_value *count);

/* Sizes of the results that the blocks, or the trips, need not agree on become fresh symbols. */
struct bz_node *bz_build_if(struct bz_builder *b, struct bz_value *condition,
			    struct bz_block *taken, struct bz_block *otherwise);
struct bz_node *bz_build_loop(struct bz_builder *b, struct bz_value *const *operands, size_t count,
			      struct bz_block *body);
struct bz_node *bz_build_region(struct bz_builder *b, struct bz_block *block);

#endif
