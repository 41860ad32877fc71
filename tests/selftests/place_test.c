// SPDX-License-Identifier: GPL-2.0-only
/* Waiting for a place on a full GPU, and eviction for places and for memory. */
#include "support/daemon.h"
#include "support/fixture.h"

#define GIB (1ULL << 30)
#define CROWD 32
#define CROWD_PLACES 8
#define CROWD_TENURE_MS 200

/* Returns the bytes that the worker should wait for. */
static __u64 account(struct engine engine, struct worker *worker, __u64 bytes)
{
	struct drm_braze_engine_account call = { .pid = worker->pid, .bytes = bytes };

	MUST(!CALL(engine.fd, ENGINE_ACCOUNT, &call));
	return call.freeing_bytes;
}

static struct client high_priority_client(int fd)
{
	TENANT(fd, "high", .weight = 1, .max_priority = DRM_BRAZE_PRIORITY_HIGH);
	return WITH_QUEUE(client_open_in("high"), .priority = DRM_BRAZE_PRIORITY_HIGH);
}

TEST_F(braze, job_waits_for_a_place)
{
	struct engine engine = engine_register_capped(1, 1);
	struct client leaving = client_open();
	__u64 point;

	parameter_set("idle_ms", NEVER_MS);
	parameter_set("place_wait_ms", NEVER_MS);
	engine_warm_up(engine, leaving);
	point = submit(self->client);
	EXPECT_FALSE(engine_wants_worker(engine));
	EXPECT_FALSE(worker_has_run(self->cpu));
	close(leaving.fd);
	worker_done(engine_start(engine));
	EXPECT_RESULT(self->client, point, OK, NONE, GPU);
}

TEST_F(braze, only_the_first_job_waits_unless_fallback_is_forbidden)
{
	struct engine engine = engine_register_capped(1, 1);
	struct client leaving = client_open();
	struct job job;

	parameter_set("idle_ms", NEVER_MS);
	parameter_set("place_wait_ms", 20);
	engine_warm_up(engine, leaving);
	EXPECT_FALLBACK(submit(self->client), NO_WORKER);
	EXPECT_LE(20 * MS, await_result(self->client, 1).wait_ns);
	parameter_set("place_wait_ms", NEVER_MS);
	EXPECT_FALLBACK(submit(self->client), NO_WORKER);

	job_init(&job, self->client);
	job.submit.flags = DRM_BRAZE_SUBMIT_NO_FALLBACK;
	EXPECT_TRUE(is_pending(self->client, job_submit(&job)));
	close(leaving.fd);
	worker_done(engine_start(engine));
	EXPECT_RESULT(self->client, job.submit.point, OK, NONE, GPU);
}

TEST_F(braze, worker_is_evicted_only_once_it_has_idled_for_a_time)
{
	struct engine engine = engine_register_capped(1, 1);
	__u64 start = now_ns();
	struct worker *idle;

	parameter_set("idle_ms", 300);
	parameter_set("place_wait_ms", NEVER_MS);
	idle = engine_warm_up(engine, client_open());
	engine_warm_up(engine, self->client);
	EXPECT_LE(300 * MS, now_ns() - start);
	EXPECT_TRUE(worker_was_killed(idle));
}

TEST_F(braze, lower_class_does_not_evict_a_higher)
{
	struct engine engine = engine_register_capped(1, 1);
	struct worker *high = engine_warm_up(engine, high_priority_client(self->fd));

	EXPECT_FALLBACK(submit(self->client), NO_WORKER);
	EXPECT_EQ(EAGAIN, FETCH(high));
}

TEST_F(braze, higher_class_gets_a_place_first)
{
	struct engine engine = engine_register_capped(1, 1);
	struct client leaving = client_open(), high = high_priority_client(self->fd);

	parameter_set("idle_ms", NEVER_MS);
	parameter_set("place_wait_ms", NEVER_MS);
	engine_warm_up(engine, leaving);
	submit(self->client);
	submit(high);
	close(leaving.fd);
	EXPECT_EQ(fdinfo_number(high.fd, "drm-client-id"), engine_accept(engine)->accepted.client);
}

TEST_F(braze, resident_buffer_does_not_keep_an_idle_worker_for_ever)
{
	struct engine engine = engine_register_capped(1, 1);
	struct client owner = client_open();
	__u32 handle = buffer_create(owner.fd, PAGE, DRM_BRAZE_BUFFER_RESIDENT).handle;

	submit_using(owner, handle, WRITE);
	worker_done(engine_start(engine));
	parameter_set("tenure_ms", 50);
	parameter_set("place_wait_ms", NEVER_MS);
	engine_warm_up(engine, self->client);
	EXPECT_TRUE(buffer_info(owner.fd, handle).flags & DRM_BRAZE_BUFFER_LOST);
}

TEST_F(braze, busy_worker_goes_between_jobs_after_its_tenure_and_loses_none)
{
	struct engine engine = engine_register_capped(1, 1);
	struct client busy = client_open();
	struct worker *first;

	parameter_set("idle_ms", NEVER_MS);
	parameter_set("place_wait_ms", NEVER_MS);
	parameter_set("tenure_ms", 1);
	submit(busy);
	submit(busy);
	first = engine_start(engine);
	submit(self->client);
	worker_yield(first, 1);
	worker_await_run(first);
	sleep_ns(20 * MS);
	EXPECT_FALSE(engine_wants_worker(engine));

	/* Reviews of the line are at least 10 ms apart, so the job's end may just miss one. */
	worker_done(first);
	if (!engine_wants_worker(engine))
		worker_serve(first);
	worker_done(engine_start(engine));
	EXPECT_TRUE(worker_was_killed(first));
	EXPECT_RESULT(self->client, 1, OK, NONE, GPU);
	if (is_pending(busy, 2))
		worker_done(engine_start(engine));
	EXPECT_RESULT(busy, 2, OK, NONE, GPU);
}

static _Noreturn void keep_busy(const char *cgroup, _Atomic __u64 *served)
{
	struct client client = client_open_in(cgroup);
	struct job job;

	job_init(&job, client);
	job.submit.flags = DRM_BRAZE_SUBMIT_NO_FALLBACK;
	for (;; sleep_ns(20 * MS)) {
		__u64 point = job_submit(&job);

		MUST(!await_result(client, point).status);
		*served += point == 1;
	}
}

TEST_F(braze, crowd_takes_turns_at_a_bounded_rate)
{
	_Atomic __u64 *starts = shared_memory(PAGE), *served = starts + 1;
	__u64 start = now_ns(), started;

	parameter_set("idle_ms", CROWD_TENURE_MS);
	parameter_set("tenure_ms", CROWD_TENURE_MS);
	parameter_set("slice_limit_ms", 50);
	daemon_serve(engine_register_capped(CROWD_PLACES, CROWD_PLACES), starts);
	for (int i = 0; i < CROWD; i++) {
		cgroup_create(FORMAT("%d", i));
		if (!process_fork())
			keep_busy(FORMAT("%d", i), served);
	}
	AWAIT(*served == CROWD);
	started = *starts;
	EXPECT_GE(CROWD_PLACES * (1 + (now_ns() - start) / (CROWD_TENURE_MS * MS)), started);
}

TEST_F(braze, job_goes_to_the_gpu_that_has_a_place)
{
	struct engine full = engine_register_capped(1, 1), spare = engine_register();
	struct client first = client_open(), second = client_open();

	parameter_set("idle_ms", NEVER_MS);
	engine_warm_up(full, first);
	engine_warm_up(spare, second);
	submit(self->client);
	EXPECT_TRUE(engine_wants_worker(spare));
}

TEST_F(braze, job_goes_to_the_gpu_that_has_the_memory)
{
	struct engine first = engine_register(), second = engine_register();
	struct client crowder = client_open();
	struct job job;

	account(first, engine_warm_up(first, client_open()), 15 * GIB);
	engine_warm_up(second, crowder);
	WITH_QUEUE(crowder, .flags = DRM_BRAZE_QUEUE_ENGINE, .engine = second.index);
	job_init(&job, self->client);
	job.gpu.cache_bytes = 2 * GIB;
	job_submit(&job);
	EXPECT_TRUE(engine_wants_worker(second));
}

TEST_F(braze, idle_workers_are_evicted_for_memory_but_not_in_vain)
{
	struct engine engine = engine_register();
	struct worker *oldest = engine_warm_up(engine, client_open());
	struct worker *recent = engine_warm_up(engine, client_open());
	struct worker *own = engine_warm_up(engine, self->client);

	parameter_set("grace_ms", NEVER_MS);
	EXPECT_EQ(0, account(engine, oldest, 6 * GIB));
	EXPECT_EQ(0, account(engine, recent, 6 * GIB));
	EXPECT_EQ(0, account(engine, own, 17 * GIB));
	EXPECT_EQ(EAGAIN, FETCH(oldest));

	process_freeze(oldest->pid);
	EXPECT_EQ(6 * GIB, account(engine, own, 8 * GIB));
	EXPECT_EQ(8 * GIB >> 10, fdinfo_number(self->fd, "drm-total-vram"));
	process_thaw();
	AWAIT(!account(engine, own, 8 * GIB));
	EXPECT_TRUE(worker_was_killed(oldest));
	EXPECT_EQ(EAGAIN, FETCH(recent));
}

TEST_F(braze, account_refusals)
{
	struct engine engine = engine_register();
	pid_t pid = engine_warm_up(engine, self->client)->pid;

	submit(client_open());
	EXPECT_EQ(ESRCH, TRY(engine.fd, ENGINE_ACCOUNT, engine_account, .pid = 0));
	EXPECT_EQ(ESRCH, TRY(engine.fd, ENGINE_ACCOUNT, engine_account, .pid = getpid()));
	EXPECT_EQ(EINVAL, TRY(engine.fd, ENGINE_ACCOUNT, engine_account, .pid = pid, .pad = 1));
	EXPECT_EQ(EINVAL, TRY(engine.fd, ENGINE_ACCOUNT, engine_account, pid, .bytes = 1ULL << 56));
}

TEST_HARNESS_MAIN
