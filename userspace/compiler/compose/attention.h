/* SPDX-License-Identifier: MIT */
/* Attention and rotary positions. Tensors are [batch, heads, positions, features]. */
#ifndef BZ_COMPOSE_ATTENTION_H
#define BZ_COMPOSE_ATTENTION_H

#include "compiler/compose/compose.h"

/* These convert from and to [batch, positions, heads * features]. */
struct bz_value *bz_compose_split_heads(struct bz_builder *b, struct bz_value *x, int64_t heads);
struct bz_value *bz_compose_join_heads(struct bz_builder *b, struct bz_value *x);

/*
 * If K and V have fewer heads than Q, neighbouring query heads share one: grouped-query attention.
 */
struct bz_attention {
	struct bz_value *queries, *keys, *values;
	double scale; /* Zero stands for 1 / sqrt(head size). */
	double cap;   /* This is the soft cap on the scores, or zero. */

	/*
	 * These masks may be NULL. They broadcast to the scores, which are [batch, heads, queries,
	 * keys].
	 */
	struct bz_value *bias;
	struct bz_value *allowed;

	/* Unless it is NULL, this integer tensor has each key's position, in place of its index. */
	struct bz_value *key_positions;

	/* This may give each head one more score, which has no value. It has one axis. */
	struct bz_value *sinks;

	enum braze_dtype precision; /* The probabilities are rounded to this type. */
};

/* These are the steps by which scores become probabilities. */
enum bz_attention_stage {
	BZ_SCORES_SCALED,
	BZ_SCORES_CAPPED,
	BZ_SCORES_MASKED,
	BZ_SCORES_NORMALISED,
	BZ_SCORES_STAGE_COUNT
};

/* A query that may attend to no key gives zeros. Any @stages are filled in. */
struct bz_value *bz_compose_attention(struct bz_builder *b, const struct bz_attention *a,
				      struct bz_value **stages);

/*
 * Narrows @a to the keys from @left positions before each query to @right after it, where those are
 * not negative. The first query is at @offset, an int64 that broadcasts to the scores.
 */
void bz_attend_within(struct bz_builder *b, struct bz_attention *a, struct bz_value *offset,
		      int64_t left, int64_t right);

/* The first masks the keys at which the bool @allowed is false. The second adds to the bias. */
void bz_attend_where(struct bz_builder *b, struct bz_attention *a, struct bz_value *allowed);
void bz_attend_with_bias(struct bz_builder *b, struct bz_attention *a, struct bz_value *bias);

/*
 * This is RoPE. It rotates pairs of the first features of @x by angles whose @cosines and @sines
 * are [batch, positions, pairs]. A pair is two neighbours if @interleaved, and else one from each
 * half.
 */
struct bz_value *bz_compose_rotary(struct bz_builder *b, struct bz_value *x,
				   struct bz_value *cosines, struct bz_value *sines,
				   bool interleaved);

#endif
