/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_SCHEDULE_H
#define BZ_CODEGEN_CPU_SCHEDULE_H

#include "compiler/codegen/generator.h"
#include "compiler/target/target.h"

/* For loop and row groups. */
struct bz_schedule bz_schedule_loops(const struct bz_body *body, const struct bz_target *target);

/* For a loop group that reads across the rows that it writes. Has no kernel for any other. */
struct bz_schedule bz_schedule_transpose(const struct bz_body *body,
					 const struct bz_target *target);

/* For a row group that is a depthwise convolution or a pool. Has no kernel for any other. */
struct bz_schedule bz_schedule_stencil(const struct bz_body *body, const struct bz_target *target);

/* For serial groups. */
struct bz_schedule bz_schedule_serial(const struct bz_body *body, const struct bz_target *target);

/* Schedules an output group with a feeder. If the model @decodes, it adds a form for few rows. */
struct bz_schedule bz_schedule_attention(const struct bz_body *body, const struct bz_target *target,
					 bool decodes);

/* For an output group that is a 3 × 3 convolution which gains by it. Has no kernel for any other.
 */
struct bz_schedule bz_schedule_winograd(const struct bz_body *body, const struct bz_target *target);

/* Schedules an output group whose matrix is block-quantised. */
struct bz_schedule bz_schedule_block_matmul(const struct bz_body *body,
					    const struct bz_target *target);

/* Schedules any other output group. If the model @decodes, it adds a form for one row. */
struct bz_schedule bz_schedule_matmul(const struct bz_body *body, const struct bz_target *target,
				      bool decodes);

#endif
