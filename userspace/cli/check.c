// SPDX-License-Identifier: MIT
/* Holds compiled code to the evaluator, which runs the graph as it was before any pass. */
#include <math.h>
#include <string.h>

#include "api/compiler/tools.h"
#include "base/dtype.h"
#include "cli/inputs.h"
#include "cli/tensor_file.h"

static const double default_tolerances[BZ_DTYPE_COUNT] = {
	[BRAZE_FLOAT16] = 1e-2,
	[BRAZE_BFLOAT16] = 5e-2,
	[BRAZE_FLOAT32] = 1e-3,
	[BRAZE_FLOAT64] = 1e-3,
};

struct check {
	struct cli *cli;
	struct bz_arena *arena;
	struct braze_model *model;
	struct cli_inputs inputs;

	bool fixes_sizes; /* The evaluator's graph is made for just the sizes that are known. */
	struct bz_reference reference;
};

static void evaluate(void *context)
{
	struct check *c = context;
	struct bz_reference_input input = { c->model,
					    c->cli->model_path,
					    c->inputs.tensors.items,
					    c->inputs.tensors.count,
					    c->cli->dims.items,
					    c->fixes_sizes ? c->cli->dims.count : 0 };

	c->reference = bz_tool_evaluate(c->arena, &input);
}

/* The model gets copies of the inputs, for it may write to them. */
static struct braze_tensor *run(struct check *c, struct braze_model *model)
{
	size_t count = braze_model_output_count(model);
	struct braze_tensor *outputs = bz_new_array(c->arena, struct braze_tensor, count);
	named_tensors inputs = { 0 };

	bz_vec_each(tensor, &c->inputs.tensors) {
		struct braze_tensor copy = *tensor;

		copy.data = bz_memdup(c->arena, tensor->data, npy_data_size(tensor));
		if (model == c->model || !bz_tool_is_built_in(&c->reference, tensor->name))
			bz_vec_push(c->arena, &inputs, copy);
	}
	bz_raise_if(braze_model_run(model, inputs.items, inputs.count, outputs, count));
	for (size_t i = 0; i < count; i++)
		bz_arena_defer(c->arena, braze_output_free, outputs[i].data);
	return outputs;
}

struct comparison {
	double error; /* the largest, relative to the expected value plus the tensor's scale */
	const char *problem; /* or NULL */
};

/* The largest finite magnitude, up to 1: a mask's huge values must not excuse everything else. */
static double scale_of(const struct braze_tensor *x)
{
	double scale = 0;

	for (size_t i = 0, count = tensor_elements(x); i < count; i++) {
		double magnitude = fabs((double)bz_tool_element(x, i));

		if (isfinite(magnitude))
			scale = fmax(scale, fmin(magnitude, 1));
	}
	return scale;
}

static double error_of(long double got, long double wanted, bool is_float, double scale)
{
	if (got == wanted || (isnan(got) && isnan(wanted)))
		return 0;
	if (!is_float || !isfinite(got) || !isfinite(wanted))
		return INFINITY;
	return (double)(fabsl(got - wanted) / (fabsl(wanted) + scale));
}

static struct comparison compare(const struct check *c, const struct braze_tensor *got,
				 const struct braze_tensor *wanted)
{
	bool is_float = bz_dtype_is(wanted->dtype, BZ_CLASS_FLOAT);
	double scale = is_float ? scale_of(wanted) : 0;
	struct comparison result = { 0 };
	size_t worst = 0;

	if (got->rank != wanted->rank ||
	    memcmp(got->shape, wanted->shape, (size_t)got->rank * sizeof(*got->shape)) != 0)
		return (struct comparison){
			INFINITY,
			bz_format(c->arena, "it is %s, but the evaluator has another shape",
				  cli_tensor_type(c->arena, got))
		};
	for (size_t i = 0, count = tensor_elements(got); i < count; i++) {
		double error = error_of(bz_tool_element(got, i), bz_tool_element(wanted, i),
					is_float, scale);

		if (error > result.error) {
			result.error = error;
			worst = i;
		}
	}
	if (result.error > (c->cli->tolerance ?: default_tolerances[wanted->dtype]))
		result.problem = bz_format(
			c->arena, "element %zu of %s is %s, but the evaluator has %s", worst,
			cli_tensor_type(c->arena, got), bz_tool_element_text(c->arena, got, worst),
			bz_tool_element_text(c->arena, wanted, worst));
	return result;
}

/* Compiles the graph again with its taps, which are the outputs from @first_tap on. */
static _Noreturn void blame(struct check *c, size_t first_tap, const char *output,
			    const char *problem)
{
	const struct braze_tensor *taps;
	struct braze_model *tapped;

	bz_raise_if(bz_tool_compile_reference(&c->reference, &c->cli->options, &tapped));
	cli_keep_model(c->cli, tapped);
	taps = run(c, tapped);
	for (size_t i = first_tap; i < c->reference.count; i++) {
		struct comparison result = compare(c, &taps[i], &c->reference.tensors[i]);

		if (result.problem)
			bz_raise(BRAZE_ERROR_MODEL, "output %s differs, first at node %s: %s",
				 output, c->reference.nodes[i], result.problem);
	}
	bz_raise(BRAZE_ERROR_MODEL,
		 "output %s differs, though no node does once all are stored: %s", output, problem);
}

/* The evaluator takes zero for a seed, where a run would draw one. */
static void fix_seeds(struct check *c)
{
	static int64_t zero;

	for (size_t i = 0; i < braze_model_input_count(c->model); i++) {
		const struct braze_port *port = braze_model_input(c->model, i);

		if (port->seed && !cli_is_given(&c->inputs, port->name))
			bz_vec_push(
				c->arena, &c->inputs.tensors,
				(struct braze_tensor){ port->name, &zero, .dtype = BRAZE_INT64 });
	}
}

void cli_check_model(struct cli *cli, struct braze_model *model)
{
	struct check c = { cli, &cli->arena, .model = model };
	size_t count = braze_model_output_count(c.model);
	struct comparison *results = bz_new_array(c.arena, struct comparison, count);
	const struct braze_tensor *outputs;
	struct braze_error *error;

	c.inputs = cli_read_inputs(cli, c.model);
	cli_invent_inputs(cli, c.model, &c.inputs);
	fix_seeds(&c);
	outputs = run(&c, c.model);
	error = bz_try(evaluate, &c);
	if (error) {
		/* The run passed, so it may have had code for just these sizes. */
		braze_error_free(error);
		c.fixes_sizes = true;
		evaluate(&c);
	}
	for (size_t i = 0; i < count; i++) {
		results[i] = compare(&c, &outputs[i], &c.reference.tensors[i]);
		if (results[i].problem)
			blame(&c, count, outputs[i].name, results[i].problem);
	}
	cli_note_conversions(&c.inputs);
	for (size_t i = 0; i < count; i++)
		cli_print(stdout, "%s: %s agrees, with an error of %.2g", outputs[i].name,
			  cli_tensor_type(c.arena, &outputs[i]), results[i].error);
	if (strstr(braze_model_placement(model)->description, ", but "))
		cli_print(stdout, "%s", braze_model_placement(model)->description);
}

void cli_check(struct cli *cli)
{
	cli_check_model(cli, cli_load_model(cli));
}
