// SPDX-License-Identifier: MIT
/* The CUDA engine, on handwritten kernels. What only the stand-in can count is checked only there.
 */
#include <braze/types.h>
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/cuda/nvidia.h"
#include "runtime/program/cache.h"
#include "tests/unit/cuda_code.h"
#include "tests/unit/fixture.h"
#include "tests/unit/gpu_fixture.h"

#define ELEMENTS 256
#define BYTES (ELEMENTS * sizeof(float))
#define PLAIN ((struct bz_cuda_kernel){ 0 })
#define WITHOUT "ran on the GPU, but without "
#define INCREMENT "if (i < n) a[i] += 1;"

#define expect_count(field, change)                                             \
	do {                                                                    \
		if (counts)                                                     \
			assert_int_equal(counts->field - before.field, change); \
	} while (0)

static const struct stand_in_counts *counts;
static struct stand_in_counts before;
static struct fixture *fixture;
static struct bz_backend *backend;
static struct bz_engine *engine;
static struct bz_stream *stream;
static struct bz_buffer buffers[CUDA_CODE_BUFFERS];

/* Tests make NVIDIA's calls fail through braze's tables, which works on a real GPU too. */
static struct bz_cuda_driver true_driver;
static struct bz_blas true_blas;

static int set_up(void **state)
{
	if (fixture_set_up(state))
		return -1;
	fixture = *state;
	if (counts)
		before = *counts;
	expect_success(bz_cuda_backend_open(0, bz_nvrtc_compile,
					    (void *)bz_cache_open(&fixture->arena), &backend));
	for (size_t i = 0; i < CUDA_CODE_BUFFERS; i++)
		expect_success(backend->reserve(backend, &buffers[i], BYTES, "a test"));
	true_driver = bz_cuda;
	true_blas = bz_blas;
	return 0;
}

static void unload(void)
{
	if (stream)
		stream->close(stream);
	if (engine)
		engine->close(engine);
	stream = NULL;
	engine = NULL;
}

static int tear_down(void **state)
{
	bz_cuda = true_driver;
	bz_blas = true_blas;
	unload();
	for (size_t i = 0; i < CUDA_CODE_BUFFERS; i++)
		backend->release(backend, &buffers[i]);
	backend->close(backend);
	expect_count(objects, 0);
	return fixture_tear_down(state);
}

static struct braze_error *load(struct bz_cuda_kernel kernel, const char *body)
{
	struct braze_error *error;

	unload();
	error = backend->load(backend, cuda_code(&fixture->arena, kernel, body), &engine);
	return error ?: engine->open_stream(engine, &stream);
}

static struct bz_dispatch dispatch_of(const int64_t *sizes, size_t size_count)
{
	static void *addresses[CUDA_CODE_BUFFERS];

	for (size_t i = 0; i < CUDA_CODE_BUFFERS; i++)
		addresses[i] = buffers[i].data;
	return (struct bz_dispatch){ .tasks = ELEMENTS / CUDA_CODE_THREADS,
				     .grain = 1,
				     .buffers = addresses,
				     .sizes = sizes,
				     .buffer_count = CUDA_CODE_BUFFERS,
				     .size_count = size_count };
}

static struct braze_error *issue(struct bz_dispatch dispatch)
{
	return stream->dispatch(stream, &dispatch, &(struct braze_cmd_fault){ 0 });
}

static void launch(int64_t n, int times)
{
	for (int i = 0; i < times; i++)
		expect_success(issue(dispatch_of(&n, 1)));
}

static struct bz_buffer host(void *data, size_t size)
{
	return (struct bz_buffer){ data, size, false };
}

static struct braze_cmd_fault finish(void)
{
	struct braze_cmd_fault fault = { 0 };

	expect_success(stream->finish(stream, &fault));
	return fault;
}

/* Element i becomes i modulo @period. */
static void fill(size_t buffer, int period)
{
	float values[ELEMENTS];

	for (int i = 0; i < ELEMENTS; i++)
		values[i] = (float)(i % period);
	expect_success(stream->copy(stream, buffers[buffer], host(values, BYTES)));
	finish();
}

static const float *read_back(size_t buffer)
{
	static float values[ELEMENTS];

	expect_success(stream->copy(stream, host(values, BYTES), buffers[buffer]));
	assert_int_equal(finish().check, 0);
	return values;
}

static void expect_placement(const char *description)
{
	assert_string_equal(bz_cuda_stream_take_placement(stream)->description, description);
}

static void warps_and_blocks_cooperate(void **state)
{
	(void)state;
	expect_success(load(PLAIN, "__shared__ float sums[2];\n"
				   "float x = a[i];\n"
				   "for (int bit = 16; bit; bit /= 2)\n"
				   "	x += __shfl_xor_sync(0xffffffff, x, bit);\n"
				   "if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = x;\n"
				   "__syncthreads();\n"
				   "b[i] = sums[0] + sums[1];"));
	fill(0, ELEMENTS);
	launch(0, 1);
	assert_true(read_back(1)[0] == 63 * 32);
	assert_true(read_back(1)[ELEMENTS - 1] == 63 * 32 + 192 * 64);
}

static void recurring_launches_become_a_graph(void **state)
{
	(void)state;
	expect_success(load(PLAIN, INCREMENT));
	fill(0, 1);
	for (int round = 1; round <= 3; round++) {
		launch(ELEMENTS, 4);
		assert_true(read_back(0)[ELEMENTS - 1] == (float)(4 * round));
	}
	expect_count(kernel_launches, 4);
	expect_count(graph_launches, 2);

	launch(1, 4);
	assert_true(read_back(0)[0] == 16 && read_back(0)[1] == 12);
	expect_count(graph_launches, 3);
	expect_count(node_updates, 4);

	launch(1, 3);
	launch(2, 1);
	assert_true(read_back(0)[0] == 20 && read_back(0)[1] == 13);
	expect_count(node_updates, 5);
	expect_count(captures, 0);
	expect_placement("ran on the GPU");
}

static CUresult refuse_graph(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
	(void)executable, (void)graph, (void)flags;
	return CUDA_ERROR_OUT_OF_MEMORY;
}

static void a_graph_that_cannot_be_made_is_reported_in_each_run(void **state)
{
	(void)state;
	expect_success(load(PLAIN, INCREMENT));
	fill(0, 1);
	bz_cuda.cuGraphInstantiateWithFlags = refuse_graph;
	for (int round = 1; round <= 3; round++) {
		launch(ELEMENTS, 4);
		assert_true(read_back(0)[0] == (float)(4 * round));
		expect_placement(round == 1 ? "ran on the GPU" :
					      WITHOUT "a CUDA graph: making it gave CUDA error 2");
	}
	launch(ELEMENTS, 1);
	finish();
	expect_placement("ran on the GPU");
}

static void old_graphs_make_way(void **state)
{
	(void)state;
	expect_success(load(PLAIN, INCREMENT));
	fill(0, 1);
	for (int round = 0; round < 200; round++) {
		struct bz_dispatch dispatch = dispatch_of(&(int64_t){ 1 + round / 2 }, 1);

		dispatch.command = round / 2;
		for (int i = 0; i < 3; i++)
			expect_success(issue(dispatch));
		finish();
	}
	assert_true(read_back(0)[0] == 600 && read_back(0)[99] == 6);
	expect_count(graph_launches, 100);
}

static void a_bad_index_is_reported_once(void **state)
{
	struct bz_dispatch dispatch = dispatch_of(&(int64_t){ 70 }, 1);
	struct braze_cmd_fault fault;

	(void)state;
	expect_success(load(PLAIN, "if (i == n) *fault = { command, 2, i, 9 };"));
	dispatch.command = 5;
	expect_success(issue(dispatch));
	fault = finish();
	assert_true(fault.command == 5 && fault.check == 2 && fault.index == 70);
	launch(-1, 1);
	assert_int_equal(finish().check, 0);
}

static void copy_there_and_back(bool pinned)
{
	size_t size = (9 << 20) + 3;
	char *first = bz_alloc_pages(&fixture->arena, 3 * size), *second = first + size;
	struct bz_buffer memory = { 0 };

	for (size_t i = 0; i < size; i++)
		first[i] = (char)(i % 251);
	expect_success(backend->reserve(backend, &memory, size, "a test"));
	assert_true(!pinned || backend->pin(backend, first, 3 * size));
	expect_success(stream->copy(stream, memory, host(first, size)));
	expect_success(stream->copy(stream, host(second, size), memory));
	expect_success(
		stream->copy(stream, bz_buffer_part(memory, 0, 8), host(second + size - 8, 8)));
	expect_success(stream->copy(stream, host(second + size, size), memory));
	finish();
	assert_memory_equal(second, first, size);
	assert_memory_equal(second + size, first + size - 8, 8);
	if (pinned)
		backend->unpin(backend, first);
	backend->release(backend, &memory);
}

static void copies_keep_their_order_pinned_or_not(void **state)
{
	(void)state;
	expect_success(load(PLAIN, ""));
	copy_there_and_back(true);
	expect_count(waits, 2); /* to open the stream, and to finish */
	copy_there_and_back(false);
	expect_count(pageable_copies, 0);
}

static void the_clock_runs_ahead_once_it_has_measured(void **state)
{
	struct bz_dispatch dispatch = dispatch_of(&(int64_t){ ELEMENTS }, 1);
	int64_t times[5];

	(void)state;
	expect_success(load(PLAIN, INCREMENT));
	fill(0, 1);
	dispatch.timed = true;
	for (size_t i = 0; i < BZ_COUNT_OF(times); i++) {
		expect_success(issue(dispatch));
		times[i] = stream->clock(stream);
	}
	expect_count(kernel_launches, 2);
	assert_true(times[3] > times[2] && times[4] - times[3] == times[3] - times[2]);
	assert_true(read_back(0)[0] == 5);
}

/* For 2 batches: c[3, 4] = a[3, 5] × b[5, 4] + d[4]. Its own source only marks that it ran. */
static void load_matmul(uint32_t flags, bool column_major, bool misaligned_bias)
{
	struct bz_cuda_kernel kernel = { .flags = BZ_CUDA_HAS_GEMM | BZ_CUDA_HAS_BIAS | flags };

	kernel.gemm = (struct bz_gemm){ .rows = 2, .columns = 3, .depth = 4, .batches = 1 };
	kernel.gemm.matrices[0] = (struct bz_gemm_matrix){ 0, BRAZE_FLOAT32, 0, 8, 5, 7 };
	kernel.gemm.matrices[1] =
		(struct bz_gemm_matrix){ 1, BRAZE_FLOAT32, column_major, 0, 5, 0 };
	kernel.gemm.matrices[2] = (struct bz_gemm_matrix){ 2, BRAZE_FLOAT32, 0, 0, 3, 6 };
	kernel.gemm.matrices[3] =
		(struct bz_gemm_matrix){ 3, BRAZE_FLOAT32, 0, misaligned_bias ? 8 : 0, 0, 0 };
	expect_success(load(kernel, "c[i] = -1;"));
	for (size_t i = 0; i < CUDA_CODE_BUFFERS; i++)
		fill(i, 7 + (int)i);
}

static const float *run_matmul(int64_t depth, int times)
{
	const int64_t sizes[] = { 0, 2, 3, 4, depth, 5, 12, 16, 1 };

	for (int i = 0; i < times; i++)
		expect_success(issue(dispatch_of(sizes, BZ_COUNT_OF(sizes))));
	return read_back(2);
}

static float multiply(uint32_t flags, bool column_major, int64_t depth)
{
	const float *result;

	load_matmul(flags, column_major, false);
	result = run_matmul(depth, 1);
	for (int i = 0; i < 24 && result[0] >= 0; i++) {
		int batch = i / 12, row = i / 4 % 3, column = i % 4, sum = column;

		for (int k = 0; k < depth; k++)
			sum += (1 + batch * 16 + row * 5 + k) % 7 *
			       ((column_major ? column * 5 + k : k * 5 + column) % 8);
		assert_true(result[i] == (float)sum);
	}
	return result[0];
}

static void products_go_to_the_library_if_it_can(void **state)
{
	(void)state;
	assert_true(multiply(0, false, 5) > 0);
	assert_true(multiply(0, true, 5) > 0);
	expect_count(tf32_products, 0);
	assert_true(multiply(BZ_CUDA_ALLOWS_TF32, false, 5) > 0);
	expect_count(tf32_products, 1);
	assert_true(multiply(0, false, 0) == -1);
	expect_count(products, 3);
	expect_placement("ran on the GPU");
}

/* Three launches become a graph in the second round, which the third replays. */
static void a_misaligned_bias_is_left_to_the_generated_kernel(void **state)
{
	(void)state;
	load_matmul(0, false, true);
	for (int round = 0; round < 3; round++) {
		assert_true(run_matmul(5, 3)[0] == -1);
		expect_placement(WITHOUT "cuBLASLt: a bias is not aligned to 16 bytes");
	}
	expect_count(graph_launches, 2);
}

static cublasStatus_t find_nothing(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
				   cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
				   cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
				   cublasLtMatmulPreference_t preference, int wanted,
				   cublasLtMatmulHeuristicResult_t *results, int *found)
{
	(void)handle, (void)operation, (void)a, (void)b, (void)c, (void)d;
	(void)preference, (void)wanted, (void)results;
	*found = 0;
	return CUBLAS_STATUS_SUCCESS;
}

static void a_matmul_with_no_algorithm_is_reported(void **state)
{
	(void)state;
	bz_blas.cublasLtMatmulAlgoGetHeuristic = find_nothing;
	assert_true(multiply(0, false, 5) == -1);
	expect_placement(WITHOUT "cuBLASLt: its heuristic gave status 15");
}

static void malformed_kernels_are_refused(void **state)
{
	static const struct {
		struct bz_cuda_kernel kernel;
		const char *complaint;
	} cases[] = {
		{ { .source_offset = 1 << 20 }, "kernel 0: its source is out of bounds" },
		{ { .flags = 1U << 20 }, "unknown flags" },
		{ { .size_count = 4090 }, "more parameters than CUDA allows" },
		{ { .flags = BZ_CUDA_HAS_GEMM }, "matrix product is malformed" },
		{ { .form_count = 1 }, "its fast forms are malformed" },
		{ { .threads = 2048 }, "test has 2048 threads" },
	};

	(void)state;
	for (size_t i = 0; i < BZ_COUNT_OF(cases); i++)
		expect_failure(load(cases[i].kernel, ""), BRAZE_ERROR_MODEL, cases[i].complaint);
	expect_failure(load((struct bz_cuda_kernel){ .name = "other" }, ""), BRAZE_ERROR_DEVICE,
		       "other: cannot find the function");
	expect_failure(load(PLAIN, "a[0] = undeclared;"), BRAZE_ERROR_MODEL, "undeclared");
}

static void dispatches_past_a_limit_are_refused(void **state)
{
	struct bz_dispatch dispatch = dispatch_of(&(int64_t){ 0 }, 1);

	(void)state;
	expect_success(load(PLAIN, INCREMENT));
	expect_failure(issue(dispatch_of(NULL, 0)), BRAZE_ERROR_MODEL, "4 buffers and 1 sizes");
	dispatch.tasks = (int64_t)INT32_MAX + 1;
	expect_failure(issue(dispatch), BRAZE_ERROR_UNSUPPORTED, "needs 2147483648 blocks");
	dispatch.tasks = 1;
	dispatch.buffers = (void *[]){ NULL, buffers[1].data + 4, NULL, NULL };
	expect_failure(issue(dispatch), BRAZE_ERROR_ARGUMENT, "range 1 does not start on");
	expect_failure(backend->reserve(backend, &buffers[0], (size_t)1 << 46, "too much"),
		       BRAZE_ERROR_MEMORY, "bytes for too much");
	assert_int_equal(finish().check, 0);
	expect_count(kernel_launches, 0);
}

static void errors_that_end_a_context_are_known(void **state)
{
	(void)state;
	expect_failure(bz_cuda_error(CUDA_ERROR_MPS_CLIENT_TERMINATED, "run"), BRAZE_ERROR_DEVICE,
		       "(CUDA error 810); this process cannot use the GPU again");
	expect_failure(bz_cuda_error(CUDA_ERROR_EXTERNAL_DEVICE, "run"), BRAZE_ERROR_DEVICE,
		       "(CUDA error 911); this process cannot use the GPU again");
	assert_false(bz_cuda_is_sticky(CUDA_ERROR_NOT_SUPPORTED));
}

static bool cannot_use_the_gpu(void *unused)
{
	struct braze_error *error = stream->finish(stream, &(struct braze_cmd_fault){ 0 });

	(void)unused;
	return error && strstr(braze_error_message(error), "forked");
}

static void a_forked_child_is_told_why_not(void **state)
{
	(void)state;
	expect_success(load(PLAIN, ""));
	expect_in_child(cannot_use_the_gpu, NULL);
}

#define engine_test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		engine_test(warps_and_blocks_cooperate),
		engine_test(recurring_launches_become_a_graph),
		engine_test(a_graph_that_cannot_be_made_is_reported_in_each_run),
		engine_test(old_graphs_make_way),
		engine_test(a_bad_index_is_reported_once),
		engine_test(copies_keep_their_order_pinned_or_not),
		engine_test(the_clock_runs_ahead_once_it_has_measured),
		engine_test(products_go_to_the_library_if_it_can),
		engine_test(a_misaligned_bias_is_left_to_the_generated_kernel),
		engine_test(a_matmul_with_no_algorithm_is_reported),
		engine_test(malformed_kernels_are_refused),
		engine_test(dispatches_past_a_limit_are_refused),
		engine_test(errors_that_end_a_context_are_known),
		engine_test(a_forked_child_is_told_why_not),
	};

	counts = use_test_gpu();
	load_blas();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
