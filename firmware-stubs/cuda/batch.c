// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/batch.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "firmware-stubs/cuda/graphs.h"
#include "firmware-stubs/cuda/tuner.h"

struct bz_batch {
	struct bz_launcher launcher;
	struct bz_graphs graphs;
	char *launches;
	size_t bytes, capacity;
};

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

static struct bz_cuda_launch *append(struct bz_batch *batch, size_t bytes)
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
	return (struct bz_cuda_launch *)(batch->launches + batch->bytes - bytes);
}

struct braze_error *bz_batch_add(struct bz_batch *batch, const struct bz_dispatch *dispatch)
{
	const struct bz_cuda_function *function =
		&batch->launcher.engine->functions[dispatch->kernel];
	size_t measured = function->kernel.form_count ? dispatch->buffer_count : 0;
	size_t word_count = dispatch->buffer_count + function->sizes_needed + measured;
	struct braze_error *error = check_dispatch(batch->launcher.engine, dispatch);
	struct bz_cuda_launch *launch;
	uint64_t *word;

	if (error)
		return error;
	launch = append(batch, bz_launch_bytes(word_count));
	if (!launch)
		return bz_error_no_memory();
	*launch = (struct bz_cuda_launch){ dispatch->kernel, (uint32_t)dispatch->tasks,
					   dispatch->command, .word_count = word_count };
	word = launch->words;
	for (size_t i = 0; i < dispatch->buffer_count; i++)
		*word++ = bz_cuda_address(dispatch->buffers[i]);
	for (size_t i = 0; i < function->sizes_needed; i++)
		*word++ = dispatch->sizes[i];
	for (size_t i = 0; i < measured; i++)
		*word++ = dispatch->buffer_bytes[i];
	return NULL;
}

static struct braze_error *launched(const struct bz_batch *batch, CUresult result)
{
	return bz_cuda_check(batch->launcher.engine->context, result, "launch on the GPU");
}

/* A check reads what the launches before it have written, so those cannot wait for a graph. */
static struct braze_error *launch_piecemeal(struct bz_batch *batch, struct bz_cuda_launch *first,
					    const struct bz_cuda_launch *end)
{
	struct bz_series series = { first, first };

	while (series.end < end) {
		struct bz_cuda_launch *launch = series.end;
		struct braze_error *error =
			launch->candidate ? NULL : bz_choose_form(&batch->launcher, launch);

		error = error ?: launched(batch, bz_launch(&batch->launcher, launch));
		if (error)
			return error;
		if (launch->candidate == BZ_LIBRARY) {
			bz_graphs_note(&batch->graphs, series);
			series.first = bz_launch_after(launch);
		}
		series.end = bz_launch_after(launch);
	}
	bz_graphs_note(&batch->graphs, series);
	return NULL;
}

static CUresult launch_in_series(struct bz_batch *batch, struct bz_cuda_launch *next,
				 const struct bz_cuda_launch *end)
{
	CUresult result = CUDA_SUCCESS;

	while (next < end && !result) {
		struct bz_series series = { next, next };

		while (series.end < end && series.end->candidate != BZ_LIBRARY)
			series.end = bz_launch_after(series.end);
		result = bz_graphs_launch(&batch->graphs, &batch->launcher, series);
		next = series.end;
		if (next < end && !result) {
			result = bz_launch(&batch->launcher, next);
			next = bz_launch_after(next);
		}
	}
	return result;
}

struct braze_error *bz_batch_launch(struct bz_batch *batch, CUstream stream, bool is_capturing)
{
	struct bz_cuda_launch *first = (struct bz_cuda_launch *)batch->launches, *end;
	bool all_chosen = true;

	if (!batch->bytes)
		return NULL;
	end = (struct bz_cuda_launch *)(batch->launches + batch->bytes);
	bz_batch_discard(batch);
	batch->launcher.stream = stream;
	batch->launcher.is_capturing = is_capturing;
	for (struct bz_cuda_launch *launch = first; launch < end; launch = bz_launch_after(launch))
		all_chosen &= bz_recall_form(&batch->launcher, launch);
	return all_chosen ? launched(batch, launch_in_series(batch, first, end)) :
			    launch_piecemeal(batch, first, end);
}

void bz_batch_discard(struct bz_batch *batch)
{
	batch->bytes = 0;
}

const struct braze_placement *bz_batch_take_slow_path(struct bz_batch *batch)
{
	const struct braze_placement *slow_path = batch->launcher.slow_path;

	batch->launcher.slow_path = NULL;
	return slow_path;
}

struct braze_error *bz_batch_open(struct bz_cuda_engine *engine, CUdeviceptr fault,
				  struct bz_batch **result)
{
	struct bz_batch *batch = calloc(1, sizeof(*batch));
	struct braze_error *error = NULL;

	if (!batch)
		return bz_error_no_memory();
	batch->launcher.engine = engine;
	batch->launcher.fault = fault;
	if (engine->has_gemm)
		error = bz_multiplier_open(engine->context, &batch->launcher.multiplier);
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
	bz_graphs_release(&batch->graphs);
	bz_multiplier_close(batch->launcher.multiplier);
	free(batch->launches);
	free(batch);
}
