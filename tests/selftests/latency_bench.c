// SPDX-License-Identifier: GPL-2.0-only
/*
 * The time from SUBMIT to the return of WAIT, for a worker that does nothing, beside that of a byte
 * sent to another process and back. Both wake one process twice, so the ratio is the driver's cost.
 */
#include "support/daemon.h"
#include "support/system.h"
#include "support/timing.h"
#include "support/worker.h"

#define MAX_RATIO 1.5
#define ROUNDS 40
#define TRIPS_PER_ROUND 100
#define TRIPS (ROUNDS * TRIPS_PER_ROUND)

struct echo {
	pid_t pid;
	int to, from;
};

static struct echo echo_start(void)
{
	int to[2], from[2];
	char byte;
	pid_t pid;

	MUST(!pipe(to) && !pipe(from));
	pid = process_fork();
	if (!pid) {
		for (;;)
			MUST(read(to[0], &byte, 1) == 1 && write(from[1], &byte, 1) == 1);
	}
	close(to[0]);
	close(from[1]);
	return (struct echo){ pid, to[1], from[0] };
}

static __u64 time_echo(struct echo echo)
{
	__u64 start = now_ns();
	char byte = 0;

	MUST(write(echo.to, &byte, 1) == 1 && read(echo.from, &byte, 1) == 1);
	return now_ns() - start;
}

static __u64 time_job(struct job *job, enum drm_braze_engine_class class)
{
	struct drm_braze_wait wait = { .deadline_ns = DRM_BRAZE_NO_DEADLINE };
	__u64 start = now_ns();

	wait.job = (struct drm_braze_point){ .queue = job->submit.queue, .point = job_submit(job) };
	MUST(!CALL(job->fd, WAIT, &wait));
	MUST(!wait.result.status && wait.result.engine_class == class);
	return now_ns() - start;
}

/* One command, with an input and an output, for the class of engine alone. */
static void make_job(struct job *job, struct client client, enum drm_braze_engine_class class)
{
	job_init(job, client);
	job->cpu.command_bytes = job->gpu.command_bytes = sizeof(struct command);
	job_only_on(job, class == DRM_BRAZE_CLASS_GPU ? &job->gpu : &job->cpu);
	job_add_buffer(job, buffer_create(client.fd, PAGE, 0).handle, READ);
	job_add_buffer(job, buffer_create(client.fd, PAGE, 0).handle, WRITE);
}

/* The two take turns, so that a change in the host's speed strikes both. */
static bool measure(enum drm_braze_engine_class class, int server_cpu)
{
	static __u64 echo_ns[TRIPS], job_ns[TRIPS];
	bool on_gpu = class == DRM_BRAZE_CLASS_GPU;
	struct client client = client_open();
	double echo_us, job_us;
	struct echo echo;
	struct job job;
	pid_t server;

	pin(server_cpu);
	echo = echo_start();
	server = on_gpu ? daemon_start() : cpu_server_start(client);
	pin(0);
	make_job(&job, client, class);

	for (int first = 0; first < TRIPS; first += TRIPS_PER_ROUND) {
		for (int i = first; i < first + TRIPS_PER_ROUND; i++)
			echo_ns[i] = time_echo(echo);
		for (int i = first; i < first + TRIPS_PER_ROUND; i++)
			job_ns[i] = time_job(&job, class);
	}
	MUST(process_kill(echo.pid) && process_kill(server));
	close_all_but(STDERR_FILENO, STDERR_FILENO);
	system_restore();

	echo_us = percentile_us(echo_ns, TRIPS, 50);
	job_us = percentile_us(job_ns, TRIPS, 50);
	dprintf(STDOUT_FILENO, "%-8s %-10s %8.1f %8.1f %6.2fx%s\n", on_gpu ? "GPU" : "CPU",
		server_cpu ? "another" : "the same", job_us, echo_us, job_us / echo_us,
		job_us > MAX_RATIO * echo_us ? "  too slow" : "");
	return job_us <= MAX_RATIO * echo_us;
}

int main(void)
{
	bool fast = true;

	dprintf(STDOUT_FILENO, "%-8s %-10s %8s %8s %7s\n", "worker", "processor", "job us",
		"pipe us", "ratio");
	for (int cpu = 0; cpu < 2 && cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++) {
		fast &= measure(DRM_BRAZE_CLASS_CPU, cpu);
		fast &= measure(DRM_BRAZE_CLASS_GPU, cpu);
	}
	return fast ? EXIT_SUCCESS : EXIT_FAILURE;
}
