// SPDX-License-Identifier: MIT
/*
 * Usage: provider-bench LIBRARY MODEL
 *
 * Times a BERT-like model on braze's own C interface, and on ONNX Runtime's with the provider. The
 * two take turns run by run, and the figure for each is its fastest run. Under `taskset` with one
 * processor, the processor time holds up even on a busy machine.
 */
#include <braze/braze.h>
#include <math.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/util.h"

#define MILLISECONDS_PER_SHAPE 10000
#define INPUTS 3
#define MAX_TOKENS 1024

struct best {
	double wall, processor;
};

static const char *const input_names[INPUTS] = { "input_ids", "attention_mask", "token_type_ids" };
static const int64_t shapes[][2] = { { 1, 8 }, { 1, 32 }, { 1, 128 }, { 8, 128 } };

static const OrtApi *ort;
static OrtSession *session;
static struct braze_model *model;
static int64_t elements[INPUTS][MAX_TOKENS];
static struct braze_tensor tensors[INPUTS];
static OrtValue *values[INPUTS];

static _Noreturn void fail(const char *message)
{
	fprintf(stderr, "%s\n", message);
	exit(EXIT_FAILURE);
}

static void check(OrtStatus *status)
{
	if (status)
		fail(ort->GetErrorMessage(status));
}

static void check_braze(struct braze_error *error)
{
	if (error)
		fail(braze_error_message(error));
}

static void open_session(const char *library, const char *path)
{
	const OrtEpDevice *const *devices;
	OrtSessionOptions *options;
	size_t count;
	OrtEnv *env;

	check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &env));
	check(ort->DisableTelemetryEvents(env));
	check(ort->RegisterExecutionProviderLibrary(env, "braze", library));
	check(ort->GetEpDevices(env, &devices, &count));
	check(ort->CreateSessionOptions(&options));
	check(ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", "1"));
	for (size_t i = 0; i < count; i++)
		if (!strcmp(ort->EpDevice_EpName(devices[i]), "BrazeExecutionProvider"))
			check(ort->SessionOptionsAppendExecutionProvider_V2(
				options, env, &devices[i], 1, NULL, NULL, 0));
	check(ort->CreateSession(env, path, options, &session));
	ort->ReleaseSessionOptions(options);
}

static void set_inputs(const int64_t *shape)
{
	OrtMemoryInfo *memory;

	check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
	for (int i = 0; i < INPUTS; i++) {
		tensors[i] = (struct braze_tensor){ input_names[i], elements[i], BRAZE_INT64, 2,
						    .shape = { shape[0], shape[1] } };
		ort->ReleaseValue(values[i]);
		check(ort->CreateTensorWithDataAsOrtValue(
			memory, elements[i], sizeof(elements[i]), shape, 2,
			ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, &values[i]));
	}
	ort->ReleaseMemoryInfo(memory);
}

/* Each of these two returns the output's first element. */
static float run_directly(void)
{
	struct braze_tensor output;
	float first;

	check_braze(braze_model_run(model, tensors, INPUTS, &output, 1));
	first = *(const float *)output.data;
	braze_output_free(output.data);
	return first;
}

static float run_through_provider(void)
{
	OrtValue *output = NULL;
	const void *data;
	float first;

	check(ort->Run(session, NULL, input_names, (const OrtValue **)values, INPUTS,
		       &braze_model_output(model, 0)->name, 1, &output));
	check(ort->GetTensorData(output, &data));
	first = *(const float *)data;
	ort->ReleaseValue(output);
	return first;
}

static double milliseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void time_run(float (*run)(void), struct best *best)
{
	double wall = milliseconds(CLOCK_MONOTONIC),
	       processor = milliseconds(CLOCK_PROCESS_CPUTIME_ID);

	run();
	best->processor = fmin(best->processor, milliseconds(CLOCK_PROCESS_CPUTIME_ID) - processor);
	best->wall = fmin(best->wall, milliseconds(CLOCK_MONOTONIC) - wall);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		fail("usage: provider-bench LIBRARY MODEL");
	ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
	check_braze(braze_model_load(argv[2], NULL, &model));
	open_session(argv[1], argv[2]);
	for (int i = 0; i < MAX_TOKENS; i++) {
		elements[0][i] = 1 + i % 500;
		elements[1][i] = 1;
	}

	printf("               wall time, ms              processor time, ms\n");
	printf("batch  length   direct  provider  ratio    direct  provider  ratio\n");
	for (size_t i = 0; i < BZ_COUNT_OF(shapes); i++) {
		struct best direct = { INFINITY, INFINITY }, provided = direct;
		double end = milliseconds(CLOCK_MONOTONIC) + MILLISECONDS_PER_SHAPE;

		set_inputs(shapes[i]);
		if (!(fabsf(run_directly() - run_through_provider()) < 1e-4F))
			fail("the results differ");
		while (milliseconds(CLOCK_MONOTONIC) < end) {
			time_run(run_directly, &direct);
			time_run(run_through_provider, &provided);
		}
		printf("%5d  %6d  %7.2f  %8.2f  %5.3f   %7.2f  %8.2f  %5.3f\n", (int)shapes[i][0],
		       (int)shapes[i][1], direct.wall, provided.wall, provided.wall / direct.wall,
		       direct.processor, provided.processor, provided.processor / direct.processor);
	}
	return EXIT_SUCCESS;
}
