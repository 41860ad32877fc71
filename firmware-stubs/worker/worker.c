// SPDX-License-Identifier: MIT
#include "firmware-stubs/worker/worker.h"

#include "base/demand.h"
#include "firmware-stubs/validate.h"
#include "firmware-stubs/worker/table.h"

struct worker {
	struct bz_channel *channel;
	struct bz_backend *backend;
	struct bz_holdings holdings;
	struct bz_job_memory memory; /* passes from job to job, unless one yields with it */
	uint64_t uploaded_job;	     /* This job's inputs are in that memory already. */
	uint64_t placed_job;	     /* The latest cache was laid out for this job's preparation. */
	struct bz_demand demand;
	const struct drm_braze_work *work;
	struct bz_work_table table;
};

static struct bz_work_setting setting_of(struct worker *worker, enum bz_work_phase phase,
					 uint32_t kernel_count,
					 const struct bz_prepacked *prepacked)
{
	return (struct bz_work_setting){ worker->work,	    phase,	    kernel_count, prepacked,
					 &worker->holdings, &worker->memory };
}

static struct braze_error *set_up_job(struct worker *worker, const struct bz_code *code,
				      enum bz_work_phase phase, struct bz_stream *stream)
{
	struct bz_work_setting setting =
		setting_of(worker, phase, code->engine->kernel_count, code->prepacked);
	struct braze_error *error = bz_work_table_fill(&worker->table, &setting);

	if (error || !stream->on_gpu)
		return error;
	return bz_work_table_move_to_gpu(&worker->table, &setting, stream);
}

/* The work's code object must be mapped. */
static struct bz_span code_object(struct worker *worker)
{
	const struct drm_braze_work_buffer *entry = &worker->work->code;
	const char *mapping = bz_holdings_find(&worker->holdings, entry->id)->mapping;

	return (struct bz_span){ mapping + entry->offset, entry->size };
}

static struct braze_error *place_cache(struct worker *worker, struct bz_code *code)
{
	struct bz_span object = code_object(worker);
	struct bz_work_setting setting =
		setting_of(worker, BZ_PREPARING,
			   ((const struct braze_code_header *)object.data)->kernel_count, NULL);
	struct braze_error *error = bz_work_table_fill(&worker->table, &setting);
	struct bz_preparation preparation = { object, worker->table.job, worker->table.origins,
					      worker->work->cache_bytes };

	if (error)
		return bz_error_wrap(error, "preparation");
	bz_prepacked_free(code->prepacked);
	worker->placed_job = worker->work->id;
	return bz_prepacked_place(&worker->holdings.library->store, &preparation, &code->prepacked);
}

/* Brings what the preparing commands read within their reach, and runs them if it @may_run any. */
static struct braze_error *fill_cache(struct worker *worker, struct bz_code *code, bool may_run)
{
	struct bz_stream *stream;
	struct braze_error *error = code->engine->open_stream(code->engine, &stream);

	if (error)
		return bz_error_wrap(error, "preparation");
	error = set_up_job(worker, code, BZ_PREPARING, stream);
	if (!error && may_run) {
		error = bz_prepacked_fill(code->prepacked, stream, &worker->table.job, NULL, NULL);
		code->is_filled = !error;
	}
	stream->close(stream);
	return bz_error_wrap(error, "preparation");
}

static struct braze_error *load_code(void *context, struct bz_code *code)
{
	struct worker *worker = context;
	struct bz_holding *holding;
	struct braze_error *error =
		bz_holdings_map(&worker->holdings, &worker->work->code, &holding);

	if (error)
		return error;
	/* Memory comes first, or a job past its quota would be compiled each time in vain. */
	error = bz_validate_code(code_object(worker)) ?: place_cache(worker, code);
	if (!error)
		error = worker->backend->load(worker->backend, code_object(worker), &code->engine);
	return error ?: fill_cache(worker, code, !worker->backend->on_gpu);
}

/*
 * A layout suits only the job that it was made for. It also shares only what was complete then, so
 * it is made again if another has been made since.
 */
static struct braze_error *fill_cache_late(struct worker *worker, struct bz_code *code)
{
	bool is_stale = !code->prepacked || worker->placed_job != worker->work->id;

	return (is_stale ? place_cache(worker, code) : NULL) ?: fill_cache(worker, code, true);
}

/* Leaves the table filled in, and the code object's holding with prepared code and a stream. */
static struct braze_error *prepare(struct worker *worker)
{
	const struct drm_braze_work *work = worker->work;
	struct bz_holding *holding = bz_holdings_get(&worker->holdings, work->code.id);
	struct braze_error *error;

	if (!holding)
		return bz_error_no_memory();
	if (worker->uploaded_job != work->id)
		worker->uploaded_job = 0;
	error = worker->backend->reserve(worker->backend, &worker->memory.scratch,
					 work->scratch_bytes, "intermediate results");
	if (!error && !holding->code)
		error = bz_library_borrow(worker->holdings.library, work->code.id, load_code,
					  worker, &holding->code);
	/* The driver charges only for slices, so no kernel of the client's runs outside one. */
	if (!error && !holding->code->is_filled && work->kind == DRM_BRAZE_WORK_RUN)
		error = fill_cache_late(worker, holding->code);
	if (!error && !holding->stream)
		error = holding->code->engine->open_stream(holding->code->engine, &holding->stream);
	return error ?: set_up_job(worker, holding->code, BZ_RUNNING, holding->stream);
}

/* The job is waiting for the GPU, whose copy engines are free meanwhile. */
static struct braze_error *upload_early(struct worker *worker)
{
	struct bz_stream *stream =
		bz_holdings_find(&worker->holdings, worker->work->code.id)->stream;
	struct braze_error *error = bz_staging_upload(&worker->table.staging, stream);

	error = bz_stream_finish(stream, error, &(struct braze_cmd_fault){ 0 });
	worker->uploaded_job = error ? 0 : worker->work->id;
	return error;
}

static struct braze_error *suspend(struct worker *worker)
{
	struct bz_holding *holding = bz_holdings_get(&worker->holdings, worker->work->id);

	if (!holding)
		return bz_error_no_memory();
	holding->memory = worker->memory;
	worker->memory = (struct bz_job_memory){ 0 };
	return NULL;
}

static struct braze_error *resume(struct worker *worker)
{
	const struct drm_braze_work *work = worker->work;
	struct bz_holding *holding = bz_holdings_find(&worker->holdings, work->id);
	struct bz_job_memory spare = worker->memory;

	if (!holding && work->first_command)
		return bz_error_new(BRAZE_ERROR_DEVICE,
				    "cannot resume a job that did not yield on this worker");
	if (holding) {
		worker->memory = holding->memory;
		holding->memory = spare;
		bz_holdings_drop(&worker->holdings, work->id);
	}
	return NULL;
}

static struct braze_error *announce(const struct worker *worker)
{
	if (!(worker->work->flags & DRM_BRAZE_WORK_ANNOUNCE))
		return NULL;
	return worker->channel->announce(worker->channel, worker->work->ticket);
}

/* Announcing only after the kernels have run leaves the job replayable if one of them faults. */
static struct braze_error *write_back(const struct worker *worker, struct bz_stream *stream,
				      struct braze_cmd_fault *fault)
{
	struct braze_error *error = NULL;

	if (worker->work->flags & DRM_BRAZE_WORK_ANNOUNCE && !worker->table.writes_in_place) {
		error = stream->finish(stream, fault);
		if (!error && !fault->check)
			error = announce(worker);
	}
	return error || fault->check ? error : bz_staging_download(&worker->table.staging, stream);
}

static struct braze_error *run_slice(const struct worker *worker, struct bz_stream *stream,
				     struct bz_slice *slice, struct braze_cmd_fault *fault)
{
	const struct bz_work_table *table = &worker->table;
	struct braze_error *error = table->writes_in_place ? announce(worker) : NULL;

	if (!error && !slice->first_command && worker->uploaded_job != worker->work->id)
		error = bz_staging_upload(&table->staging, stream);
	if (!error)
		error = bz_issue_slice(stream, &table->job, slice, fault);
	if (!error && !slice->next_command)
		error = write_back(worker, stream, fault);
	return bz_stream_finish(stream, error, fault);
}

static void release_memory(struct worker *worker)
{
	worker->backend->release(worker->backend, &worker->memory.scratch);
	worker->backend->release(worker->backend, &worker->memory.staging);
}

static void shrink_memory(struct worker *worker)
{
	size_t needed = bz_staging_end(&worker->table.staging, worker->work->scratch_bytes);

	if (worker->memory.scratch.size + worker->memory.staging.size >
	    bz_demand_count(&worker->demand, needed))
		release_memory(worker);
}

static struct braze_error *run(struct worker *worker, struct bz_report *report)
{
	const struct drm_braze_work *work = worker->work;
	struct bz_slice slice = { work->first_command, .duration_ns = work->slice_ns };
	struct braze_error *error = resume(worker) ?: prepare(worker);
	struct braze_cmd_fault fault = { 0 };

	if (!error)
		error = run_slice(worker,
				  bz_holdings_find(&worker->holdings, work->code.id)->stream,
				  &slice, &fault);
	worker->uploaded_job = 0;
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
	shrink_memory(worker);
	return NULL;
}

static struct braze_error *perform(struct worker *worker, struct bz_report *report)
{
	switch (worker->work->kind) {
	case DRM_BRAZE_WORK_RUN:
		return run(worker, report);
	case DRM_BRAZE_WORK_PREPARE:
		return prepare(worker) ?: upload_early(worker);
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
	struct bz_budget *budget = worker.backend->budget;
	struct bz_report report = { 0 };
	struct drm_braze_work *work;
	struct braze_error *error;

	while (!(error = channel->fetch(channel, &report, &work)) && work) {
		report = (struct bz_report){ work->ticket, .outcome = DRM_BRAZE_OUTCOME_DONE };
		worker.work = work;
		if (budget)
			budget->refused = false;
		error = perform(&worker, &report);
		/* Unreported, the job is replayed once this worker is gone. */
		if (error && worker.backend->on_gpu && worker.backend->is_lost(worker.backend))
			break;
		if (error) {
			report.outcome = budget && budget->refused ? DRM_BRAZE_OUTCOME_OVER_QUOTA :
								     DRM_BRAZE_OUTCOME_FAILED;
			report.next_command = 0;
			on_failure(context, error);
		}
	}
	bz_holdings_drop_all(&worker.holdings);
	release_memory(&worker);
	bz_work_table_release(&worker.table);
	return error;
}
