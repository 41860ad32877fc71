// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/memory.h"

#include <stdlib.h>

/* Up to this stride, loading everything and shuffling beats loading each lane. */
#define MAX_SHUFFLED_STRIDE 4

static bool is_short(int64_t stride)
{
	return stride >= -MAX_SHUFFLED_STRIDE && stride <= MAX_SHUFFLED_STRIDE;
}

double bz_stride_cost(const struct bz_expr *stride, int lanes)
{
	int64_t step;

	if (bz_stride_is_zero_or_one(stride))
		return 1;
	if (!bz_expr_constant(stride, &step) || !is_short(step))
		return 2.0 * lanes;
	return step == 0 || step == 1 ? 1 : 2 * (double)llabs(step);
}

static bz_kir_ref reversed(struct bz_kir *k, bz_kir_ref x)
{
	int pattern[BZ_MAX_LANES];

	if (!x)
		return NULL;
	for (int lane = 0; lane < x->type.lanes; lane++)
		pattern[lane] = x->type.lanes - 1 - lane;
	return bz_kir_shuffle(k, x, x, pattern, x->type.lanes);
}

static bz_kir_ref lane_offsets(struct bz_kir *k, const struct bz_place *place)
{
	bz_kir_ref lanes = bz_kir_lanes(k, (struct bz_kir_type){ BRAZE_INT64, place->lanes });

	return bz_kir_advance(k, place->offset, lanes, place->stride);
}

static bz_kir_ref lane_offset(struct bz_kir *k, const struct bz_place *place, int lane)
{
	return bz_kir_advance(k, place->offset, bz_kir_index(k, lane), place->stride);
}

/* The last piece is moved back, so nothing beyond the outermost lanes is touched. */
static bz_kir_ref load_and_shuffle(struct bz_kir *k, struct bz_kir_type type,
				   const struct bz_place *place, int stride)
{
	int lanes = type.lanes, span = (lanes - 1) * abs(stride) + 1;
	int lowest = stride < 0 ? 1 - span : 0, pattern[BZ_MAX_LANES];
	bz_kir_ref result = NULL;

	for (int covered = 0; covered < span; covered += lanes) {
		int start = lowest + BZ_MIN(covered, span - lanes);
		bz_kir_ref piece = bz_kir_load(k, place->buffer, type,
					       bz_kir_offset(k, place->offset, start), NULL);

		for (int lane = 0; lane < lanes; lane++) {
			int at = lane * stride - start;

			pattern[lane] = at < 0 ? lane : at < lanes ? lanes + at : -1;
		}
		result = bz_kir_shuffle(k, result ? result : piece, piece, pattern, lanes);
	}
	return result;
}

/* Gather instructions are slower than this on most cores. */
static bz_kir_ref load_each_lane(struct bz_kir *k, struct bz_kir_type type,
				 const struct bz_place *place)
{
	bz_kir_ref result = bz_kir_literal(k, type, (union bz_scalar){ 0 });

	for (int lane = 0; lane < type.lanes; lane++) {
		bz_kir_ref element =
			bz_kir_load(k, place->buffer, (struct bz_kir_type){ type.dtype, 1 },
				    lane_offset(k, place, lane), NULL);

		result = bz_kir_insert(k, result, lane, element);
	}
	return result;
}

/* The branch goes the same way throughout a launch, so it costs next to nothing. */
static bz_kir_ref load_or_broadcast(struct bz_kir *k, struct bz_kir_type type,
				    const struct bz_place *place)
{
	bz_kir_ref result = bz_kir_variable(k, bz_kir_literal(k, type, (union bz_scalar){ 0 }));
	struct bz_kir_type scalar = { type.dtype, 1 };

	bz_kir_if(k, bz_kir_with(k, BZ_OP_NE, place->stride, 0));
	bz_kir_set(k, result, bz_kir_load(k, place->buffer, type, place->offset, place->mask));
	bz_kir_else(k);
	if (place->mask)
		bz_kir_if(k, bz_kir_any(k, place->mask));
	bz_kir_set(k, result, bz_kir_load(k, place->buffer, scalar, place->offset, NULL));
	if (place->mask)
		bz_kir_end(k);
	bz_kir_end(k);
	return bz_kir_get(k, result);
}

static bz_kir_ref load_unguarded(struct bz_kir *k, enum braze_dtype dtype,
				 const struct bz_place *place)
{
	struct bz_kir_type type = { dtype, place->lanes };
	int64_t stride = INT64_MAX;

	bz_kir_known(place->stride, &stride);
	if (place->offset->type.lanes > 1)
		return bz_kir_load(k, place->buffer, type, lane_offsets(k, place), place->mask);
	if (place->lanes == 1 || stride == 1)
		return bz_kir_load(k, place->buffer, type, place->offset, place->mask);
	if (stride == -1)
		return reversed(k, bz_kir_load(k, place->buffer, type,
					       lane_offset(k, place, place->lanes - 1),
					       reversed(k, place->mask)));
	if (place->may_broadcast && !k->threads)
		return load_or_broadcast(k, type, place);
	if (place->mask || k->threads)
		return bz_kir_load(k, place->buffer, type, lane_offsets(k, place), place->mask);
	if (is_short(stride))
		return load_and_shuffle(k, type, place, (int)stride);
	return load_each_lane(k, type, place);
}

/*
 * Most CPUs load masked bytes and halves one at a time. Beside a seam, few vectors straddle it, so
 * the others are loaded whole or not at all.
 */
static bz_kir_ref load_beside_seam(struct bz_kir *k, struct bz_kir_type type, struct bz_place place)
{
	bz_kir_ref result = bz_kir_variable(k, bz_kir_literal(k, type, (union bz_scalar){ 0 }));

	bz_kir_if(k, bz_kir_any(k, bz_kir_unary(k, BZ_OP_NOT, place.mask)));
	bz_kir_if(k, bz_kir_any(k, place.mask));
	bz_kir_set(k, result, load_unguarded(k, type.dtype, &place));
	bz_kir_end(k);
	bz_kir_else(k);
	place.mask = NULL;
	bz_kir_set(k, result, load_unguarded(k, type.dtype, &place));
	bz_kir_end(k);
	return bz_kir_get(k, result);
}

bz_kir_ref bz_lower_load(struct bz_kir *k, enum braze_dtype dtype, struct bz_place place)
{
	struct bz_kir_type type = { dtype == BRAZE_BOOL ? BRAZE_UINT8 : dtype, place.lanes };
	bz_kir_ref guard = bz_kir_both(k, place.guard, NULL), result;
	bool has_seam = guard && guard->type.lanes > 1;
	int64_t stride;

	if (has_seam) {
		place.mask = bz_kir_both(k, guard, place.mask);
		guard = NULL;
	} else if (place.offset->type.lanes == 1 && bz_kir_known(place.stride, &stride) &&
		   !stride) {
		type.lanes = place.lanes = 1;
		place.mask = NULL;
	}
	if (guard) {
		result = bz_kir_variable(k, bz_kir_literal(k, type, (union bz_scalar){ 0 }));
		bz_kir_if_likely(k, guard);
		bz_kir_set(k, result, load_unguarded(k, type.dtype, &place));
		bz_kir_end(k);
		result = bz_kir_get(k, result);
	} else if (has_seam && place.mask && !k->threads && bz_dtypes[dtype].size < sizeof(float)) {
		result = load_beside_seam(k, type, place);
	} else {
		result = load_unguarded(k, type.dtype, &place);
	}
	return dtype == BRAZE_BOOL ? bz_kir_with(k, BZ_OP_NE, result, 0) : result;
}

void bz_lower_store(struct bz_kir *k, struct bz_place place, bz_kir_ref value)
{
	int64_t stride = INT64_MAX;

	if (value->type.dtype == BRAZE_BOOL)
		value = bz_kir_convert(k, value, BRAZE_UINT8);
	value = bz_kir_splat(k, value, place.lanes);
	bz_kir_known(place.stride, &stride);
	if (place.streams && place.lanes > 1 && stride == 1 && !place.mask) {
		bz_kir_add(k, (struct bz_kir_value){
				      BZ_KIR_STREAM, value->type, .number = place.buffer,
				      .operands = { place.offset, place.streams, value } });
	} else if (place.lanes == 1 || stride == 1) {
		bz_kir_store(k, place.buffer, place.offset, place.mask, value);
	} else if (stride == -1) {
		bz_kir_store(k, place.buffer, lane_offset(k, &place, place.lanes - 1),
			     reversed(k, place.mask), reversed(k, value));
	} else if (place.mask) {
		bz_kir_store(k, place.buffer, lane_offsets(k, &place), place.mask, value);
	} else {
		for (int lane = 0; lane < place.lanes; lane++)
			bz_kir_store(k, place.buffer, lane_offset(k, &place, lane), NULL,
				     bz_kir_extract(k, value, lane));
	}
}

/* Each round exchanges one bit of a vector's number with that bit of a lane's. */
void bz_transpose_square(struct bz_kir *k, bz_kir_ref *vectors, int lanes)
{
	int low[BZ_MAX_LANES], high[BZ_MAX_LANES];

	for (int bit = 1; bit < lanes; bit *= 2) {
		for (int lane = 0; lane < lanes; lane++) {
			low[lane] = lane & bit ? lanes + lane - bit : lane;
			high[lane] = low[lane] + bit;
		}
		for (int i = 0; i < lanes; i++) {
			bz_kir_ref a = vectors[i], b = vectors[i | bit];

			if (i & bit)
				continue;
			vectors[i] = bz_kir_shuffle(k, a, b, low, lanes);
			vectors[i | bit] = bz_kir_shuffle(k, a, b, high, lanes);
		}
	}
}
