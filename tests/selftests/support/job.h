/* SPDX-License-Identifier: GPL-2.0-only */
/* A valid job for either class of engine, which a test can alter before it submits it. */
#ifndef SELFTESTS_JOB_H
#define SELFTESTS_JOB_H

#include "client.h"

#define JOB_COMMANDS 8
#define JOB_SCRATCH_BYTES 64
#define READ BRAZE_ACCESS_READ
#define WRITE BRAZE_ACCESS_WRITE

enum parameter {
	PARAMETER_TASKS,
	PARAMETER_GRAIN,
	PARAMETER_SCRATCH,
	PARAMETER_OFFSET,
	PARAMETER_BYTES,
	PARAMETER_COMMAND_NS, /* for which the daemon's workers pretend to run each command */
	PARAMETER_COUNT,
};

struct command {
	struct braze_cmd_dispatch dispatch;
	struct braze_cmd_range range;
};

/* It points into itself, so it cannot be copied. Entry 0 is scratch, which all commands use. */
struct job {
	int fd;
	struct drm_braze_submit submit;
	struct drm_braze_stream cpu, gpu;
	struct drm_braze_job_buffer buffers[4];
	struct drm_braze_point waits[2];
	struct command commands[JOB_COMMANDS];
	__s64 parameters[PARAMETER_COUNT];
};

void job_init(struct job *job, struct client client);
void job_only_on(struct job *job, const struct drm_braze_stream *stream);
/* Adds the first page of a buffer to the table, and returns the entry's position. */
__u32 job_add_buffer(struct job *job, __u32 handle, __u32 access);
void job_add_wait(struct job *job, struct client queue, __u64 point);
int job_try(struct job *job);

/* These return the job's point. */
__u64 job_submit(struct job *job);
__u64 submit(struct client client);
__u64 submit_using(struct client client, __u32 handle, __u32 access);

int try_wait(struct client client, __u64 point, __u64 deadline_ns);
bool is_pending(struct client client, __u64 point);
struct drm_braze_result await_result(struct client client, __u64 point);

#endif
