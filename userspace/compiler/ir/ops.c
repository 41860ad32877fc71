// SPDX-License-Identifier: MIT
#include "compiler/ir/ops.h"

const struct bz_op_info bz_ops[BZ_OP_COUNT] = {
#define X(enumerator, name, kind, operands, classes, cost) \
	[BZ_OP_##enumerator] = { name, BZ_KIND_##kind, operands, BZ_CLASS_##classes, cost },
	BZ_OPS(X)
#undef X
};
