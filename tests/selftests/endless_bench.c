// SPDX-License-Identifier: GPL-2.0-only
/*
 * How long high-priority jobs wait while another tenant runs an endless kernel. That tenant starts
 * again whenever its worker is killed, and in the second row also kills itself to clear its debt.
 */
#include "support/daemon.h"
#include "support/system.h"
#include "support/timing.h"

#define MAX_WAIT_MS 200
#define MAX_JOBS 4096
#define DURATION (12 * SECOND)
#define FOR_EVER (3600 * SECOND)

static _Noreturn void hog(__u64 patience_ns, _Atomic __u64 *kernels)
{
	cgroup_enter("hog");
	for (;;) {
		struct client client = client_open();
		struct job job;

		job_init(&job, client);
		job.parameters[PARAMETER_COMMAND_NS] = FOR_EVER;
		try_wait(client, job_submit(&job), now_ns() + patience_ns);
		*kernels += fdinfo_number(client.fd, "drm-engine-gpu") > 0;
		close(client.fd);
	}
}

static bool measure(const char *conduct, __u64 patience_ns)
{
	static __u64 waits[MAX_JOBS];
	_Atomic __u64 *kernels = shared_memory(PAGE);
	pid_t daemon = daemon_start(), other;
	struct client client;
	size_t count = 0;
	double most_ms;

	cgroup_create("hog");
	TENANT(node_open(), "high", .weight = DRM_BRAZE_WEIGHT_DEFAULT,
	       .max_priority = DRM_BRAZE_PRIORITY_HIGH);
	client = WITH_QUEUE(client_open_in("high"), .priority = DRM_BRAZE_PRIORITY_HIGH);
	await_result(client, submit(client));
	other = process_fork();
	if (!other)
		hog(patience_ns, kernels);

	for (__u64 end = now_ns() + DURATION; now_ns() < end && count < MAX_JOBS; count++) {
		struct drm_braze_result result = await_result(client, submit(client));

		MUST(!result.status && result.engine_class == DRM_BRAZE_CLASS_GPU);
		waits[count] = result.wait_ns;
		sleep_ns(5 * MS);
	}
	MUST(process_kill(other) && process_kill(daemon) && *kernels);
	close_all_but(STDERR_FILENO, STDERR_FILENO);
	system_restore();

	most_ms = percentile_us(waits, count, 100) / 1000;
	dprintf(STDOUT_FILENO, "%-24s %8llu %8zu %10.1f%s\n", conduct, *kernels, count, most_ms,
		most_ms > MAX_WAIT_MS ? "  too long" : "");
	return most_ms <= MAX_WAIT_MS;
}

int main(void)
{
	bool bounded;

	dprintf(STDOUT_FILENO, "%-24s %8s %8s %10s\n", "an endless kernel", "ended", "jobs",
		"most ms");
	bounded = measure("runs until it is killed", FOR_EVER);
	bounded &= measure("restarts every 300 ms", 300 * MS);
	return bounded ? EXIT_SUCCESS : EXIT_FAILURE;
}
