// SPDX-License-Identifier: MIT
/*
 * A shift and a mask take one field from each of a word's four bytes, and the dot instruction
 * multiplies those by four bytes of a row. The fields are not neighbours along K, so a row's bytes
 * are put in the same order as it is rounded.
 *
 * A rounded group is its bytes, then their scale, then minus their sum, both as float32. The sum
 * takes the zero point off afterwards: Σ x (field - zero) = Σ x field - zero Σ x, which is exact.
 * For symmetric weights, that last term takes the sum's place, and the integer sums start from it.
 */
#include "compiler/codegen/cpu/block_int8.h"

#include <limits.h>

#include "compiler/codegen/cpu/dot.h"

#define TILE_VECTORS 2

/* These hold the words, their fields, a row's bytes, the mask and a product. */
#define OPERAND_REGISTERS (2 * TILE_VECTORS + 3)

/* Adding this to a small float rounds it, and leaves the integer in the lowest bits. */
#define ROUNDER 0x1.8p23
#define ROUNDER_BITS 0x4b400000

enum {
	SCALE,
	SUM,
	TRAILER_LENGTH
};

void bz_choose_int8_tile(struct bz_matmul *m)
{
	int rows = (m->nest.target->registers - OPERAND_REGISTERS) / TILE_VECTORS;

	bz_matmul_set_tile(m, BZ_MIN(rows, BZ_MAX_TILE_ROWS), TILE_VECTORS);
}

static int steps_per_group(const struct bz_block_matmul *b)
{
	return (int)b->layout.group / BZ_INT8_PER_STEP;
}

static int fields_per_byte(const struct bz_block_matmul *b)
{
	return CHAR_BIT / b->layout.bits;
}

int64_t bz_rounded_row_length(const struct bz_block_matmul *b)
{
	return b->layout.blocks * b->layout.block / b->layout.group *
	       (steps_per_group(b) + TRAILER_LENGTH);
}

static bz_kir_ref group_offset(const struct bz_block_matmul *b, bz_kir_ref row, bz_kir_ref group)
{
	struct bz_kir *k = b->m.k;

	row = bz_kir_advance(k, b->rounded, bz_kir_binary(k, BZ_OP_SUB, row, b->first_row),
			     bz_kir_index(k, bz_rounded_row_length(b)));
	return bz_kir_advance(k, row, group, bz_kir_index(k, steps_per_group(b) + TRAILER_LENGTH));
}

static bz_kir_ref in_order_of_fields(const struct bz_block_matmul *b, bz_kir_ref bytes)
{
	int order[BZ_GROUP_ELEMENTS], per_byte = fields_per_byte(b);

	for (int i = 0; i < bytes->type.lanes; i++) {
		int step = i / BZ_INT8_PER_STEP;
		int byte = step / per_byte * BZ_INT8_PER_STEP + i % BZ_INT8_PER_STEP;

		order[i] = byte * per_byte + step % per_byte;
	}
	return bz_kir_shuffle(b->m.k, bytes, bytes, order, bytes->type.lanes);
}

/* Magnitudes compare as their bits do, and in that order NaN is the largest. */
static bz_kir_ref peak_of(struct bz_nest *nest, bz_kir_ref x)
{
	struct bz_kir *k = nest->kir;
	bz_kir_ref bits = bz_kir_with(k, BZ_OP_AND, bz_kir_bitcast(k, x, BRAZE_INT32), INT32_MAX);
	bz_kir_ref peak =
		bz_kir_bitcast(k, bz_nest_fold_lanes(nest, BZ_OP_MAX, bits), BRAZE_FLOAT32);

	return bz_kir_max(k, peak, bz_kir_like(k, peak, BZ_LEAST_PEAK));
}

/* A group's products of narrow fields add up within 16 bits, so they are widened only once. */
static bool adds_in_16_bits(const struct bz_block_matmul *b)
{
	return b->m.nest.target->dots[BZ_DOT_U8_S8_TO_S16] && b->layout.bits < CHAR_BIT;
}

static bool is_symmetric(const struct bz_block_matmul *b)
{
	const struct bz_formula *zero = b->zeros.b;

	return bz_has_one_zero(b) &&
	       bz_scalar_cast(BRAZE_FLOAT64, zero->dtype, zero->literal).real ==
		       1 << (b->layout.bits - 1);
}

/* Two 16-bit sums start from half of the term each, which keeps both of them in range. */
static bz_kir_ref correction_of(struct bz_block_matmul *b, bz_kir_ref minus_sum)
{
	struct bz_kir *k = b->m.k;
	bz_kir_ref half;

	if (!is_symmetric(b))
		return bz_kir_convert(k, minus_sum, BRAZE_FLOAT32);
	if (!adds_in_16_bits(b))
		return bz_kir_with(k, BZ_OP_SHL, minus_sum, b->layout.bits - 1);
	half = bz_kir_with(k, BZ_OP_AND, bz_kir_with(k, BZ_OP_SHL, minus_sum, b->layout.bits - 2),
			   UINT16_MAX);
	return bz_kir_binary(k, BZ_OP_OR, half, bz_kir_with(k, BZ_OP_SHL, half, 16));
}

static void round_group(struct bz_block_matmul *b, bz_kir_ref x, bz_kir_ref offset)
{
	struct bz_nest *nest = &b->m.nest;
	struct bz_kir *k = nest->kir;
	bz_kir_ref peak = peak_of(nest, x), trailer = bz_kir_offset(k, offset, steps_per_group(b));
	bz_kir_ref scale = bz_kir_with(k, BZ_OP_DIV, peak, INT8_MAX), sum;

	x = bz_kir_binary(k, BZ_OP_MUL, x,
			  bz_kir_binary(k, BZ_OP_DIV, bz_kir_like(k, peak, INT8_MAX), peak));
	x = bz_kir_bitcast(k, bz_kir_with(k, BZ_OP_ADD, x, ROUNDER), BRAZE_INT32);
	x = bz_kir_with(k, BZ_OP_SUB, x, ROUNDER_BITS);
	sum = bz_kir_unary(k, BZ_OP_NEG, bz_nest_fold_lanes(nest, BZ_OP_ADD, x));
	/* The difference is NaN for an infinite peak, and otherwise zero. */
	scale = bz_kir_binary(k, BZ_OP_ADD, scale, bz_kir_binary(k, BZ_OP_SUB, peak, peak));

	bz_kir_store(k, BZ_KIR_SCRATCH, bz_kir_with(k, BZ_OP_MUL, offset, BZ_INT8_PER_STEP), NULL,
		     in_order_of_fields(b, bz_kir_convert(k, x, BRAZE_INT8)));
	bz_kir_store(k, BZ_KIR_SCRATCH, bz_kir_offset(k, trailer, SCALE), NULL, scale);
	bz_kir_store(k, BZ_KIR_SCRATCH, bz_kir_offset(k, trailer, SUM), NULL,
		     correction_of(b, sum));
}

void bz_round_rows(struct bz_block_matmul *b, bz_kir_ref end)
{
	struct bz_matmul *m = &b->m;
	struct bz_kir *k = m->k;
	const struct bz_axis *depth = m->k_axes.axes[0];
	bz_kir_ref row = bz_kir_loop(k, b->first_row, end, 1), group;
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &m->rows, row);

	group = bz_begin_groups(b);
	m->nest.lanes[depth->number] = (int)b->layout.group;
	bz_nest_bind(&m->nest, depth, bz_kir_with(k, BZ_OP_MUL, group, (double)b->layout.group));
	round_group(b, bz_kir_splat(k, bz_nest_value(&m->nest, m->a), (int)b->layout.group),
		    group_offset(b, row, group));
	m->nest.lanes[depth->number] = 1;
	m->nest.scope = outside;
	bz_kir_end(k);
	bz_kir_end(k);
}

/* @sum may be NULL at a group's first step. */
static bz_kir_ref accumulate(struct bz_block_matmul *b, bz_kir_ref fields, bz_kir_ref bytes,
			     bz_kir_ref sum)
{
	struct bz_kir *k = b->m.k;
	const struct bz_target *target = b->m.nest.target;
	bz_kir_ref pairs;

	if (!adds_in_16_bits(b))
		return bz_dot_bytes(k, target, fields, bytes, sum,
				    b->layout.bits < CHAR_BIT ? BZ_SMALL_A : BZ_ANY_BYTES);
	pairs = bz_dot(k, target, BZ_DOT_U8_S8_TO_S16, fields, bytes, NULL);
	if (!sum)
		return pairs;
	/* Reordering the sum would cost registers. */
	return bz_kir_add(k, (struct bz_kir_value){
				     BZ_KIR_OPAQUE, sum->type,
				     .operands = { bz_kir_binary(k, BZ_OP_ADD, sum, pairs) } });
}

static bz_kir_ref load_scalar(struct bz_kir *k, enum braze_dtype dtype, bz_kir_ref base,
			      int64_t offset)
{
	return bz_kir_load(k, BZ_KIR_SCRATCH, (struct bz_kir_type){ dtype, 1 },
			   bz_kir_offset(k, base, offset), NULL);
}

/* The integer sums of one group, for a tile. */
struct tile {
	int rows;
	bz_kir_ref group, left; /* The first row's group is at `left`. */
	bz_kir_ref dots[BZ_MAX_TILE_ROWS][TILE_VECTORS];
};

static bz_kir_ref load_trailer(struct bz_block_matmul *b, const struct tile *tile, int row,
			       int field, enum braze_dtype dtype)
{
	return load_scalar(b->m.k, dtype, tile->left,
			   row * bz_rounded_row_length(b) + steps_per_group(b) + field);
}

static void start_from_corrections(struct bz_block_matmul *b, struct tile *tile)
{
	struct bz_kir *k = b->m.k;

	for (int i = 0; i < tile->rows; i++) {
		bz_kir_ref start = bz_kir_splat(k, load_trailer(b, tile, i, SUM, BRAZE_INT32),
						b->m.vector.lanes);

		if (adds_in_16_bits(b))
			start = bz_kir_reinterpret(k, start, BRAZE_INT16);
		for (int j = 0; j < TILE_VECTORS; j++)
			tile->dots[i][j] = start;
	}
}

static void multiply_word(struct bz_block_matmul *b, struct tile *tile, int word)
{
	int32_t mask = (int32_t)(((1u << b->layout.bits) - 1) * 0x01010101u);
	bz_kir_ref words[TILE_VECTORS], fields[TILE_VECTORS];
	struct bz_kir *k = b->m.k;

	for (int j = 0; j < TILE_VECTORS; j++)
		words[j] = bz_load_word(b, tile->group, bz_kir_index(k, word), j);
	for (int field = 0; field < fields_per_byte(b); field++) {
		int step = word * fields_per_byte(b) + field;

		for (int j = 0; j < TILE_VECTORS; j++)
			fields[j] = bz_kir_with(
				k, BZ_OP_AND,
				bz_kir_with(k, BZ_OP_SHR, words[j], field * b->layout.bits), mask);
		for (int i = 0; i < tile->rows; i++) {
			bz_kir_ref bytes = load_scalar(k, BRAZE_INT32, tile->left,
						       i * bz_rounded_row_length(b) + step);

			for (int j = 0; j < TILE_VECTORS; j++)
				tile->dots[i][j] =
					accumulate(b, fields[j], bytes, tile->dots[i][j]);
		}
	}
}

static bz_kir_ref as_floats(struct bz_block_matmul *b, bz_kir_ref dot)
{
	struct bz_kir *k = b->m.k;

	if (adds_in_16_bits(b))
		dot = bz_add_pairs(k, b->m.nest.target, dot, NULL);
	return bz_kir_convert(k, dot, BRAZE_FLOAT32);
}

static void scale_group(struct bz_block_matmul *b, const struct tile *tile, bz_kir_ref sums)
{
	bz_kir_ref scales[TILE_VECTORS], zeros[TILE_VECTORS];
	struct bz_matmul *m = &b->m;
	struct bz_kir *k = m->k;

	for (int j = 0; j < TILE_VECTORS; j++) {
		scales[j] = bz_load_scale(b, tile->group, j);
		zeros[j] = bz_load_zero(b, tile->group, j);
	}
	for (int i = 0; i < tile->rows; i++) {
		bz_kir_ref scale = load_trailer(b, tile, i, SCALE, BRAZE_FLOAT32);
		bz_kir_ref sum =
			is_symmetric(b) ? NULL : load_trailer(b, tile, i, SUM, BRAZE_FLOAT32);

		for (int j = 0; j < TILE_VECTORS; j++) {
			bz_kir_ref dot = as_floats(b, tile->dots[i][j]);

			bz_add_to_sums(
				k,
				bz_kir_offset(k, sums, i * m->tile_columns + j * m->vector.lanes),
				sum ? bz_kir_muladd(k, zeros[j], sum, dot) : dot,
				bz_kir_binary(k, BZ_OP_MUL, scales[j], scale));
		}
	}
}

static void multiply_group(struct bz_block_matmul *b, bz_kir_ref group, bz_kir_ref first, int rows,
			   bz_kir_ref sums)
{
	struct tile tile = { rows, group, .left = group_offset(b, first, group) };

	bz_prefetch_group(b, group);
	if (is_symmetric(b))
		start_from_corrections(b, &tile);
	for (int word = 0; word < bz_words_per_group(b); word++)
		multiply_word(b, &tile, word);
	scale_group(b, &tile, sums);
}

void bz_int8_microkernel(struct bz_matmul *m, bz_kir_ref first, int rows, bz_kir_ref sums)
{
	struct bz_block_matmul *b = (struct bz_block_matmul *)m;

	multiply_group(b, bz_begin_groups(b), first, rows, sums);
	bz_kir_end(m->k);
}

void bz_int8_row_times_panels(struct bz_block_matmul *panels, size_t count)
{
	bz_kir_ref group = bz_begin_groups(panels);

	for (struct bz_block_matmul *b = panels; b < panels + count; b++)
		multiply_group(b, group, b->first_row, 1, b->m.sums);
	bz_kir_end(panels->m.k);
}
