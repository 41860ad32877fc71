// SPDX-License-Identifier: GPL-2.0-only
/* Queues and their timelines: order, dependences, waiting, and how failures spread. */
#include <sys/eventfd.h>
#include <sys/time.h>

#include "support/fixture.h"

static __u64 submit_after(struct client client, struct client other, __u64 point)
{
	struct job job;

	job_init(&job, client);
	job_add_wait(&job, other, point);
	return job_submit(&job);
}

static void ignore_signal(int number)
{
}

TEST_F(braze, create_refusals)
{
	int fd = self->fd;

	EXPECT_EQ(EINVAL, TRY(fd, QUEUE_CREATE, queue_create, .flags = UNKNOWN_FLAG));
	EXPECT_EQ(EINVAL, TRY(fd, QUEUE_CREATE, queue_create, .pad = 1));
	EXPECT_EQ(EINVAL, TRY(fd, QUEUE_CREATE, queue_create, .priority = 2));
	EXPECT_EQ(EINVAL, TRY(fd, QUEUE_CREATE, queue_create, .priority = -2));
	EXPECT_EQ(EINVAL, TRY(fd, QUEUE_CREATE, queue_create, .engine = 1));
	EXPECT_EQ(EINVAL, TRY(fd, QUEUE_CREATE, queue_create, .eventfd = eventfd(0, 0)));
	EXPECT_EQ(EINVAL, TRY(fd, QUEUE_CREATE, queue_create, .flags = DRM_BRAZE_QUEUE_ENGINE,
			      .engine = 32));
	EXPECT_EQ(EINVAL, TRY(fd, QUEUE_CREATE, queue_create, .flags = DRM_BRAZE_QUEUE_EVENTFD,
			      .eventfd = fd));
	EXPECT_EQ(EBADF, TRY(fd, QUEUE_CREATE, queue_create, .flags = DRM_BRAZE_QUEUE_EVENTFD,
			     .eventfd = UNKNOWN));
}

TEST_F(braze, destroy_and_acknowledge_refusals)
{
	struct client stranger = { .fd = node_open(), .queue = self->client.queue };

	EXPECT_EQ(EINVAL,
		  TRY(self->fd, QUEUE_DESTROY, queue, .queue = self->client.queue, .pad = 1));
	EXPECT_EQ(EINVAL,
		  TRY(self->fd, QUEUE_ACKNOWLEDGE, queue, .queue = self->client.queue, .pad = 1));
	EXPECT_EQ(ENOENT, queue_destroy(stranger));
	EXPECT_EQ(ENOENT, queue_acknowledge(stranger));
	EXPECT_EQ(0, queue_destroy(self->client));
	EXPECT_EQ(ENOENT, queue_destroy(self->client));
}

TEST_F(braze, client_has_a_limit_of_queues)
{
	for (__u32 left = device_info(self->fd).max_queues - 1; left; left--)
		WITH_QUEUE(self->client);
	EXPECT_EQ(ENOSPC, TRY(self->fd, QUEUE_CREATE, queue_create));
	ASSERT_EQ(0, queue_destroy(self->client));
	EXPECT_EQ(0, TRY(self->fd, QUEUE_CREATE, queue_create));
}

TEST_F(braze, wait_refusals)
{
	struct client stranger = { .fd = node_open(), .queue = self->client.queue };
	__u64 point = submit(self->client);

	EXPECT_EQ(ENOENT, try_wait(stranger, point, 0));
	EXPECT_EQ(EINVAL, try_wait(self->client, 0, 0));
	EXPECT_EQ(EINVAL, try_wait(self->client, point + 1, 0));
	EXPECT_EQ(EINVAL, TRY(self->fd, WAIT, wait, .job = { self->client.queue, 1, point }));
}

TEST_F(braze, wait_ends_at_its_deadline)
{
	__u64 point = submit(self->client), deadline = now_ns() + 10 * MS;

	EXPECT_EQ(ETIME, try_wait(self->client, point, 0));
	EXPECT_EQ(ETIME, try_wait(self->client, point, deadline));
	EXPECT_LE(deadline, now_ns());
	worker_serve(self->cpu);
	EXPECT_EQ(0, try_wait(self->client, point, deadline));
}

TEST_F(braze, signal_interrupts_what_sleeps)
{
	struct itimerval often = { .it_value.tv_usec = 5000, .it_interval.tv_usec = 5000 };
	int engine = engine_register().fd;
	struct worker *idle = cpu_worker_open(self->client);
	struct job job;

	job_init(&job, self->client);
	job_only_on(&job, &job.cpu);
	job_submit(&job);
	worker_await_run(self->cpu);

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore_signal }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	EXPECT_EQ(EINTR, try_wait(self->client, job.submit.point, DRM_BRAZE_NO_DEADLINE));
	EXPECT_EQ(EINTR, TRY(engine, ENGINE_ACCEPT, engine_accept));
	EXPECT_EQ(EINTR, TRY(idle->fd, WORKER_FETCH, worker_fetch, .work = POINTER(idle->room),
			     .size = sizeof(idle->room)));
}

TEST_F(braze, finishing_wakes_every_waiter)
{
	__u64 point = submit(self->client);
	pid_t waiters[2];

	for (size_t i = 0; i < ARRAY_SIZE(waiters); i++) {
		waiters[i] = process_fork();
		if (!waiters[i])
			_exit(try_wait(self->client, point, DRM_BRAZE_NO_DEADLINE));
		process_await_blocked_in_ioctl(waiters[i]);
	}
	worker_serve(self->cpu);
	EXPECT_EQ(0, process_reap(waiters[0]));
	EXPECT_EQ(0, process_reap(waiters[1]));
}

TEST_F(braze, result_has_the_measured_times)
{
	__u64 start = now_ns(), point = submit(self->client);
	struct drm_braze_result result;

	sleep_ns(5 * MS);
	worker_await_run(self->cpu);
	sleep_ns(10 * MS);
	worker_done(self->cpu);
	result = await_result(self->client, point);
	EXPECT_LE(5 * MS, result.wait_ns);
	EXPECT_LE(10 * MS, result.cpu_ns);
	EXPECT_EQ(0, result.gpu_ns);
	EXPECT_GE(now_ns() - start, result.wait_ns + result.cpu_ns);
}

TEST_F(braze, jobs_of_a_queue_run_in_order_and_queues_side_by_side)
{
	struct worker *second = cpu_worker_open(self->client);
	struct client other = WITH_QUEUE(self->client);

	EXPECT_EQ(1, submit(self->client));
	EXPECT_EQ(2, submit(self->client));
	worker_await_run(self->cpu);
	EXPECT_FALSE(worker_has_run(second));

	EXPECT_EQ(1, submit(other));
	worker_serve(second);
	EXPECT_RESULT(other, 1, OK, NO_GPU, CPU);

	worker_done(self->cpu);
	EXPECT_STATUS(self->client, 1, OK);
	EXPECT_TRUE(is_pending(self->client, 2));
	EXPECT_FALLBACK(2, NO_GPU);
}

TEST_F(braze, job_waits_for_all_its_dependences)
{
	struct client first = WITH_QUEUE(self->client), second = WITH_QUEUE(self->client);
	struct worker *slow = cpu_worker_open(self->client);
	struct job job;

	job_init(&job, self->client);
	job_add_wait(&job, first, submit(first));
	worker_await_run(slow);
	job_add_wait(&job, second, submit(second));
	job_submit(&job);

	worker_serve(self->cpu);
	EXPECT_STATUS(second, 1, OK);
	EXPECT_FALSE(worker_has_run(self->cpu));
	worker_done(slow);
	worker_serve(slow);
	EXPECT_STATUS(self->client, 1, OK);
}

TEST_F(braze, eventfd_counts_finished_jobs)
{
	int counter = eventfd(0, EFD_NONBLOCK);
	struct client queue =
		WITH_QUEUE(self->client, .flags = DRM_BRAZE_QUEUE_EVENTFD, .eventfd = counter);
	eventfd_t count;

	for (int i = 0; i < 3; i++)
		submit(queue);
	EXPECT_EQ(EAGAIN, ERRNO_OF(eventfd_read(counter, &count)));
	worker_serve(self->cpu);
	ASSERT_EQ(0, eventfd_read(counter, &count));
	EXPECT_EQ(1, count);
	worker_answer(self->cpu, DRM_BRAZE_OUTCOME_FAILED);
	ASSERT_EQ(0, eventfd_read(counter, &count));
	EXPECT_EQ(2, count);
}

TEST_F(braze, only_the_latest_results_are_kept)
{
	__u32 kept = device_info(self->fd).kept_results;

	for (__u32 i = 0; i <= kept; i++) {
		submit(self->client);
		worker_serve(self->cpu);
	}
	EXPECT_STATUS(self->client, 1, EXPIRED);
	EXPECT_STATUS(self->client, 2, OK);
	EXPECT_STATUS(self->client, kept + 1, OK);
}

TEST_F(braze, failure_spreads_along_its_queue_until_acknowledged)
{
	__u64 failed = submit(self->client), queued = submit(self->client);

	worker_answer(self->cpu, DRM_BRAZE_OUTCOME_FAILED);
	EXPECT_RESULT(self->client, failed, FAILED, NO_GPU, CPU);
	EXPECT_RESULT(self->client, queued, DEPENDENCY, NONE, NONE);
	EXPECT_STATUS(self->client, submit(self->client), DEPENDENCY);
	EXPECT_FALSE(worker_has_run(self->cpu));

	ASSERT_EQ(0, queue_acknowledge(self->client));
	EXPECT_FALLBACK(submit(self->client), NO_GPU);
	EXPECT_STATUS(self->client, failed, FAILED);
}

TEST_F(braze, failure_spreads_along_dependences)
{
	struct client second = WITH_QUEUE(self->client), third = WITH_QUEUE(self->client);
	struct client late = WITH_QUEUE(self->client), unrelated = WITH_QUEUE(self->client);
	__u64 failed = submit(self->client);

	submit_after(third, second, submit_after(second, self->client, failed));
	worker_answer(self->cpu, DRM_BRAZE_OUTCOME_FAILED);
	EXPECT_STATUS(second, 1, DEPENDENCY);
	EXPECT_STATUS(third, 1, DEPENDENCY);
	EXPECT_STATUS(late, submit_after(late, self->client, failed), DEPENDENCY);

	submit(unrelated);
	worker_serve(self->cpu);
	EXPECT_STATUS(unrelated, 1, OK);
}

TEST_F(braze, failure_is_not_forgotten_with_its_result)
{
	struct client late = WITH_QUEUE(self->client);
	__u64 failed = submit(self->client);

	worker_answer(self->cpu, DRM_BRAZE_OUTCOME_FAILED);
	for (__u32 left = device_info(self->fd).kept_results; left; left--)
		submit(self->client);
	EXPECT_STATUS(self->client, failed, EXPIRED);
	EXPECT_STATUS(late, submit_after(late, self->client, failed), DEPENDENCY);
}

TEST_F(braze, failure_runs_down_a_long_chain_of_queues)
{
	struct client queue = self->client;

	submit(queue);
	for (__u32 left = device_info(self->fd).max_queues - 1; left; left--) {
		struct client next = WITH_QUEUE(queue);

		submit_after(next, queue, 1);
		queue = next;
	}
	worker_answer(self->cpu, DRM_BRAZE_OUTCOME_FAILED);
	EXPECT_STATUS(queue, 1, DEPENDENCY);
}

TEST_F(braze, destroy_cancels_jobs_but_lets_the_running_one_finish)
{
	struct client dependent = WITH_QUEUE(self->client);
	__u64 queued = (submit(self->client), submit(self->client));
	pid_t waiter = process_fork();

	if (!waiter)
		_exit(await_result(self->client, queued).status);
	process_await_blocked_in_ioctl(waiter);
	submit_after(dependent, self->client, queued);
	worker_await_run(self->cpu);

	ASSERT_EQ(0, queue_destroy(self->client));
	EXPECT_EQ(ENOENT, try_wait(self->client, queued, 0));
	EXPECT_LE(1, sysfs_number("jobs"));
	EXPECT_EQ(EAGAIN, FETCH(self->cpu, .ticket = self->cpu->work.ticket));
	EXPECT_EQ(DRM_BRAZE_STATUS_CANCELLED, process_reap(waiter));
	EXPECT_STATUS(dependent, 1, DEPENDENCY);
	AWAIT(!sysfs_number("jobs"));
}

TEST_HARNESS_MAIN
