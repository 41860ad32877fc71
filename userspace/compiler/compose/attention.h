/* SPDX-License-Identifier: MIT */
/* Attention and rotary positions. Tensors are [batch, heads, positions, features]. */
#ifndef BZ_COMPOSE_ATTENTION_H
#define BZ_COMPOSE_ATTENTION_H

#include "compiler/compose/compose.h"

/* Between that and [batch, positions, heads * features]. */
struct bz_value *bz_compose_split_heads(struct bz_builder *b, struct bz_value *x, int64_t heads);
struct bz_value *bz_compose_join_heads(struct bz_builder *b, struct bz_value *x);

/* Neighbouring heads of the queries share one of the keys and values, if those have fewer. */
struct bz_attention {
	struct bz_value *queries, *keys, *values;
	double scale; /* zero for one over the root of the features */
	double cap;   /* that tanh holds the scores within, or zero */

	/* Or NULL. They broadcast to the scores, which are [batch, heads, queries, keys]. */
	struct bz_value *bias;
	struct bz_value *allowed;

	enum braze_dtype precision; /* that the weights are rounded to */
};

/* What the scores are on their way to weights. */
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

/* Narrows @a to the keys at which the bool @allowed holds; adds to its bias. */
void bz_attend_where(struct bz_builder *b, struct bz_attention *a, struct bz_value *allowed);
void bz_attend_with_bias(struct bz_builder *b, struct bz_attention *a, struct bz_value *bias);

/*
 * Turns pairs of the first features of @x by angles whose @cosines and @sines are [batch,
 * positions, pairs]. A pair is two neighbours if @interleaved, and else one from each half.
 */
struct bz_value *bz_compose_rotary(struct bz_builder *b, struct bz_value *x,
				   struct bz_value *cosines, struct bz_value *sines,
				   bool interleaved);

#endif
