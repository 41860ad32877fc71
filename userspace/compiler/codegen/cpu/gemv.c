// SPDX-License-Identifier: MIT
/*
 * The vector axis is the one along which B is dense. Along the columns, each element of A scales a
 * row of B (AXPY). Along K, each column is a dot product, whose lanes are added up at the end.
 */
#include "compiler/codegen/cpu/gemv.h"

#include "compiler/codegen/cpu/tasks.h"

/* A vector spans up to this many registers, which hides the latency of the additions. */
#define REGISTERS 4

struct gemv {
	struct bz_matmul *m;
	const struct bz_axis *k_axis;
	bz_kir_ref partial; /* This variable holds the sum of the current block of K. */
};

bool bz_gemv_suits(const struct bz_matmul *m)
{
	return !m->is_int8 && m->k_axes.count == 1;
}

int bz_gemv_columns(const struct bz_matmul *m)
{
	return REGISTERS * m->vector.lanes;
}

static double cost_of_loading_along(const struct bz_matmul *m, const struct bz_axis *axis)
{
	const struct bz_body *body = m->nest.body;
	bool *read = bz_body_marks(body);
	double cost = 0;

	read[m->b->id] = true;
	for (size_t i = m->b->id + 1; i-- > 0;) {
		const struct bz_formula *f = body->formulas.items[i];

		if (!read[i])
			continue;
		bz_formula_mark_operands(f, read);
		if (f->kind == BZ_FORMULA_LOAD)
			cost += bz_stride_cost(bz_index_stride(f->index, axis), m->vector.lanes);
	}
	return cost;
}

/* Returns the widest vector that leaves no more lanes idle than a single register would. */
static int lanes_along(const struct bz_matmul *m, const struct bz_axis *axis)
{
	int lanes = bz_gemv_columns(m);
	int64_t extent;

	while (bz_expr_constant(axis->extent, &extent) &&
	       (-extent & (lanes - 1)) >= m->vector.lanes)
		lanes /= 2;
	return lanes;
}

static void accumulate(struct bz_nest *nest, void *context)
{
	const struct gemv *g = context;
	struct bz_kir *k = nest->kir;
	bz_kir_ref before = bz_kir_get(k, g->partial), a = bz_nest_value(nest, g->m->a), after;

	after = bz_kir_muladd(k, bz_kir_splat(k, a, before->type.lanes),
			      bz_nest_value(nest, g->m->b), before);
	if (nest->scope.mask && nest->scope.vector == g->k_axis)
		after = bz_kir_select(k, nest->scope.mask, after, before);
	bz_kir_set(k, g->partial, after);
}

/* Returns the sums over all of K, in blocks that bound each lane's chain of additions. */
static bz_kir_ref sum_over_k(struct gemv *g, int lanes)
{
	struct bz_nest *nest = &g->m->nest;
	struct bz_kir *k = nest->kir;
	int64_t block = (int64_t)BZ_K_BLOCK * nest->lanes[g->k_axis->number];
	bool is_blocked = bz_expr_range(g->k_axis->extent).high > block;
	bz_kir_ref zero = bz_kir_literal(k, (struct bz_kir_type){ g->m->vector.dtype, lanes },
					 (union bz_scalar){ 0 });
	bz_kir_ref start = bz_kir_index(k, 0), end = bz_kir_size(k, g->k_axis->extent),
		   total = NULL;

	if (is_blocked) {
		total = bz_kir_variable(k, zero);
		start = bz_kir_loop(k, start, end, block);
		end = bz_block_end(k, start, block, g->k_axis->extent);
	}
	g->partial = bz_kir_variable(k, zero);
	bz_nest_along(nest, g->k_axis, start, end, accumulate, g);
	if (!is_blocked)
		return bz_kir_get(k, g->partial);
	bz_kir_set(k, total,
		   bz_kir_binary(k, BZ_OP_ADD, bz_kir_get(k, total), bz_kir_get(k, g->partial)));
	bz_kir_end(k);
	return bz_kir_get(k, total);
}

/* Leaves the sums of the columns that are bound in scratch memory. */
static void sum_columns(struct bz_nest *nest, void *context)
{
	struct gemv *g = context;
	int column_lanes = nest->lanes[g->m->columns->number];
	bz_kir_ref sums = sum_over_k(g, column_lanes * nest->lanes[g->k_axis->number]);

	if (column_lanes == 1)
		sums = bz_nest_fold_lanes(nest, BZ_OP_ADD, sums);
	bz_kir_store(nest->kir, BZ_KIR_SCRATCH, bz_matmul_sum_offset(g->m), NULL, sums);
}

void bz_gemv(struct bz_matmul *m, bz_kir_ref first)
{
	struct gemv g = { m, .k_axis = m->k_axes.axes[0] };
	bool is_dot = cost_of_loading_along(m, g.k_axis) < cost_of_loading_along(m, m->columns);
	int *lanes = m->nest.lanes, columns = bz_gemv_columns(m);
	struct bz_kir *k = m->k;

	m->first_column = first;
	m->end_column = bz_block_end(k, first, columns, m->columns->extent);
	m->sums =
		bz_kir_size(k, bz_kir_reserve(k, m->vector.dtype, bz_expr_int(k->exprs, columns)));

	lanes[g.k_axis->number] = is_dot ? lanes_along(m, g.k_axis) : 1;
	lanes[m->columns->number] = is_dot ? 1 : lanes_along(m, m->columns);
	bz_nest_along(&m->nest, m->columns, first, m->end_column, sum_columns, &g);
	lanes[g.k_axis->number] = 1;
	lanes[m->columns->number] = m->vector.lanes;
	bz_matmul_finish_row(m);
}
