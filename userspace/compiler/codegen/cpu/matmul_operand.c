// SPDX-License-Identifier: MIT
/* Loads what one step of K takes of an operand: an element, or several in an int32. */
#include "compiler/codegen/cpu/matmul.h"

#include <limits.h>
#include <stdlib.h>

#include "compiler/codegen/cpu/dot.h"
#include "compiler/codegen/nest/cast.h"
#include "compiler/eval/known.h"

static bool is_dense(const struct bz_matmul *m, const struct bz_formula *f)
{
	return f->kind == BZ_FORMULA_LOAD && !f->operands[BZ_SHIFT] && !f->operands[BZ_GUARD] &&
	       m->k_axes.count == 1 && bz_expr_is(bz_index_stride(f->index, m->k_axes.axes[0]), 1);
}

const bool *bz_matmul_feeds_b(const struct bz_matmul *m)
{
	const struct bz_body *body = m->nest.body;
	bool *read = bz_body_marks(body);

	read[m->b->id] = true;
	for (size_t i = m->b->id + 1; i-- > 0;)
		if (read[i])
			bz_formula_mark_operands(body->formulas.items[i], read);
	return read;
}

static double cost_of_loading_b(const struct bz_matmul *m, const struct bz_axis *along)
{
	const bool *feeds_b = bz_matmul_feeds_b(m);
	double cost = 0;

	bz_vec_each(f, &m->nest.body->formulas)
		if (feeds_b[(*f)->id] && (*f)->kind == BZ_FORMULA_LOAD)
			cost += bz_stride_cost(bz_index_stride((*f)->index, along),
					       m->vector.lanes);
	return cost;
}

bool bz_matmul_b_runs_along_k(const struct bz_matmul *m)
{
	return m->k_axes.count == 1 &&
	       cost_of_loading_b(m, m->k_axes.axes[0]) < cost_of_loading_b(m, m->columns);
}

/* Quantised weights stay small in memory, so each run dequantises them a panel at a time. */
static bool reads_quantised(const struct bz_matmul *m)
{
	const bool *feeds_b = bz_matmul_feeds_b(m);

	bz_vec_each(f, &m->nest.body->formulas)
		if (feeds_b[(*f)->id] && (*f)->memory && bz_is_quantised((*f)->memory))
			return true;
	return false;
}

bool bz_matmul_has_fixed_weights(const struct bz_matmul *m)
{
	bz_vec_each(axis, &m->nest.body->group->space.outer.axes)
		if (m->b->axes & bz_axis_bit(*axis) && !bz_axis_is_fixed(*axis))
			return false;
	return m->b->fixed &&
	       (!bz_dtype_is(m->vector.dtype, BZ_CLASS_FLOAT) || !reads_quantised(m)) &&
	       bz_expr_constant(m->steps, &(int64_t){ 0 }) && bz_axis_is_fixed(m->columns);
}

/* Returns the 16-bit floats that @f only widens, or else @f. */
static const struct bz_formula *before_widening(const struct bz_formula *f)
{
	return f->kind == BZ_FORMULA_APPLY && f->op == BZ_OP_CAST &&
			       bz_dtype_is_half(f->operands[0]->dtype) ?
		       f->operands[0] :
		       f;
}

static void take_bfloat16_pairs(struct bz_matmul *m)
{
	m->a = before_widening(m->a);
	m->b = before_widening(m->b);
	m->per_step = bz_dots[BZ_DOT_BF16].k;
	m->packed.dtype = BRAZE_INT32;
	m->steps = bz_expr_floor_div(m->steps, bz_expr_int(m->k->exprs, m->per_step));
	m->block_extent = 0;
	bz_matmul_set_tile(m, m->tile_rows, m->tile_vectors);
}

void bz_matmul_take_halves(struct bz_matmul *m)
{
	const struct bz_formula *narrow = before_widening(m->b);

	if (bz_target_dots_bfloat16(m->nest.target, m->nest.body->group->matmul)) {
		take_bfloat16_pairs(m);
		return;
	}
	if (narrow == m->b || !bz_matmul_has_fixed_weights(m))
		return;
	/* Without an instruction for it, widening a float16 would cost as much as the tile's step.
	 */
	if (narrow->dtype == BRAZE_FLOAT16 && !m->nest.target->has_float16)
		return;
	m->b = narrow;
	m->packed.dtype = narrow->dtype;
}

bool bz_matmul_has_small_weights(const struct bz_matmul *m)
{
	const struct bz_value *weights = m->b->memory;
	int64_t count;

	if (!weights || weights->dtype != BRAZE_INT8 || !bz_made_by(weights, BZ_OP_CONSTANT) ||
	    !bz_expr_constant(bz_shape_elements(m->k->exprs, &weights->shape), &count))
		return false;
	for (const int8_t *w = weights->node->attributes.data, *end = w + count; w < end; w++)
		if (abs(*w) > BZ_SMALL_WEIGHT)
			return false;
	return true;
}

static bz_kir_ref element(struct bz_matmul *m, const struct bz_formula *f, bz_kir_ref position)
{
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &m->k_axes, position);
	bz_kir_ref value = bz_nest_value(&m->nest, f);

	m->nest.scope = outside;
	return value;
}

static bz_kir_ref as_factors(struct bz_matmul *m, bz_kir_ref x)
{
	return m->is_int8 ? x : bz_lower_cast(m->k, m->nest.target, x, BRAZE_BFLOAT16);
}

bz_kir_ref bz_matmul_as_steps(struct bz_matmul *m, bz_kir_ref x)
{
	return m->per_step == 1 ? x : bz_kir_reinterpret(m->k, as_factors(m, x), BRAZE_INT32);
}

static bz_kir_ref load_word(struct bz_matmul *m, const struct bz_formula *f, bz_kir_ref position)
{
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &m->k_axes, position);
	struct bz_place place =
		bz_nest_place(&m->nest, bz_kir_buffer(m->k, f->memory, false), f->index);
	bz_kir_ref elements =
		bz_kir_load(m->k, place.buffer, (struct bz_kir_type){ f->dtype, m->per_step },
			    place.offset, NULL);

	m->nest.scope = outside;
	return bz_matmul_as_steps(m, elements);
}

bz_kir_ref bz_matmul_operand(struct bz_matmul *m, const struct bz_formula *f, bz_kir_ref step)
{
	enum braze_dtype bits = m->is_int8 ? BRAZE_UINT8 : BRAZE_UINT16;
	struct bz_kir *k = m->k;
	bz_kir_ref first, word = NULL;

	if (m->per_step == 1)
		return element(m, f, step);
	first = bz_kir_with(k, BZ_OP_MUL, step, m->per_step);
	if (!m->nest.scope.vector && is_dense(m, f))
		return load_word(m, f, first);
	for (int i = 0; i < m->per_step; i++) {
		bz_kir_ref x = as_factors(m, element(m, f, bz_kir_offset(k, first, i)));

		x = bz_kir_convert(k, bz_kir_bitcast(k, x, bits), BRAZE_INT32);
		x = bz_kir_with(k, BZ_OP_SHL, x, i * CHAR_BIT * (int)bz_dtypes[bits].size);
		word = word ? bz_kir_binary(k, BZ_OP_OR, word, x) : x;
	}
	return word;
}
