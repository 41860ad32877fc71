// SPDX-License-Identifier: MIT
#include "firmware-stubs/worker/worker.h"

#include <stdlib.h>

#include "firmware-stubs/processor.h"
#include "firmware-stubs/validate.h"
#include "firmware-stubs/worker/holdings.h"

#define READ_WRITE (BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE)

enum stage {
	PREPARING,
	RUNNING,
};

struct worker {
	struct bz_channel *channel;
	struct bz_backend *backend;
	struct bz_holdings holdings;
	struct bz_buffer scratch; /* passes from job to job, unless one yields with it */

	/* The work in hand, and its table of buffers as the command processor takes it */
	const struct drm_braze_work *work;
	struct bz_buffer *buffers;
	uint32_t *access;
	size_t table_capacity;
};

static const void *part_of(const struct drm_braze_work *work, size_t offset)
{
	return (const char *)work + offset;
}

static struct braze_error *reserve_table(struct worker *worker)
{
	size_t count = worker->work->buffer_count;

	if (count <= worker->table_capacity)
		return NULL;
	free(worker->buffers);
	free(worker->access);
	worker->buffers = calloc(count, sizeof(*worker->buffers));
	worker->access = calloc(count, sizeof(*worker->access));
	worker->table_capacity = worker->buffers && worker->access ? count : 0;
	return worker->table_capacity ? NULL : bz_error_no_memory();
}

/* Engines work on the client's buffers in place, through a mapping that lasts until FORGET. */
static struct braze_error *locate(struct worker *worker, const struct drm_braze_work_buffer *entry,
				  struct bz_buffer *buffer)
{
	struct bz_holding *holding = bz_holdings_get(&worker->holdings, entry->id);

	if (!holding)
		return bz_error_no_memory();
	if (!holding->mapping) {
		struct braze_error *error =
			worker->channel->map(worker->channel, entry, &holding->mapping);

		if (error)
			return error;
		holding->mapped_bytes = entry->buffer_size;
	}
	*buffer =
		(struct bz_buffer){ (char *)holding->mapping + entry->offset, entry->size, false };
	return NULL;
}

static uint32_t allowed_access(const struct drm_braze_work_buffer *entry, enum stage stage)
{
	if (entry->access == DRM_BRAZE_ACCESS_SCRATCH)
		return READ_WRITE;
	if (entry->access == DRM_BRAZE_ACCESS_CACHE)
		return stage == PREPARING ? READ_WRITE : BRAZE_ACCESS_READ;
	if (stage == PREPARING && entry->id && !(entry->flags & DRM_BRAZE_BUFFER_SEALED))
		return 0;
	return entry->access;
}

static struct braze_error *fill_table(struct worker *worker, const struct bz_code *code,
				      enum stage stage)
{
	const struct drm_braze_work *work = worker->work;
	struct braze_error *error = reserve_table(worker);

	for (size_t i = 0; i < work->buffer_count && !error; i++) {
		const struct drm_braze_work_buffer *entry =
			part_of(work, work->buffer_offset + i * work->buffer_stride);
		struct bz_buffer *buffer = &worker->buffers[i];

		worker->access[i] = allowed_access(entry, stage);
		if (entry->access == DRM_BRAZE_ACCESS_SCRATCH)
			*buffer = worker->scratch;
		else if (entry->access == DRM_BRAZE_ACCESS_CACHE)
			*buffer = code->cache;
		else if (entry->id)
			error = locate(worker, entry, buffer);
		else
			*buffer = (struct bz_buffer){ 0 };
	}
	return error;
}

/* The driver cannot check kernel numbers, and another channel may have checked nothing. */
static struct braze_error *set_up_job(struct worker *worker, const struct bz_code *code,
				      enum stage stage, struct bz_job *job)
{
	const struct drm_braze_work *work = worker->work;
	struct bz_span preparation = { part_of(work, work->preparation_offset),
				       work->preparation_bytes };
	struct bz_span commands = { part_of(work, work->command_offset), work->command_bytes };
	struct braze_error *error = fill_table(worker, code, stage);
	struct bz_job_limits limits = { code->engine->kernel_count, work->parameter_count,
					work->buffer_count, worker->access };

	*job = (struct bz_job){ stage == PREPARING ? preparation : commands, worker->buffers,
				part_of(work, work->parameter_offset) };
	return error ?: bz_validate_commands(job->commands, &limits);
}

static struct braze_error *fill_cache(struct worker *worker, const struct bz_code *code)
{
	struct braze_cmd_fault fault;
	struct braze_error *error;
	struct bz_stream *stream;
	struct bz_job job;

	error = set_up_job(worker, code, PREPARING, &job);
	if (!error)
		error = code->engine->open_stream(code->engine, &stream);
	if (error)
		return error;
	error = bz_process_job(stream, &job, &fault);
	stream->close(stream);

	/* Reported as a fault, it would be blamed on the job's own command of that number. */
	if (!error && fault.check)
		error = bz_error_new(BRAZE_ERROR_INDEX, "command %u: index %lld is out of range",
				     fault.command, fault.index);
	return error;
}

static struct braze_error *load_code(void *context, struct bz_code *code)
{
	struct worker *worker = context;
	struct bz_backend *backend = worker->backend;
	struct bz_buffer object = { 0 };
	struct braze_error *error = locate(worker, &worker->work->code, &object);

	if (!error)
		error = backend->load(backend, (struct bz_span){ object.data, object.size },
				      &code->engine);
	if (!error)
		error = backend->reserve(backend, &code->cache, worker->work->cache_bytes,
					 "packed weights");
	return error ?: bz_error_wrap(fill_cache(worker, code), "preparation");
}

/* Leaves the holding of the work's code object with prepared code and an open stream. */
static struct braze_error *prepare(struct worker *worker)
{
	const struct drm_braze_work *work = worker->work;
	struct bz_holding *holding = bz_holdings_get(&worker->holdings, work->code.id);
	struct braze_error *error;

	if (!holding)
		return bz_error_no_memory();
	error = worker->backend->reserve(worker->backend, &worker->scratch, work->scratch_bytes,
					 "intermediate results");
	if (!error && !holding->code)
		error = bz_library_borrow(worker->holdings.library, work->code.id, load_code,
					  worker, &holding->code);
	if (!error && !holding->stream)
		error = holding->code->engine->open_stream(holding->code->engine, &holding->stream);
	return error;
}

static struct braze_error *suspend(struct worker *worker)
{
	struct bz_holding *holding = bz_holdings_get(&worker->holdings, worker->work->id);

	if (!holding)
		return bz_error_no_memory();
	holding->scratch = worker->scratch;
	worker->scratch = (struct bz_buffer){ 0 };
	return NULL;
}

static struct braze_error *resume(struct worker *worker)
{
	const struct drm_braze_work *work = worker->work;
	struct bz_holding *holding = bz_holdings_find(&worker->holdings, work->id);
	struct bz_buffer spare = worker->scratch;

	if (!holding && work->first_command)
		return bz_error_new(BRAZE_ERROR_DEVICE,
				    "cannot resume a job that did not yield on this worker");
	if (holding) {
		worker->scratch = holding->scratch;
		holding->scratch = spare;
		bz_holdings_drop(&worker->holdings, work->id);
	}
	return NULL;
}

static struct braze_error *run(struct worker *worker, struct bz_report *report)
{
	const struct drm_braze_work *work = worker->work;
	struct bz_slice slice = { work->first_command, work->slice_ns, 0 };
	struct braze_error *error = resume(worker) ?: prepare(worker);
	const struct bz_holding *holding;
	struct braze_cmd_fault fault;
	struct bz_job job;

	if (error)
		return error;
	holding = bz_holdings_find(&worker->holdings, work->code.id);
	error = set_up_job(worker, holding->code, RUNNING, &job);
	if (!error && work->flags & DRM_BRAZE_WORK_ANNOUNCE)
		error = worker->channel->announce(worker->channel, work->ticket);
	if (!error)
		error = bz_process_slice(holding->stream, &job, &slice, &fault);
	if (error)
		return error;

	if (fault.check) {
		report->outcome = DRM_BRAZE_OUTCOME_FAULT;
		report->fault = fault;
	} else if (slice.next_command) {
		report->outcome = DRM_BRAZE_OUTCOME_YIELDED;
		report->next_command = slice.next_command;
		return suspend(worker);
	}
	return NULL;
}

static struct braze_error *perform(struct worker *worker, struct bz_report *report)
{
	switch (worker->work->kind) {
	case DRM_BRAZE_WORK_RUN:
		return run(worker, report);
	case DRM_BRAZE_WORK_PREPARE:
		return prepare(worker);
	case DRM_BRAZE_WORK_FORGET:
		bz_holdings_drop(&worker->holdings, worker->work->id);
		return NULL;
	default:
		return bz_error_new(BRAZE_ERROR_UNSUPPORTED, "unknown kind of work %u",
				    worker->work->kind);
	}
}

struct braze_error *bz_worker_serve(struct bz_channel *channel, struct bz_library *library,
				    bz_failure_fn *on_failure, void *context)
{
	struct worker worker = {
		.channel = channel,
		.backend = library->backend,
		.holdings = { channel, library, NULL },
	};
	struct bz_report report = { 0 };
	struct drm_braze_work *work;
	struct braze_error *error;

	while (!(error = channel->fetch(channel, &report, &work)) && work) {
		report = (struct bz_report){ work->ticket, .outcome = DRM_BRAZE_OUTCOME_DONE };
		worker.work = work;
		error = perform(&worker, &report);
		if (error) {
			report = (struct bz_report){ work->ticket,
						     .outcome = DRM_BRAZE_OUTCOME_FAILED };
			on_failure(context, error);
		}
	}
	bz_holdings_drop_all(&worker.holdings);
	worker.backend->release(worker.backend, &worker.scratch);
	free(worker.buffers);
	free(worker.access);
	return error;
}
