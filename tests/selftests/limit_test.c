// SPDX-License-Identifier: GPL-2.0-only
/* The time that a job may take to start, prepare, wait and run. */
#include "support/fixture.h"

static __u64 submit_limited(struct client client, __u64 time_limit_ns, __u64 wait_limit_ns)
{
	struct job job;

	job_init(&job, client);
	job.submit.time_limit_ns = time_limit_ns;
	job.submit.wait_limit_ns = wait_limit_ns;
	return job_submit(&job);
}

TEST_F(braze, worker_must_start_in_time)
{
	struct engine engine = engine_register();
	__u64 point;

	parameter_set("start_limit_ms", 20);
	point = submit(self->client);
	EXPECT_FALLBACK(point, TIME_LIMIT);
	EXPECT_LE(20 * MS, await_result(self->client, point).wait_ns);
	EXPECT_FALSE(engine_wants_worker(engine));
}

TEST_F(braze, worker_must_prepare_in_time)
{
	struct engine engine = engine_register();
	__u64 point = submit(self->client);
	struct worker *gpu = engine_accept(engine);

	parameter_set("prepare_limit_ms", 20);
	FETCH(gpu);
	EXPECT_TRUE(worker_was_killed(gpu));
	EXPECT_FALLBACK(point, TIME_LIMIT);
	EXPECT_EQ(0, await_result(self->client, point).gpu_ns);
}

TEST_F(braze, starting_and_preparing_hold_no_engine_and_are_not_gpu_time)
{
	struct engine engine = engine_register();
	__u64 point = submit(self->client), prepared_at;
	struct worker *slow = engine_accept(engine);

	engine_warm_up(engine, client_open());
	worker_await(slow, DRM_BRAZE_WORK_PREPARE);
	engine_warm_up(engine, client_open());
	prepared_at = now_ns();
	worker_serve(slow);
	EXPECT_RESULT(self->client, point, OK, NONE, GPU);
	EXPECT_GE(now_ns() - prepared_at, await_result(self->client, point).gpu_ns);
}

TEST_F(braze, time_limit_defaults_to_the_parameter)
{
	struct worker *gpu = engine_warm_up(engine_register(), self->client);

	parameter_set("time_limit_ms", 20);
	EXPECT_FALLBACK(submit(self->client), TIME_LIMIT);
	EXPECT_GT(10 * SECOND, await_result(self->client, 2).gpu_ns);
	EXPECT_TRUE(worker_was_killed(gpu));
}

TEST_F(braze, time_limit_covers_all_slices_together)
{
	struct worker *gpu = engine_warm_up(engine_register(), self->client);
	__u64 point = submit_limited(self->client, 200 * MS, 0);

	for (__u32 next = 1; next < JOB_COMMANDS && !FETCH(gpu); next++) {
		sleep_ns(100 * MS);
		worker_yield(gpu, next);
	}
	EXPECT_NE(0, FETCH(gpu));
	EXPECT_FALLBACK(point, TIME_LIMIT);
}

TEST_F(braze, job_that_yields_is_not_killed_for_its_length)
{
	struct worker *gpu = engine_warm_up(engine_register(), self->client);
	__u64 point;

	parameter_set("time_limit_ms", 2000);
	point = submit(self->client);
	for (__u32 next = 1; next < JOB_COMMANDS; next++) {
		worker_await_run(gpu);
		sleep_ns(300 * MS);
		worker_yield(gpu, next);
	}
	worker_serve(gpu);
	EXPECT_RESULT(self->client, point, OK, NONE, GPU);
	EXPECT_LT(2 * SECOND, await_result(self->client, point).gpu_ns);
}

TEST_F(braze, limit_of_zero_is_refused)
{
	int parameter = open("/sys/module/braze/parameters/time_limit_ms", O_WRONLY);

	EXPECT_EQ(EINVAL, ERRNO_OF(write(parameter, "0", 1)));
	EXPECT_EQ(10 * SECOND, device_info(self->fd).max_time_limit_ns);
}

TEST_F(braze, cpu_job_has_no_time_limit_and_holds_no_engine)
{
	__u64 point = submit_limited(self->client, 1, 1);

	worker_await_run(self->cpu);
	engine_warm_up(engine_register(), client_open());
	EXPECT_FALLBACK(point, NO_GPU);
}

TEST_F(braze, job_falls_back_at_its_wait_limit)
{
	struct engine engine = engine_register();
	struct worker *own = engine_warm_up(engine, self->client), *hog;

	submit(client_open());
	hog = engine_start(engine);
	EXPECT_FALLBACK(submit_limited(self->client, 0, 20 * MS), WAIT_LIMIT);
	EXPECT_LE(20 * MS, await_result(self->client, 2).wait_ns);
	worker_done(hog);
	EXPECT_FALSE(worker_has_run(own));
}

TEST_F(braze, wait_limit_runs_only_from_being_ready_to_the_first_slice)
{
	struct worker *gpu = engine_warm_up(engine_register(), self->client);
	struct client other = WITH_QUEUE(self->client);
	__u64 point;

	submit(self->client);
	point = submit_limited(self->client, 0, MS);
	sleep_ns(10 * MS);
	worker_serve(gpu);

	worker_await_run(gpu);
	submit(other);
	worker_yield(gpu, 1);
	sleep_ns(10 * MS);
	worker_serve(gpu);
	worker_serve(gpu);
	EXPECT_RESULT(self->client, point, OK, NONE, GPU);
}

TEST_HARNESS_MAIN
