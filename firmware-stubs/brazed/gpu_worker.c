// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/gpu_worker.h"

#include <stdlib.h>
#include <unistd.h>

#include "firmware-stubs/brazed/compiler_process.h"
#include "firmware-stubs/brazed/libraries.h"
#include "firmware-stubs/brazed/log.h"
#include "firmware-stubs/brazed/proof.h"
#include "firmware-stubs/brazed/sandbox.h"
#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/worker/worker.h"

/* A client can fail jobs as fast as it likes. */
#define MAX_LOGGED_FAILURES 10

struct service {
	struct bz_compiler_process compiler;
	unsigned int failures;
};

static void note_failure(void *context, struct braze_error *error)
{
	struct service *service = context;

	if (++service->failures <= MAX_LOGGED_FAILURES)
		bz_log("worker %d: %s%s", getpid(), braze_error_message(error),
		       service->failures == MAX_LOGGED_FAILURES ? " (no more are logged)" : "");
	braze_error_free(error);
	/* Only a new worker can start another. */
	if (service->compiler.broken)
		_exit(EXIT_FAILURE);
}

/* Turns work away until the quota has room for a context. What it then holds is fetched again. */
static struct braze_error *await_quota(const struct bz_gpu_worker *worker, bool *ended)
{
	struct bz_report report = { 0 };
	struct drm_braze_work *work;

	for (;;) {
		struct braze_error *error = worker->channel->fetch(worker->channel, &report, &work);

		*ended = error || !work;
		if (*ended)
			return error;
		report.ticket = work->ticket;
		report.outcome = DRM_BRAZE_OUTCOME_OVER_QUOTA;
		if (work->kind == DRM_BRAZE_WORK_FORGET)
			report.outcome = DRM_BRAZE_OUTCOME_DONE;
		else if (worker->budget->charge(worker->budget, worker->context_bytes))
			return NULL;
	}
}

static struct braze_error *serve(const struct bz_gpu_worker *worker, struct service *service)
{
	struct bz_library library = BZ_LIBRARY_INIT(NULL);
	bool ended;
	struct braze_error *error = await_quota(worker, &ended);

	if (ended)
		return error;
	error = bz_cuda_backend_open(worker->gpu, bz_compiler_process_run, &service->compiler,
				     &library.backend);
	if (error)
		return error;
	library.backend->budget = worker->budget;
	error = bz_worker_serve(worker->channel, &library, note_failure, service);
	library.backend->close(library.backend);
	return error;
}

static struct braze_error *prove(const struct bz_gpu_worker *worker, struct service *service)
{
	struct bz_backend *backend;
	struct braze_error *error = bz_cuda_backend_open(worker->gpu, bz_compiler_process_run,
							 &service->compiler, &backend);

	if (error)
		return error;
	error = bz_prove_backend(backend);
	backend->close(backend);
	return error;
}

static struct braze_error *in_sandbox(const struct bz_gpu_worker *worker,
				      struct braze_error *(*task)(const struct bz_gpu_worker *,
								  struct service *))
{
	struct braze_error *error = worker->uid ? bz_sandbox_become(worker->uid) : NULL;
	struct service service = { 0 };

	/* The driver's cache of compiled code would be shared between tenants. */
	if (!error && setenv("CUDA_CACHE_DISABLE", "1", true))
		error = bz_error_no_memory();
	if (!error)
		error = bz_sandbox_hide_files(BZ_LINKER_CACHE, worker->minor) ?:
				bz_compiler_process_start(&service.compiler);
	if (error)
		return error;
	error = bz_sandbox_refuse_calls() ?: task(worker, &service);
	bz_compiler_process_stop(&service.compiler);
	return error;
}

struct braze_error *bz_gpu_worker_run(const struct bz_gpu_worker *worker)
{
	return in_sandbox(worker, serve);
}

struct braze_error *bz_gpu_worker_prove(const struct bz_gpu_worker *worker)
{
	return in_sandbox(worker, prove);
}
