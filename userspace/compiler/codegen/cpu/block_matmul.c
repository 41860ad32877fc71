// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/block_matmul.h"

/* Each stream of fields has this many bytes on their way from memory. */
#define PREFETCH_BYTES 1024

bz_kir_ref bz_begin_groups(struct bz_block_matmul *b)
{
	struct bz_kir *k = b->m.k;

	return bz_kir_loop(k, bz_kir_index(k, 0),
			   bz_kir_index(k, b->layout.blocks * b->layout.block / b->layout.group),
			   1);
}

static bz_kir_ref offset_of_step(const struct bz_matmul *part, bz_kir_ref step)
{
	return bz_kir_advance(part->k, part->panel, step,
			      bz_kir_index(part->k, part->tile_columns));
}

static bz_kir_ref load(const struct bz_matmul *part, bz_kir_ref step, int column)
{
	return bz_kir_load(part->k, part->panel_buffer, part->vector,
			   bz_kir_offset(part->k, offset_of_step(part, step),
					 (int64_t)column * part->vector.lanes),
			   NULL);
}

static bz_kir_ref first_word(const struct bz_block_matmul *b, bz_kir_ref group)
{
	return bz_kir_with(b->m.k, BZ_OP_MUL, group, bz_words_per_group(b));
}

static bz_kir_ref block_of(const struct bz_block_matmul *b, bz_kir_ref group)
{
	return bz_kir_binary(b->m.k, BZ_OP_DIV, group,
			     bz_kir_index(b->m.k, b->layout.block / b->layout.group));
}

bz_kir_ref bz_load_word(struct bz_block_matmul *b, bz_kir_ref group, bz_kir_ref word, int column)
{
	return load(&b->fields, bz_kir_binary(b->m.k, BZ_OP_ADD, first_word(b, group), word),
		    column);
}

bz_kir_ref bz_load_scale(struct bz_block_matmul *b, bz_kir_ref group, int column)
{
	return load(&b->scales, block_of(b, group), column);
}

bz_kir_ref bz_load_zero(struct bz_block_matmul *b, bz_kir_ref group, int column)
{
	struct bz_kir *k = b->m.k;
	bz_kir_ref zero = bz_has_one_zero(b) ?
				  bz_kir_literal(k, b->zeros.vector, b->zeros.b->literal) :
				  load(&b->zeros, block_of(b, group), column);

	if (zero->type.dtype == BRAZE_UINT8)
		zero = bz_kir_convert(k, zero, BRAZE_INT32);
	return bz_kir_convert(k, zero, BRAZE_FLOAT32);
}

/* Prefetches @steps steps of @part, from @ahead steps past @step on. */
static void prefetch(const struct bz_matmul *part, bz_kir_ref step, int64_t ahead, int64_t steps)
{
	int64_t line = BZ_CACHE_LINE / (int64_t)bz_dtypes[part->vector.dtype].size;
	bz_kir_ref start = offset_of_step(part, step);

	for (int64_t i = 0; i < steps * part->tile_columns; i += line)
		bz_kir_prefetch(part->k, part->panel_buffer, part->vector.dtype,
				bz_kir_offset(part->k, start, ahead * part->tile_columns + i));
}

void bz_prefetch_group(struct bz_block_matmul *b, bz_kir_ref group)
{
	int64_t words = PREFETCH_BYTES / BZ_INT8_PER_STEP / b->m.tile_columns;
	int64_t blocks = words / bz_words_per_group(b);

	prefetch(&b->fields, first_word(b, group), words, bz_words_per_group(b));
	prefetch(&b->scales, block_of(b, group), blocks, 1);
}

void bz_add_to_sums(struct bz_kir *k, bz_kir_ref offset, bz_kir_ref x, bz_kir_ref scale)
{
	bz_kir_ref before = bz_kir_load(k, BZ_KIR_SCRATCH, x->type, offset, NULL);

	bz_kir_store(k, BZ_KIR_SCRATCH, offset, NULL, bz_kir_muladd(k, x, scale, before));
}
