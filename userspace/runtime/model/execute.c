// SPDX-License-Identifier: MIT
#include "runtime/model/execute.h"

#include "base/log.h"
#include "runtime/model/reimport.h"

/* Only a change is news: a run that falls back for a new reason, or that no longer does. */
static void note_placement(struct braze_model *model, const struct braze_placement *placement)
{
	const struct braze_placement *last =
		atomic_load_explicit(&model->placement, memory_order_relaxed);

	if (placement == last)
		return;
	atomic_store_explicit(&model->placement, placement, memory_order_relaxed);
	if (placement->reason || (last && last->reason))
		bz_log_line("a model on %s %s", model->device_name, placement->description);
}

struct braze_error *bz_model_execute(struct braze_model *model, const struct bz_call *call)
{
	const struct braze_placement *placement = NULL;
	struct braze_error *error;

	if (!model->site.device)
		return bz_wrong_argument(
			"the model was loaded with BRAZE_COMPILE_ONLY, so it cannot run");
	if (call->on_stream && model->site.device->id.gpu < 0)
		return bz_wrong_argument(
			"tensors on a GPU need a model that is loaded on cuda, and this one is on %s",
			model->device_name);
	error = model->reimport ? bz_reimport_run(model, call, &placement) :
				  bz_runner_run(model->own.runner, call, &placement);
	if (placement)
		note_placement(model, placement);
	return error;
}
