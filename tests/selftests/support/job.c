// SPDX-License-Identifier: GPL-2.0-only
#include "job.h"

#define ARRAY(first, length) { POINTER(first), length, sizeof(*(first)) }

static const struct command valid_command = {
	.dispatch = {
		.header = { BRAZE_CMD_DISPATCH, sizeof(struct command) },
		.tasks = PARAMETER_TASKS,
		.grain = PARAMETER_GRAIN,
		.scratch = PARAMETER_SCRATCH,
		.first_size = PARAMETER_COMMAND_NS,
		.size_count = 1,
		.range_offset = sizeof(struct braze_cmd_dispatch),
		.range_stride = sizeof(struct braze_cmd_range),
		.range_count = 1,
	},
	.range = { .access = READ, .offset = PARAMETER_OFFSET, .bytes = PARAMETER_BYTES },
};

void job_init(struct job *job, struct client client)
{
	*job = (struct job){
		.fd = client.fd,
		.submit = {
			.queue = client.queue,
			.streams = ARRAY(&job->cpu, 2),
			.buffers = ARRAY(job->buffers, 1),
			.waits = ARRAY(job->waits, 0),
		},
		.cpu = {
			.engine_class = DRM_BRAZE_CLASS_CPU,
			.code = client.code,
			.commands = POINTER(job->commands),
			.parameters = POINTER(job->parameters),
			.command_bytes = sizeof(job->commands),
			.parameter_count = PARAMETER_COUNT,
			.scratch_bytes = JOB_SCRATCH_BYTES,
		},
		.buffers[0].access = DRM_BRAZE_ACCESS_SCRATCH,
		.parameters[PARAMETER_TASKS] = 1,
		.parameters[PARAMETER_GRAIN] = 1,
		.parameters[PARAMETER_BYTES] = JOB_SCRATCH_BYTES,
	};
	job->gpu = job->cpu;
	job->gpu.engine_class = DRM_BRAZE_CLASS_GPU;
	for (int i = 0; i < JOB_COMMANDS; i++)
		job->commands[i] = valid_command;
}

void job_only_on(struct job *job, const struct drm_braze_stream *stream)
{
	job->submit.streams = (struct drm_braze_array)ARRAY(stream, 1);
}

__u32 job_add_buffer(struct job *job, __u32 handle, __u32 access)
{
	job->buffers[job->submit.buffers.count] =
		(struct drm_braze_job_buffer){ .handle = handle, .access = access, .size = PAGE };
	return job->submit.buffers.count++;
}

void job_add_wait(struct job *job, struct client queue, __u64 point)
{
	job->waits[job->submit.waits.count++] =
		(struct drm_braze_point){ .queue = queue.queue, .point = point };
}

int job_try(struct job *job)
{
	job->submit.point = 0;
	return CALL(job->fd, SUBMIT, &job->submit);
}

__u64 job_submit(struct job *job)
{
	MUST(!job_try(job));
	return job->submit.point;
}

__u64 submit(struct client client)
{
	struct job job;

	job_init(&job, client);
	return job_submit(&job);
}

__u64 submit_using(struct client client, __u32 handle, __u32 access)
{
	struct job job;

	job_init(&job, client);
	job_add_buffer(&job, handle, access);
	return job_submit(&job);
}

int try_wait(struct client client, __u64 point, __u64 deadline_ns)
{
	return TRY(client.fd, WAIT, wait, .job = { .queue = client.queue, .point = point },
		   .deadline_ns = deadline_ns);
}

bool is_pending(struct client client, __u64 point)
{
	return try_wait(client, point, 0) == ETIME;
}

struct drm_braze_result await_result(struct client client, __u64 point)
{
	struct drm_braze_wait wait = {
		.job = { .queue = client.queue, .point = point },
		.deadline_ns = now_ns() + PATIENCE,
	};

	MUST(!CALL(client.fd, WAIT, &wait));
	return wait.result;
}
