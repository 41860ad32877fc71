/* SPDX-License-Identifier: MIT */
/*
 * What the schedules of attention share: the online softmax of the group in the middle, and the
 * split of the keys among blocks that decoding needs (Flash-Decoding, Dao et al., 2023).
 *
 * The rows of all batches are numbered in order, and a segment of them shares K and V.
 */
#ifndef BZ_COMPILER_CODEGEN_CUDA_SOFTMAX_H
#define BZ_COMPILER_CODEGEN_CUDA_SOFTMAX_H

#include "compiler/codegen/cuda/factor.h"

/* The keys are split where a segment has no more rows than this. */
#define BZ_DECODING_ROWS 16

/* Each call binds the axes that it needs anew. */
struct bz_online_softmax {
	struct bz_kir *k;
	struct bz_nest first, middle, last;
	struct bz_numbering first_rows, middle_rows, last_rows;
	const struct bz_axis *keys; /* This is the softmax's axis. */
	const struct bz_expr *row_count;
};

/* @last is the nest of the last group. */
struct bz_online_softmax *bz_online_softmax_new(const struct bz_nest *last);

/* Returns the logits for a @row's @scores from @key on. From @end, unless NULL, they are -inf. */
bz_kir_ref bz_softmax_logits(struct bz_online_softmax *s, bz_kir_ref row, bz_kir_ref key,
			     bz_kir_ref end, bz_kir_ref scores);

/* Returns whether all @lanes of those positions are masked, or from @end on. */
bz_kir_ref bz_softmax_is_masked(struct bz_online_softmax *s, bz_kir_ref row, bz_kir_ref key,
				bz_kir_ref end, int lanes);

/* Combines @own with that of the @threads neighbours that share its row. */
bz_kir_ref bz_softmax_across(struct bz_online_softmax *s, enum bz_op op, bz_kir_ref own,
			     int threads);

/* Returns what to subtract from logits. A row that is all -inf so far may yet have other ones. */
bz_kir_ref bz_softmax_reference(struct bz_kir *k, bz_kir_ref row_max);

/* Returns a row's results, from its weighted @sums of the values. */
bz_kir_ref bz_softmax_normalise(struct bz_online_softmax *s, bz_kir_ref row_max, bz_kir_ref row_sum,
				bz_kir_ref sums);

/* Returns a factor of the @first matmul or of the last, for the segment's rows [@row, @end). */
struct bz_factor bz_softmax_factor(struct bz_online_softmax *s, bool first, enum bz_side side,
				   bz_kir_ref row, bz_kir_ref end);

struct bz_key_split {
	struct bz_forms *forms;
	const struct bz_expr *applies;
	const struct bz_expr *count; /* It does not follow the keys, so nor does the grid. */
	const struct bz_expr *rows;
};

/* Returns false if a split can never pay, for segments of @segment rows. */
bool bz_plan_key_split(struct bz_key_split *split, struct bz_forms *forms,
		       const struct bz_expr *segment);

/* Stores where @part's keys begin and end. They begin on a @multiple. */
void bz_key_split_range(const struct bz_key_split *split, const struct bz_online_softmax *s,
			bz_kir_ref part, int multiple, bz_kir_ref range[2]);

/* These leave a @part's results for the second phase. There may be up to four @sums. */
void bz_key_split_put_sums(const struct bz_key_split *split, bz_kir_ref row, bz_kir_ref part,
			   bz_kir_ref column, bz_kir_ref sums);
void bz_key_split_put_totals(const struct bz_key_split *split, bz_kir_ref row, bz_kir_ref part,
			     bz_kir_ref row_max, bz_kir_ref row_sum);

/* Schedules the second phase, which merges the parts in order, and adds the form. */
void bz_key_split_finish(const struct bz_key_split *split, uint32_t precision);

#endif
