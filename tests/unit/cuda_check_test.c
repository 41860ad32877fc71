// SPDX-License-Identifier: MIT
/*
 * Faults are planted in a fast form's source, on its way to NVRTC. The check must bar the form and
 * say so, and the run must be right all the same. Each run is a process of its own.
 */
#include <braze/cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/cuda/nvidia.h"
#include "runtime/model/model.h"
#include "tests/unit/fixture.h"
#include "tests/unit/gpu_fixture.h"

#define ROWS 70
#define DEPTH 104
#define COLUMNS 72
#define START "BZ_DYNAMIC_SHARED(shared);"
#define WITHOUT "ran on the GPU, but without the mma64 form of k0_cast_contract_neg: "

static const char graph[] = "braze-graph 1\n"
			    "input x: float16[70, 104]\n"
			    "input w: float16[104, 72]\n"
			    "%a: float32[70, 104] = cast %x\n"
			    "%b: float32[104, 72] = cast %w\n"
			    "%sums: float32[70, 72] = contract %a, %b\n"
			    "%y: float32[70, 72] = neg %sums\n"
			    "output y = %y\n";

static const struct stand_in_counts *counts;
static struct fixture *fixture;
static struct bz_nvrtc true_nvrtc;
static struct bz_cuda_driver true_driver;

/* Each `original` in a source is replaced, unless that is NULL. */
static struct plant {
	const char *original, *replacement;
	enum {
		LAUNCHES,
		EXITS,
		LACKS_MEMORY,
		IS_WORKER,
	} twist;
} plant;

static nvrtcResult create_program(nvrtcProgram *program, const char *source, const char *name,
				  int count, const char *const *headers, const char *const *names)
{
	struct bz_text text = { .arena = &fixture->arena };

	for (const char *at; plant.original && (at = strstr(source, plant.original));) {
		bz_text_printf(&text, "%.*s%s", (int)(at - source), source, plant.replacement);
		source = at + strlen(plant.original);
	}
	bz_text_printf(&text, "%s", source);
	return true_nvrtc.nvrtcCreateProgram(program, bz_text_string(&text), name, count, headers,
					     names);
}

/* Only a fast form has dynamic shared memory. */
static CUresult exit_at_fast_form(CUfunction function, unsigned int x, unsigned int y,
				  unsigned int z, unsigned int threads_x, unsigned int threads_y,
				  unsigned int threads_z, unsigned int shared_bytes,
				  CUstream stream, void **parameters, void **extra)
{
	if (shared_bytes)
		_exit(EXIT_FAILURE);
	return true_driver.cuLaunchKernel(function, x, y, z, threads_x, threads_y, threads_z, 0,
					  stream, parameters, extra);
}

/* Only the check, with its guard bands, needs this much. */
static CUresult allocate_little(CUdeviceptr *address, size_t size)
{
	return size > 256 << 10 ? CUDA_ERROR_OUT_OF_MEMORY :
				  true_driver.cuMemAlloc_v2(address, size);
}

static struct braze_error *intercept(void)
{
	int release;
	struct braze_error *error = bz_load_driver(&release) ?: bz_load_nvrtc(release);

	true_nvrtc = bz_nvrtc;
	true_driver = bz_cuda;
	bz_nvrtc.nvrtcCreateProgram = create_program;
	if (plant.twist == EXITS)
		bz_cuda.cuLaunchKernel = exit_at_fast_form;
	if (plant.twist == LACKS_MEMORY)
		bz_cuda.cuMemAlloc_v2 = allocate_little;
	return error;
}

/* These are 0, 1, 2 and 3 as float16. */
static const uint16_t halves[] = { 0, 0x3c00, 0x4000, 0x4200 };

static int element(int number)
{
	return number * number % 11 % 4;
}

static bool is_right(const float *y)
{
	for (int i = 0; i < ROWS * COLUMNS; i++) {
		int sum = 0;

		for (int k = 0; k < DEPTH; k++)
			sum -= element(i / COLUMNS * DEPTH + k) *
			       element(k * COLUMNS + i % COLUMNS);
		if (y[i] != (float)sum)
			return false;
	}
	return true;
}

/* Returns the error, or else the placement of the second run and the choices. */
static const char *run_twice(void)
{
	static uint16_t data[DEPTH * COLUMNS];
	struct braze_tensor inputs[] = {
		{ "x", data, .dtype = BRAZE_FLOAT16, .rank = 2, .shape = { ROWS, DEPTH } },
		{ "w", data, .dtype = BRAZE_FLOAT16, .rank = 2, .shape = { DEPTH, COLUMNS } },
	};
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_error *error = intercept();
	struct braze_model *model;
	struct braze_tensor y;
	char *choices;

	for (size_t i = 0; i < BZ_COUNT_OF(data); i++)
		data[i] = halves[element((int)i)];
	options.device = "cuda";
	error = error ?: braze_model_load_memory(graph, strlen(graph), &options, &model);
	if (!error && plant.twist == IS_WORKER) {
		bz_cuda_set_policy(model->site.device->backend, (struct bz_cuda_policy){ 0 });
		error = braze_model_load_memory(graph, strlen(graph), &options, &model);
		bz_nvrtc.nvrtcCreateProgram = NULL;
		setenv("BRAZE_CACHE_DIR", "", true);
	}
	for (int run = 0; run < 2 && !error; run++) {
		error = braze_model_run(model, inputs, BZ_COUNT_OF(inputs), &y, 1);
		if (!error && !is_right(y.data))
			return "the result is wrong";
	}
	error = error ?: braze_cuda_list_choices(model, &choices);
	return error ? braze_error_message(error) :
		       bz_format(&fixture->arena, "%s\n%s",
				 braze_model_placement(model)->description, choices);
}

/* Returns what run_twice() gave in a child, or nothing if that ended early. */
static const char *outcome_of(struct plant planted)
{
	char *outcome = bz_alloc(&fixture->arena, 1024, 1);
	int ends[2];
	pid_t child;

	plant = planted;
	assert_int_equal(pipe(ends), 0);
	child = fork();
	if (!child)
		_exit(dprintf(ends[1], "%s", run_twice()) < 0);
	close(ends[1]);
	assert_int_equal(waitpid(child, NULL, 0), child);
	assert_true(read(ends[0], outcome, 1023) >= 0);
	close(ends[0]);
	return outcome;
}

static void expect_text(const char *outcome, const char *part)
{
	if (!strstr(outcome, part))
		fail_msg("\"%s\" lacks \"%s\"", outcome, part);
}

/* A later process, in which nothing is planted, must not use the form either. */
static void expect_barred(struct plant planted, const char *reason)
{
	for (int process = 0; process < 2; process++) {
		const char *outcome = outcome_of(process ? (struct plant){ 0 } : planted);

		expect_text(outcome, WITHOUT);
		expect_text(outcome, reason);
		expect_text(outcome, "runs as plain");
	}
}

static int set_up(void **state)
{
	int result = fixture_set_up(state);

	fixture = *state;
	return result;
}

static void a_sound_form_is_checked_once(void **state)
{
	(void)state;
	expect_text(
		outcome_of((struct plant){ 0 }),
		"GPU\nk0_cast_contract_neg, at 4 plain blocks, runs as mma64; it passed its check\n");
	expect_text(outcome_of((struct plant){ 0 }), "runs as mma64; the code cache says so\n");
}

static void a_wrong_fragment_layout(void **state)
{
	(void)state;
	expect_barred((struct plant){ .original = "bz_ldmatrix_trans(v", "bz_ldmatrix(v" },
		      "results differ from the plain form's");
}

static void a_missing_wait(void **state)
{
	(void)state;
	if (!counts) {
		print_message("SKIPPED on a real GPU, the copies may happen to be in time\n");
		skip();
	}
	expect_barred((struct plant){ .original = "bz_wait_copies(1);", "" },
		      "results differ from the plain form's");
}

static void an_overrun(void **state)
{
	(void)state;
	expect_barred((struct plant){ .original = START, START "buffer2[70 * 72] = 0;" },
		      "it wrote outside its buffers");
}

#define ROUNDING_MMA                                                  \
	"[](float &c, auto &&...rest) { bz_mma_float16(c, rest...); " \
	"c = bz_from_float16(bz_to_float16(c)); }(v"

/* Some sums are kept in float16. Small integers survive that, so random operands must show it. */
static void a_loss_of_precision(void **state)
{
	(void)state;
	expect_barred((struct plant){ .original = "bz_mma_float16(v", ROUNDING_MMA },
		      "results differ from the plain form's");
}

static void a_form_that_does_not_compile(void **state)
{
	(void)state;
	expect_barred((struct plant){ .original = START, "nonsense;" }, "NVRTC cannot compile");
}

static void a_fault_bars_the_form_for_later_processes(void **state)
{
	(void)state;
	expect_text(
		outcome_of((struct plant){ .original = START, START "*(volatile int *)16 = 0;" }),
		"checking the forms of k0_cast_contract_neg: cannot run a check");
	expect_text(outcome_of((struct plant){ 0 }), WITHOUT "it faulted during its check");
}

static void so_does_the_end_of_the_process(void **state)
{
	(void)state;
	assert_string_equal(outcome_of((struct plant){ .twist = EXITS }), "");
	expect_text(outcome_of((struct plant){ 0 }), WITHOUT "a process ended during its check");
}

static void a_lack_of_memory_only_puts_the_check_off(void **state)
{
	(void)state;
	expect_text(outcome_of((struct plant){ .twist = LACKS_MEMORY }),
		    "there is no memory to check them");
	expect_text(outcome_of((struct plant){ 0 }), "runs as mma64; it passed its check");
}

/* A worker holds the GPU during a job, so it must not compile then. */
static void a_worker_compiles_forms_on_loading(void **state)
{
	(void)state;
	expect_text(outcome_of((struct plant){ START, "nonsense;", IS_WORKER }),
		    WITHOUT "NVRTC cannot compile");
	expect_text(outcome_of((struct plant){ .twist = IS_WORKER }),
		    "runs as mma64; it passed its check");
}

#define check_test(function) cmocka_unit_test_setup_teardown(function, set_up, fixture_tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		check_test(a_sound_form_is_checked_once),
		check_test(a_wrong_fragment_layout),
		check_test(a_missing_wait),
		check_test(an_overrun),
		check_test(a_loss_of_precision),
		check_test(a_form_that_does_not_compile),
		check_test(a_fault_bars_the_form_for_later_processes),
		check_test(so_does_the_end_of_the_process),
		check_test(a_lack_of_memory_only_puts_the_check_off),
		check_test(a_worker_compiles_forms_on_loading),
	};

	counts = use_test_gpu();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
