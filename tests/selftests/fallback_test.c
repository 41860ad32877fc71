// SPDX-License-Identifier: GPL-2.0-only
/* Why a job leaves its GPU, and whether it is then replayed on the CPU. */
#include "support/fixture.h"

#define INPUT 1
#define OUTPUT 2
#define GARBAGE 0xee

/* A job whose right result is its input plus one. */
struct increment {
	struct job job;
	__u32 input_handle, output_handle;
	unsigned char *output;
};

static void increment_init(struct increment *increment, struct client client)
{
	struct drm_braze_buffer input = buffer_create(client.fd, PAGE, 0);
	struct drm_braze_buffer output = buffer_create(client.fd, PAGE, 0);

	*buffer_map(client.fd, input) = 41;
	increment->output = buffer_map(client.fd, output);
	increment->input_handle = input.handle;
	increment->output_handle = output.handle;
	job_init(&increment->job, client);
	job_add_buffer(&increment->job, input.handle, READ);
	job_add_buffer(&increment->job, output.handle, WRITE);
}

/* Submits the job, and has a new GPU worker get part of the way. */
static struct worker *increment_begin(struct increment *increment, struct engine engine)
{
	struct worker *gpu;

	job_submit(&increment->job);
	gpu = engine_start(engine);
	worker_yield(gpu, 1);
	MUST(!worker_announce(gpu, worker_await_run(gpu)->ticket));
	worker_write(gpu, OUTPUT, GARBAGE);
	return gpu;
}

#define EXPECT_REPLAY(increment, reason)                                            \
	do {                                                                        \
		EXPECT_EQ(0, worker_await_run(self->cpu)->first_command);           \
		worker_write(self->cpu, OUTPUT, worker_read(self->cpu, INPUT) + 1); \
		EXPECT_FALLBACK((increment).job.submit.point, reason);              \
		EXPECT_EQ(42, *(increment).output);                                 \
	} while (0)

/* Whether a GPU worker is told to announce its writes. The job is then cut off after it has. */
static bool cut_off_after_announcing(struct job *job)
{
	struct engine engine = engine_register();
	struct worker *gpu;

	job_submit(job);
	gpu = engine_start(engine);
	MUST(!worker_announce(gpu, gpu->work.ticket));
	worker_kill(gpu);
	return gpu->work.flags & DRM_BRAZE_WORK_ANNOUNCE;
}

TEST_F(braze, job_needs_a_stream_for_where_it_runs)
{
	struct job job;

	job_init(&job, self->client);
	job_only_on(&job, &job.gpu);
	EXPECT_RESULT(self->client, job_submit(&job), NO_CPU_STREAM, NO_GPU, NONE);
	ASSERT_EQ(0, queue_acknowledge(self->client));

	engine_register();
	job_only_on(&job, &job.cpu);
	EXPECT_FALLBACK(job_submit(&job), NO_GPU_STREAM);
}

TEST_F(braze, without_a_cpu_worker_fallback_fails_at_once)
{
	struct client client = client_open();
	__u64 point = submit(client);

	EXPECT_FALSE(is_pending(client, point));
	EXPECT_RESULT(client, point, NO_CPU_WORKER, NO_GPU, NONE);
}

TEST_F(braze, job_can_forbid_fallback)
{
	struct job job;

	job_init(&job, self->client);
	job.submit.flags = DRM_BRAZE_SUBMIT_NO_FALLBACK;
	EXPECT_RESULT(self->client, job_submit(&job), NO_FALLBACK, NO_GPU, NONE);
	ASSERT_EQ(0, queue_acknowledge(self->client));

	cut_off_after_announcing(&job);
	EXPECT_RESULT(self->client, job.submit.point, NO_FALLBACK, WORKER_LOST, GPU);
}

TEST_F(braze, worker_can_decline_and_live_on)
{
	struct engine engine = engine_register();
	struct worker *gpu;

	submit(self->client);
	gpu = engine_accept(engine);
	worker_await(gpu, DRM_BRAZE_WORK_PREPARE);
	worker_report(gpu, DRM_BRAZE_OUTCOME_OVER_QUOTA);
	EXPECT_FALLBACK(1, QUOTA);

	submit(self->client);
	worker_answer(gpu, DRM_BRAZE_OUTCOME_FAILED);
	EXPECT_FALLBACK(2, DECLINED);

	submit(self->client);
	worker_answer(gpu, DRM_BRAZE_OUTCOME_OVER_QUOTA);
	EXPECT_FALLBACK(3, QUOTA);
}

TEST_F(braze, job_of_a_killed_worker_is_replayed_unnoticed_by_others)
{
	struct engine engine = engine_register();
	struct client other = client_open();
	struct worker *bystander = engine_warm_up(engine, other), *gpu;
	struct increment increment;

	increment_init(&increment, self->client);
	gpu = increment_begin(&increment, engine);
	submit(other);
	worker_kill(gpu);
	EXPECT_REPLAY(increment, WORKER_LOST);
	worker_serve(bystander);
	EXPECT_RESULT(other, 2, OK, NONE, GPU);
}

TEST_F(braze, hung_worker_is_killed_and_its_job_replayed_unnoticed_by_others)
{
	struct engine engine = engine_register();
	struct client other = client_open();
	struct worker *bystander = engine_warm_up(engine, other), *gpu;
	struct increment increment;

	increment_init(&increment, self->client);
	increment.job.submit.time_limit_ns = SECOND;
	gpu = increment_begin(&increment, engine);
	submit(other);
	EXPECT_TRUE(worker_was_killed(gpu));
	EXPECT_REPLAY(increment, TIME_LIMIT);
	EXPECT_LE(SECOND, await_result(self->client, 1).gpu_ns);
	worker_serve(bystander);
	EXPECT_RESULT(other, 2, OK, NONE, GPU);
}

TEST_F(braze, worker_that_closes_its_fd_is_killed)
{
	struct increment increment;
	struct worker *gpu;

	increment_init(&increment, self->client);
	gpu = increment_begin(&increment, engine_register());
	EXPECT_EQ(ESRCH, worker_close_duplicate(gpu));
	EXPECT_TRUE(worker_was_killed(gpu));
	EXPECT_REPLAY(increment, WORKER_LOST);
}

TEST_F(braze, nothing_is_replayed_or_signalled_until_the_worker_has_exited)
{
	struct engine engine = engine_register();
	struct increment increment;
	struct worker *gpu;

	parameter_set("grace_ms", 1000000);
	increment_init(&increment, self->client);
	gpu = increment_begin(&increment, engine);
	process_freeze(gpu->pid);
	close(engine.fd);
	AWAIT(process_has_kill_pending(gpu->pid));
	EXPECT_EQ(ETIME, try_wait(self->client, 1, now_ns() + 50 * MS));
	EXPECT_FALSE(worker_has_run(self->cpu));

	process_thaw();
	EXPECT_REPLAY(increment, WORKER_LOST);
}

TEST_F(braze, worker_that_will_not_die_poisons_its_outputs_and_takes_the_engine_offline)
{
	struct engine engine = engine_register();
	struct client other = client_open();
	struct worker *other_cpu = cpu_worker_open(other), *gpu;
	struct increment increment;

	parameter_set("grace_ms", 50);
	increment_init(&increment, self->client);
	increment.job.submit.time_limit_ns = 2 * SECOND;
	gpu = increment_begin(&increment, engine);
	process_freeze(gpu->pid);
	submit(other);

	EXPECT_RESULT(self->client, 1, STUCK, TIME_LIMIT, GPU);
	EXPECT_EQ(0, buffer_info(self->fd, increment.input_handle).flags);
	EXPECT_EQ(DRM_BRAZE_BUFFER_POISONED, buffer_info(self->fd, increment.output_handle).flags);
	EXPECT_EQ(EIO, job_try(&increment.job));
	EXPECT_EQ(0, device_info(self->fd).engines);
	EXPECT_EQ(ENODEV, TRY(engine.fd, ENGINE_ACCEPT, engine_accept));
	worker_serve(other_cpu);
	EXPECT_RESULT(other, 1, OK, NO_GPU, CPU);
}

TEST_F(braze, in_place_job_is_replayed_if_nothing_was_announced)
{
	struct engine engine = engine_register();
	__u64 point =
		submit_using(self->client, buffer_create(self->fd, PAGE, 0).handle, READ | WRITE);

	worker_kill(engine_start(engine));
	EXPECT_FALLBACK(point, WORKER_LOST);
}

TEST_F(braze, in_place_job_is_not_replayed_once_announced)
{
	struct job job;

	job_init(&job, self->client);
	job_add_buffer(&job, buffer_create(self->fd, PAGE, 0).handle, READ | WRITE);
	EXPECT_TRUE(cut_off_after_announcing(&job));
	EXPECT_RESULT(self->client, job.submit.point, NOT_REPLAYABLE, WORKER_LOST, GPU);
}

TEST_F(braze, buffer_read_and_written_under_two_entries_is_in_place)
{
	__u32 handle = buffer_create(self->fd, PAGE, 0).handle;
	struct job job;

	job_init(&job, self->client);
	job_add_buffer(&job, handle, READ);
	job_add_buffer(&job, handle, WRITE);
	EXPECT_TRUE(cut_off_after_announcing(&job));
	EXPECT_STATUS(self->client, job.submit.point, NOT_REPLAYABLE);
}

TEST_F(braze, buffer_written_by_one_job_and_read_by_the_next_is_not_in_place)
{
	__u32 handle = buffer_create(self->fd, PAGE, 0).handle;
	struct job job;

	EXPECT_FALLBACK(submit_using(self->client, handle, WRITE), NO_GPU);
	job_init(&job, self->client);
	job_add_buffer(&job, handle, READ);
	EXPECT_FALSE(cut_off_after_announcing(&job));
	EXPECT_FALLBACK(job.submit.point, WORKER_LOST);
}

TEST_F(braze, workers_die_with_their_daemon_and_a_new_one_takes_over)
{
	struct engine engine = engine_register();
	struct client waiting = WITH_QUEUE(self->client);
	struct worker *gpu;

	submit(self->client);
	gpu = engine_start(engine);
	submit(waiting);
	close(engine.fd);
	EXPECT_TRUE(worker_was_killed(gpu));
	worker_serve(self->cpu);
	worker_serve(self->cpu);
	EXPECT_RESULT(self->client, 1, OK, WORKER_LOST, CPU);
	EXPECT_RESULT(waiting, 1, OK, NO_GPU, CPU);
	engine_warm_up(engine_register(), self->client);
}

TEST_F(braze, daemon_can_turn_a_worker_down)
{
	struct engine engine = engine_register();
	struct drm_braze_engine_accept accepted = { 0 };
	__u64 point = submit(self->client);

	ASSERT_EQ(0, CALL(engine.fd, ENGINE_ACCEPT, &accepted));
	close(accepted.fd);
	EXPECT_FALLBACK(point, WORKER_LOST);
}

TEST_HARNESS_MAIN
