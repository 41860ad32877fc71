// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <time.h>

#include "cli/inputs.h"
#include "cli/profile.h"

#define DEFAULT_SECONDS 1.0
#define MIN_RUNS 5
#define MAX_RUNS 1000000

struct bench {
	struct braze_model *model;
	struct cli_inputs inputs;
	struct braze_tensor *outputs;
	double load, first;
	BZ_VEC(double) times;
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double time_run(const struct bench *bench)
{
	size_t count = braze_model_output_count(bench->model);
	double start = now();

	bz_raise_if(braze_model_run(bench->model, bench->inputs.tensors.items,
				    bench->inputs.tensors.count, bench->outputs, count));
	for (size_t i = 0; i < count; i++)
		braze_output_free(bench->outputs[i].data);
	return now() - start;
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

static void print_json(const struct bench *bench)
{
	printf("{\"device\": \"%s\", \"placement\": \"%s\", \"runs\": %zu, \"load\": %g, \"first\": %g, \"min\": %g, \"median\": %g, \"p99\": %g}\n",
	       braze_model_device(bench->model), braze_model_placement(bench->model)->description,
	       bench->times.count, bench->load, bench->first, percentile(bench, 0),
	       percentile(bench, 50), percentile(bench, 99));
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

static void print_profile(struct bz_arena *arena, const profile_entries *profile)
{
	double total = 0;

	bz_vec_each(entry, profile)
		total += entry->seconds;
	printf("\n%10s  %6s  kernel\n", "time", "share");
	bz_vec_each(entry, profile)
		cli_print(stdout, "%10s  %5.1f%%  %s  %s", duration(arena, entry->seconds),
			  total > 0 ? 100 * entry->seconds / total : 0, entry->name, entry->nodes);
}

void cli_bench(struct cli *cli)
{
	double start = now(), deadline;
	struct bench bench = { .model = cli_load_model(cli) };
	profile_entries profile = { 0 };

	bench.load = now() - start;
	bench.inputs = cli_read_inputs(cli, bench.model);
	cli_invent_inputs(cli, bench.model, &bench.inputs);
	bench.outputs = bz_new_array(&cli->arena, struct braze_tensor,
				     braze_model_output_count(bench.model));

	bench.first = time_run(&bench);
	deadline = now() + (cli->seconds > 0 ? cli->seconds : DEFAULT_SECONDS);
	while (bench.times.count < MIN_RUNS || (bench.times.count < MAX_RUNS && now() < deadline))
		bz_vec_push(&cli->arena, &bench.times, time_run(&bench));
	qsort(bench.times.items, bench.times.count, sizeof(double), ascending);
	if (cli->profile)
		profile =
			profile_runs(&cli->arena, bench.model, bench.times.count, run_once, &bench);

	cli_note_conversions(&bench.inputs);
	if (cli->json)
		print_json(&bench);
	else
		print_table(&cli->arena, &bench);
	if (cli->profile)
		print_profile(&cli->arena, &profile);
}
