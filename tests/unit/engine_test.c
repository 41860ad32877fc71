// SPDX-License-Identifier: MIT
/* The CPU engine, on code objects whose one kernel jumps to a C function. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <xmmintrin.h>

#include "firmware-stubs/cpu/engine.h"
#include "firmware-stubs/cpu/isa.h"
#include "tests/unit/fixture.h"
#include "tests/unit/jump_code.h"

#define TASKS 1000
#define THREADS 3
#define SCRATCH_BYTES 5000

static struct braze_cmd_fault run(bz_cpu_kernel_fn *kernel, double *results)
{
	struct jump_code object = jump_code_for(kernel);
	struct bz_dispatch dispatch = {
		.tasks = TASKS,
		.grain = 1,
		.scratch_bytes = SCRATCH_BYTES,
		.buffers = (void *[]){ results },
		.sizes = (int64_t[]){ 400 },
	};
	struct braze_cmd_fault fault = { 0 };
	struct bz_backend *backend;
	struct bz_engine *engine;
	struct bz_stream *stream;

	expect_success(bz_cpu_backend_open(THREADS, &backend));
	expect_success(
		backend->load(backend, (struct bz_span){ &object, sizeof(object) }, &engine));
	expect_success(engine->open_stream(engine, &stream));
	/* A second dispatch shows whether anything is left of the first. */
	for (int i = 0; i < 2; i++)
		expect_success(stream->dispatch(stream, &dispatch, &fault));
	stream->close(stream);
	engine->close(engine);
	backend->close(backend);
	return fault;
}

static void square_through_scratch(struct bz_cpu_call *call, int64_t begin, int64_t end)
{
	volatile double *scratch = call->scratch;
	size_t count = SCRATCH_BYTES / sizeof(double);

	for (int64_t task = begin; task < end; task++) {
		double *result = (double *)call->buffers[0] + task;

		for (size_t i = 0; i < count; i++)
			scratch[i] = (double)task;
		*result = call->routines[BZ_ROUTINE_POW](scratch[0], 2) + scratch[count - 1] +
			  (double)((uintptr_t)scratch % BZ_CACHE_LINE);
	}
}

static void threads_have_their_own_scratch(void **state)
{
	double results[TASKS];

	(void)state;
	assert_int_equal(run(square_through_scratch, results).check, 0);
	for (int task = 0; task < TASKS; task++)
		assert_true(results[task] == task * task + task);
}

/* Each task gets the number of tasks that its thread has run, itself included. */
static void count_in_the_memo(struct bz_cpu_call *call, int64_t begin, int64_t end)
{
	volatile int64_t *count = call->scratch;

	for (int64_t task = begin; task < end; task++) {
		*count = call->memo ? *count + 1 : 1;
		call->memo++;
		((double *)call->buffers[0])[task] = *count == call->memo ? (double)call->memo : 0;
	}
}

static void a_memo_lasts_as_long_as_the_dispatch(void **state)
{
	double results[TASKS];
	int first_calls = 0;

	(void)state;
	run(count_in_the_memo, results);
	for (int task = 0; task < TASKS; task++) {
		assert_true(results[task] > 0);
		first_calls += results[task] == 1;
	}
	assert_in_range(first_calls, 1, THREADS);
}

static void apply_routines(struct bz_cpu_call *call, int64_t begin, int64_t end)
{
	for (int64_t task = begin; task < end && task < BZ_ROUTINE_COUNT; task++)
		((double *)call->buffers[0])[task] = call->routines[task](2.5, 2);
}

static void routines_are_in_the_order_of_the_abi(void **state)
{
	const double expected[] = { exp(2.5), log(2.5), tanh(2.5), erf(2.5),
				    sin(2.5), cos(2.5), 6.25,	   0.5 };
	double results[BZ_ROUTINE_COUNT];

	(void)state;
	run(apply_routines, results);
	for (size_t i = 0; i < BZ_COUNT_OF(expected); i++)
		assert_true(fabs(results[i] - expected[i]) < 1e-12);
}

static void fail_from_a_task_on(struct bz_cpu_call *call, int64_t begin, int64_t end)
{
	if (end <= call->sizes[0])
		return;
	call->failed_check = 2;
	call->failed_index = BZ_MAX(begin, call->sizes[0]);
	call->failed_extent = 7;
}

static void the_first_fault_is_reported(void **state)
{
	(void)state;
	for (int i = 0; i < 20; i++) {
		struct braze_cmd_fault fault = run(fail_from_a_task_on, NULL);

		assert_int_equal(fault.check, 2);
		assert_int_equal(fault.index, 400);
		assert_int_equal(fault.extent, 7);
	}
}

static void read_float_mode(struct bz_cpu_call *call, int64_t begin, int64_t end)
{
	for (int64_t task = begin; task < end; task++)
		((double *)call->buffers[0])[task] =
			_MM_GET_FLUSH_ZERO_MODE() | _MM_GET_ROUNDING_MODE();
}

static void the_callers_float_mode_stays_outside(void **state)
{
	unsigned int usual = _mm_getcsr(), after;
	double results[TASKS];

	(void)state;
	_mm_setcsr(usual | _MM_FLUSH_ZERO_ON | _MM_ROUND_UP);
	run(read_float_mode, results);
	after = _MM_GET_FLUSH_ZERO_MODE() | _MM_GET_ROUNDING_MODE();
	_mm_setcsr(usual);
	assert_int_equal(after, _MM_FLUSH_ZERO_ON | _MM_ROUND_UP);
	for (int task = 0; task < TASKS; task++)
		assert_true(results[task] == 0);
}

static void count_writable_code(struct bz_cpu_call *call, int64_t begin, int64_t end)
{
	FILE *maps = begin ? NULL : fopen("/proc/self/maps", "re");
	double *count = call->buffers[0];
	char line[1024];

	(void)end;
	if (!maps)
		return;
	for (*count = 0; fgets(line, sizeof(line), maps);)
		*count += strstr(line, " rwx") != NULL;
	fclose(maps);
}

static void code_is_never_writable(void **state)
{
	double count = -1;

	(void)state;
	run(count_writable_code, &count);
	assert_true(count == 0);
}

static void foreign_code_is_refused(void **state)
{
	struct jump_code object = jump_code_for(NULL);
	struct bz_span code = { &object, sizeof(object) };
	struct bz_backend *backend;
	struct bz_engine *engine;

	(void)state;
	expect_success(bz_cpu_backend_open(1, &backend));
	object.kernel = (struct braze_code_kernel){ 65, 1 };
	expect_failure(backend->load(backend, code, &engine), BRAZE_ERROR_MODEL, "not aligned");
	snprintf(object.header.target, sizeof(object.header.target), "cpu:neon");
	expect_failure(backend->load(backend, code, &engine), BRAZE_ERROR_DEVICE, "cpu:neon");
	backend->close(backend);
}

static void detection_agrees_with_the_compilers(void **state)
{
	bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
		  __builtin_cpu_supports("bmi2");
	bool v4 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
		  __builtin_cpu_supports("avx512dq");

	(void)state;
	assert_true(bz_isa_available(BZ_ISA_BASELINE));
	assert_int_equal(bz_isa_available(BZ_ISA_AVX2), v3);
	assert_int_equal(bz_isa_available(BZ_ISA_AVX_VNNI),
			 v3 && __builtin_cpu_supports("avxvnni"));
	assert_int_equal(bz_isa_available(BZ_ISA_AVX512), v3 && v4);
	assert_int_equal(bz_isa_available(BZ_ISA_AVX512_VNNI),
			 v3 && v4 && __builtin_cpu_supports("avx512vnni"));
	assert_int_equal(bz_isa_available(BZ_ISA_AVX512_BF16),
			 bz_isa_available(BZ_ISA_AVX512_VNNI) &&
				 __builtin_cpu_supports("avx512bf16"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_have_their_own_scratch),
		cmocka_unit_test(a_memo_lasts_as_long_as_the_dispatch),
		cmocka_unit_test(routines_are_in_the_order_of_the_abi),
		cmocka_unit_test(the_first_fault_is_reported),
		cmocka_unit_test(the_callers_float_mode_stays_outside),
		cmocka_unit_test(code_is_never_writable),
		cmocka_unit_test(foreign_code_is_refused),
		cmocka_unit_test(detection_agrees_with_the_compilers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
