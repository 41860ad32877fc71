// SPDX-License-Identifier: MIT
/* The stand-in must catch planted bugs, or passing on it would mean little. */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/worker/worker.h"
#include "tests/unit/fixture.h"
#include "tests/unit/gpu_fixture.h"
#include "tests/unit/work_script.h"

#define REVERSE(barrier) \
	"__shared__ float s[64]; s[threadIdx.x] = b[i];" barrier "a[i] = s[63 - threadIdx.x];"

static void exit_failing(void *context, struct braze_error *error)
{
	(void)context;
	(void)error;
	_exit(EXIT_FAILURE);
}

static bool leaves_ones(struct script *script)
{
	struct bz_library library = BZ_LIBRARY_INIT(NULL);

	script_add(script, DRM_BRAZE_WORK_RUN);
	if (bz_cuda_backend_open(0, bz_nvrtc_compile, NULL, &library.backend) ||
	    bz_worker_serve(&script->base, &library, exit_failing, NULL))
		return false;
	for (int i = 0; i < SCRIPT_ELEMENTS; i++)
		if (script->a[i] != 1)
			return false;
	return true;
}

/* In a child, for a fault ends the process's use of the GPU. */
static bool passes(struct fixture *fixture, const char *body)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(!leaves_ones(script_new(&fixture->arena, body)));
	assert_int_equal(waitpid(child, &status, 0), child);
	return !status;
}

static void a_missing_or_divergent_barrier(void **state)
{
	assert_true(passes(*state, REVERSE("__syncthreads();")));
	assert_false(passes(*state, REVERSE("")));
	assert_false(passes(*state, "a[i] = 1; if (threadIdx.x < 32) __syncthreads();"));
}

static void a_shuffle_with_a_lane_that_has_left(void **state)
{
	assert_true(passes(*state, "a[i] = __shfl_xor_sync(~0u, b[i], 1);"));
	assert_false(passes(*state, "a[i] = 1; if (i % 2) __shfl_xor_sync(~0u, b[i], 1);"));
}

static void a_misaligned_access(void **state)
{
	assert_true(passes(*state, "struct alignas(16) v { float x[4]; }; a[i] = ((v *)b)->x[0];"));
	assert_false(passes(*state,
			    "struct alignas(16) v { float x[4]; }; a[i] = ((v *)(b + 1))->x[0];"));
}

#define MMA \
	"float c0 = 1, c1 = 1, c2 = 1, c3 = 1; bz_mma_float16(c0, c1, c2, c3, 0, 0, 0, 0, 0, 0);"

static void a_matrix_instruction_without_a_whole_warp(void **state)
{
	assert_true(passes(*state, MMA "a[i] = c0;"));
	assert_false(passes(*state, "a[i] = 1; if (i % 32) { " MMA " }"));
}

static void matrix_rows_outside_shared_memory(void **state)
{
	assert_false(passes(*state, "a[i] = 1; unsigned int r; bz_ldmatrix(r, r, r, r, b);"));
	assert_false(passes(*state, "a[i] = 1; bz_copy_async(a, b, 16);"));
}

#ifdef __SANITIZE_ADDRESS__
static void an_overrun(void **state)
{
	assert_false(passes(*state, "a[i] = 1; volatile float x = b[i + 1];"));
	assert_false(passes(*state, "__shared__ float s[63]; a[i] = (s + 0)[threadIdx.x] = 1;"));
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_missing_or_divergent_barrier),
		fixture_test(a_shuffle_with_a_lane_that_has_left),
		fixture_test(a_misaligned_access),
		fixture_test(a_matrix_instruction_without_a_whole_warp),
		fixture_test(matrix_rows_outside_shared_memory),
#ifdef __SANITIZE_ADDRESS__
		fixture_test(an_overrun),
#endif
	};

	use_test_gpu();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
