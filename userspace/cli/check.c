// SPDX-License-Identifier: MIT
/* Holds compiled code to the evaluator, which runs the graph as it was before any pass. */
#include <math.h>
#include <string.h>

#include "api/load.h"
#include "cli/inputs.h"
#include "cli/tensor_file.h"
#include "compiler/compiler.h"
#include "compiler/eval/scalar.h"
#include "compiler/onnx/import.h"
#include "runtime/model/variant.h"
#include "runtime/program/format.h"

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

	bz_fixed_sizes sizes;
	struct bz_onnx_source onnx;
	struct bz_graph *graph;
	struct bz_tensor *expected; /* for each of the graph's outputs */
};

/* With a copy of its elements, which a model may write to. NULL data if it was not given. */
static struct bz_tensor given(const struct check *c, const char *name)
{
	struct bz_tensor copy = { 0 };

	bz_vec_each(tensor, &c->inputs.tensors) {
		if (strcmp(tensor->name, name) != 0)
			continue;
		copy = (struct bz_tensor){ tensor->dtype, tensor->rank,
					   .data = bz_memdup(c->arena, tensor->data,
							     npy_data_size(tensor)) };
		memcpy(copy.dims, tensor->shape, sizeof(copy.dims));
	}
	return copy;
}

static void try_reading(void *context)
{
	struct check *c = context;
	struct bz_source source = { c->onnx.file, .onnx = &c->onnx };

	if (bz_program_recognise(source.file))
		source = bz_stored_source(c->model, c->arena);
	c->graph = bz_read_graph(c->arena, &source);
}

static void read_graph(struct check *c)
{
	struct braze_error *error = NULL;
	size_t known;

	c->onnx = (struct bz_onnx_source){ bz_read_file(c->arena, c->cli->model_path),
					   c->cli->model_path, .lasting = c->arena,
					   .sizes = c->sizes };
	do {
		braze_error_free(error);
		bz_vec_each(pin, &c->onnx.pins)
			pin->tensor = given(c, pin->name);
		known = c->onnx.pins.count;
		error = bz_try(try_reading, c);
	} while (c->onnx.pins.count > known);
	bz_raise_if(error);
}

static bool same_origin(const struct bz_node *a, const struct bz_node *b)
{
	return a && a->origin && !strcmp(a->origin, b->origin);
}

/* Adds an output for each value that leaves a node of the source model. */
static void tap_nodes(struct bz_graph *graph)
{
	bz_each_node(node, &graph->body) {
		for (size_t i = 0; node->op != BZ_OP_CONSTANT && i < node->result_count; i++) {
			bool leaves = false;

			bz_each_use(use, &node->results[i])
				leaves |= !node->origin || !same_origin(use->node, node);
			if (leaves)
				bz_graph_add_output(
					graph,
					bz_format(graph->arena, "\t%zu", graph->outputs.count),
					&node->results[i]);
		}
	}
}

static void evaluate(void *context)
{
	struct check *c = context;
	struct bz_tensor *inputs;

	read_graph(c);
	tap_nodes(c->graph);
	inputs = bz_new_array(c->arena, struct bz_tensor, c->graph->inputs.count);
	for (size_t i = 0; i < c->graph->inputs.count; i++)
		inputs[i] = given(c, c->graph->inputs.items[i].name);
	c->expected = bz_new_array(c->arena, struct bz_tensor, c->graph->outputs.count);
	bz_graph_evaluate(c->arena, c->graph, inputs, c->expected);
}

/* A model that was made from the graph has no inputs for its pins. */
static struct braze_tensor *run(struct check *c, struct braze_model *model)
{
	size_t count = braze_model_output_count(model);
	struct braze_tensor *outputs = bz_new_array(c->arena, struct braze_tensor, count);
	named_tensors inputs = { 0 };

	bz_vec_each(tensor, &c->inputs.tensors) {
		struct braze_tensor copy = *tensor;

		copy.data = (void *)given(c, tensor->name).data;
		if (!bz_onnx_find_pin(&c->onnx, tensor->name))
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
static double scale_of(const struct bz_tensor *x)
{
	double scale = 0;

	for (size_t i = 0, count = bz_tensor_elements(x); i < count; i++) {
		double magnitude = fabs(bz_scalar_load(x->dtype, x->data, i).real);

		if (isfinite(magnitude))
			scale = fmax(scale, fmin(magnitude, 1));
	}
	return scale;
}

static double error_of(union bz_scalar got, union bz_scalar wanted, bool is_float, double scale)
{
	if (!is_float)
		return got.natural == wanted.natural ? 0 : INFINITY;
	if (got.real == wanted.real || (isnan(got.real) && isnan(wanted.real)))
		return 0;
	if (!isfinite(got.real) || !isfinite(wanted.real))
		return INFINITY;
	return fabs(got.real - wanted.real) / (fabs(wanted.real) + scale);
}

static struct comparison compare(const struct check *c, const struct braze_tensor *got,
				 const struct bz_tensor *wanted)
{
	bool is_float = bz_dtype_is(wanted->dtype, BZ_CLASS_FLOAT);
	double scale = is_float ? scale_of(wanted) : 0;
	struct comparison result = { 0 };
	size_t worst = 0;

	if (got->rank != wanted->rank ||
	    memcmp(got->shape, wanted->dims, (size_t)got->rank * sizeof(*got->shape)) != 0)
		return (struct comparison){
			INFINITY,
			bz_format(c->arena, "it is %s, but the evaluator has another shape",
				  cli_tensor_type(c->arena, got))
		};
	for (size_t i = 0, count = tensor_elements(got); i < count; i++) {
		double error =
			error_of(bz_scalar_load(got->dtype, got->data, i),
				 bz_scalar_load(got->dtype, wanted->data, i), is_float, scale);

		if (error > result.error) {
			result.error = error;
			worst = i;
		}
	}
	if (result.error > (c->cli->tolerance ?: default_tolerances[wanted->dtype]))
		result.problem =
			bz_format(c->arena, "element %zu of %s is %s, but the evaluator has %s",
				  worst, cli_tensor_type(c->arena, got),
				  tensor_element_string(c->arena, got->dtype, got->data, worst),
				  tensor_element_string(c->arena, got->dtype, wanted->data, worst));
	return result;
}

/* Compiles the graph again with its taps, which are the outputs from @first_tap on. */
static _Noreturn void blame(struct check *c, size_t first_tap, const char *output,
			    const char *problem)
{
	size_t count = c->graph->outputs.count;
	const char **nodes = bz_new_array(c->arena, const char *, count);
	const struct braze_tensor *taps;
	struct braze_model *tapped;

	for (size_t i = first_tap; i < count; i++) {
		const struct bz_node *node = c->graph->body.results.items[i]->value->node;

		nodes[i] = node->origin ?: bz_ops[node->op].name;
	}
	bz_raise_if(bz_model_from_graph(c->graph, &c->cli->options, &tapped));
	cli_keep_model(c->cli, tapped);
	taps = run(c, tapped);
	for (size_t i = first_tap; i < count; i++) {
		struct comparison result = compare(c, &taps[i], &c->expected[i]);

		if (result.problem)
			bz_raise(BRAZE_ERROR_MODEL, "output %s differs, first at node %s: %s",
				 output, nodes[i], result.problem);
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

		if (port->seed && !given(c, port->name).data)
			bz_vec_push(
				c->arena, &c->inputs.tensors,
				(struct braze_tensor){ port->name, &zero, .dtype = BRAZE_INT64 });
	}
}

void cli_check(struct cli *cli)
{
	struct check c = { cli, &cli->arena, .model = cli_load_model(cli) };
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
		bz_vec_each(size, &cli->dims)
			bz_vec_push(c.arena, &c.sizes, *size);
		evaluate(&c);
	}
	for (size_t i = 0; i < count; i++) {
		results[i] = compare(&c, &outputs[i], &c.expected[i]);
		if (results[i].problem)
			blame(&c, count, outputs[i].name, results[i].problem);
	}
	cli_note_conversions(&c.inputs);
	for (size_t i = 0; i < count; i++)
		cli_print(stdout, "%s: %s agrees, with an error of %.2g", outputs[i].name,
			  cli_tensor_type(c.arena, &outputs[i]), results[i].error);
}
