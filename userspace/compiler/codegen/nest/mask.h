/* SPDX-License-Identifier: MIT */
/*
 * The mask of attention: what is added to the scores, or put in their place, before a softmax.
 *
 * A position is masked if its score is sure to be -1e30 or less, as with -inf and with float32's
 * lowest number. Its probability is exactly zero if its row has a higher score, so it can be
 * skipped, provided that its query, key and value are all moderate: with larger ones a score could
 * outweigh an added mask, and zero times an infinite value is NaN.
 *
 * Masks are read as the kernel runs, so a causal one is skipped however the model spelt it.
 */
#ifndef BZ_CODEGEN_NEST_MASK_H
#define BZ_CODEGEN_NEST_MASK_H

#include "compiler/codegen/nest/nest.h"

/* Whether @body, the middle of an attention group, is a softmax with a mask along its rows. */
bool bz_has_mask(const struct bz_body *body);

/* Returns whether the positions that are bound are masked. It reads no scores. */
bz_kir_ref bz_is_masked(struct bz_nest *nest);

/* Whether @x, an element of a query, key or value, is too large or NaN. */
bz_kir_ref bz_is_immoderate(struct bz_kir *k, bz_kir_ref x);

/* Whether @x is -1e30 or less. */
bz_kir_ref bz_is_mask_value(struct bz_kir *k, bz_kir_ref x);

#endif
