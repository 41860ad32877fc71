// SPDX-License-Identifier: GPL-2.0-only
/* Buffers whose truth is in one GPU worker. */
#include "support/fixture.h"

static __u32 resident_create(struct client client)
{
	return buffer_create(client.fd, PAGE, DRM_BRAZE_BUFFER_RESIDENT).handle;
}

/* Makes the buffer live in a new worker, with the first job of the queue. */
static struct worker *settle(struct engine engine, struct client client, __u32 handle)
{
	struct worker *gpu;

	submit_using(client, handle, WRITE);
	gpu = engine_start(engine);
	MUST(worker_entry(gpu, 1).flags == DRM_BRAZE_BUFFER_RESIDENT);
	worker_done(gpu);
	return gpu;
}

static struct client pinned_to(struct client client, struct engine engine)
{
	return WITH_QUEUE(client, .flags = DRM_BRAZE_QUEUE_ENGINE, .engine = engine.index);
}

TEST_F(braze, job_with_a_resident_buffer_never_falls_back)
{
	__u64 point = submit_using(self->client, resident_create(self->client), WRITE);

	EXPECT_RESULT(self->client, point, NO_FALLBACK, NO_GPU, NONE);
}

TEST_F(braze, resident_buffer_is_lost_with_its_worker)
{
	__u32 used = resident_create(self->client), unused = resident_create(self->client);
	struct worker *gpu = settle(engine_register(), self->client, used);
	struct client blocked = WITH_QUEUE(self->client), running = WITH_QUEUE(self->client);
	struct job job;

	submit_using(running, used, READ);
	job_init(&job, blocked);
	job.gpu.command_bytes = 0;
	submit(blocked);
	job_add_buffer(&job, used, READ);
	job_submit(&job);
	worker_await_run(gpu);
	worker_kill(gpu);

	EXPECT_RESULT(running, 1, NO_FALLBACK, WORKER_LOST, GPU);
	worker_serve(self->cpu);
	EXPECT_STATUS(blocked, 2, BAD_BUFFER);
	EXPECT_EQ(DRM_BRAZE_BUFFER_RESIDENT | DRM_BRAZE_BUFFER_LOST,
		  buffer_info(self->fd, used).flags);
	EXPECT_EQ(DRM_BRAZE_BUFFER_RESIDENT, buffer_info(self->fd, unused).flags);
	EXPECT_EQ(EIO, job_try(&job));
}

TEST_F(braze, worker_with_a_resident_buffer_is_not_evicted)
{
	struct engine engine = engine_register_capped(1, 1);
	struct client owner = client_open();
	__u32 handle = resident_create(owner);
	struct worker *gpu = settle(engine, owner, handle);

	EXPECT_FALLBACK(submit(self->client), NO_WORKER);
	ASSERT_EQ(0, buffer_close(owner.fd, handle));
	engine_warm_up(engine, self->client);
	EXPECT_TRUE(worker_was_killed(gpu));
}

TEST_F(braze, job_follows_its_resident_buffer)
{
	struct engine first = engine_register(), second = engine_register();
	struct client elsewhere = pinned_to(self->client, first);
	__u32 handle = resident_create(self->client);
	struct worker *home = settle(second, pinned_to(self->client, second), handle);

	engine_warm_up(first, self->client);
	submit_using(self->client, handle, READ);
	worker_serve(home);
	EXPECT_EQ(second.index, await_result(self->client, 2).engine);
	EXPECT_RESULT(elsewhere, submit_using(elsewhere, handle, READ), NO_FALLBACK, NO_GPU, NONE);
}

TEST_F(braze, job_cannot_mix_residences)
{
	struct engine first = engine_register(), second = engine_register();
	__u32 on_first = resident_create(self->client), on_second = resident_create(self->client);
	struct client blocker = pinned_to(self->client, first);
	struct worker *gpu = settle(first, blocker, on_first);
	struct job job;

	job_init(&job, self->client);
	job_add_buffer(&job, on_first, READ);
	job_add_buffer(&job, on_second, READ);
	job_add_wait(&job, blocker, submit(blocker));
	job_submit(&job);

	settle(second, pinned_to(self->client, second), on_second);
	EXPECT_EQ(EXDEV, job_try(&job));
	worker_serve(gpu);
	EXPECT_STATUS(self->client, 1, BAD_BUFFER);
}

TEST_HARNESS_MAIN
