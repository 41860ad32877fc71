// SPDX-License-Identifier: MIT
#include "cli/peaks.h"

#include <math.h>

#include "base/clock.h"
#include "base/pages.h"
#include "cli/profile.h"

/* Enough independent chains to fill two pipelines of five stages, and still fit 16 registers. */
#define CHAINS 10
#define LINKS 12
#define POINTS 2048

/* A row of this many floats keeps the cost of folding its lanes small. */
#define ROW 8192

/* One alone leaves the memory idle between its requests. */
#define STREAMS 4

/* Beyond every cache, more bytes only take longer. */
#define MOST_BYTES (512.0 * 1024 * 1024)

#define PROBE_NANOSECONDS 150000000
#define RUNS_PER_TRY 3

struct probe {
	struct braze_graph *graph;
	struct braze_model *model;
	struct braze_tensor input;
};

static struct braze_value *begin_probe(struct probe *probe, void *data, int64_t rows,
				       int64_t columns)
{
	*probe = (struct probe){
		.graph = braze_graph_new(),
		.input = { .data = data,
			   .dtype = BRAZE_FLOAT32,
			   .rank = 2,
			   .shape = { rows, columns } },
	};
	return braze_graph_input(probe->graph, "x", BRAZE_FLOAT32, 2,
				 (struct braze_dim[]){ { .size = rows }, { .size = columns } });
}

static void run_probe(void *context)
{
	struct probe *probe = context;
	struct braze_tensor output;

	bz_raise_if(braze_model_run(probe->model, &probe->input, 1, &output, 1));
	braze_output_free(output.data);
}

/* The least time that the kernels of @result take. */
static double time_probe(struct cli *cli, const char *device, struct probe *probe,
			 struct braze_value *result)
{
	struct braze_options options = BRAZE_OPTIONS_INIT;
	double least = INFINITY;
	int64_t deadline;

	options.device = device;
	options.threads = cli->options.threads;
	braze_graph_output(probe->graph, "y", result);
	bz_raise_if(braze_graph_compile(probe->graph, &options, &probe->model));
	cli_keep_model(cli, probe->model);
	run_probe(probe);

	deadline = bz_nanoseconds() + PROBE_NANOSECONDS;
	do {
		profile_entries kernels =
			profile_runs(&cli->arena, probe->model, RUNS_PER_TRY, run_probe, probe);

		least = BZ_MIN(least, profile_seconds(&kernels));
	} while (bz_nanoseconds() < deadline);
	return least;
}

static struct braze_value *multiply_add(struct braze_graph *graph, struct braze_value *a,
					struct braze_value *b, struct braze_value *c)
{
	return braze_graph_binary(graph, "add", braze_graph_binary(graph, "mul", a, b), c);
}

/* Chains of multiply-adds on each pair of a few numbers, which never leave the first cache. */
static double operations_per_second(struct cli *cli, const char *device, float *numbers)
{
	struct probe probe;
	struct braze_value *x = begin_probe(&probe, numbers, 1, POINTS), *chains[CHAINS], *total;
	struct braze_graph *graph = probe.graph;
	struct braze_value *y = braze_graph_transpose(graph, x, 2, (int[]){ 1, 0 });

	for (int i = 0; i < CHAINS; i++)
		chains[i] = braze_graph_scalar(graph, BRAZE_FLOAT32, 1.0 / (i + 2));
	for (int i = 0; i < CHAINS * LINKS; i++)
		chains[i % CHAINS] = multiply_add(graph, chains[i % CHAINS], x, y);
	total = chains[0];
	for (int i = 1; i < CHAINS; i++)
		total = multiply_add(graph, chains[i], x, total);
	return 2.0 * (CHAINS * LINKS + CHAINS - 1) * POINTS * POINTS /
	       time_probe(cli, device, &probe, braze_graph_reduce(graph, "add", total, 1, false));
}

/* Reads the parts of a matrix side by side. It either writes their sum, or folds that too. */
static double time_streams(struct cli *cli, const char *device, float *numbers, int64_t part,
			   bool writes)
{
	int reads = STREAMS - writes;
	struct probe probe;
	struct braze_value *x = begin_probe(&probe, numbers, reads * part, ROW);
	struct braze_value *sum = braze_graph_slice(probe.graph, x, 0, 0, part);

	for (int i = 1; i < reads; i++)
		sum = braze_graph_binary(probe.graph, "add", sum,
					 braze_graph_slice(probe.graph, x, 0, i * part, part));
	return time_probe(cli, device, &probe,
			  writes ? sum : braze_graph_reduce(probe.graph, "add", sum, 1, false));
}

/* Some devices are faster at reading alone, and others at reading while they write. */
static double bytes_per_second(struct cli *cli, const char *device, float *numbers, int64_t rows)
{
	double reading = time_streams(cli, device, numbers, rows / STREAMS, false);
	double writing = time_streams(cli, device, numbers, rows / STREAMS, true);

	return (double)rows * ROW * sizeof(float) / BZ_MIN(reading, writing);
}

struct peaks measure_peaks(struct cli *cli, const struct braze_model *model, double working_set)
{
	double part = BZ_MIN(working_set, MOST_BYTES) / (STREAMS * ROW * sizeof(float));
	int64_t rows = STREAMS * BZ_MAX((int64_t)part, 1);
	float *numbers = bz_alloc_pages(&cli->arena, (size_t)rows * ROW * sizeof(float));
	const char *device = braze_model_device(model);

	for (int64_t i = 0; i < rows * ROW; i++)
		numbers[i] = 0.5f;
	return (struct peaks){
		.operations = operations_per_second(cli, device, numbers),
		.bytes = bytes_per_second(cli, device, numbers, rows),
		.working_set = (double)rows * ROW * sizeof(float),
	};
}
