// SPDX-License-Identifier: MIT
/*
 * Usage: provider-bench LIBRARY MODEL
 *
 * Times a BERT-like model on braze's own C interface, and on ONNX Runtime's with the provider. The
 * two take turns run by run, and the figure for each is its fastest run.
 */
#include <braze/braze.h>
#include <math.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/util.h"

#define NANOSECONDS_PER_SHAPE 10000000000
#define INPUTS 3
#define MAX_TOKENS 1024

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

static double milliseconds(float (*run)(void))
{
	int64_t start = bz_nanoseconds();

	run();
	return (double)(bz_nanoseconds() - start) / 1e6;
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

	printf("batch  length  direct, ms  provider, ms  ratio\n");
	for (size_t i = 0; i < BZ_COUNT_OF(shapes); i++) {
		double direct = INFINITY, provided = INFINITY;
		int64_t end = bz_nanoseconds() + NANOSECONDS_PER_SHAPE;

		set_inputs(shapes[i]);
		if (!(fabsf(run_directly() - run_through_provider()) < 1e-4F))
			fail("the results differ");
		while (bz_nanoseconds() < end) {
			direct = fmin(direct, milliseconds(run_directly));
			provided = fmin(provided, milliseconds(run_through_provider));
		}
		printf("%5d  %6d  %10.3f  %12.3f  %5.3f\n", (int)shapes[i][0], (int)shapes[i][1],
		       direct, provided, provided / direct);
	}
	return EXIT_SUCCESS;
}
