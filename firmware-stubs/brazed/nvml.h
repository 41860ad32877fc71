/* SPDX-License-Identifier: MIT */
/* The GPU memory of processes, as NVIDIA's management library sees it from outside. */
#ifndef BZ_BRAZED_NVML_H
#define BZ_BRAZED_NVML_H

#include <sys/types.h>

#include "base/error.h"

struct braze_error *bz_nvml_start(void);

/* Once for each process on each GPU; never, unless bz_nvml_start() has succeeded. */
void bz_nvml_visit(void (*visit)(void *context, pid_t pid, uint64_t bytes), void *context);

/*
 * This is NVML's nvmlProcessInfo_v1_t. The later versions of the call are avoided, because drivers
 * 535.43 to 535.86 changed the size of their struct without changing their names.
 */
struct bz_nvml_process {
	unsigned int pid;
	unsigned long long bytes; /* all ones if it is not known */
};

#endif
