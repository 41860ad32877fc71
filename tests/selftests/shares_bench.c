// SPDX-License-Identifier: GPL-2.0-only
/*
 * The shares of one GPU that three busy cgroups get. Its workers sleep in place of computing. What
 * is counted is the work that the clients get back, so the driver's own accounts are not trusted.
 */
#include <math.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "support/daemon.h"
#include "support/job.h"
#include "support/system.h"

#define MAX_ERROR 0.05
#define TENANTS 3
#define MAX_PROCESSES 4
#define WARM_UP SECOND
#define DURATION (5 * SECOND)

static const __u32 weights[TENANTS] = { 100, 200, 400 };

/* What one tenant does. */
struct load {
	int processes;
	__u64 job_ns;
	__u64 depth;   /* unfinished jobs that each process keeps */
	bool prepares; /* Each job has new code, and only preparing commands. */
};

/*
 * A slice's wake-ups and notices are charged but not counted as work. Preparing commands cannot
 * yield, and new code brings more notices, so there all slices are equal and long.
 */
static const struct scenario {
	const char *name;
	__u64 slice_us;
	struct load loads[TENANTS];
} scenarios[] = {
	{ "alike",
	  2000,
	  { { 1, 4 * MS, 8, false }, { 1, 4 * MS, 8, false }, { 1, 4 * MS, 8, false } } },
	{ "unlike",
	  2000,
	  { { MAX_PROCESSES, 16 * MS, 8, false },
	    { 2, 8 * MS, 8, false },
	    { 1, 2 * MS, 8, false } } },
	{ "synchronous",
	  2000,
	  { { 1, 2 * MS, 1, false }, { 1, 2 * MS, 1, false }, { 1, 2 * MS, 1, false } } },
	{ "preparing",
	  8000,
	  { { 1, 8 * MS, 8, true }, { 1, 8 * MS, 8, false }, { 1, 8 * MS, 8, false } } },
};

static void keep_busy(const char *cgroup, struct load load, _Atomic __u64 *done_ns)
{
	struct client client;
	struct job job;

	cgroup_enter(cgroup);
	client = client_open();
	job_init(&job, client);
	job_only_on(&job, &job.gpu);
	job.parameters[PARAMETER_COMMAND_NS] = load.job_ns / JOB_COMMANDS;
	if (load.prepares) {
		job.gpu.preparation = job.gpu.commands;
		job.gpu.preparation_bytes = job.gpu.command_bytes;
		job.gpu.command_bytes = 0;
	}
	for (;;) {
		__u64 point = job_submit(&job);

		if (load.prepares) {
			MUST(!buffer_close(client.fd, job.gpu.code));
			job.gpu.code = buffer_seal(client.fd, "new", 3).handle;
		}
		if (point < load.depth)
			continue;
		MUST(!await_result(client, point - load.depth + 1).status);
		*done_ns += load.job_ns;
	}
}

/* Fills @served_ns with the work that each tenant gets done. */
static void run(const struct scenario *scenario, __u64 served_ns[TENANTS])
{
	_Atomic __u64 *done_ns = shared_memory(PAGE);
	pid_t children[1 + TENANTS * MAX_PROCESSES] = { daemon_start() };
	int count = 1;

	parameter_set("slice_us", scenario->slice_us);
	for (int t = 0; t < TENANTS; t++) {
		const char *cgroup = FORMAT("tenant%d", t);
		int fd = node_open();

		TENANT(fd, cgroup, .weight = weights[t]);
		close(fd);
		for (int i = 0; i < scenario->loads[t].processes; i++) {
			children[count] = process_fork();
			if (!children[count++])
				keep_busy(cgroup, scenario->loads[t], &done_ns[t]);
		}
	}

	sleep_ns(WARM_UP);
	for (int t = 0; t < TENANTS; t++)
		done_ns[t] = 0;
	sleep_ns(DURATION);
	for (int t = 0; t < TENANTS; t++)
		served_ns[t] = done_ns[t];

	while (count--)
		MUST(process_kill(children[count]));
	munmap(done_ns, PAGE);
	system_restore();
}

static bool measure(const struct scenario *scenario)
{
	double total_ns = 0, total_weight = 0, worst = 0;
	__u64 served_ns[TENANTS];

	run(scenario, served_ns);
	for (int t = 0; t < TENANTS; t++) {
		total_ns += served_ns[t];
		total_weight += weights[t];
	}
	MUST(total_ns > 0);

	dprintf(STDOUT_FILENO, "%-12s", scenario->name);
	for (int t = 0; t < TENANTS; t++) {
		double share = served_ns[t] / total_ns;

		worst = fmax(worst, fabs(share * total_weight / weights[t] - 1));
		dprintf(STDOUT_FILENO, " %9.1f%%", 100 * share);
	}
	dprintf(STDOUT_FILENO, " %10.1f%% %5.0f%%%s\n", 100 * worst, 100 * total_ns / DURATION,
		worst > MAX_ERROR ? "  unfair" : "");
	return worst <= MAX_ERROR;
}

int main(void)
{
	bool fair = true;

	dprintf(STDOUT_FILENO, "%-12s", "load");
	for (int t = 0; t < TENANTS; t++)
		dprintf(STDOUT_FILENO, " weight %3u", weights[t]);
	dprintf(STDOUT_FILENO, " worst error   busy\n");
	for (size_t i = 0; i < sizeof(scenarios) / sizeof(*scenarios); i++)
		fair &= measure(&scenarios[i]);
	return fair ? EXIT_SUCCESS : EXIT_FAILURE;
}
