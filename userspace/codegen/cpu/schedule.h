/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_SCHEDULE_H
#define BZ_CODEGEN_CPU_SCHEDULE_H

#include "codegen/cpu/target.h"
#include "codegen/formula.h"
#include "codegen/kir.h"

struct bz_schedule {
	struct bz_kir *kernel;
	struct bz_kir *preparation; /* fills the kernel's prepared weights, or NULL */
	const struct bz_expr *prepared_bytes;
};

/* For loop and row groups. */
struct bz_schedule bz_schedule_loops(const struct bz_body *body, const struct bz_target *target);

/* For output groups. */
struct bz_schedule bz_schedule_matmul(const struct bz_body *body, const struct bz_target *target);

#endif
