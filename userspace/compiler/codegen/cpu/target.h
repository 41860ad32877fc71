/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_TARGET_H
#define BZ_CODEGEN_CPU_TARGET_H

#include "compiler/codegen/target.h"
#include "firmware-stubs/cpu/isa.h"

extern const struct bz_target bz_cpu_targets[BZ_ISA_COUNT];

#endif
