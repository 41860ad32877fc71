// SPDX-License-Identifier: MIT
/* Loads what one step of K takes of an operand: an element, or four int8s in an int32. */
#include "compiler/codegen/cpu/matmul.h"

#include <limits.h>
#include <stdlib.h>

#include "compiler/eval/known.h"

bool bz_matmul_is_dense(const struct bz_matmul *m, const struct bz_formula *f)
{
	return f->kind == BZ_FORMULA_LOAD && !f->operands[BZ_SHIFT] && !f->operands[BZ_GUARD] &&
	       m->k_axes.count == 1 && bz_expr_is(bz_index_stride(f->index, m->k_axes.axes[0]), 1);
}

/* Quantised weights stay small in memory, so each run dequantises them a panel at a time. */
static bool reads_quantised(const struct bz_matmul *m)
{
	const struct bz_body *body = m->nest.body;
	bool *read = bz_body_marks(body);

	read[m->b->id] = true;
	for (size_t i = m->b->id + 1; i-- > 0;) {
		const struct bz_formula *f = body->formulas.items[i];

		if (read[i] && f->memory && bz_is_quantised(f->memory))
			return true;
		if (read[i])
			bz_formula_mark_operands(f, read);
	}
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

void bz_matmul_pack_halves(struct bz_matmul *m)
{
	const struct bz_formula *narrow = m->b->operands[0];

	if (m->b->kind != BZ_FORMULA_APPLY || m->b->op != BZ_OP_CAST ||
	    !bz_dtype_is_half(narrow->dtype) || !bz_matmul_has_fixed_weights(m))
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

static bz_kir_ref load_word(struct bz_matmul *m, const struct bz_formula *f, bz_kir_ref position)
{
	struct bz_scope outside = bz_nest_bind_number(&m->nest, &m->k_axes, position);
	struct bz_place place =
		bz_nest_place(&m->nest, bz_kir_buffer(m->k, f->memory, false), f->index);
	bz_kir_ref bytes =
		bz_kir_load(m->k, place.buffer, (struct bz_kir_type){ f->dtype, BZ_INT8_PER_STEP },
			    place.offset, NULL);

	m->nest.scope = outside;
	return bz_kir_add(
		m->k,
		(struct bz_kir_value){ BZ_KIR_BITCAST, { BRAZE_INT32, 1 }, .operands = { bytes } });
}

bz_kir_ref bz_matmul_operand(struct bz_matmul *m, const struct bz_formula *f, bz_kir_ref step)
{
	struct bz_kir *k = m->k;
	bz_kir_ref first, word = NULL;

	if (!m->is_int8)
		return element(m, f, step);
	first = bz_kir_with(k, BZ_OP_MUL, step, BZ_INT8_PER_STEP);
	if (!m->nest.scope.vector && bz_matmul_is_dense(m, f))
		return load_word(m, f, first);
	for (int i = 0; i < BZ_INT8_PER_STEP; i++) {
		bz_kir_ref byte =
			bz_kir_bitcast(k, element(m, f, bz_kir_offset(k, first, i)), BRAZE_UINT8);

		byte = bz_kir_with(k, BZ_OP_SHL, bz_kir_convert(k, byte, BRAZE_INT32),
				   i * CHAR_BIT);
		word = word ? bz_kir_binary(k, BZ_OP_OR, word, byte) : byte;
	}
	return word;
}
