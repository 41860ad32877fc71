/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_CAST_H
#define BZ_CODEGEN_CPU_CAST_H

#include "codegen/cpu/target.h"
#include "codegen/kir.h"

/* The cast primitive, as graph/ops.h defines it. */
bz_kir_ref bz_cpu_cast(struct bz_kir *k, const struct bz_cpu_target *target, bz_kir_ref x,
		       enum braze_dtype dtype);

#endif
