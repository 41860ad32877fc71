// SPDX-License-Identifier: MIT
#include "trial.h"

#include <braze/braze.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "compiler/ir/scalar.h"
#include "compiler/pipeline.h"
#include "compiler/text/parse.h"
#include "compiler/text/print.h"

static const char *element_string(struct bz_arena *arena, enum braze_dtype dtype, const void *data,
				  size_t index)
{
	union bz_scalar value = bz_scalar_load(dtype, data, index);

	return bz_dtype_is(dtype, BZ_CLASS_FLOAT) ? bz_format(arena, "%.17g", value.real) :
						    bz_format(arena, "%" PRId64, value.integer);
}

static void compare(struct trial *t, int run, size_t output, const struct bz_tensor *actual)
{
	const struct bounded *expected = &t->expected[run][output];
	const struct bz_tensor *wanted = &expected->tensor;
	size_t count = bz_tensor_elements(wanted), bounded = 0;

	if (actual->dtype != wanted->dtype || actual->rank != wanted->rank ||
	    memcmp(actual->dims, wanted->dims, wanted->rank * sizeof(wanted->dims[0])) != 0)
		bz_raise(BRAZE_ERROR_INTERNAL, "y%zu has the wrong type or shape", output);
	for (size_t i = 0; i < count; i++) {
		if (!bounded_admits(expected, actual->data, i))
			bz_raise(BRAZE_ERROR_INTERNAL, "y%zu[%zu] of %zu is %s, not %s within %g",
				 output, i, count,
				 element_string(t->arena, wanted->dtype, actual->data, i),
				 element_string(t->arena, wanted->dtype, wanted->data, i),
				 expected->radii[i]);
		bounded += isfinite(expected->radii[i]);
	}
	if (count) {
		t->outputs++;
		t->coverage += (double)bounded / count;
	}
}

static size_t byte_count(const struct bz_tensor *tensor)
{
	return bz_tensor_elements(tensor) * bz_dtypes[tensor->dtype].size;
}

/* For a graph may write to them. */
static struct bz_tensor *copy_inputs(struct trial *t, int run)
{
	size_t count = t->random.graph->inputs.count;
	struct bz_tensor *inputs =
		bz_memdup(t->arena, t->random.runs[run].inputs, count * sizeof(*inputs));

	for (size_t i = 0; i < count; i++)
		inputs[i].data = bz_memdup(t->arena, inputs[i].data, byte_count(&inputs[i]));
	return inputs;
}

static void compare_inputs(struct trial *t, int run, const struct bz_tensor *inputs)
{
	for (size_t i = 0; i < t->random.graph->inputs.count; i++)
		if (memcmp(inputs[i].data, t->final_inputs[run][i].data, byte_count(&inputs[i])) !=
		    0)
			bz_raise(BRAZE_ERROR_INTERNAL, "input %zu ends up wrong", i);
}

static void enter_run(struct trial *t, const char *subject, int run)
{
	struct bz_graph *graph = t->random.graph;
	struct bz_bindings *bindings = &t->random.runs[run].bindings;

	t->stage = bz_format(t->arena, "%s, n = %" PRId64 ", m = %" PRId64, subject,
			     bz_expr_evaluate(t->arena, bindings, bz_graph_symbol(graph, "n")),
			     bz_expr_evaluate(t->arena, bindings, bz_graph_symbol(graph, "m")));
}

void check_passes(struct trial *t)
{
	size_t count = t->random.graph->outputs.count;
	struct bz_tensor *outputs = bz_new_array(t->arena, struct bz_tensor, count);
	struct bz_pass_setup setup = bz_default_pass_setup(t->arena);
	struct bz_text text = t->text;

	for (int round = 0; round < 2; round++) {
		struct bz_graph *graph;

		t->stage = round ? "passes, again" : "passes";
		graph = bz_graph_parse(t->arena, text.data, text.length, NULL, 0);
		bz_run_pipeline(graph, &setup);
		for (int run = 0; run < RANDOM_RUNS; run++) {
			const struct bz_tensor *inputs = copy_inputs(t, run);

			enter_run(t, round ? "passes, again" : "passes", run);
			bz_graph_evaluate(t->arena, graph, inputs, outputs);
			compare_inputs(t, run, inputs);
			for (size_t i = 0; i < count; i++)
				compare(t, run, i, &outputs[i]);
		}
		text = (struct bz_text){ .arena = t->arena };
		bz_graph_print(&text, graph, NULL);
	}
}

static void run_model(struct trial *t, struct braze_model *model, int run)
{
	const struct bz_graph *graph = t->random.graph;
	const struct bz_tensor *copies = copy_inputs(t, run);
	struct braze_tensor *inputs =
		bz_new_array(t->arena, struct braze_tensor, graph->inputs.count);
	struct braze_tensor *outputs =
		bz_new_array(t->arena, struct braze_tensor, graph->outputs.count);

	for (size_t i = 0; i < graph->inputs.count; i++) {
		const struct bz_tensor *input = &copies[i];

		inputs[i].data = (void *)input->data;
		inputs[i].dtype = input->dtype;
		inputs[i].rank = input->rank;
		memcpy(inputs[i].shape, input->dims, sizeof(input->dims));
	}
	bz_raise_if(
		braze_model_run(model, inputs, graph->inputs.count, outputs, graph->outputs.count));
	for (size_t i = 0; i < graph->outputs.count; i++)
		bz_arena_defer(t->arena, braze_output_free, outputs[i].data);
	/* A GPU's fast form that fails its check would otherwise hide behind the plain one. */
	if (strstr(braze_model_placement(model)->description, " form"))
		bz_raise(BRAZE_ERROR_DEVICE, "%s", braze_model_placement(model)->description);

	compare_inputs(t, run, copies);
	for (size_t i = 0; i < graph->outputs.count; i++) {
		struct bz_tensor output = {
			outputs[i].dtype, outputs[i].rank, { 0 }, outputs[i].data
		};

		memcpy(output.dims, outputs[i].shape, sizeof(output.dims));
		compare(t, run, i, &output);
	}
}

static void free_model(void *model)
{
	braze_model_free(model);
}

void check_model(struct trial *t, const char *device, const char *fusion)
{
	const char *subject = bz_format(t->arena, "%s, fusion %s", device, fusion);
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_model *model;

	t->stage = subject;
	options.device = device;
	options.fusion = fusion;
	bz_raise_if(braze_model_load_memory(t->text.data, t->text.length, &options, &model));
	bz_arena_defer(t->arena, free_model, model);
	for (int run = 0; run < RANDOM_RUNS; run++) {
		enter_run(t, subject, run);
		run_model(t, model, run);
	}
}

static struct bounded *evaluate_exactly(struct trial *t, const struct bz_tensor *inputs)
{
	size_t count = t->random.graph->outputs.count;
	struct bz_tensor *outputs = bz_new_array(t->arena, struct bz_tensor, count);
	struct bounded *expected = bz_new_array(t->arena, struct bounded, count);

	bz_graph_evaluate(t->arena, t->random.graph, inputs, outputs);
	for (size_t i = 0; i < count; i++)
		expected[i] = (struct bounded){
			outputs[i], bz_new_array(t->arena, double, bz_tensor_elements(&outputs[i]))
		};
	return expected;
}

void trial_begin(struct trial *t, struct random_case random)
{
	t->text = (struct bz_text){ .arena = t->arena };
	t->random = random;
	bz_graph_print(&t->text, random.graph, NULL);
	for (int run = 0; run < RANDOM_RUNS; run++) {
		t->final_inputs[run] = copy_inputs(t, run);
		t->expected[run] = random.exact ? evaluate_exactly(t, t->final_inputs[run]) :
						  evaluate_bounded(t->arena, random.graph,
								   &t->random.runs[run].bindings,
								   random.runs[run].inputs);
	}
}
