// SPDX-License-Identifier: MIT
/*
 * Random graphs must give what the evaluator gives for them as they were generated: after the
 * passes, and as generated code at each fusion level on each instruction set of this machine.
 *
 * BRAZE_TEST_SEED is the first seed and BRAZE_TEST_COUNT the number of graphs.
 */
#include <braze/braze.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "error_bound.h"
#include "firmware-stubs/cpu/isa.h"
#include "graph/parse.h"
#include "graph/print.h"
#include "graph/scalar.h"
#include "graph_fixture.h"
#include "passes/pipeline.h"
#include "random_graph.h"

#define GRAPHS_FOR_PASSES 400
#define GRAPHS_FOR_CODE 200

/* Over this many graphs, the bounds must leave few outputs open, or the test would prove little. */
#define GRAPHS_FOR_COVERAGE 100
#define LEAST_COVERAGE 0.9

struct trial {
	struct bz_arena *arena;
	uint64_t seed;
	void (*check)(struct trial *trial);
	struct random_case random;
	struct bz_text text;
	struct bounded *expected[RANDOM_RUNS];
	const char *stage;

	size_t outputs;
	double coverage; /* summed over the outputs: the share of elements with a finite bound */
};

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

static void enter_run(struct trial *t, const char *subject, int run)
{
	struct bz_graph *graph = t->random.graph;
	struct bz_bindings *bindings = &t->random.runs[run].bindings;

	t->stage = bz_format(t->arena, "%s, n = %" PRId64 ", m = %" PRId64, subject,
			     bz_expr_evaluate(t->arena, bindings, bz_graph_symbol(graph, "n")),
			     bz_expr_evaluate(t->arena, bindings, bz_graph_symbol(graph, "m")));
}

/* Twice, and each time from text, as when a stored program is compiled again. */
static void check_passes(struct trial *t)
{
	size_t count = t->random.graph->outputs.count;
	struct bz_tensor *outputs = bz_new_array(t->arena, struct bz_tensor, count);
	struct bz_text text = t->text;

	for (int round = 0; round < 2; round++) {
		struct bz_graph *graph;

		t->stage = round ? "passes, again" : "passes";
		graph = bz_graph_parse(t->arena, text.data, text.length, NULL, 0);
		bz_run_pipeline(graph, true);
		for (int run = 0; run < RANDOM_RUNS; run++) {
			enter_run(t, round ? "passes, again" : "passes", run);
			bz_graph_evaluate(t->arena, graph, t->random.runs[run].inputs, outputs);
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
	struct braze_tensor *inputs =
		bz_new_array(t->arena, struct braze_tensor, graph->inputs.count);
	struct braze_tensor *outputs =
		bz_new_array(t->arena, struct braze_tensor, graph->outputs.count);

	for (size_t i = 0; i < graph->inputs.count; i++) {
		const struct bz_tensor *input = &t->random.runs[run].inputs[i];

		inputs[i].data = (void *)input->data;
		inputs[i].dtype = input->dtype;
		inputs[i].rank = input->rank;
		memcpy(inputs[i].shape, input->dims, sizeof(input->dims));
	}
	bz_raise_if(
		braze_model_run(model, inputs, graph->inputs.count, outputs, graph->outputs.count));
	for (size_t i = 0; i < graph->outputs.count; i++)
		bz_arena_defer(t->arena, braze_output_free, outputs[i].data);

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

static void check_model(struct trial *t, const char *device, const char *fusion)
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

static void check_code(struct trial *t)
{
	for (int isa = 0; isa < BZ_ISA_COUNT; isa++) {
		if (bz_isa_available(isa)) {
			check_model(t, bz_isa_target(isa), "none");
			check_model(t, bz_isa_target(isa), "full");
		}
	}
}

static void run_trial(void *context)
{
	struct trial *t = context;

	t->stage = "generating";
	t->text = (struct bz_text){ .arena = t->arena };
	t->random = random_case(t->arena, t->seed);
	bz_graph_print(&t->text, t->random.graph, NULL);
	for (int run = 0; run < RANDOM_RUNS; run++)
		t->expected[run] =
			evaluate_bounded(t->arena, t->random.graph, &t->random.runs[run].bindings,
					 t->random.runs[run].inputs);
	t->check(t);
}

static uint64_t setting(const char *name, uint64_t fallback)
{
	const char *value = getenv(name);

	return value ? strtoull(value, NULL, 10) : fallback;
}

static void run_trials(void (*check)(struct trial *trial), uint64_t default_count)
{
	uint64_t first = setting("BRAZE_TEST_SEED", 1);
	uint64_t count = setting("BRAZE_TEST_COUNT", default_count), failures = 0;
	struct bz_arena arena = { 0 };
	struct trial trial = { .arena = &arena, .check = check };

	for (trial.seed = first; trial.seed < first + count; trial.seed++) {
		struct braze_error *error = bz_try(run_trial, &trial);

		if (error) {
			fprintf(stderr, "BRAZE_TEST_SEED=%" PRIu64 " (%s): %s\n%s\n", trial.seed,
				trial.stage, braze_error_message(error),
				bz_text_string(&trial.text));
			failures++;
		}
		braze_error_free(error);
		bz_arena_release(&arena);
	}
	if (failures)
		fail_msg("%" PRIu64 " of %" PRIu64 " graphs failed", failures, count);
	if (count >= GRAPHS_FOR_COVERAGE && trial.coverage < LEAST_COVERAGE * trial.outputs)
		fail_msg("only %.2f of the outputs had a bound", trial.coverage / trial.outputs);
}

static void passes_keep_results(void **state __attribute__((unused)))
{
	run_trials(check_passes, GRAPHS_FOR_PASSES);
}

static void generated_code_agrees(void **state __attribute__((unused)))
{
	run_trials(check_code, GRAPHS_FOR_CODE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(passes_keep_results),
		cmocka_unit_test(generated_code_agrees),
	};

	/* No folder, so no cache: each kernel is really compiled. */
	setenv("BRAZE_CACHE_DIR", "", true);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
