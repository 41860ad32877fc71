// SPDX-License-Identifier: MIT
#include "compiler/ir/splat.h"

const void *bz_splat_element(const struct bz_value *value)
{
	if (bz_made_by(value, BZ_OP_BROADCAST))
		value = bz_operand(value->node, 0);
	if (!bz_made_by(value, BZ_OP_CONSTANT) || value->shape.rank)
		return NULL;
	return value->node->attributes.data;
}

bool bz_splat_is(const struct bz_value *value, double number)
{
	const void *element = bz_splat_element(value);

	return element &&
	       bz_scalar_cast(BRAZE_FLOAT64, value->dtype, bz_scalar_load(value->dtype, element, 0))
			       .real == number;
}
