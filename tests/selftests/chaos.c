// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: chaos PROGRAM.bzp DAEMON [ARGUMENT...]
 *
 * Eight clients run BRAZE_CHAOS_JOBS jobs through the real runtime and daemon, beside one that is
 * at all its limits, while workers, clients and the daemon are killed. BRAZE_CHAOS_SEED decides
 * which.
 */
#include <braze/braze.h>
#include <kselftest.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "support/chance.h"
#include "support/hog.h"
#include "support/system.h"
#include "support/timing.h"

#define DEFAULT_JOBS 10000
#define CLIENTS 8
#define STRICT_CLIENTS 2 /* which forbid fallback */
#define MAX_ELEMENTS 64
#define JOBS_PER_KILL 100
#define TRACING "/sys/kernel/tracing"

enum victim {
	WORKER,
	CLIENT,
	DAEMON,
	VICTIMS
};

/* In shared memory. */
static struct {
	_Atomic bool stop, ready[CLIENTS + 1];
	_Atomic __u64 on_gpu, on_cpu, errors, fresh_buffers, refusals;
} *common;

static char **arguments;
static pid_t daemon_pid, clients[CLIENTS];
static __u64 kills[VICTIMS];

/* Its pages were most likely another client's a moment ago, and will be again. */
static void check_fresh_buffer(int node)
{
	struct drm_braze_buffer buffer = buffer_create(node, PAGE * (1 + below(4)), 0);
	unsigned char *data = buffer_map(node, buffer);

	MUST(!data[0] && !memcmp(data, data + 1, buffer.size - 1));
	memset(data, 1 + (int)below(255), buffer.size);
	MUST(!munmap(data, buffer.size) && !buffer_close(node, buffer.handle));
	common->fresh_buffers++;
}

/* No two jobs have the same input, so bytes from any other would make the answer wrong. */
static bool run_job(struct braze_model *model, bool strict)
{
	int32_t x[MAX_ELEMENTS], sum = 0, count = 1 + (int32_t)below(MAX_ELEMENTS);
	struct braze_tensor input = { "x", x, BRAZE_INT32, 1, .shape = { count } }, y = { 0 };
	struct braze_error *error;

	for (int i = 0; i < count; i++)
		sum += x[i] = (int32_t)below(INT32_MAX / MAX_ELEMENTS);
	error = braze_model_run(model, &input, 1, &y, 1);
	if (error) {
		const char *message = braze_error_message(error);

		must(strict && strstr(message, ", and fallback is forbidden"), __FILE__, __LINE__,
		     message);
		braze_error_free(error);
		common->errors++;
		return false;
	}
	MUST(y.shape[0] == count);
	for (int i = 0; i < count; i++)
		MUST(((int32_t *)y.data)[i] == (x[i] ^ sum));
	braze_output_free(y.data);
	(*(braze_model_placement(model)->on_gpu ? &common->on_gpu : &common->on_cpu))++;
	return braze_model_placement(model)->on_gpu;
}

static _Noreturn void be_a_client(int number)
{
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_model *model;
	int node;

	cgroup_enter(FORMAT("tenant%d", number / 2));
	node = node_open();
	options.device = NODE;
	options.threads = 1;
	options.flags = number < STRICT_CLIENTS ? BRAZE_NO_FALLBACK : 0;
	MUST(!braze_model_load(arguments[1], &options, &model));
	common->ready[number] = true;
	while (!common->stop) {
		check_fresh_buffer(node);
		/* Or the jobs would be used up while the daemon starts. */
		if (!run_job(model, options.flags))
			sleep_ns(100 * MS);
	}
	braze_model_free(model);
	_exit(EXIT_SUCCESS);
}

static _Noreturn void be_the_hog(void)
{
	struct hog hog;

	cgroup_enter("tenant0");
	hog_fill(&hog);
	common->ready[CLIENTS] = true;
	for (; !common->stop; sleep_ns(10 * MS)) {
		hog_ask_for_more(&hog);
		common->refusals++;
	}
	_exit(EXIT_SUCCESS);
}

static void start_client(int number)
{
	common->ready[number] = false;
	clients[number] = seeded_fork();
	if (!clients[number])
		be_a_client(number);
	AWAIT(common->ready[number]);
}

static void start_daemon(void)
{
	AWAIT(!sysfs_number("engines"));
	daemon_pid = process_fork();
	if (!daemon_pid)
		MUST(!execvp(arguments[2], &arguments[2]));
	AWAIT(sysfs_number("engines"));
}

static bool kill_a_worker(void)
{
	const char *list = file_read(FORMAT("/proc/%d/task/%d/children", daemon_pid, daemon_pid));
	pid_t chosen = 0;
	char *rest;

	for (__u32 count = 1; *list; count++, list = rest + 1) {
		pid_t pid = (pid_t)strtol(list, &rest, 10);

		if (one_in(count))
			chosen = pid;
	}
	return chosen && !kill(chosen, SIGKILL);
}

static void strike(enum victim victim)
{
	int number = (int)below(CLIENTS);

	if (victim == WORKER) {
		AWAIT(kill_a_worker());
	} else if (victim == CLIENT) {
		MUST(process_kill(clients[number]));
		start_client(number);
	} else {
		MUST(process_kill(daemon_pid));
		start_daemon();
	}
	kills[victim]++;
}

static __u64 jobs_ended(void)
{
	return common->on_gpu + common->on_cpu + common->errors;
}

static void await_jobs(__u64 count)
{
	for (__u64 target = jobs_ended() + count, seen; (seen = jobs_ended()) < target;) {
		sleep_ns(below(20 * MS));
		AWAIT(jobs_ended() > seen);
	}
}

/* Gives the sorted ids of the jobs in all the traced events of a kind. */
static size_t traced_jobs(const char *event, __u64 **ids)
{
	size_t most = file_number(TRACING "/trace", "entries-written: "), count = 0;
	FILE *trace = fopen(TRACING "/trace", "re");
	char line[FORMAT_BYTES];

	MUST(most == file_number(TRACING "/trace", FORMAT("entries-written: %zu/", most)));
	*ids = calloc(most, sizeof(**ids));
	MUST(trace && *ids);
	while (fgets(line, sizeof(line), trace))
		if (strstr(line, event))
			(*ids)[count++] =
				strtoull(strstr(line, " job=") + strlen(" job="), NULL, 10);
	fclose(trace);
	sort(*ids, count);
	return count;
}

static bool each_job_ended_once(void)
{
	__u64 *submitted, *finished;
	size_t count = traced_jobs("braze_job_submit:", &submitted);
	bool once = count >= jobs_ended() && traced_jobs("braze_job_finish:", &finished) == count;

	for (size_t i = 0; once && i < count; i++)
		once = submitted[i] == finished[i] && (!i || finished[i] != finished[i - 1]);
	ksft_print_msg("the driver took %zu jobs\n", count);
	return once;
}

static pid_t set_scene(__u64 jobs)
{
	pid_t hog;

	common = shared_memory(sizeof(*common));
	file_change(TRACING "/buffer_size_kb", FORMAT("%llu", 1024 + jobs / 4), "1024");
	file_write(TRACING "/trace", "");
	file_change(TRACING "/events/braze/braze_job_submit/enable", "1", "0");
	file_change(TRACING "/events/braze/braze_job_finish/enable", "1", "0");
	for (int i = 0; i < CLIENTS / 2; i++)
		cgroup_create(FORMAT("tenant%d", i));
	hog = process_fork();
	if (!hog)
		be_the_hog();
	start_daemon();
	for (int i = 0; i < CLIENTS; i++)
		start_client(i);
	AWAIT(common->ready[CLIENTS]);
	return hog;
}

int main(int count, char **words)
{
	__u64 jobs = setting("BRAZE_CHAOS_JOBS", DEFAULT_JOBS);
	bool survived = true;
	pid_t hog;

	MUST(count >= 3);
	arguments = words;
	ksft_print_header();
	ksft_set_plan(4);
	chance_seed(setting("BRAZE_CHAOS_SEED", 1));
	hog = set_scene(jobs);

	for (enum victim victim = 0; victim < VICTIMS; victim++) {
		await_jobs(CLIENTS);
		strike(victim);
	}
	while (await_jobs(1 + below(2 * JOBS_PER_KILL)), jobs_ended() < jobs)
		strike(PICK(WORKER, WORKER, WORKER, CLIENT, CLIENT, DAEMON));

	common->stop = true;
	for (int i = 0; i < CLIENTS; i++)
		survived &= !process_reap(clients[i]);
	ksft_test_result(survived,
			 "each job is right or says why not, and fresh buffers are zero\n");
	ksft_test_result(common->on_gpu && common->on_cpu && common->errors,
			 "jobs ran on the GPU, fell back and failed\n");
	ksft_test_result(!process_reap(hog) && common->refusals,
			 "only the client at its limits is refused\n");
	MUST(process_kill(daemon_pid));
	AWAIT(!sysfs_number("jobs"));
	ksft_test_result(each_job_ended_once(), "each job ends exactly once\n");
	ksft_print_msg("%llu jobs on the GPU, %llu on the CPU, %llu errors; %llu fresh buffers\n",
		       common->on_gpu, common->on_cpu, common->errors, common->fresh_buffers);
	ksft_print_msg("killed %llu workers, %llu clients and %llu daemons\n", kills[WORKER],
		       kills[CLIENT], kills[DAEMON]);
	system_restore();
	ksft_finished();
}
