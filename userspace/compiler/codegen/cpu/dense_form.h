/* SPDX-License-Identifier: MIT */
/*
 * A second form for a kernel with dynamic broadcasts, for the runs in which nothing is broadcast.
 *
 * A stride that may be zero keeps neighbouring axes from merging, which is slow if the inner one is
 * short. In the dense form those strides are whole, so it is the kernel that equal sizes would get.
 * Both forms are in one kernel, behind a test of the sizes.
 */
#ifndef BZ_COMPILER_CODEGEN_CPU_DENSE_FORM_H
#define BZ_COMPILER_CODEGEN_CPU_DENSE_FORM_H

#include "compiler/codegen/generator.h"

/* Adds a whole schedule of @body to @k, and sets the tasks and the grain. */
typedef void bz_emit_schedule_fn(struct bz_kir *k, const struct bz_body *body,
				 const struct bz_target *target);

/* Returns the kernel of @body, in both forms if it has dynamic broadcasts. */
struct bz_kir *bz_schedule_with_dense_form(bz_emit_schedule_fn *emit, const struct bz_body *body,
					   const struct bz_target *target);

#endif
