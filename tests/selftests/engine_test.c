// SPDX-License-Identifier: GPL-2.0-only
/* Registering engines, and how their workers are started, placed, limited and evicted. */
#include "support/fixture.h"

#define EXPECT_REGISTER(error, change)                                                  \
	do {                                                                            \
		struct drm_braze_engine_register engine = { .info = test_engine_info }; \
                                                                                        \
		change;                                                                 \
		EXPECT_EQ(error, CALL(self->fd, ENGINE_REGISTER, &engine));             \
	} while (0)

TEST_F(braze, engine_is_online_until_its_last_close)
{
	struct engine first = engine_register(), second = engine_register();
	struct drm_braze_engine_info info;
	int duplicate = dup(first.fd);

	EXPECT_EQ(1, second.index);
	EXPECT_EQ(FD_CLOEXEC, fcntl(first.fd, F_GETFD));
	ASSERT_EQ(0, query(self->fd, DRM_BRAZE_QUERY_ENGINE, 1, &info, sizeof(info)));
	EXPECT_EQ(0, memcmp(&test_engine_info, &info, sizeof(info)));

	close(first.fd);
	EXPECT_EQ(0x3, device_info(self->fd).engines);
	close(duplicate);
	EXPECT_EQ(0x2, device_info(self->fd).engines);
	EXPECT_EQ(0x2, sysfs_number("engines"));
	EXPECT_EQ(ENOENT, query(self->fd, DRM_BRAZE_QUERY_ENGINE, 0, &info, sizeof(info)));
	EXPECT_EQ(0, engine_register().index);
}

TEST_F(braze, register_refusals)
{
	EXPECT_REGISTER(EINVAL, engine.flags = UNKNOWN_FLAG);
	EXPECT_REGISTER(EINVAL, engine.pad = 1);
	EXPECT_REGISTER(EINVAL, engine.info.max_workers = 0);
	EXPECT_REGISTER(EINVAL, engine.info.max_tenant_workers = 0);
	EXPECT_REGISTER(EINVAL, memset(engine.info.target, 0, sizeof(engine.info.target)));
	EXPECT_REGISTER(EINVAL, memset(engine.info.target, 'x', sizeof(engine.info.target)));
	EXPECT_REGISTER(EINVAL, engine.info.target[1] = '\n');
	EXPECT_REGISTER(EINVAL, engine.info.target[1] = '\xe9');
	EXPECT_REGISTER(EINVAL, engine.info.target[1] = 0);

	while (!TRY(self->fd, ENGINE_REGISTER, engine_register, .info = test_engine_info))
		;
	EXPECT_EQ(ENOSPC, errno);
	drop_privileges();
	EXPECT_REGISTER(EACCES, (void)0);
}

TEST_F(braze, accept_names_the_client_and_its_tenant)
{
	__u64 cgroup = TENANT(self->fd, "a", .gpu_memory_bytes = 5, .weight = 7);
	struct engine engine = engine_register();
	struct client client = client_open_in("a");
	struct drm_braze_engine_accept accepted = { .flags = DRM_BRAZE_NONBLOCK };

	EXPECT_FALSE(engine_wants_worker(engine));
	EXPECT_EQ(EAGAIN, CALL(engine.fd, ENGINE_ACCEPT, &accepted));
	submit(client);
	submit(WITH_QUEUE(client));
	EXPECT_TRUE(engine_wants_worker(engine));
	EXPECT_EQ(EINVAL, TRY(engine.fd, ENGINE_ACCEPT, engine_accept, .flags = UNKNOWN_FLAG));

	ASSERT_EQ(0, CALL(engine.fd, ENGINE_ACCEPT, &accepted));
	EXPECT_EQ(FD_CLOEXEC, fcntl(accepted.fd, F_GETFD));
	EXPECT_EQ(fdinfo_number(client.fd, "drm-client-id"), accepted.client);
	EXPECT_EQ(cgroup, accepted.tenant.cgroup);
	EXPECT_EQ(5, accepted.tenant.gpu_memory_bytes);
	EXPECT_EQ(7, accepted.tenant.weight);
	EXPECT_FALSE(engine_wants_worker(engine));
}

TEST_F(braze, ioctl_that_cannot_hand_out_its_fd_has_no_effect)
{
	static const struct drm_braze_engine_accept read_only = { .flags = DRM_BRAZE_NONBLOCK };
	struct engine engine = engine_register();
	pid_t child;

	submit(self->client);
	EXPECT_EQ(EFAULT, CALL(engine.fd, ENGINE_ACCEPT, &read_only));
	child = process_fork();
	if (!child) {
		exhaust_fds();
		MUST(TRY(engine.fd, ENGINE_ACCEPT, engine_accept) == EMFILE);
		MUST(TRY(self->fd, WORKER_OPEN, worker_open) == EMFILE);
		MUST(TRY(self->fd, ENGINE_REGISTER, engine_register, .info = test_engine_info) ==
		     EMFILE);
		_exit(EXIT_SUCCESS);
	}
	EXPECT_EQ(0, process_reap(child));
	EXPECT_TRUE(engine_wants_worker(engine));
	EXPECT_EQ(0x1, sysfs_number("engines"));
	EXPECT_EQ(2, sysfs_number("workers"));
}

TEST_F(braze, first_process_to_fetch_is_the_only_worker)
{
	struct engine engine = engine_register();
	struct drm_braze_engine_accept accepted = { 0 };
	__u64 point = submit(self->client);
	pid_t child;

	ASSERT_EQ(0, CALL(engine.fd, ENGINE_ACCEPT, &accepted));
	child = process_fork();
	if (!child) {
		TRY(accepted.fd, WORKER_FETCH, worker_fetch);
		raise(SIGSTOP);
	}
	waitpid(child, NULL, WUNTRACED);
	EXPECT_EQ(EPERM, TRY(accepted.fd, WORKER_FETCH, worker_fetch));
	close(dup(accepted.fd));
	EXPECT_TRUE(is_pending(self->client, point));

	/* Though the daemon still has the fd. */
	kill(child, SIGKILL);
	EXPECT_FALLBACK(point, WORKER_LOST);
}

TEST_F(braze, gpu_worker_gets_its_own_stream_and_prepares_each_code_object_once)
{
	struct engine engine = engine_register();
	struct drm_braze_buffer code = buffer_seal(self->fd, "gpu", 3);
	struct worker *gpu = engine_warm_up(engine, self->client);
	struct job job;

	job_init(&job, self->client);
	job.gpu.code = code.handle;
	job.gpu.command_bytes = sizeof(struct command);
	job_submit(&job);
	job_submit(&job);

	ASSERT_EQ(0, FETCH(gpu));
	EXPECT_EQ(DRM_BRAZE_WORK_PREPARE, gpu->work.kind);
	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, FETCH(gpu, .ticket = gpu->work.ticket));
		EXPECT_EQ(DRM_BRAZE_WORK_RUN, gpu->work.kind);
		EXPECT_EQ(code.id, gpu->work.code.id);
		EXPECT_EQ(sizeof(struct command), gpu->work.command_bytes);
	}
	worker_done(gpu);
	EXPECT_RESULT(self->client, job.submit.point, OK, NONE, GPU);
}

TEST_F(braze, queues_spread_over_engines_and_then_stay)
{
	struct engine first = engine_register(), second = engine_register();
	struct client other = WITH_QUEUE(self->client);
	struct worker *on_first = engine_warm_up(first, self->client);
	struct worker *on_second = engine_warm_up(second, other);

	submit(other);
	submit(self->client);
	worker_await_run(on_first);
	worker_serve(on_second);
	EXPECT_EQ(second.index, await_result(other, 2).engine);

	/* The busy engine is the queue's own, so the idle one gets nothing. */
	submit(self->client);
	worker_done(on_first);
	EXPECT_FALSE(worker_has_run(on_second));
	worker_serve(on_first);
	EXPECT_EQ(first.index, await_result(self->client, 3).engine);

	close(first.fd);
	submit(self->client);
	worker_serve(on_second);
	EXPECT_EQ(second.index, await_result(self->client, 4).engine);
}

TEST_F(braze, pinned_queue_uses_no_other_engine)
{
	struct client pinned =
		WITH_QUEUE(self->client, .flags = DRM_BRAZE_QUEUE_ENGINE, .engine = 1);
	struct engine first = engine_register();

	submit(pinned);
	worker_serve(self->cpu);
	EXPECT_RESULT(pinned, 1, OK, NO_GPU, CPU);
	engine_warm_up(engine_register(), pinned);
	EXPECT_EQ(1, await_result(pinned, 2).engine);
	EXPECT_FALSE(engine_wants_worker(first));
}

TEST_F(braze, full_engine_evicts_the_worker_idle_for_longest)
{
	struct engine engine = engine_register_capped(2, 2);
	struct client recent = client_open();
	struct worker *kept = engine_warm_up(engine, recent);
	struct worker *evicted = engine_warm_up(engine, client_open());

	submit(recent);
	worker_serve(kept);
	engine_warm_up(engine, self->client);
	EXPECT_TRUE(worker_was_killed(evicted));
	EXPECT_EQ(EAGAIN, FETCH(kept));
}

TEST_F(braze, busy_worker_is_not_evicted)
{
	struct engine engine = engine_register_capped(1, 1);
	struct client other = client_open();
	__u64 point = submit(other);
	struct worker *busy = engine_start(engine);

	EXPECT_FALLBACK(submit(self->client), NO_WORKER);
	worker_done(busy);
	EXPECT_RESULT(other, point, OK, NONE, GPU);
}

TEST_F(braze, tenant_at_its_cap_evicts_only_its_own_workers)
{
	struct engine engine = engine_register_capped(4, 1);
	struct worker *foreign, *own;

	cgroup_create("a");
	foreign = engine_warm_up(engine, client_open_in("a"));
	submit(client_open());
	own = engine_start(engine);
	EXPECT_FALLBACK(submit(self->client), NO_WORKER);

	worker_done(own);
	engine_warm_up(engine, self->client);
	EXPECT_TRUE(worker_was_killed(own));
	EXPECT_EQ(EAGAIN, FETCH(foreign));
}

TEST_F(braze, crashes_in_a_row_delay_the_next_worker_of_that_client_alone)
{
	struct engine engine = engine_register();
	struct client sibling = client_open();

	parameter_set("backoff_ms", 1000000);
	for (int i = 0; i < 2; i++) {
		__u64 point = submit(self->client);

		ASSERT_TRUE(engine_wants_worker(engine));
		worker_kill(engine_start(engine));
		EXPECT_FALLBACK(point, WORKER_LOST);
	}
	EXPECT_FALLBACK(submit(self->client), NO_WORKER);
	engine_warm_up(engine, sibling);
}

TEST_F(braze, restarting_does_not_end_a_back_off)
{
	struct engine engine = engine_register();
	struct client client = (cgroup_create("a"), client_open_in("a"));

	parameter_set("backoff_ms", NEVER_MS);
	for (int i = 0; i < 2; i++) {
		__u64 point = submit(client);

		ASSERT_TRUE(engine_wants_worker(engine));
		worker_kill(engine_start(engine));
		EXPECT_RESULT(client, point, NO_CPU_WORKER, WORKER_LOST, GPU);
		close(client.fd);
		AWAIT(sysfs_number("clients") == 1);
		client = client_open_in("a");
	}
	EXPECT_RESULT(client, submit(client), NO_CPU_WORKER, NO_WORKER, NONE);
	engine_warm_up(engine, self->client);
}

TEST_F(braze, success_forgives_a_crash)
{
	struct engine engine = engine_register();

	parameter_set("backoff_ms", 1000000);
	for (int i = 0; i < 2; i++)
		worker_kill(engine_warm_up(engine, self->client));
	submit(self->client);
	EXPECT_TRUE(engine_wants_worker(engine));
}

TEST_F(braze, back_off_doubles_and_then_ends)
{
	struct engine engine = engine_register();
	__u64 crashed_at = now_ns(), point;

	parameter_set("backoff_ms", 40);
	for (int crashes = 0; crashes < 5; crashes++) {
		AWAIT((point = submit(self->client), engine_wants_worker(engine)) ||
		      (worker_serve(self->cpu), false));
		EXPECT_LE(crashes < 2 ? 0 : 40 * MS << (crashes - 2), now_ns() - crashed_at);
		crashed_at = now_ns();
		worker_kill(engine_start(engine));
		EXPECT_FALLBACK(point, WORKER_LOST);
	}
}

TEST_HARNESS_MAIN
