/* SPDX-License-Identifier: MIT */
/* A channel that hands a GPU worker a list of work, and resumes what yields, as the driver does. */
#ifndef BZ_TESTS_WORK_SCRIPT_H
#define BZ_TESTS_WORK_SCRIPT_H

#include "firmware-stubs/worker/channel.h"
#include "tests/unit/cuda_code.h"

#define SCRIPT_ELEMENTS 256
#define SCRIPT_BYTES (SCRIPT_ELEMENTS * sizeof(float))
#define SCRIPT_COMMANDS 3
#define SCRIPT_MAX_STEPS 8

/* Its buffers' ids. The job's table holds A and B, and the kernel's `c` and `d` are B too. */
enum {
	SCRIPT_CODE = 1,
	SCRIPT_A,
	SCRIPT_B,
	SCRIPT_FIRST_JOB
};

/* A job that dispatches one kernel SCRIPT_COMMANDS times, with a read-write `a`. */
struct script_step {
	struct drm_braze_work work;
	struct drm_braze_work_buffer entries[2];
	struct {
		int64_t zero, one, tasks, bytes, n;
	} parameters;
	struct {
		struct braze_cmd_dispatch dispatch;
		struct braze_cmd_range ranges[CUDA_CODE_BUFFERS];
	} commands[SCRIPT_COMMANDS];

	struct bz_report report; /* the last one */
	int slices;
};

struct script {
	struct bz_channel base;
	struct bz_span code;
	float *a, *b; /* a[i] = i and b[i] = 1 at first */
	struct script_step steps[SCRIPT_MAX_STEPS];
	size_t count, next;
	int announcements;
	float announced_a; /* a[0] at the last one */
};

struct script *script_new(struct bz_arena *arena, const char *kernel_body);
struct script_step *script_add(struct script *script, enum drm_braze_work_kind kind);

#endif
