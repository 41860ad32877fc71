// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/batch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "firmware-stubs/cuda/gemm.h"

/* A graph costs about as much to launch as two kernels do. */
#define MIN_GRAPH_LAUNCHES 3
#define MAX_REPLAYS 64

/* A dispatch. Its buffers' addresses and its sizes follow it, a word each. */
struct launch {
	uint32_t kernel, blocks, command, word_count;
	uint64_t words[];
};

struct replay {
	struct bz_digest key;
	uint64_t last_use; /* zero if the slot is free */
	CUgraphExec graph; /* NULL until the second use */

	/* This says what the capture gave up, or is NULL. */
	const struct braze_placement *slow_path;
};

struct bz_batch {
	const struct bz_cuda_engine *engine;
	struct bz_multiplier *multiplier;
	CUdeviceptr fault;
	CUstream own;

	/* This is the first slow path since bz_batch_take_slow_path() was called, or NULL. */
	const struct braze_placement *slow_path;

	char *launches;
	size_t bytes, capacity, count;

	struct replay replays[MAX_REPLAYS];
	uint64_t uses;
	void *parameters[BZ_CUDA_MAX_PARAMETERS];
};

static size_t launch_bytes(size_t word_count)
{
	return sizeof(struct launch) + word_count * sizeof(uint64_t);
}

static struct braze_error *check_dispatch(const struct bz_cuda_engine *engine,
					  const struct bz_dispatch *dispatch)
{
	const struct bz_cuda_function *function = &engine->functions[dispatch->kernel];
	const struct bz_cuda_kernel *kernel = &function->kernel;

	if (dispatch->buffer_count != kernel->buffer_count ||
	    dispatch->size_count < function->sizes_needed)
		return bz_error_new(BRAZE_ERROR_MODEL,
				    "%s takes %u buffers and %" PRIu64 " sizes, not %u and %u",
				    kernel->name, kernel->buffer_count, function->sizes_needed,
				    dispatch->buffer_count, dispatch->size_count);
	if (dispatch->tasks > engine->context->max_blocks)
		return bz_error_new(BRAZE_ERROR_UNSUPPORTED,
				    "%s needs %" PRId64 " blocks, and the GPU allows %d",
				    kernel->name, dispatch->tasks, engine->context->max_blocks);
	for (uint32_t i = 0; i < dispatch->buffer_count; i++)
		if ((uintptr_t)dispatch->buffers[i] % BZ_CUDA_ALIGN)
			return bz_error_new(BRAZE_ERROR_ARGUMENT,
					    "range %u does not start on a multiple of %d bytes", i,
					    BZ_CUDA_ALIGN);
	return NULL;
}

static struct launch *append(struct bz_batch *batch, size_t bytes)
{
	if (batch->bytes + bytes > batch->capacity) {
		size_t capacity = 2 * (batch->bytes + bytes);
		char *launches = realloc(batch->launches, capacity);

		if (!launches)
			return NULL;
		batch->launches = launches;
		batch->capacity = capacity;
	}
	batch->bytes += bytes;
	batch->count++;
	return (struct launch *)(batch->launches + batch->bytes - bytes);
}

struct braze_error *bz_batch_add(struct bz_batch *batch, const struct bz_dispatch *dispatch)
{
	size_t size_count = batch->engine->functions[dispatch->kernel].sizes_needed;
	size_t word_count = dispatch->buffer_count + size_count;
	struct braze_error *error = check_dispatch(batch->engine, dispatch);
	struct launch *launch;

	if (error)
		return error;
	launch = append(batch, launch_bytes(word_count));
	if (!launch)
		return bz_error_no_memory();
	*launch = (struct launch){ dispatch->kernel, (uint32_t)dispatch->tasks, dispatch->command,
				   word_count };
	for (size_t i = 0; i < dispatch->buffer_count; i++)
		launch->words[i] = bz_cuda_address(dispatch->buffers[i]);
	for (size_t i = 0; i < size_count; i++)
		launch->words[dispatch->buffer_count + i] = dispatch->sizes[i];
	return NULL;
}

static CUresult launch_one(struct bz_batch *batch, struct launch *launch, CUstream stream)
{
	const struct bz_cuda_function *function = &batch->engine->functions[launch->kernel];
	const struct bz_cuda_kernel *kernel = &function->kernel;

	if (kernel->flags & BZ_CUDA_HAS_GEMM &&
	    bz_multiply(batch->multiplier, kernel, launch->words,
			(const int64_t *)launch->words + kernel->buffer_count, stream,
			&batch->slow_path))
		return CUDA_SUCCESS;
	batch->parameters[0] = &batch->fault;
	batch->parameters[1] = &launch->command;
	for (size_t i = 0; i < kernel->buffer_count + kernel->size_count; i++)
		batch->parameters[BZ_CUDA_FIXED_PARAMETERS + i] = &launch->words[i];
	return bz_cuda.cuLaunchKernel(function->handle, launch->blocks, 1, 1, kernel->threads, 1, 1,
				      0, stream, batch->parameters, NULL);
}

static CUresult launch_each(struct bz_batch *batch, CUstream stream)
{
	CUresult result = CUDA_SUCCESS;

	for (size_t offset = 0; offset < batch->bytes && !result;) {
		struct launch *launch = (struct launch *)(batch->launches + offset);

		result = launch_one(batch, launch, stream);
		offset += launch_bytes(launch->word_count);
	}
	return result;
}

/* Never on an application's stream: its other threads' work would be captured too. */
static CUresult capture(struct bz_batch *batch, CUgraphExec *executable)
{
	CUresult result =
		bz_cuda.cuStreamBeginCapture_v2(batch->own, CU_STREAM_CAPTURE_MODE_RELAXED);
	CUresult ended;
	CUgraph graph;

	if (result)
		return result;
	result = launch_each(batch, batch->own);
	ended = bz_cuda.cuStreamEndCapture(batch->own, &graph);
	if (ended)
		return result ?: ended;
	if (!result)
		result = bz_cuda.cuGraphInstantiateWithFlags(executable, graph, 0);
	bz_cuda.cuGraphDestroy(graph);
	return result;
}

/* A replay keeps its own slow path, since launching its graph does not meet the cause again. */
static void make_graph(struct bz_batch *batch, struct replay *replay)
{
	const struct braze_placement *earlier = batch->slow_path;
	CUgraphExec graph = NULL;
	CUresult result;

	batch->slow_path = NULL;
	result = capture(batch, &graph);
	replay->graph = result ? NULL : graph;
	replay->slow_path =
		result ? bz_slow_path("a CUDA graph: making it gave CUDA error %d", result) :
			 batch->slow_path;
	batch->slow_path = earlier;
}

/* A graph that is in flight is freed when it has run. */
static void forget(struct replay *replay)
{
	if (replay->graph)
		bz_cuda.cuGraphExecDestroy(replay->graph);
}

/* NULL at the first sight of these launches, for most that are seen once never come again. */
static CUgraphExec graph_for(struct bz_batch *batch)
{
	struct bz_digest key = bz_digest(batch->launches, batch->bytes);
	struct replay *oldest = batch->replays;

	for (struct replay *replay = batch->replays; replay < batch->replays + MAX_REPLAYS;
	     replay++) {
		if (replay->last_use && !memcmp(&replay->key, &key, sizeof(key))) {
			replay->last_use = ++batch->uses;
			if (!replay->graph && !replay->slow_path)
				make_graph(batch, replay);
			if (!batch->slow_path)
				batch->slow_path = replay->slow_path;
			return replay->graph;
		}
		if (replay->last_use < oldest->last_use)
			oldest = replay;
	}
	forget(oldest);
	*oldest = (struct replay){ .key = key, .last_use = ++batch->uses };
	return NULL;
}

void bz_batch_discard(struct bz_batch *batch)
{
	batch->bytes = batch->count = 0;
}

CUresult bz_batch_launch(struct bz_batch *batch, CUstream stream)
{
	CUgraphExec graph = batch->count >= MIN_GRAPH_LAUNCHES ? graph_for(batch) : NULL;
	CUresult result = graph ? bz_cuda.cuGraphLaunch(graph, stream) : launch_each(batch, stream);

	bz_batch_discard(batch);
	return result;
}

const struct braze_placement *bz_batch_take_slow_path(struct bz_batch *batch)
{
	const struct braze_placement *slow_path = batch->slow_path;

	batch->slow_path = NULL;
	return slow_path;
}

struct braze_error *bz_batch_open(const struct bz_cuda_engine *engine, CUdeviceptr fault,
				  CUstream own, struct bz_batch **result)
{
	struct bz_batch *batch = calloc(1, sizeof(*batch));
	struct braze_error *error = NULL;

	if (!batch)
		return bz_error_no_memory();
	batch->engine = engine;
	batch->fault = fault;
	batch->own = own;
	if (engine->has_gemm)
		error = bz_multiplier_open(engine->context, &batch->multiplier);
	if (error)
		free(batch);
	else
		*result = batch;
	return error;
}

void bz_batch_close(struct bz_batch *batch)
{
	if (!batch)
		return;
	for (size_t i = 0; i < MAX_REPLAYS; i++)
		forget(&batch->replays[i]);
	bz_multiplier_close(batch->multiplier);
	free(batch->launches);
	free(batch);
}
