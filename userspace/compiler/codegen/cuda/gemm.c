// SPDX-License-Identifier: MIT
/* Recognises the output groups that are one call of a BLAS library. */
#include "compiler/codegen/cuda/schedule.h"

/* One matrix in memory. */
struct matrix {
	struct bz_value *memory;
	const struct bz_expr *index;
	const struct bz_axis *rows, *columns;
};

static const struct bz_formula *without_cast(const struct bz_formula *f)
{
	bool casts = f->kind == BZ_FORMULA_APPLY && f->op == BZ_OP_CAST;

	return casts && (bz_dtype_is_half(f->dtype) || bz_dtype_is_half(f->operands[0]->dtype)) ?
		       f->operands[0] :
		       f;
}

/* With no memory unless @f is a plain load, widened or not. */
static struct matrix loaded(const struct bz_formula *f, const struct bz_axis *rows,
			    const struct bz_axis *columns)
{
	f = without_cast(f);
	if (f->kind != BZ_FORMULA_LOAD || f->operands[BZ_SHIFT] || f->operands[BZ_GUARD])
		return (struct matrix){ 0 };
	return (struct matrix){ f->memory, f->index, rows, columns };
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
	return m->memory && bz_expr_range(batch_stride(m, batches)).low >= 0 &&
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

/* False unless the one store is of the product, with at most a bias added and then narrowed. */
static bool match_epilogue(const struct bz_body *body, struct matrix *bias)
{
	const struct bz_formula *value = without_cast(body->stores.items[0].value), *addend;
	const struct bz_axis *columns = body->group->columns;

	if (body->stores.count > 1 || value == body->product)
		return body->stores.count == 1;
	if (value->kind != BZ_FORMULA_APPLY || value->op != BZ_OP_ADD ||
	    (value->operands[0] != body->product && value->operands[1] != body->product))
		return false;
	addend = value->operands[value->operands[0] == body->product];
	*bias = loaded(addend, NULL, columns);
	return bias->memory && bias->memory->dtype == body->stores.items[0].memory->dtype &&
	       addend->axes == bz_axis_bit(columns) &&
	       bz_expr_is(bz_index_stride(bias->index, columns), 1);
}

/* Whether @m are matrices of types that go together. */
static bool match_matrices(const struct matrix *m, const struct bz_axis *batches,
			   enum braze_dtype sums)
{
	const struct matrix *result = &m[BZ_GEMM_RESULT];
	enum braze_dtype factors;

	for (int role = 0; role < BZ_GEMM_BIAS; role++)
		if (!is_matrix(&m[role], batches))
			return false;
	factors = m[BZ_GEMM_LEFT].memory->dtype;
	return m[BZ_GEMM_RIGHT].memory->dtype == factors &&
	       (result->memory->dtype == factors || result->memory->dtype == sums) &&
	       is_dense(result->index, result->columns, result->rows);
}

void bz_cuda_describe_gemm(struct bz_nest *nest, struct bz_cuda_kernel *kernel)
{
	const struct bz_body *body = nest->body;
	const struct bz_formula *product = body->product;
	const struct bz_loop *outer = &body->group->space.outer;
	const struct bz_axis *rows = bz_product_rows(body), *columns = body->group->columns;
	const struct bz_axis *depth = product->loop->axes.items[0], *batches = NULL;
	struct matrix m[BZ_GEMM_ROLES] = {
		[BZ_GEMM_LEFT] = loaded(product->operands[0], rows, depth),
		[BZ_GEMM_RIGHT] = loaded(product->operands[1], depth, columns),
		[BZ_GEMM_RESULT] = { body->stores.items[0].memory, body->stores.items[0].index,
				     rows, columns },
	};
	struct bz_kir *k = nest->kir;

	bz_vec_each(axis, &outer->axes)
		if (*axis != rows && *axis != columns)
			batches = *axis;
	if (!rows || outer->axes.count > 3 || product->loop->axes.count > 1 ||
	    !match_epilogue(body, &m[BZ_GEMM_BIAS]) || !match_matrices(m, batches, product->dtype))
		return;

	kernel->flags = BZ_CUDA_HAS_GEMM | (m[BZ_GEMM_BIAS].memory ? BZ_CUDA_HAS_BIAS : 0) |
			(nest->target->allows_tf32 ? BZ_CUDA_ALLOWS_TF32 : 0);
	kernel->gemm.rows = (uint32_t)bz_kir_argument(k, rows->extent);
	kernel->gemm.columns = (uint32_t)bz_kir_argument(k, columns->extent);
	kernel->gemm.depth = (uint32_t)bz_kir_argument(k, depth->extent);
	kernel->gemm.batches =
		(uint32_t)bz_kir_argument(k, batches ? batches->extent : bz_expr_int(k->exprs, 1));
	for (int role = 0; role < BZ_GEMM_ROLES && m[role].memory; role++)
		kernel->gemm.matrices[role] =
			describe(k, &m[role], batches, role == BZ_GEMM_RESULT);
}
