// SPDX-License-Identifier: MIT
/*
 * Streams, events and captures. Work runs as late as CUDA allows, when someone waits for it, so a
 * missing wait gives a wrong result every time.
 */
#include <string.h>

#include "base/clock.h"
#include "tests/stand-in/driver.h"

struct nvidia_stream {
	struct object object;
	struct list queue;
	CUgraph capture;
	bool capture_failed;
	CUstream next_strict; /* It is in the list of those that capture in the global mode. */
};

/* One recording of an event. */
struct mark {
	int references;
	CUstream stream; /* NULL once it is reached */
	int64_t time;
};

struct nvidia_event {
	struct object object;
	bool keeps_time;
	struct mark *mark;
};

struct mark_operation {
	struct operation base;
	struct mark *mark;
};

static struct nvidia_stream default_streams[MAX_GPUS];
static CUstream strict_captures;
static __thread CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/* NULL if @handle is no stream. */
static CUstream stream_of(CUstream handle)
{
	if (!handle)
		return &default_streams[current()->ordinal];
	return object_is(handle, STREAM) ? handle : NULL;
}

void append(struct list *list, const struct operation *operation)
{
	struct nvidia_node *node =
		allocated(malloc(offsetof(struct nvidia_node, operation) + operation->size));

	node->next = NULL;
	memcpy((char *)node + offsetof(struct nvidia_node, operation), operation, operation->size);
	*(list->first ? &list->last->next : &list->first) = node;
	list->last = node;
}

static void run_first(CUstream stream)
{
	struct nvidia_node *node = stream->queue.first;

	stream->queue.first = node->next;
	if (!current()->sticky)
		current()->sticky = node->operation.run(&node->operation);
	free(node);
}

bool is_capturing(CUstream handle)
{
	return stream_of(handle) && stream_of(handle)->capture;
}

/* For what cannot be captured. */
static CUresult check_stream(CUstream stream)
{
	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	stream->capture_failed |= stream->capture != NULL;
	return stream->capture ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult enqueue(CUstream handle, const struct operation *operation)
{
	CUstream stream = stream_of(handle);

	if (!stream)
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream->capture_failed)
		return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
	append(stream->capture ? &stream->capture->nodes : &stream->queue, operation);
	return CUDA_SUCCESS;
}

CUresult stand_in_enqueue(CUstream stream, const struct operation *operation)
{
	ENTER();
	return enqueue(stream, operation);
}

CUresult run_stream(CUstream handle)
{
	CUstream stream = stream_of(handle);
	CUresult result = check_stream(stream);

	while (!result && stream->queue.first)
		run_first(stream);
	return result ?: current()->sticky;
}

CUresult cuStreamCreate(CUstream *stream, unsigned int flags)
{
	ENTER();
	/* A blocking stream would hide a missing wait for the default one. */
	if (flags != CU_STREAM_NON_BLOCKING)
		return CUDA_ERROR_INVALID_VALUE;
	*stream = object_new(STREAM, sizeof(**stream));
	return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
	CUresult result;

	ENTER();
	result = stream ? run_stream(stream) : CUDA_ERROR_INVALID_HANDLE;
	if (!result) {
		object_retire(stream);
		free(stream);
	}
	return result;
}

CUresult cuStreamSynchronize(CUstream stream)
{
	ENTER();
	stand_in_counts.waits++;
	return check_unsafe_call() ?: run_stream(stream);
}

static void drop_mark(struct mark *mark)
{
	if (mark && !--mark->references)
		free(mark);
}

static void reach(const struct mark *mark)
{
	while (mark && mark->stream && !current()->sticky)
		run_first(mark->stream);
}

static CUresult run_record(const struct operation *operation)
{
	struct mark *mark = ((const struct mark_operation *)operation)->mark;

	mark->stream = NULL;
	mark->time = bz_nanoseconds();
	drop_mark(mark);
	return CUDA_SUCCESS;
}

static CUresult run_wait(const struct operation *operation)
{
	struct mark *mark = ((const struct mark_operation *)operation)->mark;

	reach(mark);
	drop_mark(mark);
	return current()->sticky;
}

static void enqueue_mark(CUstream stream, CUresult (*run)(const struct operation *),
			 struct mark *mark)
{
	struct mark_operation operation = { { run, sizeof(operation) }, mark };

	mark->references++;
	append(&stream->queue, &operation.base);
}

CUresult cuEventCreate(CUevent *event, unsigned int flags)
{
	ENTER();
	if (flags & ~CU_EVENT_DISABLE_TIMING)
		return CUDA_ERROR_INVALID_VALUE;
	*event = object_new(EVENT, sizeof(**event));
	(*event)->keeps_time = !flags;
	return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
	ENTER();
	if (!object_is(event, EVENT))
		return CUDA_ERROR_INVALID_HANDLE;
	drop_mark(event->mark);
	object_retire(event);
	free(event);
	return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle)
{
	CUresult result;

	ENTER();
	result = object_is(event, EVENT) ? check_stream(stream_of(handle)) :
					   CUDA_ERROR_INVALID_HANDLE;
	if (result)
		return result;
	drop_mark(event->mark);
	event->mark = allocated(malloc(sizeof(*event->mark)));
	*event->mark = (struct mark){ .references = 1, .stream = stream_of(handle) };
	enqueue_mark(stream_of(handle), run_record, event->mark);
	return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned int flags)
{
	CUresult result;

	ENTER();
	if (flags)
		return CUDA_ERROR_INVALID_VALUE;
	result = object_is(event, EVENT) ? check_stream(stream_of(handle)) :
					   CUDA_ERROR_INVALID_HANDLE;
	if (!result && event->mark)
		enqueue_mark(stream_of(handle), run_wait, event->mark);
	return result;
}

CUresult cuEventSynchronize(CUevent event)
{
	ENTER();
	if (!object_is(event, EVENT))
		return CUDA_ERROR_INVALID_HANDLE;
	stand_in_counts.waits++;
	reach(event->mark);
	return check_unsafe_call() ?: current()->sticky;
}

static bool has_time(CUevent event)
{
	return object_is(event, EVENT) && event->keeps_time && event->mark;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
	ENTER();
	if (!has_time(start) || !has_time(end))
		return CUDA_ERROR_INVALID_HANDLE;
	if (start->mark->stream || end->mark->stream)
		return CUDA_ERROR_NOT_READY;
	*milliseconds = (float)(end->mark->time - start->mark->time) / 1e6F;
	return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
	CUstreamCaptureMode before = thread_mode;

	if (*mode < 0 || *mode > CU_STREAM_CAPTURE_MODE_RELAXED)
		return CUDA_ERROR_INVALID_VALUE;
	thread_mode = *mode;
	*mode = before;
	return CUDA_SUCCESS;
}

CUresult check_unsafe_call(void)
{
	if (!strict_captures || thread_mode != CU_STREAM_CAPTURE_MODE_GLOBAL)
		return CUDA_SUCCESS;
	for (CUstream stream = strict_captures; stream; stream = stream->next_strict)
		stream->capture_failed = true;
	return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status)
{
	ENTER();
	if (!stream_of(handle))
		return CUDA_ERROR_INVALID_HANDLE;
	if (stream_of(handle)->capture_failed)
		*status = CU_STREAM_CAPTURE_STATUS_INVALIDATED;
	else
		*status = is_capturing(handle) ? CU_STREAM_CAPTURE_STATUS_ACTIVE :
						 CU_STREAM_CAPTURE_STATUS_NONE;
	return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
	ENTER();
	if (!stream)
		return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
	if (!stream_of(stream) || mode < 0 || mode > CU_STREAM_CAPTURE_MODE_RELAXED)
		return CUDA_ERROR_INVALID_VALUE;
	if (stream->capture)
		return CUDA_ERROR_ILLEGAL_STATE;
	stream->capture = object_new(GRAPH, sizeof(*stream->capture));
	if (mode == CU_STREAM_CAPTURE_MODE_GLOBAL) {
		stream->next_strict = strict_captures;
		strict_captures = stream;
	}
	stand_in_counts.captures++;
	return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
	ENTER();
	if (!stream || !is_capturing(stream))
		return CUDA_ERROR_ILLEGAL_STATE;
	for (CUstream *link = &strict_captures; *link; link = &(*link)->next_strict) {
		if (*link == stream) {
			*link = stream->next_strict;
			break;
		}
	}
	*graph = stream->capture;
	stream->capture = NULL;
	if (!stream->capture_failed)
		return CUDA_SUCCESS;
	stream->capture_failed = false;
	destroy_graph(*graph, GRAPH);
	*graph = NULL;
	return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle)
{
	CUresult result;

	ENTER();
	result = object_is(executable, EXECUTABLE_GRAPH) ? check_stream(stream_of(handle)) :
							   CUDA_ERROR_INVALID_VALUE;
	if (result)
		return result;
	stand_in_counts.graph_launches++;
	append_all(&stream_of(handle)->queue, &executable->nodes);
	return CUDA_SUCCESS;
}
