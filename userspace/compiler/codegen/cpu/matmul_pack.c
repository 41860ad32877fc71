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

struct packing {
	struct bz_matmul *m;
	bz_kir_ref first_step;
};

static void pack_vector(struct bz_nest *nest, void *context)
{
	const struct packing *p = context;
	struct bz_matmul *m = p->m;
	struct bz_kir *k = m->k;
	bz_kir_ref step = bz_kir_loop(k, p->first_step, bz_kir_size(k, m->steps), 1), value;

	value = bz_kir_splat(k, bz_matmul_operand(m, m->b, step), m->vector.lanes);
	if (nest->scope.mask)
		value = bz_kir_select(k, nest->scope.mask, value, bz_kir_like(k, value, 0));
	store_step(m, nest->counters[m->columns->number], step, value);
	bz_kir_end(k);
}

/* Returns one vector of steps of a @column. Past the last column, that one repeats. */
static bz_kir_ref load_along_k(struct bz_matmul *m, bz_kir_ref column, bz_kir_ref step)
{
	const struct bz_axis *depth = m->k_axes.axes[0];
	struct bz_kir *k = m->k;
	struct bz_scope outside = bz_nest_bind(
		&m->nest, m->columns, bz_kir_min(k, column, bz_kir_offset(k, m->end_column, -1)));
	bz_kir_ref x;

	bz_nest_bind(&m->nest, depth, bz_kir_with(k, BZ_OP_MUL, step, m->per_step));
	x = bz_kir_splat(k, bz_nest_value(&m->nest, m->b), m->nest.lanes[depth->number]);
	m->nest.scope = outside;
	return bz_matmul_as_steps(m, x);
}

/* Packs whole squares of a B that runs along K, and returns the step at which they end. */
static bz_kir_ref pack_squares(struct bz_matmul *m)
{
	struct bz_kir *k = m->k;
	int lanes = m->vector.lanes, *along_k = &m->nest.lanes[m->k_axes.axes[0]->number];
	int64_t count;
	bz_kir_ref end = bz_expr_constant(m->steps, &count) ?
				 bz_kir_index(k, count & -lanes) :
				 bz_kir_with(k, BZ_OP_AND, bz_kir_size(k, m->steps), -lanes);
	bz_kir_ref column = bz_kir_loop(k, m->first_column, m->end_column, lanes);
	bz_kir_ref step = bz_kir_loop(k, bz_kir_index(k, 0), end, lanes);
	bz_kir_ref vectors[BZ_MAX_LANES] = { 0 };

	m->nest.lanes[m->columns->number] = 1;
	*along_k = lanes * m->per_step;
	for (int i = 0; i < lanes; i++)
		vectors[i] = load_along_k(m, bz_kir_offset(k, column, i), step);
	*along_k = 1;
	m->nest.lanes[m->columns->number] = lanes;
	bz_transpose_square(k, vectors, lanes);
	for (int i = 0; i < lanes; i++)
		store_step(m, column, bz_kir_offset(k, step, i), vectors[i]);
	bz_kir_end(k);
	bz_kir_end(k);
	return end;
}

/* Weights are packed once, so for them the shorter code is worth more. */
static bool wants_squares(const struct bz_matmul *m)
{
	return m->panel_buffer == BZ_KIR_SCRATCH && !m->is_int8 && bz_matmul_b_runs_along_k(m) &&
	       bz_expr_range(m->steps).high >= m->vector.lanes;
}

void bz_matmul_pack(struct bz_matmul *m)
{
	struct bz_kir *k = m->k;
	bz_kir_ref width = bz_kir_binary(k, BZ_OP_SUB, m->end_column, m->first_column);
	struct packing rest = { m, bz_kir_index(k, 0) };

	/* The padding's sums are thrown away, but leftovers there could be slow subnormals. */
	bz_kir_if(k, bz_kir_with(k, BZ_OP_LE, width, m->tile_columns - m->vector.lanes));
	bz_matmul_clear(m, m->panel_buffer, m->panel, bz_kir_size(k, m->panel_elements));
	bz_kir_end(k);
	if (wants_squares(m))
		rest.first_step = pack_squares(m);
	if (rest.first_step != bz_kir_size(k, m->steps))
		bz_nest_along(&m->nest, m->columns, m->first_column, m->end_column, pack_vector,
			      &rest);
}
