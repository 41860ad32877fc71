/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_NEST_ARITH_H
#define BZ_CODEGEN_NEST_ARITH_H

#include "compiler/codegen/kir.h"
#include "compiler/target/target.h"

/* An elementwise primitive other than cast, as compiler/ir/ops.h defines it, in what @target has.
 */
bz_kir_ref bz_lower_apply(struct bz_kir *k, const struct bz_target *target, enum bz_op op,
			  const bz_kir_ref *operands);

#endif
