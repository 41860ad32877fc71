// SPDX-License-Identifier: MIT
/* Describes the layout of a GEMM's matrices for cuBLASLt. fusion/gemm.c recognises the GEMM. */
#include "compiler/codegen/cuda/schedule.h"

#include "compiler/fusion/gemm.h"

/* One matrix in memory. */
struct matrix {
	struct bz_value *memory;
	const struct bz_expr *index;
	const struct bz_axis *rows, *columns;
};

static struct matrix matrix_of(struct bz_group *group, const struct bz_read *read,
			       const struct bz_axis *rows, const struct bz_axis *columns)
{
	return (struct matrix){ read->value, bz_access_offset(&group->space, &read->access), rows,
				columns };
}

/* Whether rows of @along's elements lie one after the other, apart by @across's stride. */
static bool is_dense(const struct bz_expr *index, const struct bz_axis *along,
		     const struct bz_axis *across)
{
	return bz_expr_is(bz_index_stride(index, along), 1) &&
	       bz_expr_proves_le(along->extent, bz_index_stride(index, across));
}

static const struct bz_expr *batch_stride(const struct matrix *m, const struct bz_axis *batches)
{
	return batches ? bz_index_stride(m->index, batches) : bz_expr_int(m->index->pool, 0);
}

static bool is_matrix(const struct matrix *m, const struct bz_axis *batches)
{
	return bz_expr_range(batch_stride(m, batches)).low >= 0 &&
	       (is_dense(m->index, m->columns, m->rows) || is_dense(m->index, m->rows, m->columns));
}

static struct bz_gemm_matrix describe(struct bz_kir *k, const struct matrix *m,
				      const struct bz_axis *batches, bool written)
{
	bool column_major = m->rows && !is_dense(m->index, m->columns, m->rows);
	struct bz_gemm_matrix matrix = {
		.buffer = (uint32_t)bz_kir_buffer(k, m->memory, written),
		.dtype = m->memory->dtype,
		.column_major = column_major,
	};
	struct bz_linear linear;

	bz_index_linear(m->index, &linear);
	matrix.offset = (uint32_t)bz_kir_argument(k, linear.base);
	matrix.pitch = (uint32_t)bz_kir_argument(
		k, m->rows ? bz_index_stride(m->index, column_major ? m->columns : m->rows) :
			     m->columns->extent);
	matrix.batch_stride = (uint32_t)bz_kir_argument(k, batch_stride(m, batches));
	return matrix;
}

static bool suits_library(const struct matrix *m, const struct bz_axis *batches)
{
	const struct matrix *result = &m[BZ_GEMM_RESULT], *bias = &m[BZ_GEMM_BIAS];
	struct bz_linear linear;

	for (int role = 0; role < BZ_GEMM_BIAS; role++)
		if (!is_matrix(&m[role], batches))
			return false;
	if (bias->memory) {
		bz_index_linear(bias->index, &linear);
		if (linear.count != 1 ||
		    !bz_expr_is(bz_index_stride(bias->index, bias->columns), 1))
			return false;
	}
	return is_dense(result->index, result->columns, result->rows);
}

void bz_cuda_describe_gemm(struct bz_nest *nest, struct bz_cuda_kernel *kernel)
{
	const struct bz_body *body = nest->body;
	struct bz_group *group = body->group;
	const struct bz_loop *outer = &group->space.outer, *inner = body->matmul->loop;
	const struct bz_axis *rows = bz_matmul_rows(body), *columns = group->columns;
	const struct bz_axis *k_axis = inner->axes.items[0], *batches = NULL;
	const struct bz_store *store = body->stores.items;
	struct matrix m[BZ_GEMM_ROLES] = { 0 };
	struct bz_kir *k = nest->kir;
	struct bz_gemm_operands gemm;

	if (!rows || outer->axes.count > 3 || inner->axes.count > 1 || !bz_match_gemm(group, &gemm))
		return;
	bz_vec_each(axis, &outer->axes)
		if (*axis != rows && *axis != columns)
			batches = *axis;
	m[BZ_GEMM_LEFT] = matrix_of(group, gemm.a, rows, k_axis);
	m[BZ_GEMM_RIGHT] = matrix_of(group, gemm.b, k_axis, columns);
	m[BZ_GEMM_RESULT] = (struct matrix){ store->memory, store->index, rows, columns };
	if (gemm.bias)
		m[BZ_GEMM_BIAS] = matrix_of(group, gemm.bias, NULL, columns);
	if (!suits_library(m, batches))
		return;

	kernel->flags = BZ_CUDA_HAS_GEMM | (m[BZ_GEMM_BIAS].memory ? BZ_CUDA_HAS_BIAS : 0) |
			(nest->target->allows_tf32 ? BZ_CUDA_ALLOWS_TF32 : 0);
	kernel->gemm.rows = (uint32_t)bz_kir_argument(k, rows->extent);
	kernel->gemm.columns = (uint32_t)bz_kir_argument(k, columns->extent);
	kernel->gemm.depth = (uint32_t)bz_kir_argument(k, k_axis->extent);
	kernel->gemm.batches =
		(uint32_t)bz_kir_argument(k, batches ? batches->extent : bz_expr_int(k->exprs, 1));
	for (int role = 0; role < BZ_GEMM_ROLES && m[role].memory; role++)
		kernel->gemm.matrices[role] =
			describe(k, &m[role], batches, role == BZ_GEMM_RESULT);
}
