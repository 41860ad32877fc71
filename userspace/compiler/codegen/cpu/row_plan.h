/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_ROW_PLAN_H
#define BZ_CODEGEN_CPU_ROW_PLAN_H

#include "compiler/codegen/nest/nest.h"

/* Fills in nest->kept: what later passes over a row would rather load than compute again. */
void bz_plan_rows(struct bz_nest *nest);

#endif
