// SPDX-License-Identifier: MIT
#include "compiler/codegen/cuda/factor.h"

#include <limits.h>

#include "compiler/ir/block_contract.h"

/* A small integer in the low bits of this float32 is added to it. That beats converting. */
#define MAGIC 0x1p23
#define MAGIC_BITS 0x4b000000

static bool is_quantised(const struct bz_body *body, enum bz_side side)
{
	return side == BZ_COLUMNS && bz_op_contracts_blocks(body->group->matmul->op);
}

static bool is_op(const struct bz_formula *f, enum bz_op op)
{
	return f->kind == BZ_FORMULA_APPLY && f->op == op;
}

static const struct bz_formula *before_widening(const struct bz_formula *f)
{
	return is_op(f, BZ_OP_CAST) && bz_dtype_is_half(f->operands[0]->dtype) ? f->operands[0] : f;
}

struct bz_numbering bz_matmul_outer_axes(const struct bz_body *body, bool batches)
{
	bz_axes of_b = body->matmul->operands[BZ_COLUMNS]->axes;

	return bz_number_axes(&body->group->space.outer,
			      (batches ? of_b : ~of_b) & ~bz_axis_bit(body->group->columns));
}

struct bz_factor bz_factor_new(struct bz_nest *nest, enum bz_side side, bz_kir_ref batch)
{
	const struct bz_body *body = nest->body;
	const struct bz_loop *inner = body->matmul->loop;
	struct bz_factor f = { nest, side, .batches = bz_matmul_outer_axes(body, true),
			       .batch = batch };

	if (side == BZ_ROWS)
		f.axes[BZ_ACROSS] = bz_matmul_outer_axes(body, false);
	else
		bz_numbering_add(&f.axes[BZ_ACROSS], body->group->columns, 1);
	f.axes[BZ_ALONG_K] = bz_number_axes(inner, bz_loop_axes(inner));
	for (int direction = 0; direction < BZ_DIRECTIONS; direction++)
		f.ends[direction] = bz_kir_size(
			nest->kir, bz_numbering_extent(nest->kir->exprs, &f.axes[direction]));
	return f;
}

const struct bz_formula *bz_factor_formula(const struct bz_body *body, enum bz_side side)
{
	return is_quantised(body, side) ? NULL : before_widening(body->matmul->operands[side]);
}

static bool is_byte(const struct bz_formula *f)
{
	double value = f->literal.real;

	return f->dtype == BRAZE_UINT8 || (f->kind == BZ_FORMULA_LITERAL && value >= 0 &&
					   value <= UINT8_MAX && value == (uint8_t)value);
}

/* Both 16-bit floats hold the difference of two bytes exactly. */
enum braze_dtype bz_factor_type(const struct bz_body *body, enum bz_side side)
{
	if (!is_quantised(body, side))
		return bz_factor_formula(body, side)->dtype;
	return is_byte(body->matmul->operands[BZ_BLOCK_ZEROS]) ? bz_factor_type(body, BZ_ROWS) :
								 BRAZE_FLOAT32;
}

static const struct bz_formula *first_load(const struct bz_formula *f)
{
	const struct bz_formula *found = f->kind == BZ_FORMULA_LOAD ? f : NULL;

	if (is_op(f, BZ_OP_SELECT))
		return first_load(f->operands[1]) ?: first_load(f->operands[2]);
	return found || !f->operands[0] ? found : first_load(f->operands[0]);
}

static bool is_dense(const struct bz_formula *load, const struct bz_numbering *axes)
{
	return load && axes->count && bz_expr_is(bz_index_stride(load->index, axes->axes[0]), 1);
}

enum bz_direction bz_factor_grain(const struct bz_factor *f)
{
	const struct bz_formula *load = first_load(f->nest->body->matmul->operands[f->side]);

	if (is_quantised(f->nest->body, f->side) || is_dense(load, &f->axes[BZ_ALONG_K]))
		return BZ_ALONG_K;
	return is_dense(load, &f->axes[BZ_ACROSS]) ? BZ_ACROSS : BZ_ALONG_K;
}

int bz_factor_lanes(const struct bz_factor *f, enum bz_direction direction)
{
	const struct bz_body *body = f->nest->body;
	struct bz_block_layout layout;

	if (!f->axes[direction].count)
		return 1;
	if (!is_quantised(body, f->side))
		return bz_cuda_even_part(
			f->axes[direction].axes[0]->extent,
			BZ_CUDA_ALIGN / (int)bz_dtypes[bz_factor_type(body, f->side)].size);
	layout = bz_block_layout_of(body->group->matmul);
	return (int)BZ_MIN(layout.block & -layout.block, BZ_CUDA_ALIGN * CHAR_BIT / layout.bits);
}

/* The lanes stay with the axis for as long as it is bound, so each binding sets them all. */
static void bind_point(struct bz_nest *nest, const struct bz_numbering *axes, bz_kir_ref number,
		       int lanes)
{
	for (size_t i = 0; i < axes->count; i++)
		nest->lanes[axes->axes[i]->number] = i ? 1 : lanes;
	if (axes->count)
		bz_nest_bind_number(nest, axes, number);
}

struct bz_scope bz_factor_bind(const struct bz_factor *f, const bz_kir_ref at[BZ_DIRECTIONS],
			       enum bz_direction direction, int lanes)
{
	struct bz_scope outside = bz_nest_bind(f->nest, NULL, NULL);

	bind_point(f->nest, &f->batches, f->batch, 1);
	for (enum bz_direction d = 0; d < BZ_DIRECTIONS; d++)
		bind_point(f->nest, &f->axes[d], at[d], d == direction ? lanes : 1);
	return outside;
}

static bz_kir_ref block_elements(struct bz_nest *nest, size_t operand,
				 const struct bz_numbering *axes, bz_kir_ref first, int lanes)
{
	struct bz_scope outside = nest->scope;
	bz_kir_ref value;

	nest->scope.vector = NULL;
	bind_point(nest, axes, first, lanes);
	value = bz_nest_value(nest, nest->body->matmul->operands[operand]);
	nest->scope = outside;
	return bz_kir_splat(nest->kir, value, lanes);
}

/* Returns @lanes of the fields, scales or zeros, from the one for @step of K on. */
static bz_kir_ref block_operand(struct bz_nest *nest, size_t operand, bz_kir_ref step,
				int64_t steps_each, int lanes)
{
	const struct bz_loop *loop = nest->body->group->weight_loops[operand - 1];
	struct bz_numbering axes = bz_number_axes(loop, bz_loop_axes(loop));
	struct bz_kir *k = nest->kir;
	bz_kir_ref first = bz_kir_with(k, BZ_OP_DIV, bz_kir_convert(k, step, BRAZE_UINT32),
				       (double)(steps_each * lanes));
	bz_kir_ref all;

	first = bz_kir_with(k, BZ_OP_MUL, bz_kir_convert(k, first, BRAZE_INT64), lanes);
	if (bz_cuda_even_part(axes.axes[0]->extent, lanes) == lanes)
		return block_elements(nest, operand, &axes, first, lanes);
	/* Fusion has split the row, and a vector could cross one of those seams. */
	all = bz_kir_splat(k, block_elements(nest, operand, &axes, first, 1), lanes);
	for (int lane = 1; lane < lanes; lane++)
		all = bz_kir_insert(
			k, all, lane,
			block_elements(nest, operand, &axes, bz_kir_offset(k, first, lane), 1));
	return all;
}

static bz_kir_ref unpack_fields(struct bz_nest *nest, int bits, bz_kir_ref step, int lanes)
{
	int per_byte = CHAR_BIT / bits;
	struct bz_kir *k = nest->kir;
	bz_kir_ref bytes = bz_kir_convert(
		k,
		block_operand(nest, BZ_BLOCK_FIELDS, step, per_byte, BZ_MAX(lanes / per_byte, 1)),
		BRAZE_UINT32);
	bz_kir_ref fields = bz_cuda_number(k, BRAZE_UINT32, lanes, 0), place;

	for (int lane = 0; lane < lanes; lane++) {
		place = lanes > 1 ? bz_kir_like(k, bytes, lane % per_byte) :
				    bz_kir_with(k, BZ_OP_AND, bz_kir_convert(k, step, BRAZE_UINT32),
						per_byte - 1);
		fields = bz_kir_insert(k, fields, lane,
				       bz_kir_binary(k, BZ_OP_SHR,
						     bz_kir_extract(k, bytes, lane / per_byte),
						     bz_kir_with(k, BZ_OP_MUL, place, bits)));
	}
	return bz_kir_with(k, BZ_OP_AND, fields, (1 << bits) - 1);
}

static struct bz_scaled dequantise(struct bz_nest *nest, bz_kir_ref step, int lanes)
{
	struct bz_block_layout layout = bz_block_layout_of(nest->body->group->matmul);
	struct bz_kir *k = nest->kir;
	bz_kir_ref x = unpack_fields(nest, layout.bits, step, lanes);
	bz_kir_ref zero = bz_kir_convert(
		k, block_operand(nest, BZ_BLOCK_ZEROS, step, layout.block, 1), BRAZE_FLOAT32);

	x = bz_kir_bitcast(k, bz_kir_with(k, BZ_OP_OR, x, MAGIC_BITS), BRAZE_FLOAT32);
	if (is_byte(nest->body->matmul->operands[BZ_BLOCK_ZEROS]))
		zero = bz_kir_with(k, BZ_OP_ADD, zero, MAGIC);
	else
		x = bz_kir_with(k, BZ_OP_SUB, x, MAGIC);
	return (struct bz_scaled){ bz_kir_binary(k, BZ_OP_SUB, x, zero),
				   block_operand(nest, BZ_BLOCK_SCALES, step, layout.block, 1) };
}

bz_kir_ref bz_factor_scale(const struct bz_factor *f, bz_kir_ref column, bz_kir_ref step)
{
	struct bz_scope outside = bz_factor_bind(f, (bz_kir_ref[]){ column, step }, BZ_ALONG_K, 1);
	bz_kir_ref scale = block_operand(f->nest, BZ_BLOCK_SCALES, step,
					 bz_block_layout_of(f->nest->body->group->matmul).block, 1);

	f->nest->scope = outside;
	return scale;
}

struct bz_scaled bz_factor_elements(struct bz_nest *nest, enum bz_side side, bz_kir_ref step)
{
	const struct bz_formula *matmul = nest->body->matmul;
	int lanes = nest->scope.vector ? nest->lanes[nest->scope.vector->number] : 1;
	bz_kir_ref values;

	if (is_quantised(nest->body, side))
		return dequantise(nest, step, lanes);
	values = bz_kir_convert(nest->kir, bz_nest_value(nest, matmul->operands[side]),
				matmul->dtype);
	return (struct bz_scaled){ .values = bz_kir_splat(nest->kir, values, lanes) };
}

/* Whether @f is a small integer, given that all that it loads is. */
static bool stays_whole(const struct bz_formula *f)
{
	if (f->kind == BZ_FORMULA_LOAD)
		return true;
	if (is_op(f, BZ_OP_SELECT))
		return stays_whole(f->operands[1]) && stays_whole(f->operands[2]);
	if (before_widening(f) != f)
		return stays_whole(f->operands[0]);
	return bz_dtypes[f->dtype].size == 1 || (f->kind == BZ_FORMULA_LITERAL && is_byte(f));
}

uint32_t bz_offer_factors(struct bz_forms *forms, const struct bz_body *body)
{
	struct bz_formula *const *operands = body->matmul->operands;
	bool is_exact = true;

	for (int i = 0; i < BZ_FORMULA_OPERANDS && operands[i]; i++) {
		bz_forms_add_operand(forms, operands[i]);
		is_exact &= stays_whole(operands[i]);
	}
	return is_exact ? BZ_FORM_EXACT : 0;
}

void bz_store_sums(const struct bz_factor *a, bz_kir_ref row, bz_kir_ref column, bz_kir_ref sums)
{
	struct bz_nest *nest = a->nest;
	struct bz_scope outside = bz_nest_bind(nest, NULL, NULL);
	struct bz_numbering columns = { { nest->body->group->columns }, .count = 1 };

	bind_point(nest, &a->batches, a->batch, 1);
	bind_point(nest, &a->axes[BZ_ACROSS], row, 1);
	bind_point(nest, &columns, column, sums->type.lanes);
	nest->scope.values[nest->body->matmul->id] = sums;
	bz_nest_store_all(nest, NULL);
	nest->scope = outside;
}
