// SPDX-License-Identifier: GPL-2.0-only
/*
 * The time that SUBMIT takes while a client at all its limits is busy on another processor. What
 * that neighbour does changes by turns, so that a change in the host's speed strikes all alike.
 */
#include <signal.h>
#include <sys/wait.h>

#include "support/hog.h"
#include "support/system.h"
#include "support/timing.h"
#include "support/worker.h"

#define MAX_RATIO 1.5
#define ROUNDS 100
#define SUBMITS_PER_ROUND 40
#define SUBMITS (ROUNDS * SUBMITS_PER_ROUND)

enum conduct {
	FILLING,
	SPINNING,
	ASKING,
	SUBMITTING,
	CONDUCTS
};

static _Atomic enum conduct *conduct;

static void make_largest_job(struct job *job)
{
	struct client client = client_open();
	__u32 count = device_info(client.fd).max_job_buffers;
	struct drm_braze_job_buffer *table = calloc(count, sizeof(*table));

	MUST(table);
	job_init(job, client);
	table[0] = job->buffers[0];
	for (__u32 i = 1; i < count; i++) {
		table[i].handle = buffer_create(client.fd, 1, 0).handle;
		table[i].access = READ;
	}
	job->submit.buffers = (struct drm_braze_array){ POINTER(table), count, sizeof(*table) };
}

/* They wait for a worker that never takes them, and make the most work when their client ends. */
static void queue_largest_jobs(struct job *job)
{
	struct client client = { .fd = job->fd };
	int error;

	cpu_worker_open(client);
	while ((error = job_try(job)) != ENOSPC) {
		MUST(!error || error == EBUSY);
		if (error)
			job->submit.queue = WITH_QUEUE(client).queue;
	}
}

static _Noreturn void be_the_neighbour(void)
{
	struct job largest, queued;
	struct hog hog;

	pin(1);
	cgroup_enter("neighbour");
	/* With no worker, each is taken, fails and is let go of in one hold of the lock. */
	make_largest_job(&largest);
	make_largest_job(&queued);
	queue_largest_jobs(&queued);
	hog_fill(&hog);
	for (*conduct = SPINNING;;) {
		if (*conduct == ASKING)
			hog_ask_for_more(&hog);
		if (*conduct == SUBMITTING)
			job_submit(&largest);
	}
}

static __u64 time_submit(struct job *job, struct worker *cpu)
{
	__u64 start = now_ns(), time;

	job_submit(job);
	time = now_ns() - start;
	worker_serve(cpu);
	return time;
}

static double print_row(const char *neighbour, __u64 *times, size_t count)
{
	double median = percentile_us(times, count, 50);

	dprintf(STDOUT_FILENO, "%-26s %10.1f %10.1f %10.1f\n", neighbour, median,
		percentile_us(times, count, 99), percentile_us(times, count, 100));
	return median;
}

/* Before Linux 6.18, a task can be throttled inside the kernel, and so while it holds the lock. */
static void time_beside_throttled(struct job *job, struct worker *cpu, __u64 *times)
{
	file_write("/sys/fs/cgroup/cgroup.subtree_control", "+cpu");
	file_write(CGROUP_TESTS "/cgroup.subtree_control", "+cpu");
	file_write(CGROUP_PATH("neighbour", "cpu.max"), "10000 100000");
	*conduct = SUBMITTING;
	for (int i = 0; i < SUBMITS; i++) {
		times[i] = time_submit(job, cpu);
		sleep_ns(MS);
	}
	file_write(CGROUP_PATH("neighbour", "cpu.max"), "max");
}

int main(void)
{
	static __u64 times[CONDUCTS][SUBMITS], throttled[SUBMITS], while_it_ends[100 * SUBMITS];
	struct client client = client_open();
	struct worker *cpu = cpu_worker_open(client);
	double spinning, asking;
	size_t count = 0;
	pid_t neighbour;
	struct job job;

	conduct = shared_memory(sizeof(*conduct));
	cgroup_create("neighbour");
	neighbour = process_fork();
	if (!neighbour)
		be_the_neighbour();
	pin(0);
	job_init(&job, client);
	AWAIT(*conduct != FILLING);

	for (int first = 0; first < SUBMITS; first += SUBMITS_PER_ROUND) {
		for (enum conduct turn = SPINNING; turn < CONDUCTS; turn++) {
			*conduct = turn;
			for (int i = first; i < first + SUBMITS_PER_ROUND; i++)
				times[turn][i] = time_submit(&job, cpu);
		}
	}
	time_beside_throttled(&job, cpu, throttled);
	MUST(!waitpid(neighbour, NULL, WNOHANG) && !kill(neighbour, SIGKILL));
	do
		while_it_ends[count++] = time_submit(&job, cpu);
	while (!waitpid(neighbour, NULL, WNOHANG) && count < 100 * SUBMITS);
	close_all_but(STDERR_FILENO, STDERR_FILENO);
	system_restore();

	dprintf(STDOUT_FILENO, "%-26s %10s %10s %10s\n", "submit while a neighbour", "median us",
		"99% us", "most us");
	spinning = print_row("spins", times[SPINNING], SUBMITS);
	asking = print_row("is refused", times[ASKING], SUBMITS);
	print_row("submits 1,024 buffers", times[SUBMITTING], SUBMITS);
	print_row("does so under cpu.max", throttled, SUBMITS);
	print_row("is killed", while_it_ends, count);
	return asking <= MAX_RATIO * spinning ? EXIT_SUCCESS : EXIT_FAILURE;
}
