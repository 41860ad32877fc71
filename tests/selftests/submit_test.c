// SPDX-License-Identifier: GPL-2.0-only
/* What SUBMIT accepts and refuses. */
#include "support/fixture.h"

/* Submits a valid job after @changes, which can name `job` and its `last` command. */
#define EXPECT_SUBMIT(error, ...)                                       \
	do {                                                            \
		struct job job;                                         \
		struct command *last = &job.commands[JOB_COMMANDS - 1]; \
                                                                        \
		job_init(&job, self->client);                           \
		(void)last, (void)(__VA_ARGS__);                        \
		EXPECT_EQ(error, job_try(&job));                        \
	} while (0)

/* Large enough for any array that is within the limits. */
static void *zeros(void)
{
	void *data = mmap(NULL, 1 << 28, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	MUST(data != MAP_FAILED);
	return data;
}

static void prepare_with_last_command(struct job *job, __u32 entry, __u32 access)
{
	struct command *last = &job->commands[JOB_COMMANDS - 1];

	last->range.buffer = entry;
	last->range.access = access;
	job->cpu.command_bytes = job->gpu.command_bytes = 0;
	job->cpu.preparation = POINTER(last);
	job->cpu.preparation_bytes = sizeof(*last);
}

static __u32 add_cache(struct job *job)
{
	job->cpu.cache_bytes = job->gpu.cache_bytes = JOB_SCRATCH_BYTES;
	job->buffers[1].access = DRM_BRAZE_ACCESS_CACHE;
	return job->submit.buffers.count++;
}

TEST_F(braze, refused_job_leaves_no_trace)
{
	__u32 handle = buffer_create(self->fd, PAGE, 0).handle;

	EXPECT_SUBMIT(EINVAL, job_add_buffer(&job, handle, READ), last->dispatch.flags = 1);
	EXPECT_EQ(0, sysfs_number("jobs"));
	ASSERT_EQ(0, buffer_close(self->fd, handle));
	EXPECT_EQ(1, sysfs_number("buffers"));
	EXPECT_EQ(1, submit(self->client));
}

TEST_F(braze, argument_refusals)
{
	__u64 longest = device_info(self->fd).max_time_limit_ns;

	EXPECT_SUBMIT(EINVAL, job.submit.flags = UNKNOWN_FLAG);
	EXPECT_SUBMIT(ENOENT, job.submit.queue = 0);
	EXPECT_SUBMIT(ENOENT, job.submit.queue = UNKNOWN);
	EXPECT_SUBMIT(EINVAL, job.submit.time_limit_ns = longest + 1);
	EXPECT_SUBMIT(0, job.submit.time_limit_ns = longest);
}

TEST_F(braze, objects_of_another_client_are_unknown)
{
	struct client other = WITH_QUEUE(client_open());
	__u32 buffer = buffer_seal(other.fd, zeros(), PAGE).handle;
	__u64 point = submit(other);

	EXPECT_SUBMIT(ENOENT, job.submit.queue = other.queue);
	EXPECT_SUBMIT(ENOENT, job.gpu.code = buffer);
	EXPECT_SUBMIT(ENOENT, job_add_buffer(&job, buffer, READ));
	EXPECT_SUBMIT(ENOENT, job_add_wait(&job, other, point));
}

TEST_F(braze, array_refusals)
{
	submit(self->client);
	for (int i = 0; i < 3; i++) {
#define ARRAY (job_add_wait(&job, self->client, 1), &job.submit.streams + i)
		EXPECT_SUBMIT(0, ARRAY);
		EXPECT_SUBMIT(EFAULT, ARRAY->pointer = BAD_POINTER);
		EXPECT_SUBMIT(EINVAL, ARRAY->stride = 0);
		EXPECT_SUBMIT(EINVAL, ARRAY->stride -= 8);
		EXPECT_SUBMIT(EINVAL, ARRAY->stride = PAGE + 8);
		EXPECT_SUBMIT(E2BIG, ARRAY->count = ~0U);
#undef ARRAY
	}
	EXPECT_SUBMIT(0, job.submit.waits = (struct drm_braze_array){ .pointer = BAD_POINTER });
}

TEST_F(braze, longer_elements_are_accepted_if_their_excess_is_zero)
{
	struct {
		struct drm_braze_job_buffer known;
		__u64 excess;
	} entries[] = { { .known.access = DRM_BRAZE_ACCESS_SCRATCH }, { .known.access = READ } };
	struct drm_braze_array array = { POINTER(entries), 2, sizeof(*entries) };

	EXPECT_SUBMIT(0, job.submit.buffers = array);
	EXPECT_EQ(2, worker_await_run(self->cpu)->buffer_count);
	EXPECT_EQ(READ, worker_entry(self->cpu, 1).access);
	entries[1].excess = 1;
	EXPECT_SUBMIT(E2BIG, job.submit.buffers = array);
}

TEST_F(braze, stream_refusals)
{
	EXPECT_SUBMIT(EINVAL, job.submit.streams.count = 0);
	EXPECT_SUBMIT(EINVAL, job.gpu.engine_class = DRM_BRAZE_CLASS_NONE);
	EXPECT_SUBMIT(EINVAL, job.gpu.engine_class = DRM_BRAZE_CLASS_CPU);
	EXPECT_SUBMIT(EINVAL, job.gpu.engine_class = DRM_BRAZE_CLASS_GPU + 1);
	EXPECT_SUBMIT(EINVAL, job.gpu.pad = 1);
	EXPECT_SUBMIT(ENOENT, job.gpu.code = 0);
	EXPECT_SUBMIT(EINVAL, job.gpu.code = buffer_create(self->fd, PAGE, 0).handle);
	EXPECT_SUBMIT(EFAULT, job.gpu.commands = BAD_POINTER);
	EXPECT_SUBMIT(EFAULT, job.gpu.parameters = BAD_POINTER);
	EXPECT_SUBMIT(EFAULT, job.gpu.preparation = BAD_POINTER, job.gpu.preparation_bytes = 8);
	EXPECT_SUBMIT(EINVAL, job.gpu.command_bytes -= 4);
	EXPECT_SUBMIT(EINVAL, job.gpu.command_bytes -= 8);
	EXPECT_SUBMIT(0, job.gpu.command_bytes = 0, job.gpu.parameter_count = 0);
}

TEST_F(braze, entry_refusals)
{
	__u32 handle = buffer_create(self->fd, PAGE + 1, 0).handle;
	__u32 sealed = buffer_seal(self->fd, zeros(), PAGE).handle;

	EXPECT_SUBMIT(EINVAL, job_add_buffer(&job, handle, 0));
	EXPECT_SUBMIT(EINVAL, job_add_buffer(&job, handle, READ | UNKNOWN_FLAG));
	EXPECT_SUBMIT(EINVAL, job_add_buffer(&job, handle, DRM_BRAZE_ACCESS_SCRATCH));
	EXPECT_SUBMIT(EINVAL, job_add_buffer(&job, 0, READ));
	EXPECT_SUBMIT(EACCES, job_add_buffer(&job, sealed, WRITE));
	EXPECT_SUBMIT(EINVAL, job.buffers[0].access |= READ);
	EXPECT_SUBMIT(EINVAL, job.buffers[0].access |= DRM_BRAZE_ACCESS_CACHE);
	EXPECT_SUBMIT(EINVAL, job.buffers[0].offset = 1);
	EXPECT_SUBMIT(EINVAL, job.buffers[0].size = 1);

	EXPECT_SUBMIT(0, job_add_buffer(&job, handle, READ), job.buffers[1].offset = 1);
	EXPECT_SUBMIT(EINVAL, job_add_buffer(&job, handle, READ), job.buffers[1].offset = 2);
	EXPECT_SUBMIT(EINVAL, job_add_buffer(&job, handle, READ), job.buffers[1].offset = -PAGE);
	EXPECT_SUBMIT(EINVAL, job_add_buffer(&job, handle, READ), job.buffers[1].offset = 1,
		      job.buffers[1].size = ~0ULL);
}

TEST_F(braze, wait_refusals)
{
	struct client other = WITH_QUEUE(self->client);

	submit(other);
	EXPECT_SUBMIT(EINVAL, job_add_wait(&job, other, 0));
	EXPECT_SUBMIT(EINVAL, job_add_wait(&job, other, 2));
	EXPECT_SUBMIT(EINVAL, job_add_wait(&job, self->client, 1));
	EXPECT_SUBMIT(EINVAL, job_add_wait(&job, other, 1), job.waits[0].pad = 1);
	EXPECT_SUBMIT(0, job_add_wait(&job, other, 1));
}

TEST_F(braze, malformed_commands)
{
	EXPECT_SUBMIT(EINVAL, last->dispatch.header.opcode = 0);
	EXPECT_SUBMIT(EINVAL, last->dispatch.header.opcode = 0xffff);
	EXPECT_SUBMIT(EINVAL, last->dispatch.header.length = 0);
	EXPECT_SUBMIT(EINVAL, last->dispatch.header.length = 8);
	EXPECT_SUBMIT(EINVAL, last->dispatch.header.length -= 4);
	EXPECT_SUBMIT(EINVAL, last->dispatch.header.length += 16, last->dispatch.range_count++);
	EXPECT_SUBMIT(EINVAL, last->dispatch.tasks = PARAMETER_COUNT);
	EXPECT_SUBMIT(EINVAL, last->dispatch.grain = PARAMETER_COUNT);
	EXPECT_SUBMIT(EINVAL, last->dispatch.scratch = PARAMETER_COUNT);
	EXPECT_SUBMIT(EINVAL, last->dispatch.size_count++);
	EXPECT_SUBMIT(EINVAL, last->dispatch.first_size = ~0U);
	EXPECT_SUBMIT(EINVAL, last->dispatch.range_count = 0);
	EXPECT_SUBMIT(EINVAL, last->dispatch.range_count += 1 << 28);
	EXPECT_SUBMIT(EINVAL, last->dispatch.range_offset -= 16, last->dispatch.range_count++);
	EXPECT_SUBMIT(EINVAL, last->dispatch.range_stride = 8, last->dispatch.range_count++);
	EXPECT_SUBMIT(EINVAL, last->dispatch.flags = UNKNOWN_FLAG);
	EXPECT_SUBMIT(0, last->dispatch.kernel = ~0U);
}

TEST_F(braze, longer_commands_are_accepted_if_their_excess_is_zero)
{
	struct {
		struct braze_cmd_dispatch dispatch;
		__u64 dispatch_excess;
		struct braze_cmd_range range;
		__u64 range_excess;
	} longer = { 0 };
	struct job job;

	job_init(&job, self->client);
	longer.dispatch = job.commands[0].dispatch;
	longer.range = job.commands[0].range;
	longer.dispatch.header.length = job.gpu.command_bytes = sizeof(longer);
	longer.dispatch.range_offset += 8;
	longer.dispatch.range_stride += 8;
	job.gpu.commands = POINTER(&longer);
	EXPECT_EQ(0, job_try(&job));

	longer.dispatch_excess = 1;
	EXPECT_EQ(EINVAL, job_try(&job));
	longer.dispatch_excess = 0;
	longer.range_excess = 1;
	EXPECT_EQ(EINVAL, job_try(&job));
}

TEST_F(braze, dispatch_has_a_limit_of_ranges)
{
	struct {
		struct braze_cmd_dispatch dispatch;
		struct braze_cmd_range ranges[BRAZE_CMD_MAX_RANGES + 1];
	} wide;
	struct job job;

	job_init(&job, self->client);
	wide.dispatch = job.commands[0].dispatch;
	for (size_t i = 0; i < ARRAY_SIZE(wide.ranges); i++)
		wide.ranges[i] = job.commands[0].range;
	wide.dispatch.range_count = ARRAY_SIZE(wide.ranges);
	wide.dispatch.header.length = job.gpu.command_bytes = sizeof(wide);
	job.gpu.commands = POINTER(&wide);
	EXPECT_EQ(EINVAL, job_try(&job));

	wide.dispatch.range_count--;
	wide.dispatch.header.length = job.gpu.command_bytes -= sizeof(*wide.ranges);
	EXPECT_EQ(0, job_try(&job));
}

TEST_F(braze, malformed_ranges)
{
	EXPECT_SUBMIT(EINVAL, last->range.buffer = 1);
	EXPECT_SUBMIT(EINVAL, last->range.access = 0);
	EXPECT_SUBMIT(EINVAL, last->range.access |= UNKNOWN_FLAG);
	EXPECT_SUBMIT(EINVAL, last->range.offset = PARAMETER_COUNT);
	EXPECT_SUBMIT(EINVAL, last->range.bytes = PARAMETER_COUNT);
}

TEST_F(braze, parameters_must_make_sense_unless_there_are_no_tasks)
{
	EXPECT_SUBMIT(EINVAL, job.parameters[PARAMETER_TASKS] = -1);
	EXPECT_SUBMIT(EINVAL, job.parameters[PARAMETER_GRAIN] = 0);
	EXPECT_SUBMIT(EINVAL, job.parameters[PARAMETER_SCRATCH] = -1);
	EXPECT_SUBMIT(EINVAL, job.parameters[PARAMETER_OFFSET] = 1);
	EXPECT_SUBMIT(EINVAL, job.parameters[PARAMETER_OFFSET] = -1);
	EXPECT_SUBMIT(EINVAL, job.parameters[PARAMETER_BYTES] = -1);
	EXPECT_SUBMIT(EINVAL, job.gpu.scratch_bytes--);
	EXPECT_SUBMIT(0, job.parameters[PARAMETER_BYTES] = -1, job.parameters[PARAMETER_TASKS] = 0);
}

TEST_F(braze, command_gets_no_more_than_its_entry_gives)
{
	__u32 handle = buffer_create(self->fd, PAGE, 0).handle;

	EXPECT_SUBMIT(0, last->range.buffer = job_add_buffer(&job, handle, READ));
	EXPECT_SUBMIT(EINVAL, last->range.buffer = job_add_buffer(&job, handle, READ),
		      job.buffers[1].size = JOB_SCRATCH_BYTES - 1);
	EXPECT_SUBMIT(EACCES, last->range.buffer = job_add_buffer(&job, handle, WRITE));
	EXPECT_SUBMIT(EACCES, last->range.buffer = job_add_buffer(&job, handle, READ),
		      last->range.access = WRITE);
	EXPECT_SUBMIT(0, last->range.buffer = add_cache(&job));
	EXPECT_SUBMIT(EACCES, last->range.buffer = add_cache(&job), last->range.access = WRITE);
}

TEST_F(braze, preparation_touches_only_cache_scratch_and_sealed_buffers)
{
	__u32 handle = buffer_create(self->fd, PAGE, 0).handle;
	__u32 sealed = buffer_seal(self->fd, zeros(), PAGE).handle;

	EXPECT_SUBMIT(0, prepare_with_last_command(&job, 0, WRITE));
	EXPECT_SUBMIT(0, prepare_with_last_command(&job, add_cache(&job), WRITE));
	EXPECT_SUBMIT(0, prepare_with_last_command(&job, job_add_buffer(&job, sealed, READ), READ));
	EXPECT_SUBMIT(EACCES,
		      prepare_with_last_command(&job, job_add_buffer(&job, handle, READ), READ));
	EXPECT_SUBMIT(EINVAL, prepare_with_last_command(&job, 0, READ), last->dispatch.flags = 1);
}

TEST_F(braze, limits_of_one_job)
{
	struct drm_braze_device_info info = device_info(self->fd);
	struct drm_braze_job_buffer *buffers = zeros();
	struct drm_braze_point *waits = zeros();
	__u64 parameters = POINTER(zeros());

	submit(self->client);
	for (__u32 i = 0; i <= info.max_job_buffers; i++)
		buffers[i].access = DRM_BRAZE_ACCESS_SCRATCH;
	for (__u32 i = 0; i <= info.max_job_waits; i++)
		waits[i] = (struct drm_braze_point){ .queue = self->client.queue, .point = 1 };

	for (int excess = 0; excess <= 1; excess++) {
		int error = excess ? E2BIG : 0;

		EXPECT_SUBMIT(error, job.submit.buffers.pointer = POINTER(buffers),
			      job.submit.buffers.count = info.max_job_buffers + excess);
		EXPECT_SUBMIT(error, job.submit.waits.pointer = POINTER(waits),
			      job.submit.waits.count = info.max_job_waits + excess);
		EXPECT_SUBMIT(error, job.gpu.parameters = parameters,
			      job.gpu.parameter_count = info.max_parameters + excess);
	}
	EXPECT_SUBMIT(E2BIG, job.gpu.command_bytes = info.max_command_bytes + 8);
	EXPECT_SUBMIT(E2BIG, job.gpu.preparation_bytes = info.max_command_bytes + 8);
}

TEST_F(braze, full_queue_refuses_until_a_job_finishes)
{
	struct job job;

	job_init(&job, self->client);
	for (__u32 left = device_info(self->fd).queue_depth; left; left--)
		job_submit(&job);
	EXPECT_EQ(EBUSY, job_try(&job));
	EXPECT_EQ(1, submit(WITH_QUEUE(self->client)));
	worker_serve(self->cpu);
	EXPECT_EQ(0, job_try(&job));
}

TEST_F(braze, client_has_a_limit_of_queued_bytes)
{
	struct drm_braze_device_info info = device_info(self->fd);
	__u64 job_bytes = info.max_parameters * sizeof(__s64), accepted = 0;
	struct client last = self->client;
	struct job job;
	int error;

	job_init(&job, self->client);
	job_only_on(&job, &job.cpu);
	job.cpu.parameters = POINTER(zeros());
	job.cpu.parameter_count = info.max_parameters;
	while ((error = job_try(&job)) != ENOSPC && accepted <= info.max_queued_bytes) {
		ASSERT_TRUE(!error || error == EBUSY);
		if (error)
			job.submit.queue = (last = WITH_QUEUE(last)).queue;
		else
			accepted += job_bytes;
	}
	EXPECT_GE(info.max_queued_bytes, accepted);
	EXPECT_LT(info.max_queued_bytes * 9 / 10, accepted);

	ASSERT_EQ(0, queue_destroy(self->client));
	job.submit.queue = WITH_QUEUE(last).queue;
	EXPECT_EQ(0, job_try(&job));
}

TEST_HARNESS_MAIN
