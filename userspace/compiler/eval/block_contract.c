// SPDX-License-Identifier: MIT
#include "compiler/eval/block_contract.h"

#include <limits.h>
#include <math.h>

#include "compiler/ir/block_contract.h"
#include "compiler/ir/scalar.h"

static double real_at(const struct bz_tensor *tensor, size_t index)
{
	return bz_scalar_cast(BRAZE_FLOAT64, tensor->dtype,
			      bz_scalar_load(tensor->dtype, tensor->data, index))
		.real;
}

static void round_group(double *x, size_t count)
{
	float peak = BZ_LEAST_PEAK, step;

	for (size_t i = 0; i < count; i++)
		peak = isnan(x[i]) ? INFINITY : fmaxf(peak, fabsf((float)x[i]));
	step = isfinite(peak) ? peak / INT8_MAX : NAN;
	for (size_t i = 0; i < count; i++)
		x[i] = (double)rintf((float)x[i] * (INT8_MAX / peak)) * step;
}

static void dequantise_row(const struct bz_block_layout *layout, const struct bz_tensor *operands,
			   size_t row, double *weights)
{
	const struct bz_tensor *fields = &operands[BZ_BLOCK_FIELDS],
			       *zeros = &operands[BZ_BLOCK_ZEROS];
	const uint8_t *bytes = (const uint8_t *)fields->data + row * fields->dims[1];

	for (int64_t block = 0; block < layout->blocks; block++) {
		double scale = real_at(&operands[BZ_BLOCK_SCALES], row * layout->blocks + block);
		double zero = real_at(zeros, row * zeros->dims[1] + block);

		for (int64_t i = block * layout->block; i < (block + 1) * layout->block; i++) {
			int64_t bit = i * layout->bits;
			int field =
				bytes[bit / CHAR_BIT] >> bit % CHAR_BIT & ((1 << layout->bits) - 1);

			weights[i] = (field - zero) * scale;
		}
	}
}

void bz_evaluate_block_contract(struct bz_arena *arena, const struct bz_node *node,
				const struct bz_tensor *operands, float *result)
{
	struct bz_block_layout layout = bz_block_layout_of(node);
	size_t count = bz_tensor_elements(&operands[BZ_BLOCK_X]);
	size_t depth = layout.blocks * layout.block, columns = operands[BZ_BLOCK_FIELDS].dims[0];
	double *x, *weights;

	if (!count || !columns)
		return;
	x = bz_new_array(arena, double, count);
	weights = bz_new_array(arena, double, depth);
	for (size_t i = 0; i < count; i++)
		x[i] = real_at(&operands[BZ_BLOCK_X], i);
	for (size_t i = 0; node->op == BZ_OP_BLOCK_CONTRACT_INT8 && i < count; i += layout.group)
		round_group(x + i, layout.group);
	for (size_t column = 0; column < columns; column++) {
		dequantise_row(&layout, operands, column, weights);
		for (size_t row = 0; row < count / depth; row++) {
			double sum = 0;

			for (size_t i = 0; i < depth; i++)
				sum += x[row * depth + i] * weights[i];
			result[row * columns + column] = (float)sum;
		}
	}
}
