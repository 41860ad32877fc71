// SPDX-License-Identifier: GPL-2.0-only
/* The worker fd: what it delivers, which reports it takes, and what it lets a worker map. */
#include <poll.h>

#include "support/fixture.h"

#define EXPECT_DELIVERED(worker, offset, expected) \
	EXPECT_EQ(0, memcmp((worker)->room + (worker)->work.offset, &(expected), sizeof(expected)))

static bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) > 0;
}

TEST_F(braze, open_refusals)
{
	EXPECT_EQ(EINVAL, TRY(self->fd, WORKER_OPEN, worker_open, .flags = UNKNOWN_FLAG));
	for (__u32 left = device_info(self->fd).max_cpu_workers - 1; left; left--)
		cpu_worker_open(self->client);
	EXPECT_EQ(ENOSPC, TRY(self->fd, WORKER_OPEN, worker_open));
	close(self->cpu->fd);
	EXPECT_EQ(FD_CLOEXEC, fcntl(cpu_worker_open(self->client)->fd, F_GETFD));
}

TEST_F(braze, work_is_a_copy_of_the_job_as_submitted)
{
	struct drm_braze_buffer buffer = buffer_create(self->fd, 3 * PAGE, 0);
	struct drm_braze_buffer code = buffer_info(self->fd, self->client.code);
	struct drm_braze_work_buffer table[] = {
		{ .access = DRM_BRAZE_ACCESS_SCRATCH },
		{ buffer.id, 0, 3 * PAGE, 8, PAGE, WRITE, 0 },
	};
	const struct drm_braze_work *work;
	struct job job, submitted;

	job_init(&job, self->client);
	job.buffers[job_add_buffer(&job, buffer.handle, WRITE)].offset = 8;
	job.commands[1].dispatch.kernel = 7;
	job.cpu.preparation = POINTER(&job.commands[1]);
	job.cpu.preparation_bytes = sizeof(struct command);
	job.cpu.cache_bytes = 9;
	job_submit(&job);
	submitted = job;
	memset(&job, 0xff, sizeof(job));

	work = worker_await_run(self->cpu);
	table[1].mmap_offset = worker_entry(self->cpu, 1).mmap_offset; /* any will do */
	EXPECT_NE(0, work->ticket);
	EXPECT_EQ(0, work->flags);
	EXPECT_EQ(0, work->slice_ns);
	EXPECT_EQ(0, work->first_command);
	EXPECT_EQ(ARRAY_SIZE(table), work->buffer_count);
	EXPECT_EQ(PARAMETER_COUNT, work->parameter_count);
	EXPECT_EQ(sizeof(job.commands), work->command_bytes);
	EXPECT_EQ(sizeof(struct command), work->preparation_bytes);
	EXPECT_EQ(JOB_SCRATCH_BYTES, work->scratch_bytes);
	EXPECT_EQ(9, work->cache_bytes);
	EXPECT_EQ(code.id, work->code.id);
	EXPECT_EQ(code.size, work->code.size);
	EXPECT_EQ(DRM_BRAZE_BUFFER_SEALED, work->code.flags);
	EXPECT_DELIVERED(self->cpu, buffer_offset, table);
	EXPECT_DELIVERED(self->cpu, parameter_offset, submitted.parameters);
	EXPECT_DELIVERED(self->cpu, command_offset, submitted.commands);
	EXPECT_DELIVERED(self->cpu, preparation_offset, submitted.commands[1]);
}

TEST_F(braze, worker_maps_the_buffers_of_its_job)
{
	struct drm_braze_buffer buffer = buffer_create(self->fd, PAGE, 0);
	unsigned char *data = buffer_map(self->fd, buffer);

	*data = 7;
	submit_using(self->client, buffer.handle, READ | WRITE);
	ASSERT_EQ(0, buffer_close(self->fd, buffer.handle));
	worker_await_run(self->cpu);
	worker_write(self->cpu, 1, worker_read(self->cpu, 1) + 1);
	EXPECT_EQ(8, *data);
}

TEST_F(braze, mmap_refusals)
{
	struct engine engine = engine_register();
	struct client other = client_open();
	struct worker *foreign = cpu_worker_open(other), *gpu;
	struct drm_braze_work_buffer entry;
	struct job job;

	job_init(&job, other);
	job_only_on(&job, &job.cpu);
	job_submit(&job);
	entry = worker_await_run(foreign)->code;
	EXPECT_EQ(0, worker_access(foreign, entry, PROT_READ));

	submit(self->client);
	gpu = engine_start(engine);
	EXPECT_EQ(0, worker_access(gpu, gpu->work.code, PROT_READ));
	EXPECT_EQ(EPERM, worker_access(gpu, gpu->work.code, PROT_WRITE));
	EXPECT_EQ(EACCES, worker_access(gpu, entry, PROT_READ));
	EXPECT_EQ(EACCES, worker_access(self->cpu, entry, PROT_READ));
	entry.mmap_offset = 0;
	EXPECT_EQ(EACCES, worker_access(gpu, entry, PROT_READ));
	entry = gpu->work.code;
	entry.buffer_size = 2 * PAGE;
	EXPECT_EQ(EINVAL, worker_access(gpu, entry, PROT_READ));
}

TEST_F(braze, fetch_sleeps_until_there_is_work)
{
	pid_t thread_of_client = process_fork();

	if (!thread_of_client) {
		struct worker *own = cpu_worker_open(self->client);

		MUST(!TRY(own->fd, WORKER_FETCH, worker_fetch, .work = POINTER(own->room),
			  .size = sizeof(own->room)));
		worker_done(own);
		_exit(EXIT_SUCCESS);
	}
	close(self->cpu->fd);
	process_await_blocked_in_ioctl(thread_of_client);
	EXPECT_STATUS(self->client, submit(self->client), OK);
}

TEST_F(braze, fd_is_readable_while_there_is_work)
{
	EXPECT_FALSE(is_readable(self->cpu->fd));
	EXPECT_EQ(EAGAIN, FETCH(self->cpu));
	submit(self->client);
	EXPECT_TRUE(is_readable(self->cpu->fd));
	worker_serve(self->cpu);
	EXPECT_FALSE(is_readable(self->cpu->fd));
}

TEST_F(braze, failed_fetch_can_be_repeated_and_its_report_stands)
{
	__u64 first = submit(self->client), second = submit(self->client);
	struct drm_braze_worker_fetch fetch = {
		.ticket = worker_await_run(self->cpu)->ticket,
		.work = BAD_POINTER,
	};
	__u64 ticket;

	EXPECT_EQ(ENOSPC, CALL(self->cpu->fd, WORKER_FETCH, &fetch));
	EXPECT_STATUS(self->client, first, OK);
	EXPECT_EQ(EFAULT, CALL(self->cpu->fd, WORKER_FETCH, &fetch));
	fetch.work = POINTER(self->cpu->room);
	fetch.size--;
	EXPECT_EQ(ENOSPC, CALL(self->cpu->fd, WORKER_FETCH, &fetch));
	ASSERT_EQ(0, CALL(self->cpu->fd, WORKER_FETCH, &fetch));

	ticket = self->cpu->work.ticket;
	EXPECT_NE(fetch.ticket, ticket);
	ASSERT_EQ(0, CALL(self->cpu->fd, WORKER_FETCH, &fetch));
	EXPECT_EQ(ticket, self->cpu->work.ticket);
	EXPECT_TRUE(is_pending(self->client, second));
}

TEST_F(braze, reports_that_a_cpu_worker_cannot_make)
{
	__u64 point = submit(self->client), ticket = worker_await_run(self->cpu)->ticket;

	EXPECT_EQ(EINVAL, FETCH(self->cpu, .ticket = ticket + 1));
	EXPECT_EQ(EINVAL, FETCH(self->cpu, .ticket = ticket, .flags = UNKNOWN_FLAG));
	EXPECT_EQ(EINVAL,
		  FETCH(self->cpu, .ticket = ticket, .outcome = DRM_BRAZE_OUTCOME_OVER_QUOTA + 1));
	EXPECT_EQ(EINVAL,
		  FETCH(self->cpu, .ticket = ticket, .outcome = DRM_BRAZE_OUTCOME_OVER_QUOTA));
	EXPECT_EQ(EINVAL, FETCH(self->cpu, .ticket = ticket, .outcome = DRM_BRAZE_OUTCOME_YIELDED,
				.next_command = 1));
	EXPECT_EQ(EINVAL, FETCH(self->cpu, .ticket = ticket, .next_command = 1));
	EXPECT_EQ(EINVAL, FETCH(self->cpu, .ticket = ticket, .fault.check = 1));
	EXPECT_TRUE(is_pending(self->client, point));
}

TEST_F(braze, reports_that_a_gpu_worker_cannot_make)
{
	struct engine engine = engine_register();
	__u64 point = submit(self->client), ticket;
	struct worker *gpu = engine_accept(engine);

	ticket = worker_await(gpu, DRM_BRAZE_WORK_PREPARE)->ticket;
	EXPECT_EQ(EINVAL, FETCH(gpu, .ticket = ticket, .outcome = DRM_BRAZE_OUTCOME_YIELDED,
				.next_command = 1));
	EXPECT_EQ(EINVAL, FETCH(gpu, .ticket = ticket, .outcome = DRM_BRAZE_OUTCOME_FAULT,
				.fault.check = 1));
	EXPECT_EQ(EINVAL, worker_announce(gpu, ticket));

	worker_await_run(gpu);
	worker_yield(gpu, 2);
	ticket = worker_await_run(gpu)->ticket;
	EXPECT_EQ(EINVAL, FETCH(gpu, .ticket = ticket, .outcome = DRM_BRAZE_OUTCOME_YIELDED,
				.next_command = 2));
	EXPECT_EQ(EINVAL, FETCH(gpu, .ticket = ticket, .outcome = DRM_BRAZE_OUTCOME_YIELDED,
				.next_command = JOB_COMMANDS));
	EXPECT_EQ(EINVAL, worker_announce(gpu, ticket + 1));
	EXPECT_EQ(EINVAL, worker_announce(gpu, 0));
	EXPECT_TRUE(is_pending(self->client, point));
}

TEST_F(braze, worker_learns_that_its_job_is_cancelled)
{
	struct client other = WITH_QUEUE(self->client);
	__u64 ticket;

	submit(other);
	ticket = worker_await_run(self->cpu)->ticket;
	EXPECT_EQ(0, worker_announce(self->cpu, ticket));
	ASSERT_EQ(0, queue_destroy(other));
	EXPECT_EQ(ECANCELED, worker_announce(self->cpu, ticket));
}

/* It takes the driver several holds of its lock. */
TEST_F(braze, cancelling_many_jobs_is_over_when_the_call_returns)
{
	struct client queues[4];
	__u64 last = 0;

	for (size_t i = 0; i < ARRAY_SIZE(queues); i++) {
		queues[i] = WITH_QUEUE(self->client);
		for (__u32 depth = device_info(self->fd).queue_depth; depth; depth--)
			last = submit(queues[i]);
	}
	ASSERT_EQ(0, TRY(self->fd, SHUTDOWN, shutdown));
	EXPECT_EQ(0, sysfs_number("jobs"));
	for (size_t i = 0; i < ARRAY_SIZE(queues); i++)
		EXPECT_STATUS(queues[i], last, CANCELLED);
}

TEST_F(braze, fault_reaches_the_client_and_does_not_fall_back)
{
	struct braze_cmd_fault fault = { .command = 1, .check = 2, .index = -3, .extent = 4 };
	struct engine engine = engine_register();
	__u64 point = submit(self->client);
	struct worker *gpu = engine_start(engine);
	struct drm_braze_result result;

	EXPECT_EQ(EAGAIN, FETCH(gpu, .ticket = gpu->work.ticket, .outcome = DRM_BRAZE_OUTCOME_FAULT,
				.fault = fault));
	EXPECT_RESULT(self->client, point, FAULT, NONE, GPU);
	result = await_result(self->client, point);
	EXPECT_EQ(0, memcmp(&fault, &result.fault, sizeof(fault)));
}

TEST_F(braze, worker_is_told_to_forget_a_buffer_after_its_last_job)
{
	struct drm_braze_buffer buffer = buffer_create(self->fd, PAGE, 0);
	const struct drm_braze_work *notice;

	submit_using(self->client, buffer.handle, READ);
	submit_using(self->client, buffer.handle, READ);
	ASSERT_EQ(0, buffer_close(self->fd, buffer.handle));
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, FETCH(self->cpu));
		ASSERT_EQ(DRM_BRAZE_WORK_RUN, self->cpu->work.kind);
		EXPECT_EQ(0, worker_read(self->cpu, 1));
		worker_done(self->cpu);
	}
	notice = worker_await(self->cpu, DRM_BRAZE_WORK_FORGET);
	EXPECT_EQ(buffer.id, notice->id);
	EXPECT_EQ(0, notice->code.id);
	EXPECT_EQ(EINVAL,
		  FETCH(self->cpu, .ticket = notice->ticket, .outcome = DRM_BRAZE_OUTCOME_FAILED));
	EXPECT_EQ(EAGAIN, FETCH(self->cpu, .ticket = notice->ticket));
	EXPECT_EQ(1, sysfs_number("buffers"));
}

TEST_F(braze, forked_child_can_neither_use_nor_end_the_worker)
{
	__u64 point = submit(self->client);
	const struct drm_braze_work *work = worker_await_run(self->cpu);
	pid_t child = process_fork();

	if (!child) {
		MUST(FETCH(self->cpu, .ticket = work->ticket) == EPERM);
		MUST(worker_announce(self->cpu, work->ticket) == EPERM);
		MUST(worker_access(self->cpu, work->code, PROT_READ) == EPERM);
		_exit(close(self->cpu->fd));
	}
	EXPECT_EQ(0, process_reap(child));
	EXPECT_TRUE(is_pending(self->client, point));
	EXPECT_FALLBACK(point, NO_GPU);
}

TEST_F(braze, closing_a_duplicate_ends_the_worker_and_fails_its_job)
{
	__u64 point = submit(self->client);
	const struct drm_braze_work *work = worker_await_run(self->cpu);

	ASSERT_EQ(0, worker_close_duplicate(self->cpu));
	EXPECT_RESULT(self->client, point, FAILED, NO_GPU, CPU);
	EXPECT_EQ(ESHUTDOWN, FETCH(self->cpu));
	EXPECT_EQ(ESHUTDOWN, worker_announce(self->cpu, work->ticket));
	EXPECT_EQ(ESHUTDOWN, worker_access(self->cpu, work->code, PROT_READ));
}

TEST_F(braze, waiting_job_goes_to_another_cpu_worker_or_fails_with_the_last)
{
	struct worker *second = cpu_worker_open(self->client);

	submit(self->client);
	close(self->cpu->fd);
	worker_serve(second);
	EXPECT_STATUS(self->client, 1, OK);

	submit(self->client);
	close(second->fd);
	EXPECT_RESULT(self->client, 2, NO_CPU_WORKER, NO_GPU, NONE);
}

TEST_F(braze, cpu_worker_gets_no_job_of_another_client)
{
	struct client other = client_open();
	struct worker *own = cpu_worker_open(other);

	submit(other);
	EXPECT_FALSE(worker_has_run(self->cpu));
	EXPECT_TRUE(worker_has_run(own));
}

/* Ids that are far apart take a node of an xarray each, for each worker. */
TEST_F(braze, what_a_cpu_worker_knows_is_charged_to_its_cgroup)
{
	enum {
		BUFFERS = 64,
		IDS_PER_NODE = 64,
		NODE_BYTES = IDS_PER_NODE * sizeof(void *)
	};
	struct drm_braze_job_buffer table[BUFFERS] = { { .access = DRM_BRAZE_ACCESS_SCRATCH } };
	struct job job;

	job_init(&job, (struct client){ self->fd, UNKNOWN, self->client.code });
	for (int i = 1; i < BUFFERS; i++) {
		table[i].handle = buffer_create(self->fd, 1, 0).handle;
		table[i].access = READ;
		for (int id = 0; id < IDS_PER_NODE; id++)
			ASSERT_EQ(ENOENT, job_try(&job));
	}
	job.submit.queue = self->client.queue;
	job.submit.buffers = (struct drm_braze_array){ POINTER(table), BUFFERS, sizeof(*table) };
	job_submit(&job);

	cgroup_create("worker");
	cgroup_enter("worker");
	EXPECT_TRUE(worker_has_run(self->cpu));
	cgroup_leave();
	AWAIT(file_number(CGROUP_PATH("worker", "memory.stat"), "\nslab ") >
	      BUFFERS * NODE_BYTES * 3 / 4);
}

TEST_HARNESS_MAIN
