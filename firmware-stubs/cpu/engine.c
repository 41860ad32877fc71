// SPDX-License-Identifier: MIT
#include "firmware-stubs/cpu/engine.h"

#include <errno.h>
#include <math.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/pages.h"
#include "base/watch.h"
#include "firmware-stubs/cpu/abi.h"
#include "firmware-stubs/cpu/isa.h"
#include "firmware-stubs/cpu/machine.h"
#include "firmware-stubs/cpu/perf_map.h"
#include "firmware-stubs/cpu/pool.h"
#include "firmware-stubs/validate.h"
#include "firmware-stubs/workspace.h"

/* Prefetchers stop at a page, so this keeps them out of a neighbour's scratch. */
#define SCRATCH_ALIGNMENT 4096

/* Of the work between two looks at whether to stop: 30 microseconds, or more. */
#define GRAINS_PER_PIECE 32
/* A task that takes longer is a piece by itself. */
#define SLOW_TASK_NS 50000

struct cpu_backend {
	struct bz_backend base;
	struct bz_pool *pool;
	int threads;
	struct bz_workspace_pool scratch;
};

struct cpu_engine {
	struct bz_engine base;
	struct cpu_backend *backend;
	struct bz_pages code;
};

/* It carries a kernel's memo from one of a thread's calls to the next. */
struct memo {
	alignas(BZ_CACHE_LINE) uint64_t dispatch;
	int64_t value;
};

struct cpu_stream {
	struct bz_stream base;
	const struct cpu_engine *engine;
	struct bz_workspace *scratch; /* It is borrowed until the stream is finished. */
	uint64_t dispatches;
	struct memo memos[]; /* There is one for each thread. */
};

/* What the threads of one dispatch share. */
struct launch {
	bz_cpu_kernel_fn *kernel;
	void *const *buffers;
	const int64_t *sizes;
	char *scratch;
	size_t scratch_stride;
	struct memo *memos;
	uint64_t dispatch; /* The memos of any other are out of date. */
	int64_t piece;	   /* tasks */
	atomic_bool faulted, stopped;
	struct braze_error *reason; /* to stop; only the caller's thread sets it */
};

#define UNARY_ROUTINE(name)                              \
	static double name##_routine(double x, double y) \
	{                                                \
		(void)y;                                 \
		return name(x);                          \
	}

UNARY_ROUTINE(exp)
UNARY_ROUTINE(log)
UNARY_ROUTINE(tanh)
UNARY_ROUTINE(erf)
UNARY_ROUTINE(sin)
UNARY_ROUTINE(cos)

static bz_cpu_routine_fn *const routines[BZ_ROUTINE_COUNT] = {
	[BZ_ROUTINE_EXP] = exp_routine,	  [BZ_ROUTINE_LOG] = log_routine,
	[BZ_ROUTINE_TANH] = tanh_routine, [BZ_ROUTINE_ERF] = erf_routine,
	[BZ_ROUTINE_SIN] = sin_routine,	  [BZ_ROUTINE_COS] = cos_routine,
	[BZ_ROUTINE_POW] = pow,		  [BZ_ROUTINE_FMOD] = fmod,
};

/* Results must not depend on which thread ran a task, nor on modes that the application set. */
static void call_kernel(const struct launch *launch, int thread, int64_t begin, int64_t end,
			struct bz_cpu_call *call)
{
	uint64_t mode = bz_float_mode();
	struct memo *memo = &launch->memos[thread];
	bool altered = (mode & ~BZ_FLOAT_MODE_STATUS) != BZ_FLOAT_MODE_DEFAULT;

	*call = (struct bz_cpu_call){
		.buffers = launch->buffers,
		.sizes = launch->sizes,
		.scratch =
			launch->scratch ? launch->scratch + thread * launch->scratch_stride : NULL,
		.routines = routines,
		.memo = memo->dispatch == launch->dispatch ? memo->value : 0,
	};
	if (altered)
		bz_set_float_mode(BZ_FLOAT_MODE_DEFAULT);
	launch->kernel(call, begin, end);
	*memo = (struct memo){ launch->dispatch, call->failed_check ? 0 : call->memo };
	if (altered)
		bz_set_float_mode(mode);
}

/* Returns whether to go on. */
static bool run_piece(struct launch *launch, int thread, int64_t begin, int64_t end)
{
	struct bz_cpu_call call;

	if (atomic_load_explicit(&launch->stopped, memory_order_relaxed))
		return false;
	call_kernel(launch, thread, begin, end, &call);
	if (call.failed_check)
		atomic_store_explicit(&launch->faulted, true, memory_order_relaxed);
	return !call.failed_check;
}

static void heed_watch(struct launch *launch)
{
	launch->reason = launch->reason ?: bz_watch_poll();
	if (launch->reason)
		atomic_store_explicit(&launch->stopped, true, memory_order_relaxed);
}

static void run_chunk(void *context, int thread, int64_t begin, int64_t end)
{
	struct launch *launch = context;
	int64_t piece = launch->piece;

	if (begin == end) {
		heed_watch(launch); /* the caller is waiting for the others */
		return;
	}

	/* A grain of one says only that a task is not small, so the first is timed. */
	if (piece == GRAINS_PER_PIECE) {
		int64_t start = bz_nanoseconds();

		if (!run_piece(launch, thread, begin, begin + 1))
			return;
		begin++;
		if (bz_nanoseconds() - start > SLOW_TASK_NS)
			piece = 1;
		if (thread == 0 && piece == 1)
			heed_watch(launch);
	}
	while (begin < end) {
		int64_t count = BZ_MIN(end - begin, piece);

		if (!run_piece(launch, thread, begin, begin + count))
			return;
		begin += count;
		if (thread == 0 && count == piece)
			heed_watch(launch);
	}
}

/* Which thread meets which bad index first is chance. One pass in order always finds the same. */
static struct braze_error *find_first_fault(const struct launch *launch, int64_t tasks,
					    struct braze_cmd_fault *fault)
{
	struct bz_cpu_call call;

	call_kernel(launch, 0, 0, tasks, &call);
	if (!call.failed_check)
		return bz_error_new(BRAZE_ERROR_INDEX,
				    "an index was out of range, and then changed during the run");
	fault->check = (uint32_t)call.failed_check;
	fault->index = call.failed_index;
	fault->extent = call.failed_extent;
	return NULL;
}

static struct braze_error *run_dispatch(struct bz_stream *base, const struct bz_dispatch *dispatch,
					struct braze_cmd_fault *fault)
{
	struct cpu_stream *stream = (struct cpu_stream *)base;
	struct cpu_backend *backend = stream->engine->backend;
	int threads = stream->engine->base.threads;
	char *code = stream->engine->code.data;
	struct launch launch = {
		.kernel =
			(bz_cpu_kernel_fn *)(code +
					     bz_kernel_at((void *)code, dispatch->kernel)->offset),
		.buffers = dispatch->buffers,
		.sizes = dispatch->sizes,
		.scratch_stride = bz_round_up(dispatch->scratch_bytes, SCRATCH_ALIGNMENT),
		.memos = stream->memos,
		.dispatch = ++stream->dispatches,
		.piece = INT64_MAX,
	};
	struct braze_error *error;
	size_t scratch_bytes;

	if (__builtin_mul_overflow(launch.scratch_stride, threads, &scratch_bytes))
		return bz_error_no_memory();
	if (scratch_bytes) {
		error = bz_workspace_reserve(&backend->scratch, &stream->scratch, scratch_bytes,
					     "a kernel's scratch memory");
		if (error)
			return error;
		launch.scratch = stream->scratch->memory.data;
	}
	if (bz_watching() && dispatch->grain < INT64_MAX / GRAINS_PER_PIECE)
		launch.piece = dispatch->grain * GRAINS_PER_PIECE;

	bz_pool_run(backend->pool, threads, dispatch->tasks, dispatch->grain, run_chunk, &launch);
	if (launch.reason)
		return launch.reason;
	if (atomic_load_explicit(&launch.faulted, memory_order_relaxed))
		return find_first_fault(&launch, dispatch->tasks, fault);
	return NULL;
}

static struct braze_error *copy(struct bz_stream *stream, struct bz_buffer to,
				struct bz_buffer from)
{
	(void)stream;
	memmove(to.data, from.data, from.size);
	return NULL;
}

/* Each command has run by the time that its call returns. */
static struct braze_error *finish(struct bz_stream *base, struct braze_cmd_fault *fault)
{
	struct cpu_stream *stream = (struct cpu_stream *)base;

	(void)fault;
	bz_workspace_return(&stream->engine->backend->scratch, &stream->scratch);
	return NULL;
}

static int64_t read_clock(struct bz_stream *stream)
{
	(void)stream;
	return bz_nanoseconds();
}

static void close_stream(struct bz_stream *base)
{
	struct cpu_stream *stream = (struct cpu_stream *)base;

	bz_workspace_return(&stream->engine->backend->scratch, &stream->scratch);
	free(stream);
}

static struct braze_error *open_stream(struct bz_engine *engine, struct bz_stream **result)
{
	size_t memo_bytes = (size_t)engine->threads * sizeof(struct memo);
	struct cpu_stream *stream = aligned_alloc(BZ_CACHE_LINE, sizeof(*stream) + memo_bytes);

	if (!stream)
		return bz_error_no_memory();
	*stream = (struct cpu_stream){
		.base = { false, run_dispatch, copy, finish, read_clock, close_stream },
		.engine = (struct cpu_engine *)engine,
	};
	memset(stream->memos, 0, memo_bytes);
	*result = &stream->base;
	return NULL;
}

static void close_engine(struct bz_engine *base)
{
	struct cpu_engine *engine = (struct cpu_engine *)base;

	/* The scratch memory may have grown for this code alone. */
	bz_workspace_pool_trim(&engine->backend->scratch, 0);
	bz_pages_release(&engine->code);
	free(engine);
}

static struct braze_error *check_runnable(const struct braze_code_header *header)
{
	struct bz_cpu_target target;

	if (!bz_cpu_target_parse(header->target, &target) || !bz_cpu_target_runs_here(target))
		return bz_error_new(BRAZE_ERROR_DEVICE, "this processor cannot run code for %s",
				    header->target);
	for (uint32_t i = 0; i < header->kernel_count; i++)
		if (bz_kernel_at(header, i)->offset % BZ_CACHE_LINE)
			return bz_error_new(BRAZE_ERROR_MODEL, "kernel %u is not aligned", i);
	return NULL;
}

/* The pages are never writable and executable at once. */
static struct braze_error *map_code(struct bz_pages *pages, struct bz_span code)
{
	if (!bz_pages_reserve(pages, code.size))
		return bz_error_no_memory();
	memcpy(pages->data, code.data, code.size);
	__builtin___clear_cache(pages->data, pages->data + code.size);
	if (mprotect(pages->data, pages->size, PROT_READ | PROT_EXEC))
		return bz_error_new(BRAZE_ERROR_DEVICE, "cannot make generated code executable: %s",
				    strerror(errno));
	return NULL;
}

static struct braze_error *load(struct bz_backend *backend, struct bz_span code,
				struct bz_engine **result)
{
	const struct braze_code_header *header = code.data;
	struct braze_error *error = bz_validate_code(code) ?: check_runnable(header);
	struct cpu_engine *engine;
	int threads;

	if (error)
		return error;
	threads = (int)BZ_MIN(bz_code_options(code).threads, BZ_MAX_THREADS);
	engine = malloc(sizeof(*engine));
	if (!engine)
		return bz_error_no_memory();
	*engine = (struct cpu_engine){
		.base = { header->kernel_count, open_stream, close_engine,
			  threads ?: ((struct cpu_backend *)backend)->threads },
		.backend = (struct cpu_backend *)backend,
	};
	error = map_code(&engine->code, code);
	if (error) {
		close_engine(&engine->base);
		return error;
	}
	bz_perf_map_add((const void *)engine->code.data);
	*result = &engine->base;
	return NULL;
}

static struct braze_error *reserve(struct bz_backend *backend, struct bz_buffer *memory,
				   size_t size, const char *purpose)
{
	struct bz_pages pages = { memory->data, memory->size };
	bool reserved = bz_pages_reserve(&pages, size);

	(void)backend;
	*memory = (struct bz_buffer){ .data = pages.data, .size = pages.size };
	if (!reserved)
		return bz_error_new(BRAZE_ERROR_MEMORY, "out of memory: %zu bytes for %s", size,
				    purpose);
	return NULL;
}

static void release(struct bz_backend *backend, struct bz_buffer *memory)
{
	(void)backend;
	bz_pages_release(&(struct bz_pages){ memory->data, memory->size });
	*memory = (struct bz_buffer){ 0 };
}

static void close_backend(struct bz_backend *base)
{
	struct cpu_backend *backend = (struct cpu_backend *)base;

	bz_workspace_pool_trim(&backend->scratch, 0);
	bz_pool_release(backend->pool);
	free(backend);
}

struct braze_error *bz_cpu_backend_open(int threads, struct bz_backend **result)
{
	struct cpu_backend *backend = malloc(sizeof(*backend));

	if (!backend)
		return bz_error_no_memory();
	*backend = (struct cpu_backend){
		.base = { .load = load,
			  .reserve = reserve,
			  .release = release,
			  .close = close_backend },
		.pool = bz_pool_acquire(),
		.threads = threads,
		.scratch.backend = &backend->base,
	};
	if (!backend->pool) {
		free(backend);
		return bz_error_no_memory();
	}
	*result = &backend->base;
	return NULL;
}
