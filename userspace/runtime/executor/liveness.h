/* SPDX-License-Identifier: MIT */
/* Finds the instructions of a host program that the wanted outputs need. */
#ifndef BZ_RUNTIME_EXECUTOR_LIVENESS_H
#define BZ_RUNTIME_EXECUTOR_LIVENESS_H

#include "runtime/job/call.h"
#include "runtime/program/program.h"

struct bz_liveness {
	const struct bz_executable *executable;
	bool *instructions; /* This is the result. */
	bool *slots, *symbols;
	bool has_changed;
};

/* Raises. */
void bz_liveness_init(struct bz_liveness *liveness, struct bz_arena *arena,
		      const struct bz_executable *executable);

/* It ignores the order of instructions, so a slot is live if any instruction needs it. */
void bz_find_live_instructions(struct bz_liveness *liveness, const struct bz_call *call);

#endif
