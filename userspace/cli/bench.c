// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "cli/inputs.h"
#include "cli/roofline.h"
#include "cli/trace.h"

#define DEFAULT_SECONDS 1.0
#define MIN_RUNS 5
#define MAX_RUNS 1000000

struct bench {
	struct braze_model *model;
	struct cli_inputs inputs;
	struct braze_tensor *outputs;
	struct trace *trace;
	double load, first;
	BZ_VEC(double) times;
	struct roofline roofline; /* with --profile */
};

static double time_run(const struct bench *bench)
{
	size_t count = braze_model_output_count(bench->model);
	int64_t start = bz_nanoseconds();

	bz_raise_if(braze_model_run(bench->model, bench->inputs.tensors.items,
				    bench->inputs.tensors.count, bench->outputs, count));
	for (size_t i = 0; i < count; i++)
		braze_output_free(bench->outputs[i].data);
	trace_run(bench->trace, start);
	return bz_seconds_since(start);
}

static void run_once(void *bench)
{
	time_run(bench);
}

static int ascending(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

static double percentile(const struct bench *bench, size_t percent)
{
	return bench->times.items[(bench->times.count - 1) * percent / 100];
}

static const char *duration(struct bz_arena *arena, double seconds)
{
	if (seconds < 1e-3)
		return bz_format(arena, "%.2f us", seconds * 1e6);
	return bz_format(arena, "%.2f ms", seconds * 1e3);
}

static void add_profile(struct bz_json *json, const struct roofline *roofline)
{
	bz_json_real(json, "peak_operations", roofline->peaks.operations);
	bz_json_real(json, "peak_bytes", roofline->peaks.bytes);
	bz_json_real(json, "limit", roofline->limit);
	bz_json_open(json, "kernels", '[');
	bz_vec_each(kernel, &roofline->kernels) {
		bz_json_open(json, NULL, '{');
		bz_json_string(json, "name", kernel->entry->name);
		bz_json_string(json, "nodes", kernel->entry->nodes);
		bz_json_real(json, "time", kernel->entry->seconds);
		bz_json_real(json, "limit", kernel->limit);
		bz_json_real(json, "bytes", kernel->bytes);
		bz_json_real(json, "operations", kernel->operations);
		bz_json_close(json, '}');
	}
	bz_json_close(json, ']');
}

static void print_json(struct cli *cli, const struct bench *bench)
{
	struct bz_json json = { .text.arena = &cli->arena };

	bz_json_open(&json, NULL, '{');
	bz_json_string(&json, "device", braze_model_device(bench->model));
	bz_json_string(&json, "placement", braze_model_placement(bench->model)->description);
	bz_json_integer(&json, "runs", (int64_t)bench->times.count);
	bz_json_real(&json, "load", bench->load);
	bz_json_real(&json, "first", bench->first);
	bz_json_real(&json, "min", percentile(bench, 0));
	bz_json_real(&json, "median", percentile(bench, 50));
	bz_json_real(&json, "p99", percentile(bench, 99));
	if (cli->profile)
		add_profile(&json, &bench->roofline);
	bz_json_close(&json, '}');
	puts(bz_text_string(&json.text));
}

static void print_table(struct bz_arena *arena, const struct bench *bench)
{
	bz_vec_each(tensor, &bench->inputs.tensors)
		cli_print(stdout, "input   %s: %s", tensor->name, cli_tensor_type(arena, tensor));
	cli_print(stdout, "device  %s, %s", braze_model_device(bench->model),
		  braze_model_placement(bench->model)->description);
	printf("load    %s\n", duration(arena, bench->load));
	printf("first   %s\n", duration(arena, bench->first));
	printf("runs    %zu\n", bench->times.count);
	printf("min     %s\n", duration(arena, percentile(bench, 0)));
	printf("median  %s\n", duration(arena, percentile(bench, 50)));
	printf("p99     %s\n", duration(arena, percentile(bench, 99)));
}

static double percent(double part, double whole)
{
	return whole > 0 ? 100 * part / whole : 0;
}

static const char *share_of_peak(struct bz_arena *arena, const struct roofline_kernel *kernel)
{
	if (!kernel->limit)
		return "-";
	return bz_format(arena, "%.0f%% %-3s", percent(kernel->limit, kernel->entry->seconds),
			 kernel->bound_by_memory ? "mem" : "fma");
}

static void print_profile(struct bz_arena *arena, const struct roofline *roofline)
{
	printf("peaks   %.1f GFLOP/s (fma); %.1f GB/s over %.1f MiB (mem)\n",
	       roofline->peaks.operations * 1e-9, roofline->peaks.bytes * 1e-9,
	       roofline->peaks.working_set / (1 << 20));
	if (roofline->limit)
		printf("limit   %s, %.0f%% of the kernels' time\n",
		       duration(arena, roofline->limit),
		       percent(roofline->limit, roofline->seconds));
	printf("\n%10s  %6s  %9s  kernel\n", "time", "share", "of peak");
	bz_vec_each(kernel, &roofline->kernels)
		cli_print(stdout, "%10s  %5.1f%%  %9s  %s  %s",
			  duration(arena, kernel->entry->seconds),
			  percent(kernel->entry->seconds, roofline->seconds),
			  share_of_peak(arena, kernel), kernel->entry->name, kernel->entry->nodes);
}

void cli_bench(struct cli *cli)
{
	double seconds = cli->seconds > 0 ? cli->seconds : DEFAULT_SECONDS;
	int64_t start = bz_nanoseconds();
	struct bench bench = { .model = cli_load_model(cli) };
	profile_entries profile;

	bench.load = bz_seconds_since(start);
	bench.trace = trace_begin(cli, bench.model, start);
	bench.inputs = cli_read_inputs(cli, bench.model);
	cli_invent_inputs(cli, bench.model, &bench.inputs);
	bench.outputs = bz_new_array(&cli->arena, struct braze_tensor,
				     braze_model_output_count(bench.model));

	bench.first = time_run(&bench);
	start = bz_nanoseconds();
	while (bench.times.count < MIN_RUNS ||
	       (bench.times.count < MAX_RUNS && bz_seconds_since(start) < seconds))
		bz_vec_push(&cli->arena, &bench.times, time_run(&bench));
	trace_finish(bench.trace);
	bench.trace = NULL;
	qsort(bench.times.items, bench.times.count, sizeof(double), ascending);
	if (cli->profile) {
		profile =
			profile_runs(&cli->arena, bench.model, bench.times.count, run_once, &bench);
		bench.roofline = roofline_of(cli, bench.model, &profile);
	}

	cli_note_conversions(&bench.inputs);
	if (cli->json)
		print_json(cli, &bench);
	else
		print_table(&cli->arena, &bench);
	if (cli->profile && !cli->json) {
		print_profile(&cli->arena, &bench.roofline);
		cli_print_choices(bench.model);
	}
}
