/* SPDX-License-Identifier: MIT */
/*
 * What keeps a worker in. A client's kernels may reach the worker's own memory, so a worker must be
 * able to do nothing that its client could not. Each step is for a process with one thread.
 */
#ifndef BZ_BRAZED_SANDBOX_H
#define BZ_BRAZED_SANDBOX_H

#include <sys/types.h>

#include "base/error.h"

/* Takes an empty network and a /proc without other users, and gives up root for @uid. */
struct braze_error *bz_sandbox_become(uid_t uid);

/*
 * Leaves libraries, those in @linker_cache too, /sys and /proc to read, and NVIDIA's devices. Of
 * the GPUs' own, that is only the one with this @minor number, unless it is negative.
 */
struct braze_error *bz_sandbox_hide_files(const char *linker_cache, int minor);

/* Refuses new processes, connections, and the kernel's riskier interfaces. */
struct braze_error *bz_sandbox_refuse_calls(void);

/* Refuses to open any path, or to say whether it exists. */
struct braze_error *bz_sandbox_refuse_paths(void);

#endif
