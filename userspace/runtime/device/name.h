/* SPDX-License-Identifier: MIT */
/* What the name of a device says, and which code suits it. */
#ifndef BZ_RUNTIME_DEVICE_NAME_H
#define BZ_RUNTIME_DEVICE_NAME_H

#include "firmware-stubs/cpu/isa.h"
#include "firmware-stubs/cuda/target.h"
#include "runtime/program/program.h"

struct bz_device_name {
	struct bz_cpu_target cpu; /* to compile for */
	bool exact;	  /* the name gave the instruction set, so lesser code will not do */
	bool automatic;	  /* a GPU is better, if there is one */
	const char *node; /* the path of the node that the name gave, or NULL */
	int gpu;	  /* the ordinal of a GPU for this process to drive, or -1 */
	struct bz_cuda_target cuda; /* to compile for; sm is zero unless the name gave it */
};

/* Raises if this build has no such device. Whether the machine has it is not asked. */
struct bz_device_name bz_device_parse(const char *name);

/* What to compile for. For a GPU that is not known yet, it is the oldest architecture. */
const char *bz_target_of_name(struct bz_arena *arena, struct bz_device_name device);

/* Whether @gpu is there, is recent enough, and has a compiler. If so, it gives its @sm. */
struct braze_error *bz_device_probe_gpu(int gpu, int *sm);

/* The best of @program's executables for an engine that names this @target, or NULL. */
const struct bz_executable *bz_executable_running_on(const struct bz_program *program,
						     const char *target);

/* The best of @program's executables for @device, or NULL. */
const struct bz_executable *bz_executable_for_name(struct bz_device_name device,
						   const struct bz_program *program);

/* Its executable for exactly @target, or NULL. */
const struct bz_executable *bz_executable_for(const struct bz_program *program, const char *target);

#endif
