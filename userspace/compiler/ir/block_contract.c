// SPDX-License-Identifier: MIT
#include "compiler/ir/block_contract.h"

#include <limits.h>

#include "base/error.h"

/* Returns the size of an operand's last axis, or zero if that is no constant. */
static int64_t row_length(const struct bz_node *node, size_t operand)
{
	const struct bz_shape *shape = &bz_operand(node, operand)->shape;
	int64_t size;

	return shape->rank && bz_expr_constant(shape->dims[shape->rank - 1], &size) ? size : 0;
}

bool bz_find_block_layout(const struct bz_node *node, struct bz_block_layout *layout)
{
	int64_t depth = row_length(node, BZ_BLOCK_X), bytes = row_length(node, BZ_BLOCK_FIELDS);
	int64_t blocks = row_length(node, BZ_BLOCK_SCALES);

	if (bytes < 1 || blocks < 1 || bytes % blocks ||
	    row_length(node, BZ_BLOCK_ZEROS) < blocks ||
	    (depth != bytes && depth != 2 * bytes && depth != 4 * bytes))
		return false;
	layout->blocks = blocks;
	layout->block = depth / blocks;
	layout->group = layout->block % BZ_GROUP_ELEMENTS ? layout->block : BZ_GROUP_ELEMENTS;
	layout->bits = CHAR_BIT >> (depth == bytes ? 0 : depth == 2 * bytes ? 1 : 2);
	return true;
}

struct bz_block_layout bz_block_layout_of(const struct bz_node *node)
{
	struct bz_block_layout layout;
	bool is_valid = bz_find_block_layout(node, &layout);

	bz_assert(is_valid);
	return layout;
}
