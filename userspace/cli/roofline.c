// SPDX-License-Identifier: MIT
#include "cli/roofline.h"

#include <string.h>

#include "compiler/eval/eval.h"
#include "compiler/text/scan.h"
#include "runtime/model/model.h"

/* Works out the amounts of a report, which are expressions over the inputs' sizes. */
struct calculator {
	struct bz_graph *graph; /* holds only the symbols */
	struct bz_bindings sizes;
	const char *text;
	double result;
};

static void bind_size(struct calculator *c, const char *name, int64_t size)
{
	bz_bind(c->graph->arena, &c->sizes, bz_expr_atom(bz_graph_symbol(c->graph, name)), size);
}

static void bind_tensor(struct calculator *c, const struct braze_port *port,
			const struct braze_tensor *tensor)
{
	for (int axis = 0; axis < BZ_MIN(port->rank, tensor->rank); axis++)
		if (port->dims[axis].name)
			bind_size(c, port->dims[axis].name, tensor->shape[axis]);
}

static void calculate(void *context)
{
	struct calculator *c = context;
	struct bz_scanner scanner = { c->graph, c->text, c->text + strlen(c->text), 1 };

	c->result =
		(double)bz_expr_evaluate(c->graph->arena, &c->sizes, bz_scan_expr(&scanner, false));
}

/* Zero if it names a size that no input has. */
static double amount(struct calculator *c, const char *text)
{
	c->text = text;
	c->result = 0;
	if (text)
		braze_error_free(bz_try(calculate, c));
	return c->result;
}

struct roofline roofline_of(struct cli *cli, const struct braze_model *model,
			    const struct cli_inputs *inputs, const profile_entries *profile)
{
	struct calculator c = { .graph = bz_graph_new(&cli->arena) };
	struct roofline roofline = { .seconds = profile_seconds(profile) };
	double working_set = 0;

	bz_vec_each(tensor, &inputs->tensors)
		bind_tensor(&c, bz_input_named(&model->ports, tensor->name), tensor);
	bz_vec_each(entry, profile) {
		struct roofline_kernel kernel = { entry, .bytes = amount(&c, entry->bytes),
						  .operations = amount(&c, entry->operations) };

		working_set += kernel.bytes;
		bz_vec_push(&cli->arena, &roofline.kernels, kernel);
	}

	roofline.peaks = measure_peaks(cli, model, working_set);
	bz_vec_each(kernel, &roofline.kernels) {
		double moving = kernel->bytes / roofline.peaks.bytes;
		double computing = kernel->operations / roofline.peaks.operations;

		kernel->bound_by_memory = moving > computing;
		kernel->limit = BZ_MAX(moving, computing);
		roofline.limit += kernel->limit;
	}
	return roofline;
}
