// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/check.h"

#include "base/text.h"
#include "firmware-stubs/cuda/samples.h"

/* A guard band lies on each side of a buffer. It reads as NaN, and nothing may write to it. */
#define GUARD_BYTES ((size_t)64 << 10)
#define FILLER 0xff

#define SCRATCH_ALIGN 256

/* An operand repeats after this many elements. It is a prime, so that no stride hides a mistake. */
#define PERIOD 65521

#define TIMING_SECONDS 0.01
#define MOST_TIMED_LAUNCHES 100

/* cuBLASLt sums in float32, and rounds no operand where it is a fast form's rival. */
static const struct bz_cuda_form library = { BZ_FORM_EXACT, .precision = BZ_FLOAT32_PRECISION };

struct bz_check {
	struct bz_arena *arena;
	struct bz_launcher launcher;
	struct bz_cuda_launch *launch; /* It has the scratch buffers' addresses. */
	const struct bz_cuda_kernel *kernel;
	const uint64_t *bytes; /* by buffer */
	struct bz_buffer scratch;
	CUevent start, end;
	char *expected[BZ_SAMPLE_KINDS][BZ_CUDA_FORM_BUFFERS];
	char *found; /* It has room for any written buffer with its guard bands. */
};

static void must(const struct bz_check *check, CUresult result)
{
	bz_raise_if(bz_cuda_check(check->launcher.engine->context, result, "run a check"));
}

static void release(void *argument)
{
	struct bz_check *check = argument;
	struct bz_backend *backend = &check->launcher.engine->context->base;

	bz_cuda.cuStreamSynchronize(check->launcher.stream);
	backend->release(backend, &check->scratch);
	if (check->start)
		bz_cuda.cuEventDestroy_v2(check->start);
	if (check->end)
		bz_cuda.cuEventDestroy_v2(check->end);
}

static bool is_written(const struct bz_check *check, size_t buffer)
{
	uint8_t role = check->kernel->buffers[buffer].role;

	return role == BZ_ROLE_RESULT || role == BZ_ROLE_WORKSPACE;
}

/* Returns the bytes that the scratch buffers take, and gives them their addresses from @base on. */
static size_t lay_out(struct bz_check *check, CUdeviceptr base)
{
	size_t end = SCRATCH_ALIGN;

	check->launcher.fault = base;
	for (size_t i = 0; i < check->kernel->buffer_count; i++) {
		if (check->kernel->buffers[i].role == BZ_ROLE_GIVEN)
			continue;
		check->launch->words[i] = base + end + GUARD_BYTES;
		end += bz_round_up(check->bytes[i] + 2 * GUARD_BYTES, SCRATCH_ALIGN);
	}
	return end;
}

/* A worker's quota that has no room for a check has refused nothing that the client asked for. */
static void reserve_scratch(struct bz_check *check)
{
	struct bz_backend *backend = &check->launcher.engine->context->base;
	bool was_refused = backend->budget && backend->budget->refused;
	struct braze_error *error =
		backend->reserve(backend, &check->scratch, lay_out(check, 0), "a check");

	if (backend->budget)
		backend->budget->refused = was_refused;
	bz_raise_if(error);
	lay_out(check, bz_cuda_address(check->scratch.data));
	must(check, bz_cuda.cuMemsetD8Async(bz_cuda_address(check->scratch.data), FILLER,
					    check->scratch.size, check->launcher.stream));
}

/* The host makes one period, and the GPU doubles that until the buffer is full. */
static void fill_operand(struct bz_check *check, size_t buffer, enum bz_sample_kind kind)
{
	enum braze_dtype dtype = check->kernel->buffers[buffer].dtype;
	size_t size = bz_dtypes[dtype].size, bytes = check->bytes[buffer];
	size_t done = BZ_MIN(bytes / size, PERIOD) * size;
	CUdeviceptr address = check->launch->words[buffer];
	CUstream stream = check->launcher.stream;
	void *period;

	if (!done)
		return;
	period = bz_alloc(check->arena, done, 1);
	bz_make_samples(kind, buffer, dtype, period, done / size);
	must(check, bz_cuda.cuMemcpyHtoDAsync_v2(address, period, done, stream));
	for (; done < bytes; done *= 2)
		must(check, bz_cuda.cuMemcpyDtoDAsync_v2(address + done, address,
							 BZ_MIN(done, bytes - done), stream));
}

static void run(struct bz_check *check, int candidate, enum bz_sample_kind kind)
{
	for (size_t i = 0; i < check->kernel->buffer_count; i++) {
		if (check->kernel->buffers[i].role == BZ_ROLE_OPERAND)
			fill_operand(check, i, kind);
		if (is_written(check, i))
			must(check,
			     bz_cuda.cuMemsetD8Async(check->launch->words[i] - GUARD_BYTES, FILLER,
						     check->bytes[i] + 2 * GUARD_BYTES,
						     check->launcher.stream));
	}
	check->launch->candidate = candidate;
	must(check, bz_launch(&check->launcher, check->launch));
}

/* Returns the contents of @buffer, which are between their guard bands in `found`. */
static const char *download(struct bz_check *check, size_t buffer)
{
	must(check, bz_cuda.cuMemcpyDtoHAsync_v2(
			    check->found, check->launch->words[buffer] - GUARD_BYTES,
			    check->bytes[buffer] + 2 * GUARD_BYTES, check->launcher.stream));
	must(check, bz_cuda.cuStreamSynchronize(check->launcher.stream));
	return check->found + GUARD_BYTES;
}

struct bz_check *bz_check_begin(struct bz_arena *arena, const struct bz_launcher *launcher,
				const struct bz_cuda_launch *launch)
{
	const struct bz_cuda_kernel *kernel = &bz_function_of(launcher, launch)->kernel;
	struct bz_check *check = bz_new(arena, struct bz_check);
	size_t largest = 0;

	check->arena = arena;
	check->launcher = *launcher;
	check->launch = bz_memdup(arena, launch, bz_launch_bytes(launch->word_count));
	check->kernel = kernel;
	check->bytes = launch->words + launch->word_count - kernel->buffer_count;
	for (size_t i = 0; i < kernel->buffer_count; i++)
		largest = BZ_MAX(largest, is_written(check, i) ? check->bytes[i] : 0);
	check->found = bz_alloc(arena, largest + 2 * GUARD_BYTES, 1);
	bz_arena_defer(arena, release, check);
	reserve_scratch(check);
	for (enum bz_sample_kind kind = 0; kind < BZ_SAMPLE_KINDS; kind++) {
		run(check, BZ_PLAIN, kind);
		for (size_t i = 0; i < kernel->buffer_count; i++)
			if (kernel->buffers[i].role == BZ_ROLE_RESULT)
				check->expected[kind][i] =
					bz_memdup(arena, download(check, i), check->bytes[i]);
	}
	return check;
}

bool bz_check_is_blank(const struct bz_check *check)
{
	for (size_t i = 0; i < check->kernel->buffer_count; i++) {
		size_t size = bz_dtypes[check->kernel->buffers[i].dtype].size;

		for (int kind = 0; kind < BZ_SAMPLE_KINDS; kind++) {
			const char *results = check->expected[kind][i];

			if (results && check->bytes[i] > size &&
			    memcmp(results, results + size, check->bytes[i] - size) != 0)
				return false;
		}
	}
	return true;
}

static bool is_untouched(const char *guard)
{
	return *guard == (char)FILLER && !memcmp(guard, guard + 1, GUARD_BYTES - 1);
}

static const char *inspect(struct bz_check *check, size_t buffer, enum bz_sample_kind kind,
			   const struct bz_cuda_form *form)
{
	enum braze_dtype dtype = check->kernel->buffers[buffer].dtype;
	const char *found = download(check, buffer), *expected = check->expected[kind][buffer];
	size_t bytes = check->bytes[buffer], count = bytes / bz_dtypes[dtype].size, wrong;

	if (!is_untouched(found - GUARD_BYTES) || !is_untouched(found + bytes))
		return "it wrote outside its buffers";
	wrong = expected ? bz_count_wrong(kind, form, dtype, found, expected, count) : 0;
	return wrong ? bz_format(check->arena, "%zu of %zu results differ from the plain form's",
				 wrong, count) :
		       NULL;
}

const char *bz_check_candidate(struct bz_check *check, int candidate,
			       const struct bz_cuda_form *form)
{
	const char *refusal = NULL;

	for (enum bz_sample_kind kind = 0; kind < BZ_SAMPLE_KINDS && !refusal; kind++) {
		run(check, candidate, kind);
		for (size_t i = 0; i < check->kernel->buffer_count && !refusal; i++)
			refusal = is_written(check, i) ? inspect(check, i, kind, form ?: &library) :
							 NULL;
	}
	return refusal;
}

static double time_launches(struct bz_check *check, int count)
{
	float milliseconds;

	must(check, bz_cuda.cuEventRecord(check->start, check->launcher.stream));
	for (int i = 0; i < count; i++)
		must(check, bz_launch(&check->launcher, check->launch));
	must(check, bz_cuda.cuEventRecord(check->end, check->launcher.stream));
	must(check, bz_cuda.cuEventSynchronize(check->end));
	must(check, bz_cuda.cuEventElapsedTime(&milliseconds, check->start, check->end));
	return milliseconds * 1e-3 / count;
}

double bz_check_time(struct bz_check *check, int candidate)
{
	double once;

	if (!check->start) {
		must(check, bz_cuda.cuEventCreate(&check->start, 0));
		must(check, bz_cuda.cuEventCreate(&check->end, 0));
	}
	check->launch->candidate = candidate;
	once = time_launches(check, 1);
	if (once >= TIMING_SECONDS)
		return once;
	return time_launches(check, (int)BZ_MIN(TIMING_SECONDS / once, MOST_TIMED_LAUNCHES));
}
