// SPDX-License-Identifier: MIT
#include "runtime/model/run.h"

#include "runtime/model/execute.h"
#include "runtime/model/kept.h"

/* It stands for one cache during one run. */
struct cache {
	struct bz_kept_tensor kept; /* The executable takes this. */
	size_t output;
	bool is_sized; /* If not, the input that extends it is wrong, and the run will say so. */
	struct braze_tensor result; /* The caller gets this. */
};

struct run {
	struct braze_model *model;
	const struct bz_call *call;
	struct bz_arena scratch;
	BZ_VEC(struct cache) caches;
	bz_tensors inputs;
	struct braze_tensor *outputs; /* These are the executable's. */
	uint8_t *wishes;
	bool has_run;
};

static const struct bz_gpu_place nowhere = { .ordinal = -1 };

static void take_cache(struct run *run, struct cache *cache, const struct braze_tensor *past)
{
	struct bz_kept_tensor *kept = &cache->kept;
	const struct bz_kept_port *port = kept->port;
	const struct bz_call *call = run->call;
	int64_t added =
		bz_given_size(&run->model->ports, call->inputs, call->input_count, port->added);

	bz_check_kept(port, past);
	if (kept->tensor.name)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: given twice", past->name);
	if (!past->data && bz_tensor_bytes(past) && !call->plan)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: the tensor has no data", past->name);
	cache->is_sized = added >= 0;
	cache->result = *past;
	cache->result.name = port->output->name;
	cache->result.data = NULL;
	cache->result.shape[port->axis] =
		BZ_MIN(past->shape[port->axis], BZ_MAX_SIZE) + BZ_MAX(added, 0);
	*kept = bz_kept_like(port, *past, cache->result.shape[port->axis]);
	kept->added = BZ_MAX(added, 0);
	if (!call->plan) {
		bz_kept_allocate(&nowhere, kept);
		bz_strided_copy(&nowhere, bz_kept_view(kept), bz_strided_of(past));
	}
	bz_vec_push(&run->scratch, &run->inputs, kept->tensor);
	bz_cache_add_inputs(kept, &run->scratch, &run->inputs);
}

static void gather_inputs(struct run *run)
{
	for (size_t i = 0; i < run->call->input_count; i++) {
		struct braze_tensor input = run->call->inputs[i];
		struct cache *found = NULL;

		input.name = bz_given_name(&run->model->ports, run->call->inputs, i);
		bz_require_input(&run->scratch, &run->model->ports, input.name);
		bz_vec_each(cache, &run->caches)
			if (!strcmp(cache->kept.port->input->name, input.name))
				found = cache;
		if (found)
			take_cache(run, found, &input);
		else
			bz_vec_push(&run->scratch, &run->inputs, input);
	}
	bz_vec_each(cache, &run->caches)
		if (!cache->kept.tensor.name)
			bz_raise(BRAZE_ERROR_ARGUMENT, "%s: this input is missing",
				 cache->kept.port->input->name);
}

static size_t extent_bytes(const struct braze_tensor *tensor)
{
	bool is_valid =
		(unsigned int)tensor->dtype < BZ_DTYPE_COUNT && tensor->rank <= BRAZE_MAX_RANK;
	size_t bytes = is_valid ? bz_tensor_bytes(tensor) : SIZE_MAX;

	/* Any other fault is for the run to name. */
	return bytes == SIZE_MAX ? 0 : bytes;
}

/* The executable sees neither the caller's caches nor the memory for their results. */
static void check_callers_memory(struct run *run)
{
	const struct bz_ports *ports = &run->model->ports;
	const struct bz_call *call = run->call;
	struct bz_extent *extents = bz_new_array(&run->scratch, struct bz_extent,
						 call->input_count + ports->output_count + 1);
	size_t count = 0;

	bz_vec_each(cache, &run->caches)
		if (cache->is_sized && bz_wish_of(call, cache->output) == BZ_WISH_GIVEN)
			bz_raise_if(bz_check_output(&cache->result, &call->outputs[cache->output],
						    false));
	for (size_t i = 0; i < call->input_count; i++)
		extents[count++] = (struct bz_extent){ bz_given_name(ports, call->inputs, i),
						       call->inputs[i].data,
						       extent_bytes(&call->inputs[i]), false };
	for (size_t i = 0; i < ports->output_count; i++)
		if (bz_wish_of(call, i) == BZ_WISH_GIVEN)
			extents[count++] =
				(struct bz_extent){ ports->outputs[i].name, call->outputs[i].data,
						    extent_bytes(&call->outputs[i]), true };
	extents[count++] = (struct bz_extent){ "the workspace", call->workspace.data,
					       call->workspace.size, true };
	bz_raise_if(bz_check_apart(extents, count));
}

/* Copies the outputs that are no caches, to the executable's list or back from it. */
static void exchange_outputs(struct run *run, bool back)
{
	const struct cache *next = run->caches.items, *end = next + run->caches.count;

	for (size_t i = 0, own = 0; i < run->model->ports.output_count; i++) {
		if (next < end && next->output == i) {
			next++;
			continue;
		}
		run->wishes[own] = bz_wish_of(run->call, i);
		if (back)
			run->call->outputs[i] = run->outputs[own];
		else if (run->wishes[own] == BZ_WISH_GIVEN)
			run->outputs[own] = run->call->outputs[i];
		own++;
	}
}

static void run_with_caches(void *context)
{
	struct run *run = context;
	const struct bz_ports *ports = &run->model->ports;
	struct bz_call call = *run->call;

	if (call.on_stream)
		bz_raise(
			BRAZE_ERROR_UNSUPPORTED,
			"a model that was loaded with `state` keeps its caches on a GPU only in a state");
	bz_vec_each(kept, &ports->kept)
		if (bz_is_cache(kept))
			bz_vec_push(&run->scratch, &run->caches,
				    (struct cache){ .kept.port = kept,
						    .output = kept->output - ports->outputs });
	gather_inputs(run);
	if (!call.plan)
		check_callers_memory(run);
	bz_vec_each(cache, &run->caches)
		if (!call.plan && bz_wish_of(&call, cache->output) == BZ_WISH_NEW)
			bz_raise_if(bz_tensor_allocate(&nowhere, &cache->result,
						       bz_tensor_bytes(&cache->result)));
	call.inputs = run->inputs.items;
	call.input_count = run->inputs.count;
	call.outputs = run->outputs =
		bz_new_array(&run->scratch, struct braze_tensor, ports->output_count);
	call.wishes = run->wishes = bz_new_array(&run->scratch, uint8_t, ports->output_count);
	exchange_outputs(run, false);
	bz_raise_if(bz_model_execute(run->model, &call));

	run->has_run = true;
	bz_vec_each(cache, &run->caches) {
		bz_assert(cache->is_sized);
		bz_cache_check_positions(&cache->kept);
	}

	/* Nothing fails from here on. */
	exchange_outputs(run, true);
	bz_vec_each(cache, &run->caches) {
		enum bz_wish wish = bz_wish_of(run->call, cache->output);

		if (wish != BZ_WISH_GIVEN || call.plan)
			run->call->outputs[cache->output] = cache->result;
		if (wish != BZ_WISH_NONE && !call.plan) {
			bz_cache_take_rows(&nowhere, &cache->kept);
			bz_strided_copy(&nowhere, bz_strided_of(&run->call->outputs[cache->output]),
					bz_kept_view(&cache->kept));
		}
		cache->result.data = NULL;
	}
}

static struct braze_error *run_around_caches(struct braze_model *model, const struct bz_call *call)
{
	struct run run = { model, .call = call };
	struct braze_error *error = bz_try(run_with_caches, &run);

	for (size_t i = 0; error && run.has_run && i < model->ports.output_count; i++)
		if (run.wishes[i] == BZ_WISH_NEW)
			bz_tensor_free(&nowhere, &run.outputs[i]);
	bz_vec_each(cache, &run.caches) {
		bz_tensor_free(&nowhere, &cache->kept.tensor);
		bz_tensor_free(&nowhere, &cache->result);
	}
	bz_arena_release(&run.scratch);
	return error;
}

struct braze_error *bz_model_run(struct braze_model *model, const struct bz_call *call)
{
	struct braze_error *error =
		(model->ports.cache_count ? run_around_caches : bz_model_execute)(model, call);

	for (size_t i = 0; !error && i < model->ports.output_count; i++)
		call->outputs[i].name = model->ports.outputs[i].name;
	return error;
}
