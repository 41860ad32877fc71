// SPDX-License-Identifier: MIT
/* The runtime on a node that has the test GPU, which lies in the working folder. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/vm/e2e/support/models.h"

/* Enough for the two streams to round differently somewhere, so the bits tell which one ran. */
#define COUNT 33

static struct gpu {
	pid_t daemon;
	FILE *log;
} gpu;

/* The model under test, and the same in-process with each stream's code. */
static struct braze_model *model, *as_gpu, *as_cpu;

static void expect_in_log(const char *expected)
{
	char line[64];

	assert_true(gpu.log && fgets(line, sizeof(line), gpu.log));
	assert_string_equal(line, expected);
}

static void start_gpu(const char *mode)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	gpu.daemon = fork();
	assert_true(gpu.daemon >= 0);
	if (!gpu.daemon) {
		dup2(ends[1], STDOUT_FILENO);
		execl("./test-gpu", "test-gpu", NODE, mode, NULL);
		_exit(EXIT_FAILURE);
	}
	close(ends[1]);
	gpu.log = fdopen(ends[0], "r");
	expect_in_log("ready\n");
}

/* The log ends once the driver has killed the workers too. */
static void stop_gpu(void)
{
	if (gpu.daemon <= 0)
		return;
	kill(gpu.daemon, SIGKILL);
	waitpid(gpu.daemon, NULL, 0);
	while (fgetc(gpu.log) != EOF && !ferror(gpu.log))
		;
	fclose(gpu.log);
	gpu.daemon = 0;
}

static void load_models(const char *program, uint64_t flags)
{
	model = load(program, .device = "auto", .flags = flags);
	as_gpu = load(program, .device = "cpu:baseline");
	as_cpu = load(program, .device = "cpu:avx2");
}

static int clean_up(void **state)
{
	(void)state;
	braze_model_free(model);
	braze_model_free(as_gpu);
	braze_model_free(as_cpu);
	model = as_gpu = as_cpu = NULL;
	stop_gpu();
	return 0;
}

static void expect_run_on_gpu(int64_t count)
{
	assert_true(agree(model, as_gpu, count));
	expect_placement(model, "ran on the GPU");
	assert_true(braze_model_placement(model)->on_gpu);
}

static void expect_fallback(const char *reason)
{
	assert_true(agree(model, as_cpu, COUNT));
	assert_false(braze_model_placement(model)->on_gpu);
	assert_string_equal(braze_model_placement(model)->reason, reason);
}

static void auto_runs_the_gpus_own_code(void **state)
{
	(void)state;
	start_gpu("whole");
	load_models(ENCODER, BRAZE_NO_FALLBACK);
	assert_string_equal(braze_model_device(model), NODE);
	assert_false(agree(as_gpu, as_cpu, COUNT));
	expect_run_on_gpu(COUNT);
	expect_run_on_gpu(700);
	expect_failure(error_of_run(model, 9, -6), BRAZE_ERROR_INDEX, "node words: index -6");
	expect_run_on_gpu(2);
}

static void a_job_runs_in_slices(void **state)
{
	(void)state;
	start_gpu("slices");
	load_models(TAPPED_ENCODER, 0);
	expect_run_on_gpu(COUNT);
	expect_in_log("yielded at 1\n");
	expect_in_log("yielded at 2\n");
}

static void a_dead_workers_job_is_replayed(void **state)
{
	(void)state;
	start_gpu("die");
	load_models(ENCODER, 0);
	expect_fallback("the GPU worker died");
	expect_in_log("yielded at 1\n");
}

static void so_is_one_that_reads_its_own_output(void **state)
{
	(void)state;
	start_gpu("die");
	load_models(TAPPED_ENCODER, 0);
	expect_fallback("the GPU worker died");
}

static void a_hung_workers_job_is_replayed(void **state)
{
	(void)state;
	start_gpu("hang");
	load_models(ENCODER, 0);
	expect_fallback("the GPU worker ran past its time limit");
	expect_in_log("yielded at 1\n");
}

static void without_fallback_the_job_fails_with_its_reason(void **state)
{
	const char *const programs[] = { ENCODER, TAPPED_ENCODER };

	for (size_t i = 0; i < BZ_COUNT_OF(programs); i++) {
		start_gpu("die");
		load_models(programs[i], BRAZE_NO_FALLBACK);
		expect_failure(error_of_run(model, COUNT, 0), BRAZE_ERROR_DEVICE,
			       NODE ": the GPU worker died, and fallback is forbidden");
		clean_up(state);
	}
}

static void a_model_outlives_the_daemon(void **state)
{
	(void)state;
	start_gpu("whole");
	load_models(ENCODER, 0);
	expect_run_on_gpu(COUNT);
	stop_gpu();
	expect_fallback("there is no GPU");
	start_gpu("whole");
	expect_run_on_gpu(COUNT);
}

static void a_late_gpu_that_is_not_for_cuda_declines(void **state)
{
	(void)state;
	model = load(ENCODER, .device = NODE);
	as_cpu = load(ENCODER, .device = "cpu:avx2");
	start_gpu("whole");
	expect_fallback("the GPU worker could not run the job");
}

static bool runs_on_gpu(void *context)
{
	(void)context;
	return agree(model, as_gpu, COUNT + 1) && braze_model_placement(model)->on_gpu;
}

static void a_child_gets_a_worker_of_its_own(void **state)
{
	start_gpu("whole");
	load_models(ENCODER, 0);
	expect_run_on_gpu(COUNT);
	expect_in_child(runs_on_gpu, state);
	expect_run_on_gpu(COUNT + 2);
}

#define gpu_test(function) cmocka_unit_test_teardown(function, clean_up)

int main(void)
{
	const struct CMUnitTest tests[] = {
		gpu_test(auto_runs_the_gpus_own_code),
		gpu_test(a_job_runs_in_slices),
		gpu_test(a_dead_workers_job_is_replayed),
		gpu_test(so_is_one_that_reads_its_own_output),
		gpu_test(a_hung_workers_job_is_replayed),
		gpu_test(without_fallback_the_job_fails_with_its_reason),
		gpu_test(a_model_outlives_the_daemon),
		gpu_test(a_late_gpu_that_is_not_for_cuda_declines),
		gpu_test(a_child_gets_a_worker_of_its_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
