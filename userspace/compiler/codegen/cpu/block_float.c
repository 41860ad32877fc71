// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/block_float.h"

/* Each vector of columns has this many sums, which hides the latency of the additions. */
#define CHAINS 4

static int fields_per_word(const struct bz_block_matmul *b)
{
	return 32 / b->layout.bits;
}

static bz_kir_ref begin_words(struct bz_block_matmul *b)
{
	return bz_kir_loop(b->m.k, bz_kir_index(b->m.k, 0),
			   bz_kir_index(b->m.k, bz_words_per_group(b)), 1);
}

/* Returns the position along K of a word's first field. */
static bz_kir_ref position_of(struct bz_block_matmul *b, bz_kir_ref group, bz_kir_ref word)
{
	struct bz_kir *k = b->m.k;

	return bz_kir_advance(k, bz_kir_with(k, BZ_OP_MUL, group, (double)b->layout.group), word,
			      bz_kir_index(k, fields_per_word(b)));
}

static bz_kir_ref weight_of(struct bz_block_matmul *b, bz_kir_ref word, int field, bz_kir_ref zero,
			    bz_kir_ref scale)
{
	struct bz_kir *k = b->m.k;

	word = bz_kir_with(k, BZ_OP_SHR, word, field * b->layout.bits);
	word = bz_kir_with(k, BZ_OP_AND, word, (1 << b->layout.bits) - 1);
	return bz_kir_binary(
		k, BZ_OP_MUL,
		bz_kir_binary(k, BZ_OP_SUB, bz_kir_convert(k, word, BRAZE_FLOAT32), zero), scale);
}

void bz_dequantise_panel(struct bz_block_matmul *b, bz_kir_ref number)
{
	struct bz_matmul *m = &b->m;
	struct bz_kir *k = m->k;
	bz_kir_ref panel = bz_kir_size(k, bz_kir_reserve(k, BRAZE_FLOAT32, m->panel_elements));
	bz_kir_ref group = bz_begin_groups(b);

	bz_prefetch_group(b, group);
	for (int j = 0; j < m->tile_vectors; j++) {
		bz_kir_ref scale = bz_load_scale(b, group, j), zero = bz_load_zero(b, group, j);
		bz_kir_ref word = begin_words(b), fields = bz_load_word(b, group, word, j);
		bz_kir_ref start = bz_kir_advance(k, panel, position_of(b, group, word),
						  bz_kir_index(k, m->tile_columns));

		for (int i = 0; i < fields_per_word(b); i++)
			bz_kir_store(
				k, BZ_KIR_SCRATCH,
				bz_kir_offset(k, start, i * m->tile_columns + j * m->vector.lanes),
				NULL, weight_of(b, fields, i, zero, scale));
		bz_kir_end(k);
	}
	bz_kir_end(k);
	bz_matmul_enter_panel(m, number, BZ_KIR_SCRATCH, panel);
}

/* Returns the current row times one group of a vector of columns. */
static bz_kir_ref sum_group(struct bz_block_matmul *b, bz_kir_ref group, int column)
{
	struct bz_matmul *m = &b->m;
	struct bz_kir *k = m->k;
	bz_kir_ref scale = bz_load_scale(b, group, column);
	bz_kir_ref zero = bz_load_zero(b, group, column), sums[CHAINS] = { 0 }, total = NULL;

	for (int word = 0; word < bz_words_per_group(b); word++) {
		bz_kir_ref fields = bz_load_word(b, group, bz_kir_index(k, word), column);
		bz_kir_ref first = position_of(b, group, bz_kir_index(k, word));

		for (int i = 0; i < fields_per_word(b); i++) {
			bz_kir_ref x = bz_matmul_operand(m, m->a, bz_kir_offset(k, first, i));
			bz_kir_ref weight = weight_of(b, fields, i, zero, scale);

			sums[i % CHAINS] = sums[i % CHAINS] ?
						   bz_kir_muladd(k, x, weight, sums[i % CHAINS]) :
						   bz_kir_binary(k, BZ_OP_MUL, x, weight);
		}
	}
	for (int i = 0; i < CHAINS; i++)
		total = total ? bz_kir_binary(k, BZ_OP_ADD, total, sums[i]) : sums[i];
	return total;
}

void bz_float_row_microkernel(struct bz_matmul *m, bz_kir_ref first, int rows, bz_kir_ref sums)
{
	struct bz_block_matmul *b = (struct bz_block_matmul *)m;
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &m->rows, first);
	bz_kir_ref group = bz_begin_groups(b);

	bz_assert(rows == 1);
	bz_prefetch_group(b, group);
	for (int j = 0; j < m->tile_vectors; j++) {
		bz_kir_ref sum = sum_group(b, group, j);

		bz_add_to_sums(m->k, bz_kir_offset(m->k, sums, (int64_t)j * m->vector.lanes), sum,
			       bz_kir_like(m->k, sum, 1));
	}
	bz_kir_end(m->k);
	m->nest.scope = outside;
}
