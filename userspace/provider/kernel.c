// SPDX-License-Identifier: MIT
#include "provider/kernel.h"

#include <braze/inspect.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/text.h"
#include "provider/export.h"

/* A run changes nothing here but `placement`, so any number may be in progress. */
struct kernel {
	OrtNodeComputeInfo info;
	struct braze_model *model;
	const OrtLogger *logger;
	/* By the model's inputs, these are the fused node's. The outputs have the same order. */
	BZ_VEC(size_t) positions;
	size_t output_count;
	bool has_certain_plan;
	_Atomic(const struct braze_placement *) placement; /* This was the last to be logged. */
};

struct run {
	struct kernel *kernel;
	OrtKernelContext *context;
	struct braze_request request;
	struct braze_tensor *tensors; /* These are the inputs, and then the outputs. */
	bool owns_outputs;
};

static void take_input(const struct run *run, size_t index)
{
	const struct braze_port *port = braze_model_input(run->kernel->model, index);
	struct braze_tensor *tensor = &run->tensors[index];
	ONNXTensorElementDataType element;
	const OrtValue *value;
	const int64_t *shape;
	size_t rank;

	bz_ort(KernelContext_GetInput, run->context, run->kernel->positions.items[index], &value);
	if (!value)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: this input is missing", port->name);
	bz_ort(GetTensorElementTypeAndShapeDataReference, value, &element, &shape, &rank);
	if (rank > BRAZE_MAX_RANK)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "%s: it has more than %d axes", port->name,
			 BRAZE_MAX_RANK);
	/* ONNX Runtime has held the value to the element type that the port was declared with. */
	*tensor = (struct braze_tensor){ port->name, .dtype = port->dtype, .rank = (int)rank };
	for (size_t axis = 0; axis < rank; axis++)
		tensor->shape[axis] = shape[axis];
	bz_ort(GetTensorData, value, (const void **)&tensor->data);
}

/* Returns ONNX Runtime's memory for the output at @index, which gets the shape that it has here. */
static void *output_buffer(const struct run *run, size_t index, size_t *size)
{
	const struct braze_tensor *tensor = &run->request.outputs[index];
	OrtValue *value;
	void *data;

	bz_ort(KernelContext_GetOutput, run->context, index, tensor->shape, tensor->rank, &value);
	bz_ort(GetTensorSizeInBytes, value, size);
	bz_ort(GetTensorMutableData, value, &data);
	return data;
}

/* Returns false, having written nothing, if braze refuses ONNX Runtime's buffers. */
static bool run_into_buffers(struct run *run)
{
	struct braze_request *request = &run->request;
	struct braze_error *error;
	size_t size;

	bz_raise_if(braze_model_plan(run->kernel->model, request));
	for (size_t i = 0; i < request->output_count; i++)
		for (int axis = 0; axis < request->outputs[i].rank; axis++)
			if (request->outputs[i].shape[axis] < 0)
				return false;
	for (size_t i = 0; i < request->output_count; i++)
		/* An empty tensor may have no address, and for that braze would allocate one. */
		request->outputs[i].data = output_buffer(run, i, &size) ?: &request->outputs[i];
	error = braze_model_run_request(run->kernel->model, request);
	/* A caller may bind an output to an input's memory, as one does for a decoder's cache. */
	if (error && braze_error_code(error) == BRAZE_ERROR_ARGUMENT) {
		braze_error_free(error);
		return false;
	}
	bz_raise_if(error);
	return true;
}

static void run_and_copy(struct run *run)
{
	struct braze_request *request = &run->request;

	memset(request->outputs, 0, request->output_count * sizeof(*request->outputs));
	bz_raise_if(braze_model_run_request(run->kernel->model, request));
	run->owns_outputs = true;
	for (size_t i = 0; i < request->output_count; i++) {
		size_t size;
		void *buffer = output_buffer(run, i, &size);

		if (size)
			memcpy(buffer, request->outputs[i].data, size);
	}
}

static void log_placement(struct kernel *kernel)
{
	const struct braze_placement *placement = braze_model_placement(kernel->model);

	if (placement && atomic_load(&kernel->placement) != placement &&
	    atomic_exchange(&kernel->placement, placement) != placement)
		bz_ort_log(kernel->logger, placement->description);
}

static void run_kernel(void *context)
{
	struct run *run = context;

	for (size_t i = 0; i < run->request.input_count; i++)
		take_input(run, i);
	if (!run->kernel->has_certain_plan || !run_into_buffers(run))
		run_and_copy(run);
	log_placement(run->kernel);
}

static OrtStatus *compute(OrtNodeComputeInfo *info, void *state, OrtKernelContext *context)
{
	struct kernel *kernel = (struct kernel *)info;
	size_t inputs = kernel->positions.count, outputs = kernel->output_count;
	struct run run = { kernel, context, BRAZE_REQUEST_INIT,
			   .tensors = calloc(inputs + outputs, sizeof(*run.tensors)) };
	struct braze_error *error;

	(void)state;
	if (!run.tensors)
		return bz_ort_status(bz_error_no_memory());
	run.request.inputs = run.tensors;
	run.request.input_count = inputs;
	run.request.outputs = run.tensors + inputs;
	run.request.output_count = outputs;
	error = bz_try(run_kernel, &run);
	for (size_t i = 0; run.owns_outputs && i < outputs; i++)
		braze_output_free(run.request.outputs[i].data);
	free(run.tensors);
	return bz_ort_status(error);
}

static OrtStatus *create_state(OrtNodeComputeInfo *info, OrtNodeComputeContext *context,
			       void **state)
{
	(void)context;
	*state = info;
	return NULL;
}

static void release_state(OrtNodeComputeInfo *info, void *state)
{
	(void)info;
	(void)state;
}

static void free_model(void *model)
{
	braze_model_free(model);
}

/* The model's inputs begin with those that were exported. Any more are optional, as a seed is. */
static void find_positions(struct bz_arena *arena, struct bz_arena *scratch, struct kernel *kernel,
			   const bz_ort_values *exported, const OrtNode *fused_node)
{
	struct bz_map by_name = { 0 };
	bz_ort_values inputs;

	bz_ort_list(scratch, &inputs, Node, Inputs, fused_node);
	bz_vec_each(value, &inputs) {
		const char *name = bz_ort_name(*value);

		*bz_map_slot(scratch, &by_name, name, strlen(name)) = value;
	}
	for (size_t i = 0; i < exported->count; i++) {
		const char *name = bz_ort_name(exported->items[i]);
		const OrtValueInfo **input = bz_map_get(&by_name, name, strlen(name));
		const struct braze_port *port = braze_model_input(kernel->model, i);

		bz_assert(input && port && !strcmp(port->name, name));
		bz_vec_push(arena, &kernel->positions, input - inputs.items);
	}
}

/* A later stage may overturn the shapes of a plan, and a model with no code yet may get stages. */
static bool is_one_stage(const struct braze_model *model)
{
	const struct braze_report *report;
	struct braze_error *error = braze_model_report(model, &report);
	bool is_one = !error && !report->stages;

	braze_error_free(error);
	return is_one;
}

OrtNodeComputeInfo *bz_kernel_new(struct bz_arena *arena, const OrtGraph *graph,
				  const OrtNode *fused_node, const struct bz_map *checked,
				  const struct braze_options *options, const OrtLogger *logger)
{
	struct bz_arena *scratch = bz_arena_within(arena);
	struct kernel *kernel = bz_new(arena, struct kernel);
	struct bz_export_request part = { graph, .checked = checked, .guessed_rank = BZ_NO_GUESS };
	struct bz_exported exported;

	bz_ort_list(scratch, &part.nodes, Graph, Nodes, graph);
	bz_ort_list(scratch, &part.outputs, Node, Outputs, fused_node);
	exported = bz_export(scratch, &part);
	bz_raise_if(braze_onnx_load(exported.files.items, exported.files.count, options,
				    &kernel->model));
	bz_arena_defer(arena, free_model, kernel->model);
	find_positions(arena, scratch, kernel, &exported.inputs, fused_node);

	kernel->info =
		(OrtNodeComputeInfo){ BZ_ORT_API_VERSION, create_state, compute, release_state };
	kernel->logger = logger;
	kernel->output_count = part.outputs.count;
	kernel->has_certain_plan = is_one_stage(kernel->model);
	bz_ort_log(logger,
		   bz_format(scratch, "braze takes %zu node%s on %s", part.nodes.count,
			     part.nodes.count == 1 ? "" : "s", braze_model_device(kernel->model)));
	bz_arena_release(scratch);
	return &kernel->info;
}
