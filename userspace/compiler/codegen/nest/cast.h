/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_NEST_CAST_H
#define BZ_CODEGEN_NEST_CAST_H

#include "compiler/codegen/kir.h"
#include "compiler/target/target.h"

/* The cast primitive, as compiler/ir/ops.h defines it. */
bz_kir_ref bz_lower_cast(struct bz_kir *k, const struct bz_target *target, bz_kir_ref x,
			 enum braze_dtype dtype);

#endif
