// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/matmul.h"

static void store_step(struct bz_matmul *m, bz_kir_ref column, bz_kir_ref step, bz_kir_ref value)
{
	struct bz_kir *k = m->k;
	bz_kir_ref start = bz_kir_binary(k, BZ_OP_ADD, m->panel,
					 bz_kir_binary(k, BZ_OP_SUB, column, m->first_column));

	bz_kir_store(k, m->panel_buffer,
		     bz_kir_advance(k, start, step, bz_kir_index(k, m->tile_columns)), NULL, value);
}

/* Packs the vector of columns that is bound, from step @first of K on. */
static void pack_steps(struct bz_matmul *m, bz_kir_ref first)
{
	struct bz_nest *nest = &m->nest;
	struct bz_kir *k = m->k;
	bz_kir_ref step = bz_kir_loop(k, first, bz_kir_size(k, m->steps), 1), value;

	value = bz_kir_splat(k, bz_matmul_operand(m, m->b, step), m->vector.lanes);
	if (nest->scope.mask)
		value = bz_kir_select(k, nest->scope.mask, value, bz_kir_like(k, value, 0));
	store_step(m, nest->counters[m->columns->number], step, value);
	bz_kir_end(k);
}

/* Packs whole squares of a B that is contiguous along K, and returns where they end. */
static bz_kir_ref pack_squares(struct bz_matmul *m)
{
	struct bz_kir *k = m->k;
	int lanes = m->vector.lanes;
	bz_kir_ref end = bz_kir_with(k, BZ_OP_AND, bz_kir_size(k, m->steps), -lanes);
	bz_kir_ref step = bz_kir_loop(k, bz_kir_index(k, 0), end, lanes);
	bz_kir_ref vectors[BZ_MAX_LANES] = { 0 };
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &m->k_axes, step);
	struct bz_place place =
		bz_nest_place(&m->nest, bz_kir_buffer(k, m->b->memory, false), m->b->index);

	for (int i = 0; i < lanes; i++)
		vectors[i] = bz_kir_load(
			k, place.buffer, m->vector,
			bz_kir_advance(k, place.offset, bz_kir_index(k, i), place.stride), NULL);
	bz_transpose_square(k, vectors, lanes);
	for (int i = 0; i < lanes; i++)
		store_step(m, m->nest.counters[m->columns->number], bz_kir_offset(k, step, i),
			   vectors[i]);
	m->nest.scope = outside;
	bz_kir_end(k);
	return end;
}

/* Weights are packed once, so for them the shorter code is worth more. */
static bool wants_squares(const struct bz_matmul *m)
{
	return m->panel_buffer == BZ_KIR_SCRATCH && !m->is_int8 && bz_matmul_is_dense(m, m->b) &&
	       bz_expr_range(m->steps).high >= m->vector.lanes;
}

static void pack_vector(struct bz_nest *nest, void *context)
{
	struct bz_matmul *m = context;
	bz_kir_ref first =
		!nest->scope.mask && wants_squares(m) ? pack_squares(m) : bz_kir_index(m->k, 0);

	if (first != bz_kir_size(m->k, m->steps))
		pack_steps(m, first);
}

void bz_matmul_pack(struct bz_matmul *m)
{
	struct bz_kir *k = m->k;
	bz_kir_ref width = bz_kir_binary(k, BZ_OP_SUB, m->end_column, m->first_column);

	/* The padding's sums are thrown away, but leftovers there could be slow subnormals. */
	bz_kir_if(k, bz_kir_with(k, BZ_OP_LE, width, m->tile_columns - m->vector.lanes));
	bz_matmul_clear(m, m->panel_buffer, m->panel, bz_kir_size(k, m->panel_elements));
	bz_kir_end(k);
	bz_nest_along(&m->nest, m->columns, m->first_column, m->end_column, pack_vector, m);
}
