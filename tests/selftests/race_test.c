// SPDX-License-Identifier: GPL-2.0-only
/*
 * The other tests decide the order of events. Here threads pull at the same objects at random,
 * while workers and the daemon die. Any call may be refused, but every job must end, nothing may be
 * left, and tests/vm/run fails if the kernel warns.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "support/daemon.h"
#include "support/fixture.h"

#define CLIENTS 2
#define THREADS 4
#define SLOTS 4
#define ROUNDS 4
#define JOBS_PER_PHASE 100

/* In shared memory. What a slot names may be gone at any moment. */
struct commons {
	int fd;
	__u32 code;
	_Atomic __u32 handles[SLOTS];
	_Atomic __u32 queues[SLOTS];
	_Atomic __u64 points[SLOTS];
};

static bool one_in(int n)
{
	return random() % n == 0;
}

static struct client on_queue(const struct commons *c, int slot)
{
	return (struct client){ c->fd, c->queues[slot], c->code };
}

static void replace_handle(struct commons *c, int slot, __u32 handle)
{
	buffer_close(c->fd, atomic_exchange(&c->handles[slot], handle));
}

static void renew_buffer(struct commons *c, int slot)
{
	__u32 flags = one_in(8) ? DRM_BRAZE_BUFFER_RESIDENT : 0;

	replace_handle(c, slot, buffer_create(c->fd, PAGE, flags).handle);
}

static void share_buffer(struct commons *from, struct commons *to, int slot)
{
	__u32 handle;
	int dmabuf;

	if (prime_export(from->fd, from->handles[slot], &dmabuf))
		return;
	if (!prime_import(to->fd, dmabuf, &handle))
		replace_handle(to, slot, handle);
	close(dmabuf);
}

static void renew_queue(struct commons *c, int slot)
{
	struct client old = on_queue(c, slot);
	__s32 priority = one_in(3) ? DRM_BRAZE_PRIORITY_LOW : DRM_BRAZE_PRIORITY_NORMAL;

	old.queue = atomic_exchange(&c->queues[slot], WITH_QUEUE(old, .priority = priority).queue);
	queue_destroy(old);
}

static void submit_something(struct commons *c, int slot)
{
	int other = (int)(random() % SLOTS);
	struct job job;

	if (!one_in(8))
		queue_acknowledge(on_queue(c, slot));
	job_init(&job, on_queue(c, slot));
	job_add_buffer(&job, c->handles[other], one_in(4) ? READ | WRITE : WRITE);
	if (one_in(4))
		job_add_wait(&job, on_queue(c, other), c->points[other]);
	job.parameters[PARAMETER_COMMAND_NS] = one_in(8) ? 500 * US : 0;
	job.submit.time_limit_ns = one_in(64) ? MS : 0;
	job.submit.wait_limit_ns = one_in(4) ? MS : 0;
	if (!job_try(&job))
		c->points[slot] = job.submit.point;
}

static void meddle(struct commons all[CLIENTS])
{
	struct commons *c = &all[random() % CLIENTS];
	int slot = (int)(random() % SLOTS);

	if (!c->queues[slot] || one_in(32))
		renew_queue(c, slot);
	else if (!c->handles[slot] || one_in(12))
		renew_buffer(c, slot);
	else if (one_in(12))
		share_buffer(c, &all[random() % CLIENTS], slot);
	else if (one_in(2))
		try_wait(on_queue(c, slot), c->points[slot], now_ns() + 10 * MS);
	else
		submit_something(c, slot);
}

static void *keep_meddling(void *all)
{
	for (;;)
		meddle(all);
	return NULL;
}

/* One process, for DRM waits for an RCU grace period whenever another uses the same file. */
static pid_t meddler_start(struct commons all[CLIENTS], unsigned int seed)
{
	pid_t pid = process_fork();
	pthread_t thread;

	if (!pid) {
		srandom(seed);
		for (int i = 1; i < THREADS; i++)
			MUST(!pthread_create(&thread, NULL, keep_meddling, all));
		keep_meddling(all);
	}
	return pid;
}

TEST_F(braze, every_job_ends_whatever_races_with_it)
{
	struct commons *all =
		mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t cpu[CLIENTS], daemon = daemon_start();

	ASSERT_NE(MAP_FAILED, all);
	parameter_set("backoff_ms", 0);
	for (int i = 0; i < CLIENTS; i++) {
		struct client client = client_open();

		all[i].fd = client.fd;
		all[i].code = client.code;
		cpu[i] = cpu_server_start(client);
	}

	for (int round = 1; round <= ROUNDS; round++) {
		__u64 on_gpu = sysfs_number("jobs_gpu"), on_cpu = sysfs_number("jobs_cpu");
		pid_t meddler = meddler_start(all, round);
		int victim = round % CLIENTS;

		AWAIT(sysfs_number("jobs_gpu") > on_gpu + JOBS_PER_PHASE);
		EXPECT_TRUE(process_kill(daemon));
		AWAIT(sysfs_number("jobs_cpu") > on_cpu + JOBS_PER_PHASE);
		EXPECT_TRUE(process_kill(cpu[victim]));
		daemon = daemon_start();
		cpu[victim] = cpu_server_start(on_queue(&all[victim], 0));
		EXPECT_TRUE(process_kill(meddler));
	}
	AWAIT(!sysfs_number("jobs"));
}

TEST_HARNESS_MAIN
