/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_ARITH_H
#define BZ_CODEGEN_CPU_ARITH_H

#include "codegen/cpu/target.h"
#include "codegen/kir.h"

/* An elementwise primitive other than cast, as graph/ops.h defines it, in what @target has. */
bz_kir_ref bz_cpu_apply(struct bz_kir *k, const struct bz_cpu_target *target, enum bz_op op,
			const bz_kir_ref *operands);

#endif
