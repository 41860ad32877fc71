// SPDX-License-Identifier: GPL-2.0-only
/* What an administrator sees: fdinfo, sysfs and tracepoints. */
#include "support/fixture.h"

#define TRACING "/sys/kernel/tracing"

/* One job succeeds on a GPU, two on the CPU after its worker has died, and three fail. */
static void run_six_jobs(struct client client, struct worker *cpu)
{
	struct engine engine = engine_register();
	struct worker *gpu = engine_warm_up(engine, client);

	submit(client);
	worker_await_run(gpu);
	worker_kill(gpu);
	worker_serve(cpu);
	close(engine.fd);
	for (int i = 0; i < 4; i++)
		submit(client);
	worker_serve(cpu);
	worker_answer(cpu, DRM_BRAZE_OUTCOME_FAILED);
}

TEST_F(braze, fdinfo_sums_up_the_results)
{
	struct drm_braze_result sum = { 0 };
	int idle = node_open();

	run_six_jobs(self->client, self->cpu);
	for (__u64 point = 1; point <= 6; point++) {
		struct drm_braze_result result = await_result(self->client, point);

		sum.cpu_ns += result.cpu_ns;
		sum.gpu_ns += result.gpu_ns;
		sum.wait_ns += result.wait_ns;
	}
	EXPECT_TRUE(sum.cpu_ns && sum.gpu_ns && sum.wait_ns);
	EXPECT_EQ(sum.cpu_ns, fdinfo_number(self->fd, "drm-engine-cpu"));
	EXPECT_EQ(sum.gpu_ns, fdinfo_number(self->fd, "drm-engine-gpu"));
	EXPECT_EQ(sum.wait_ns, fdinfo_number(self->fd, "braze-wait-ns"));
	EXPECT_EQ(6, fdinfo_number(self->fd, "braze-jobs"));
	EXPECT_EQ(3, fdinfo_number(self->fd, "braze-fallbacks"));
	EXPECT_EQ(0, fdinfo_number(idle, "braze-jobs"));
}

TEST_F(braze, fdinfo_shows_the_tenant_and_memory)
{
	__u64 cgroup = cgroup_create("a");
	int fd = client_open_in("a").fd;

	buffer_share(fd, buffer_create(fd, 2 * PAGE, 0).handle, self->fd);
	EXPECT_EQ(cgroup, fdinfo_number(fd, "braze-tenant"));
	EXPECT_EQ(12, fdinfo_number(fd, "drm-total-memory"));
	EXPECT_EQ(12, fdinfo_number(fd, "drm-resident-memory"));
	EXPECT_EQ(8, fdinfo_number(fd, "drm-shared-memory"));
}

TEST_F(braze, sysfs_counts_what_is_alive)
{
	struct client other = (cgroup_create("a"), client_open_in("a"));

	for (int i = 0; i < 5; i++)
		submit(self->client);
	buffer_create(other.fd, 1, 0);
	buffer_create(node_open(), 1, 0);
	EXPECT_EQ(1, sysfs_number("workers"));
	EXPECT_EQ(2, sysfs_number("tenants"));
	EXPECT_EQ(3, sysfs_number("clients"));
	EXPECT_EQ(4, sysfs_number("buffers"));
	EXPECT_EQ(5, sysfs_number("jobs"));
}

TEST_F(braze, sysfs_counts_finished_jobs)
{
	__u64 gpu = sysfs_number("jobs_gpu"), cpu = sysfs_number("jobs_cpu");
	__u64 failed = sysfs_number("jobs_failed"), fallbacks = sysfs_number("fallbacks");

	run_six_jobs(self->client, self->cpu);
	EXPECT_EQ(gpu + 1, sysfs_number("jobs_gpu"));
	EXPECT_EQ(cpu + 2, sysfs_number("jobs_cpu"));
	EXPECT_EQ(failed + 3, sysfs_number("jobs_failed"));
	EXPECT_EQ(fallbacks + 3, sysfs_number("fallbacks"));
}

TEST_F(braze, tracepoints_tell_the_story_of_a_replay)
{
	__u64 client = fdinfo_number(self->fd, "drm-client-id");
	const char *job = FORMAT("client=%llu queue=%u point=2 ", client, self->client.queue);
	const char *const story[] = {
		FORMAT("braze_job_submit: %s", job),
		FORMAT("braze_job_dispatch: %s", job),
		FORMAT("braze_worker_end: client=%llu engine=0 ", client),
		"why=closed",
		FORMAT("braze_job_fallback: %s", job),
		FORMAT("braze_job_dispatch: %s", job),
		FORMAT("braze_job_finish: %s", job),
		"class=1 engine=0 command=0 status=0 fallback=4",
	};
	const char *rest;

	file_write(TRACING "/trace_clock", "mono");
	file_change(TRACING "/events/braze/enable", "1", "0");
	run_six_jobs(self->client, self->cpu);
	rest = file_read(TRACING "/trace");
	for (size_t i = 0; i < ARRAY_SIZE(story); i++) {
		rest = strstr(rest, story[i]);
		must(rest, __FILE__, __LINE__, story[i]);
	}
}

TEST_HARNESS_MAIN
