// SPDX-License-Identifier: MIT
/*
 * Usage: tenant ENCODER.bzp load
 *        tenant ENCODER.bzp fallback|no-fallback ROWS [STOP]
 *
 * The first form only loads the program on "cuda". The second runs it on "auto", and goes on until
 * it has run once with the file STOP in existence. It prints how a run ended whenever that changes.
 */
#include <braze/braze.h>
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define VOCABULARY 5
#define WIDTH 4
#define TOLERANCE 1e-5

static void check(struct braze_error *error)
{
	if (error)
		errx(EXIT_FAILURE, "%s", braze_error_message(error));
}

static struct braze_model *load(const char *path, const char *device, uint64_t flags)
{
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_model *model;

	options.device = device;
	options.threads = 1;
	options.flags = flags;
	check(braze_model_load(path, &options, &model));
	return model;
}

static bool agree(const float *a, const float *b, int64_t count)
{
	for (int64_t i = 0; i < count; i++)
		if (!(fabsf(a[i] - b[i]) <= TOLERANCE))
			return false;
	return true;
}

static void report(const char *outcome)
{
	static char last[256];

	if (strncmp(outcome, last, sizeof(last) - 1) != 0)
		puts(outcome);
	snprintf(last, sizeof(last), "%s", outcome);
}

/* The ids differ from run to run, so what an earlier one left behind is never right. */
static void run(struct braze_model *model, struct braze_model *reference, int64_t rows, int round)
{
	int64_t *ids = calloc(2 * rows, sizeof(*ids)); /* a copy each, for they may be written to */
	struct braze_tensor input = { "ids", ids, BRAZE_INT64, 1, .shape = { rows } };
	struct braze_tensor wanted, got = { 0 };
	struct braze_error *error;

	if (!ids)
		err(EXIT_FAILURE, "calloc");
	for (int64_t i = 0; i < rows; i++)
		ids[i] = ids[rows + i] = (i + round) % VOCABULARY;
	check(braze_model_run(reference, &input, 1, &wanted, 1));
	input.data = ids + rows;
	error = braze_model_run(model, &input, 1, &got, 1);
	if (error)
		report(braze_error_message(error));
	else if (!agree(got.data, wanted.data, rows * WIDTH) ||
		 memcmp(ids, ids + rows, rows * sizeof(*ids)) != 0)
		report("a wrong result");
	else
		report(braze_model_placement(model)->description);
	braze_error_free(error);
	braze_output_free(got.data);
	braze_output_free(wanted.data);
	free(ids);
}

int main(int argc, char **argv)
{
	struct braze_model *model, *reference;
	bool last = false;

	if (argc == 3 && !strcmp(argv[2], "load")) {
		braze_model_free(load(argv[1], "cuda", 0));
		return EXIT_SUCCESS;
	}
	if (argc < 4)
		errx(EXIT_FAILURE, "usage: tenant ENCODER.bzp fallback|no-fallback ROWS [STOP]");
	setlinebuf(stdout);
	model = load(argv[1], "auto", strcmp(argv[2], "fallback") != 0 ? BRAZE_NO_FALLBACK : 0);
	reference = load(argv[1], "cpu", 0);
	for (int round = 0; !last; round++) {
		last = !argv[4] || !access(argv[4], F_OK);
		run(model, reference, strtoll(argv[3], NULL, 10), round);
		usleep(10000); /* leaves an emulated processor time for the rest */
	}
	braze_model_free(model);
	braze_model_free(reference);
	return EXIT_SUCCESS;
}
