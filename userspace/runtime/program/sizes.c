// SPDX-License-Identifier: MIT
#include "runtime/program/sizes.h"

bool bz_steps_valid(const struct bz_step *steps, size_t count, size_t symbol_count)
{
	for (size_t i = 0; i < count; i++) {
		const struct bz_step *step = &steps[i];
		size_t readable = step->op > BZ_STEP_CONSTANT ? i : 1;

		if (step->op >= BZ_STEP_COUNT || BZ_MAX(step->left, step->right) >= readable ||
		    (step->op == BZ_STEP_SYMBOL) != (i < symbol_count))
			return false;
	}
	return symbol_count <= count;
}

bool bz_steps_evaluate(const struct bz_step *steps, size_t count, int64_t *parameters)
{
	bool overflow = false;

	for (size_t i = 0; i < count; i++) {
		int64_t left = parameters[steps[i].left], right = parameters[steps[i].right];
		int64_t *result = &parameters[i];

		switch (steps[i].op) {
		case BZ_STEP_CONSTANT:
			*result = steps[i].value;
			break;
		case BZ_STEP_COPY:
			*result = left;
			break;
		case BZ_STEP_ADD:
			overflow |= __builtin_add_overflow(left, right, result);
			break;
		case BZ_STEP_MUL:
			overflow |= __builtin_mul_overflow(left, right, result);
			break;
		case BZ_STEP_FLOOR_DIV:
			overflow |= left == INT64_MIN && right == -1;
			*result = bz_floor_div(left, right);
			break;
		case BZ_STEP_MIN:
			*result = BZ_MIN(left, right);
			break;
		case BZ_STEP_MAX:
			*result = BZ_MAX(left, right);
			break;
		case BZ_STEP_ROUND_BITS:
			*result = bz_round_bits(left, right);
			break;
		case BZ_STEP_BROADCAST:
			*result = left == 1 ? right : left;
			break;
		default:
			break;
		}
	}
	return !overflow;
}
