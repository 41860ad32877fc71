// SPDX-License-Identifier: MIT
/* Keeps a job's launches and copies in order, and finds out how they ended. */
#include "firmware-stubs/cuda/stream.h"

#include <stdlib.h>

#include "firmware-stubs/cuda/batch.h"
#include "firmware-stubs/cuda/timings.h"
#include "firmware-stubs/cuda/transfer.h"

/* The clock charges copies at about the speed of a PCIe 4 link. */
#define COPIED_BYTES_PER_NS 16

struct stream {
	struct bz_stream base;
	struct bz_cuda_context *context;
	CUstream own, current;
	bool is_capturing; /* The application is capturing `current`. */
	struct bz_batch *batch;
	struct bz_slots staging;

	struct bz_buffer fault;		  /* where kernels report */
	struct braze_cmd_fault *reported; /* its pinned copy */
	bool may_have_faulted;

	CUevent detached; /* follows the work that was left on an application's stream */
	bool has_detached_work;

	struct bz_timings timings;
	CUevent start, end;
	int64_t clock;
};

static struct stream *stream_of(struct bz_stream *base)
{
	return (struct stream *)base;
}

/* Work on any stream may use the memory that the detached work does. */
static CUresult follow_detached_work(struct stream *stream)
{
	CUresult result = CUDA_SUCCESS;

	if (stream->has_detached_work)
		result = bz_cuda.cuStreamWaitEvent(stream->current, stream->detached, 0);
	stream->has_detached_work &= result != CUDA_SUCCESS;
	return result;
}

/* A captured graph can follow no event from outside it. Its owner orders its launches. */
static struct braze_error *flush(struct stream *stream)
{
	CUresult result = stream->is_capturing ? CUDA_SUCCESS : follow_detached_work(stream);

	if (!result)
		return bz_batch_launch(stream->batch, stream->current, stream->is_capturing);
	bz_batch_discard(stream->batch);
	return bz_cuda_check(stream->context, result, "follow earlier work on the GPU");
}

static struct braze_error *record(struct stream *stream, CUevent event)
{
	return bz_cuda_check(stream->context, bz_cuda.cuEventRecord(event, stream->current),
			     "launch on the GPU");
}

static struct braze_error *read_timer(struct stream *stream, struct bz_timing *timing)
{
	CUresult result = bz_cuda.cuEventSynchronize(stream->end);
	float milliseconds;

	if (!result)
		result = bz_cuda.cuEventElapsedTime(&milliseconds, stream->start, stream->end);
	if (!result)
		bz_timing_add(timing, (int64_t)(milliseconds * 1e6));
	return bz_cuda_check(stream->context, result, "run a kernel");
}

static struct braze_error *measure(struct stream *stream, const struct bz_dispatch *dispatch,
				   struct bz_timing *timing)
{
	struct braze_error *error = bz_cuda_enter(stream->context);

	if (error)
		return error;
	error = flush(stream) ?: record(stream, stream->start);
	error = error ?: bz_batch_add(stream->batch, dispatch);
	error = error ?: flush(stream);
	error = error ?: record(stream, stream->end);
	error = error ?: read_timer(stream, timing);
	bz_cuda_leave();
	return error;
}

static struct braze_error *add_timed(struct stream *stream, const struct bz_dispatch *dispatch)
{
	struct bz_timing *timing = bz_timing_of(&stream->timings, dispatch);
	struct braze_error *error;

	if (!timing)
		return bz_error_no_memory();
	error = bz_timing_is_settled(timing) ? bz_batch_add(stream->batch, dispatch) :
					       measure(stream, dispatch, timing);
	stream->clock += timing->ns;
	return error;
}

static struct braze_error *dispatch(struct bz_stream *base, const struct bz_dispatch *dispatch,
				    struct braze_cmd_fault *fault)
{
	struct stream *stream = stream_of(base);

	(void)fault;
	stream->may_have_faulted = true;
	return dispatch->timed && !stream->is_capturing ? add_timed(stream, dispatch) :
							  bz_batch_add(stream->batch, dispatch);
}

static struct braze_error *copy(struct bz_stream *base, struct bz_buffer to, struct bz_buffer from)
{
	struct stream *stream = stream_of(base);
	struct braze_error *error = bz_cuda_enter(stream->context);

	if (error)
		return error;
	error = flush(stream);
	if (!error)
		error = bz_cuda_check(stream->context,
				      bz_transfer(&stream->staging, to, from, stream->current),
				      "copy to or from the GPU");
	bz_cuda_leave();
	stream->clock += (int64_t)(to.size / COPIED_BYTES_PER_NS);
	return error;
}

static CUresult clear_fault(struct stream *stream)
{
	return bz_cuda.cuMemsetD8Async(bz_cuda_address(stream->fault.data), 0, stream->fault.size,
				       stream->current);
}

static CUresult complete(struct stream *stream, struct braze_cmd_fault *fault)
{
	CUresult launched = CUDA_SUCCESS, waited, drained;

	if (stream->may_have_faulted)
		launched = bz_cuda.cuMemcpyDtoHAsync_v2(stream->reported,
							bz_cuda_address(stream->fault.data),
							sizeof(*fault), stream->current);
	waited = bz_cuda.cuStreamSynchronize(stream->current);
	drained = bz_slots_drain(&stream->staging, !waited);
	if (waited || launched || drained) {
		clear_fault(stream);
		return waited ?: launched ?: drained;
	}
	if (!stream->may_have_faulted || !stream->reported->check)
		return CUDA_SUCCESS;
	*fault = *stream->reported;
	return clear_fault(stream) ?: bz_cuda.cuStreamSynchronize(stream->current);
}

static void let_go(struct stream *stream)
{
	stream->current = stream->own;
	stream->is_capturing = false;
}

static struct braze_error *flush_and_wait(struct stream *stream, struct braze_cmd_fault *fault)
{
	struct braze_error *error = flush(stream);
	struct braze_error *later =
		bz_cuda_check(stream->context, complete(stream, fault), "run on the GPU");

	if (!error)
		return later;
	braze_error_free(later);
	return error;
}

/* Only a run that has failed finishes during a capture, and a wait would spoil that too. */
static struct braze_error *finish(struct bz_stream *base, struct braze_cmd_fault *fault)
{
	struct stream *stream = stream_of(base);
	struct braze_error *error = bz_cuda_enter(stream->context);

	if (!error) {
		error = stream->is_capturing ? NULL : flush_and_wait(stream, fault);
		bz_cuda_leave();
	}
	bz_batch_discard(stream->batch);
	stream->may_have_faulted = false;
	let_go(stream);
	return error;
}

static int64_t read_clock(struct bz_stream *base)
{
	return stream_of(base)->clock;
}

const struct braze_placement *bz_cuda_stream_take_placement(struct bz_stream *base)
{
	static const struct braze_placement fast = { true, NULL, BZ_RAN_ON_GPU };

	return bz_batch_take_slow_path(stream_of(base)->batch) ?: &fast;
}

void bz_cuda_stream_attach(struct bz_stream *base, void *foreign)
{
	struct stream *stream = stream_of(base);

	stream->current = foreign;
	stream->is_capturing = bz_cuda_is_capturing(&stream->context->base, foreign);
}

struct braze_error *bz_cuda_stream_detach(struct bz_stream *base)
{
	struct stream *stream = stream_of(base);
	struct braze_error *error = bz_cuda_enter(stream->context);

	if (error)
		return error;
	error = flush(stream);
	if (!error && !stream->is_capturing) {
		error = record(stream, stream->detached);
		stream->has_detached_work = !error;
	}
	bz_cuda_leave();
	if (!error)
		let_go(stream);
	return error;
}

static void release_handles(struct stream *stream)
{
	CUevent events[] = { stream->detached, stream->start, stream->end };

	if (stream->has_detached_work)
		bz_cuda.cuEventSynchronize(stream->detached);
	bz_batch_close(stream->batch);
	bz_slots_release(&stream->staging);
	for (size_t i = 0; i < BZ_COUNT_OF(events); i++)
		if (events[i])
			bz_cuda.cuEventDestroy_v2(events[i]);
	if (stream->reported)
		bz_cuda.cuMemFreeHost(stream->reported);
	if (stream->own)
		bz_cuda.cuStreamDestroy_v2(stream->own);
}

static void close_stream(struct bz_stream *base)
{
	struct stream *stream = stream_of(base);
	struct bz_backend *backend = &stream->context->base;

	if (bz_cuda_try_enter(stream->context)) {
		release_handles(stream);
		bz_cuda_leave();
	}
	backend->release(backend, &stream->fault);
	free(stream->timings.slots);
	free(stream);
}

static CUresult create_handles(struct stream *stream)
{
	CUresult result = bz_cuda.cuStreamCreate(&stream->own, CU_STREAM_NON_BLOCKING);

	stream->current = stream->own;
	if (!result)
		result = bz_cuda.cuEventCreate(&stream->detached, CU_EVENT_DISABLE_TIMING);
	if (!result)
		result = bz_cuda.cuEventCreate(&stream->start, 0);
	if (!result)
		result = bz_cuda.cuEventCreate(&stream->end, 0);
	if (!result)
		result = bz_cuda.cuMemHostAlloc((void **)&stream->reported, stream->fault.size, 0);
	if (!result)
		result = clear_fault(stream);
	return result ?: bz_cuda.cuStreamSynchronize(stream->own);
}

static struct braze_error *set_up(struct stream *stream, struct bz_cuda_engine *engine)
{
	struct bz_backend *backend = &stream->context->base;
	struct braze_error *error =
		backend->reserve(backend, &stream->fault, sizeof(*stream->reported), "a stream");

	if (!error)
		error = bz_cuda_enter(stream->context);
	if (error)
		return error;
	error = bz_cuda_check(stream->context, create_handles(stream), "open a stream");
	if (!error)
		error = bz_batch_open(engine, bz_cuda_address(stream->fault.data), &stream->batch);
	bz_cuda_leave();
	return error;
}

struct braze_error *bz_cuda_stream_open(struct bz_engine *base, struct bz_stream **result)
{
	struct bz_cuda_engine *engine = (struct bz_cuda_engine *)base;
	struct stream *stream = malloc(sizeof(*stream));
	struct braze_error *error;

	if (!stream)
		return bz_error_no_memory();
	*stream = (struct stream){
		.base = { true, dispatch, copy, finish, read_clock, close_stream },
		.context = engine->context,
	};
	error = set_up(stream, engine);
	if (error)
		close_stream(&stream->base);
	else
		*result = &stream->base;
	return error;
}
