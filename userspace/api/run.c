// SPDX-License-Identifier: MIT
/* The calls that run a model, or plan a run. */
#include <braze/cuda.h>
#include <stdlib.h>

#include "api/growing.h"
#include "runtime/model/run.h"

/* Up to this many outputs, a request's tables are on the stack. */
#define FEW 8

/* It is a request, restated with an entry for each of the model's outputs. */
struct tables {
	struct braze_tensor *outputs;
	uint8_t *wishes;
	size_t *positions; /* By the request's outputs, these are the model's. */
};

static struct braze_error *run_all(struct braze_model *model, const struct bz_call *call,
				   size_t output_count)
{
	if (output_count != model->ports.output_count)
		return bz_wrong_argument("the model has %zu outputs, not %zu",
					 model->ports.output_count, output_count);
	return bz_model_run(model, call);
}

struct braze_error *braze_model_run(struct braze_model *model, const struct braze_tensor *inputs,
				    size_t input_count, struct braze_tensor *outputs,
				    size_t output_count)
{
	return run_all(model, &(struct bz_call){ inputs, input_count, .outputs = outputs },
		       output_count);
}

struct braze_error *braze_model_run_on_stream(struct braze_model *model, void *stream,
					      const struct braze_tensor *inputs, size_t input_count,
					      struct braze_tensor *outputs, size_t output_count)
{
	struct bz_call call = { inputs, input_count, outputs, .on_stream = true, .stream = stream };

	return run_all(model, &call, output_count);
}

/*
 * Callers tend to keep the model's order, so the search starts at @start, after the last match. A
 * file may list one name twice, so an output that is not wanted yet comes first.
 */
static size_t find_output(const struct bz_ports *ports, const uint8_t *wishes, const char *name,
			  size_t start)
{
	size_t found = SIZE_MAX;

	for (size_t tried = 0; tried < ports->output_count; tried++) {
		size_t position = (start + tried) % ports->output_count;

		if (strcmp(ports->outputs[position].name, name) != 0)
			continue;
		found = position;
		if (wishes[position] == BZ_WISH_NONE)
			break;
	}
	return found;
}

static struct braze_error *fill_tables(const struct tables *tables, const struct bz_ports *ports,
				       const struct braze_request *request, bool plans)
{
	memset(tables->wishes, BZ_WISH_NONE, ports->output_count);
	for (size_t i = 0, at = SIZE_MAX; i < request->output_count; i++) {
		const struct braze_tensor *output = &request->outputs[i];

		at = output->name ? find_output(ports, tables->wishes, output->name, at + 1) : i;
		if (at >= ports->output_count)
			return output->name ?
				       bz_wrong_argument("the model has no output called %s",
							 output->name) :
				       bz_wrong_argument("the model has %zu outputs, not %zu",
							 ports->output_count,
							 request->output_count);
		if (tables->wishes[at] != BZ_WISH_NONE)
			return bz_wrong_argument("%s: asked for twice", ports->outputs[at].name);
		tables->wishes[at] = output->data && !plans ? BZ_WISH_GIVEN : BZ_WISH_NEW;
		tables->outputs[at] = *output;
		tables->positions[i] = at;
	}
	return NULL;
}

static struct braze_error *serve(struct braze_model *model, const struct braze_request *request,
				 const struct tables *tables, size_t *plan)
{
	bool on_stream = request->flags & BRAZE_ON_STREAM;
	struct bz_call call = { request->inputs,
				request->input_count,
				tables->outputs,
				tables->wishes,
				{ request->workspace,
				  request->workspace ? request->workspace_bytes : 0, on_stream },
				on_stream,
				on_stream ? request->stream : NULL,
				.plan = plan };
	struct braze_error *error =
		fill_tables(tables, &model->ports, request, plan) ?: bz_model_run(model, &call);

	for (size_t i = 0; !error && i < request->output_count; i++) {
		struct braze_tensor result = tables->outputs[tables->positions[i]];

		if (plan) {
			result.data = request->outputs[i].data;
			result.flags = request->outputs[i].flags;
		}
		request->outputs[i] = result;
	}
	return error;
}

static struct braze_error *take_request(struct braze_model *model,
					const struct braze_request *given, size_t *plan)
{
	struct braze_request request = { 0 };
	struct braze_error *error =
		bz_read_growing(&request, sizeof(request), given, "BRAZE_REQUEST_INIT");
	size_t count = model->ports.output_count, positions[FEW] = { 0 };
	struct braze_tensor outputs[FEW];
	struct tables tables;
	uint8_t wishes[FEW];

	if (!error && request.flags & ~(uint64_t)BRAZE_ON_STREAM)
		error = bz_wrong_argument("the request has an unknown flag");
	if (error || count <= FEW)
		return error ?:
			       serve(model, &request,
				     &(struct tables){ outputs, wishes, positions }, plan);

	tables = (struct tables){ calloc(count, sizeof(*outputs)), calloc(count, sizeof(*wishes)),
				  calloc(count, sizeof(*positions)) };
	error = tables.outputs && tables.wishes && tables.positions ?
			serve(model, &request, &tables, plan) :
			bz_error_no_memory();
	free(tables.outputs);
	free(tables.wishes);
	free(tables.positions);
	return error;
}

struct braze_error *braze_model_run_request(struct braze_model *model,
					    const struct braze_request *request)
{
	return take_request(model, request, NULL);
}

struct braze_error *braze_model_plan(struct braze_model *model, struct braze_request *request)
{
	size_t workspace_bytes = 0;
	struct braze_error *error = take_request(model, request, &workspace_bytes);

	if (!error)
		request->workspace_bytes = workspace_bytes;
	return error;
}
