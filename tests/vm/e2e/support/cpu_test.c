// SPDX-License-Identifier: MIT
/* The runtime on a node that has no GPU. */
#include <braze/workers.h>
#include <fcntl.h>
#include <glob.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/vm/e2e/support/models.h"

#define CALLERS 6
#define RUNS 20

static struct braze_model *direct, *through_node;

/* What the process holds that the node's transport could leak. */
struct footprint {
	size_t threads, fds, node_mappings;
};

static size_t count_files(const char *pattern)
{
	glob_t found = { 0 };
	size_t count = glob(pattern, 0, NULL, &found) ? 0 : found.gl_pathc;

	globfree(&found);
	return count;
}

static struct footprint footprint(void)
{
	struct footprint now = { count_files("/proc/self/task/*"), count_files("/proc/self/fd/*"),
				 0 };
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];

	while (maps && fgets(line, sizeof(line), maps))
		now.node_mappings += strstr(line, NODE) || strstr(line, "anon_inode");
	if (maps)
		fclose(maps);
	return now;
}

/* A thread that has been joined lingers in /proc for a moment. */
static bool returns_to(struct footprint before)
{
	for (int tries = 0; tries < 200; tries++) {
		struct footprint now = footprint();

		if (!memcmp(&now, &before, sizeof(now)))
			return true;
		usleep(10000);
	}
	return false;
}

static int load_models(void **state)
{
	static struct footprint before;

	before = footprint();
	*state = &before;
	direct = load(ENCODER, .device = "cpu", .threads = 2);
	through_node = load(ENCODER, .device = NODE, .threads = 2);
	return 0;
}

static int free_models(void **state)
{
	braze_model_free(direct);
	braze_model_free(through_node);
	return !returns_to(*(struct footprint *)*state);
}

static void every_size_gives_the_same_bits(void **state)
{
	static const int64_t counts[] = { 0, 3, 1, 700, 900, 0, 2048, 17 };

	(void)state;
	assert_string_equal(braze_model_device(through_node), NODE);
	assert_null(braze_model_placement(through_node));
	for (size_t i = 0; i < BZ_COUNT_OF(counts); i++)
		assert_true(agree(through_node, direct, counts[i]));
	expect_placement(through_node, "ran on the CPU: there is no GPU");

	/* They are the tensors on both sides, two segments and the code: none of an older size. */
	assert_int_equal(footprint().node_mappings, 7);
}

static void a_bad_index_names_its_node_and_passes(void **state)
{
	(void)state;
	expect_failure(error_of_run(through_node, 9, 5), BRAZE_ERROR_INDEX,
		       "node words: index 5 is out of range [-5, 4]");
	assert_true(agree(through_node, direct, 9));
}

static void forbidden_fallback_says_why(void **state)
{
	struct braze_model *model = load(ENCODER, .device = NODE, .flags = BRAZE_NO_FALLBACK);

	(void)state;
	for (int i = 0; i < 2; i++)
		expect_failure(error_of_run(model, 3, 0), BRAZE_ERROR_DEVICE,
			       NODE ": there is no GPU, and fallback is forbidden");
	braze_model_free(model);
}

static void a_workers_failure_reaches_the_caller(void **state)
{
	struct braze_model *model = load("greedy.bzp", .device = NODE);

	(void)state;
	expect_failure(error_of_run(model, 12, 0), BRAZE_ERROR_MEMORY,
		       "bytes for intermediate results");
	expect_success(error_of_run(model, 0, 0));
	braze_model_free(model);
}

/* The model has one worker, so its next run shows that the job has really ended. */
static void a_deadline_cancels_the_job(void **state)
{
	struct braze_model *model = load("slow.bzp", .device = NODE);

	(void)state;
	braze_use_watch(&(struct braze_watch){ .deadline_ns = bz_nanoseconds() + 500000000 });
	expect_failure(error_of_run(model, 12, 0), BRAZE_ERROR_DEADLINE, "the deadline has passed");
	braze_use_watch(NULL);
	expect_success(error_of_run(model, 0, 0));
	braze_model_free(model);
}

static void a_priority_above_the_tenants_fails_the_load(void **state)
{
	struct braze_options options = { sizeof(options), NODE, .priority = "high" };
	struct braze_model *model;

	(void)state;
	expect_failure(braze_model_load(ENCODER, &options, &model), BRAZE_ERROR_DEVICE,
		       "the priority is above the highest");
}

static void auto_waits_for_a_gpu_on_the_node(void **state)
{
	struct braze_model *model = load(ENCODER, .device = "auto");

	(void)state;
	assert_string_equal(braze_model_device(model), NODE);
	braze_model_free(model);
}

static bool agree_often(int64_t first_count)
{
	for (int i = 0; i < RUNS; i++)
		if (!agree(through_node, direct, first_count + i))
			return false;
	return true;
}

static void *call(void *first_count)
{
	return agree_often(*(int64_t *)first_count) ? first_count : NULL;
}

static bool callers_agree(void *context)
{
	int64_t first_counts[CALLERS];
	pthread_t callers[CALLERS];
	int started = 0, agreed = 0;

	(void)context;
	for (; started < CALLERS; started++) {
		first_counts[started] = 1 + 7 * started;
		if (pthread_create(&callers[started], NULL, call, &first_counts[started]))
			break;
	}
	while (started--) {
		void *result;

		pthread_join(callers[started], &result);
		agreed += result != NULL;
	}
	return agreed == CALLERS;
}

static void threads_share_a_model(void **state)
{
	assert_true(callers_agree(state));
}

static bool inherits_nothing(void *before)
{
	return returns_to(*(struct footprint *)before);
}

static bool frees_unused(void *before)
{
	return !free_models(&before);
}

static bool runs_and_frees(void *before)
{
	return callers_agree(NULL) && frees_unused(before);
}

static void a_child_is_a_client_of_its_own(void **state)
{
	assert_true(agree(through_node, direct, 5));
	expect_in_child(inherits_nothing, *state);
	expect_in_child(frees_unused, *state);
	expect_in_child(runs_and_frees, *state);
	assert_true(agree(through_node, direct, 6));
}

static void a_fork_may_come_in_the_middle_of_a_run(void **state)
{
	int64_t first_count = 1000;
	pthread_t caller;
	void *result;

	assert_int_equal(pthread_create(&caller, NULL, call, &first_count), 0);
	for (int i = 0; i < 3; i++)
		expect_in_child(runs_and_frees, *state);
	pthread_join(caller, &result);
	assert_non_null(result);
}

static volatile sig_atomic_t interruptions;

static void count_interruption(int signal)
{
	(void)signal;
	interruptions++;
}

static void signals_do_not_fail_a_run(void **state)
{
	struct itimerval often = { { 0, 1000 }, { 0, 1000 } };
	bool agreed = true;

	(void)state;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = count_interruption }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	while (agreed && interruptions < 200)
		agreed = agree(through_node, direct, 2000);
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	assert_true(agreed);
}

static void workers_stop_and_leave_their_client_usable(void **state)
{
	int fd = open(NODE, O_RDWR | O_CLOEXEC);
	struct footprint before = footprint();
	struct braze_workers *workers;

	(void)state;
	expect_failure(braze_workers_start(fd, 0, 0, &workers), BRAZE_ERROR_ARGUMENT, "0 workers");
	expect_failure(braze_workers_start(-1, 1, 0, &workers), BRAZE_ERROR_DEVICE,
		       "cannot open a CPU worker: Bad file descriptor");
	for (int i = 0; i < 2; i++) {
		expect_success(braze_workers_start(fd, 3, 1, &workers));
		assert_int_equal(footprint().threads, before.threads + 3);
		expect_success(braze_workers_stop(workers));
		assert_true(returns_to(before));
	}
	close(fd);
}

#define model_test(function) cmocka_unit_test_setup_teardown(function, load_models, free_models)

int main(void)
{
	const struct CMUnitTest tests[] = {
		model_test(every_size_gives_the_same_bits),
		model_test(a_bad_index_names_its_node_and_passes),
		model_test(forbidden_fallback_says_why),
		model_test(a_workers_failure_reaches_the_caller),
		model_test(a_deadline_cancels_the_job),
		model_test(a_priority_above_the_tenants_fails_the_load),
		model_test(auto_waits_for_a_gpu_on_the_node),
		model_test(threads_share_a_model),
		model_test(a_child_is_a_client_of_its_own),
		model_test(a_fork_may_come_in_the_middle_of_a_run),
		model_test(signals_do_not_fail_a_run),
		cmocka_unit_test(workers_stop_and_leave_their_client_usable),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
