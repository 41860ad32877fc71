/* SPDX-License-Identifier: MIT */
/* Interprets an executable's host program, which runs its stages. */
#ifndef BZ_RUNTIME_EXECUTOR_HOST_PROGRAM_H
#define BZ_RUNTIME_EXECUTOR_HOST_PROGRAM_H

#include "runtime/executor/runner.h"

/*
 * Returns the program in the form of a loaded executable. @stages has a runner for each of its own.
 * Between stages on a GPU @device, tensors stay on that GPU. It goes with @arena. Raises.
 */
struct bz_loaded *bz_host_program_load(struct bz_device *device, struct bz_arena *arena,
				       const struct bz_executable *executable,
				       struct bz_runner *const *stages);

#endif
