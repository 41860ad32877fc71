/* SPDX-License-Identifier: MIT */
/*
 * Runs a launch's candidates beside its plain form, on made-up operands in memory of their own.
 * Everything raises.
 */
#ifndef BZ_FIRMWARE_CUDA_CHECK_H
#define BZ_FIRMWARE_CUDA_CHECK_H

#include "firmware-stubs/cuda/launch.h"

struct bz_check;

/* Runs the plain form, for the results to expect. The memory is given back with @arena. */
struct bz_check *bz_check_begin(struct bz_arena *arena, const struct bz_launcher *launcher,
				const struct bz_cuda_launch *launch);

/* Whether the results to expect are all alike, as under a full mask, and so prove nothing. */
bool bz_check_is_blank(const struct bz_check *check);

/* Returns what @candidate did wrong, or NULL. @form describes it, and is NULL for cuBLASLt. */
const char *bz_check_candidate(struct bz_check *check, int candidate,
			       const struct bz_cuda_form *form);

/* Returns the seconds that one launch of @candidate takes. */
double bz_check_time(struct bz_check *check, int candidate);

#endif
