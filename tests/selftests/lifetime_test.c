// SPDX-License-Identifier: GPL-2.0-only
/* Clients that shut down, close or are killed, and a device that is unbound under them. */
#include <sys/ptrace.h>

#include "support/daemon.h"
#include "support/fixture.h"

/* Makes the same system calls on every run, and has jobs in every state at some time. */
static void live_a_life(void)
{
	struct client client = client_open(), second = WITH_QUEUE(client);
	struct drm_braze_buffer buffer = buffer_create(client.fd, PAGE, 0);
	struct worker *cpu = cpu_worker_open(client);
	struct job job;
	int dmabuf;

	buffer_map(client.fd, buffer);
	prime_export(client.fd, buffer.handle, &dmabuf);
	job_init(&job, second);
	job_only_on(&job, &job.cpu);
	job_add_buffer(&job, buffer.handle, READ | WRITE);
	job_submit(&job);
	worker_await_run(cpu);
	worker_write(cpu, 1, 7);

	job_init(&job, client);
	job_add_buffer(&job, buffer_create(client.fd, PAGE, DRM_BRAZE_BUFFER_RESIDENT).handle,
		       WRITE);
	job.parameters[PARAMETER_COMMAND_NS] = MS;
	job_submit(&job);
	job_add_wait(&job, second, 1);
	job_submit(&job);
	MUST(!await_result(client, 1).status);
	worker_done(cpu);
	MUST(!await_result(client, 2).status);
	job_submit(&job);
}

/* Kills a client on its way from its @stop'th system call stop. False if it has not so many. */
static bool kill_client_after(int stop)
{
	pid_t pid = process_fork();
	int status;

	if (!pid) {
		MUST(!ptrace(PTRACE_TRACEME, 0, NULL, NULL) && !raise(SIGSTOP));
		live_a_life();
		_exit(EXIT_SUCCESS);
	}
	for (int i = 0; i <= stop; i++) {
		MUST(waitpid(pid, &status, 0) == pid);
		if (!WIFSTOPPED(status)) {
			MUST(!status);
			return false;
		}
		MUST(!ptrace(PTRACE_SYSCALL, pid, NULL, NULL));
	}
	return process_kill(pid);
}

static pid_t wait_in_child(struct client client, __u64 point)
{
	pid_t pid = process_fork();

	if (!pid)
		_exit(await_result(client, point).status);
	process_await_blocked_in_ioctl(pid);
	return pid;
}

TEST_F(braze, client_killed_at_any_point_leaves_nothing_and_disturbs_no_other)
{
	bool killed = true;
	int stop;

	daemon_start();
	for (stop = 0; killed; stop++) {
		__u64 point = submit(self->client);

		killed = kill_client_after(stop);
		EXPECT_RESULT(self->client, point, OK, NONE, GPU);
		EXPECT_RESULT(self->client, submit(self->client), OK, NONE, GPU);
		AWAIT(sysfs_number("clients") == 1 && sysfs_number("workers") == 2 &&
		      sysfs_number("buffers") == 1 && !sysfs_number("jobs"));
	}
	EXPECT_LT(40, stop);
}

TEST_F(braze, last_close_kills_the_gpu_worker_and_frees_the_engine)
{
	struct engine engine = engine_register();
	struct client leaving = client_open();
	struct worker *cpu = cpu_worker_open(leaving), *gpu;

	submit(leaving);
	submit(leaving);
	gpu = engine_start(engine);
	close(leaving.fd);
	EXPECT_TRUE(worker_was_killed(gpu));
	EXPECT_EQ(ESHUTDOWN, FETCH(cpu));
	engine_warm_up(engine, self->client);
	EXPECT_EQ(0, sysfs_number("jobs"));
	EXPECT_EQ(1, sysfs_number("buffers"));
}

TEST_F(braze, shutdown_does_what_a_mapping_keeps_close_from_doing)
{
	struct engine engine = engine_register();
	struct drm_braze_buffer buffer = buffer_create(self->fd, PAGE, 0);
	struct worker *gpu;
	struct job job;
	pid_t waiter;

	buffer_map(self->fd, buffer);
	job_init(&job, self->client);
	job_submit(&job);
	waiter = wait_in_child(self->client, job_submit(&job));
	gpu = engine_start(engine);

	EXPECT_EQ(EINVAL, TRY(self->fd, SHUTDOWN, shutdown, .flags = UNKNOWN_FLAG));
	EXPECT_EQ(EINVAL, TRY(self->fd, SHUTDOWN, shutdown, .pad = 1));
	EXPECT_TRUE(is_pending(self->client, 1));
	ASSERT_EQ(0, TRY(self->fd, SHUTDOWN, shutdown));
	EXPECT_TRUE(worker_was_killed(gpu));
	EXPECT_STATUS(self->client, 1, CANCELLED);
	EXPECT_EQ(DRM_BRAZE_STATUS_CANCELLED, process_reap(waiter));

	EXPECT_EQ(ESHUTDOWN, FETCH(self->cpu));
	EXPECT_EQ(ESHUTDOWN, job_try(&job));
	EXPECT_EQ(ESHUTDOWN, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1));
	EXPECT_EQ(ESHUTDOWN, TRY(self->fd, BUFFER_SEAL, buffer, .size = 1, .data = POINTER("")));
	EXPECT_EQ(ESHUTDOWN, TRY(self->fd, QUEUE_CREATE, queue_create));
	EXPECT_EQ(ESHUTDOWN, TRY(self->fd, WORKER_OPEN, worker_open));
	EXPECT_EQ(0, TRY(self->fd, BUFFER_INFO, buffer, .handle = buffer.handle));
	EXPECT_EQ(0, TRY(self->fd, SHUTDOWN, shutdown));
}

TEST_F(braze, shutdown_wakes_a_blocked_fetch)
{
	pid_t child = process_fork();

	if (!child)
		_exit(TRY(cpu_worker_open(self->client)->fd, WORKER_FETCH, worker_fetch));
	process_await_blocked_in_ioctl(child);
	ASSERT_EQ(0, TRY(self->fd, SHUTDOWN, shutdown));
	EXPECT_EQ(ESHUTDOWN, process_reap(child));
}

TEST_F(braze, mapping_of_a_worker_keeps_no_client_open_and_reaches_no_child)
{
	struct drm_braze_work_buffer code;
	void *data;
	pid_t child;

	submit(self->client);
	code = worker_await_run(self->cpu)->code;
	data = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, self->cpu->fd, code.mmap_offset);
	ASSERT_NE(MAP_FAILED, data);
	child = process_fork();
	if (!child)
		_exit(ERRNO_OF(msync(data, PAGE, MS_ASYNC)));
	EXPECT_EQ(ENOMEM, process_reap(child));

	close(self->fd);
	EXPECT_EQ(ESHUTDOWN, FETCH(self->cpu));
	EXPECT_EQ(0, sysfs_number("jobs"));
}

TEST_F(braze, stopped_client_holds_up_no_other)
{
	pid_t stopped;

	daemon_start();
	stopped = process_fork();
	if (!stopped) {
		struct client client = client_open();

		for (int i = 0; i < 8; i++)
			submit(client);
		raise(SIGSTOP);
	}
	waitpid(stopped, NULL, WUNTRACED);
	EXPECT_RESULT(self->client, submit(self->client), OK, NONE, GPU);
	AWAIT(!sysfs_number("jobs"));
}

TEST_F(braze, unbind_ends_everything_and_leaves_open_files_harmless)
{
	struct engine engine = engine_register();
	struct drm_braze_buffer buffer = buffer_create(self->fd, PAGE, 0);
	unsigned char *data = buffer_map(self->fd, buffer);
	pid_t waiter = wait_in_child(self->client, submit(self->client));
	struct worker *gpu = engine_start(engine);
	pid_t daemon = process_fork();
	int dmabuf;

	if (!daemon)
		_exit(TRY(engine.fd, ENGINE_ACCEPT, engine_accept));
	process_await_blocked_in_ioctl(daemon);
	ASSERT_EQ(0, prime_export(self->fd, buffer.handle, &dmabuf));
	TENANT(self->fd, "a", .weight = 1);
	*data = 7;

	device_unbind();
	EXPECT_TRUE(worker_was_killed(gpu));
	EXPECT_EQ(DRM_BRAZE_STATUS_CANCELLED, process_reap(waiter));
	EXPECT_EQ(ENODEV, process_reap(daemon));
	EXPECT_EQ(ENODEV, FETCH(self->cpu));
	EXPECT_EQ(ENODEV, try_wait(self->client, 1, 0));
	EXPECT_EQ(ENODEV, TRY(self->fd, QUEUE_CREATE, queue_create));
	EXPECT_EQ(ENOENT, ERRNO_OF(open(NODE, O_RDWR)));

	/* The dma-buf is the last to go. */
	munmap(data, PAGE);
	close_all_but(dmabuf, dmabuf);
	data = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, dmabuf, 0);
	ASSERT_NE(MAP_FAILED, data);
	EXPECT_EQ(7, *data);
}

TEST_F(braze, unbind_outwaits_a_worker_that_will_not_die)
{
	struct engine engine = engine_register();
	pid_t waiter = wait_in_child(self->client, submit(self->client));

	parameter_set("grace_ms", 50);
	process_freeze(engine_start(engine)->pid);
	device_unbind();
	EXPECT_EQ(DRM_BRAZE_STATUS_STUCK, process_reap(waiter));
}

TEST_HARNESS_MAIN
