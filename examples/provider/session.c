// SPDX-License-Identifier: MIT
/*
 * Runs a model on ONNX Runtime's own C API, with braze as its execution provider:
 *
 *     session $LIBRARY model.onnx 101,7592,102 1,1,1 0,0,0
 *     session -v -o device=/dev/accel/accel0 $LIBRARY mood.onnx good,film/dull,dull
 *
 * LIBRARY is the absolute path of libbraze-ort.so. Each argument after the model is an input, in
 * the model's order: a matrix of int64, float32 or strings, with slashes between its rows. Each
 * output is printed with its last axis along a line. -o sets one of the provider's options, and -v
 * shows ONNX Runtime's log.
 *
 * Only add_braze() is particular to braze. The program does not link to it.
 */
#include <inttypes.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_OPTIONS 8
#define MAX_TENSORS 16

static const OrtApi *ort;
static OrtAllocator *allocator;
static const char *keys[MAX_OPTIONS], *values[MAX_OPTIONS];
static size_t option_count;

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

static void add_braze(OrtEnv *env, OrtSessionOptions *options, const char *library)
{
	const OrtEpDevice *const *devices;
	size_t count;

	check(ort->RegisterExecutionProviderLibrary(env, "braze", library));
	check(ort->GetEpDevices(env, &devices, &count));
	for (size_t i = 0; i < count; i++)
		if (!strcmp(ort->EpDevice_EpName(devices[i]), "BrazeExecutionProvider"))
			check(ort->SessionOptionsAppendExecutionProvider_V2(
				options, env, &devices[i], 1, keys, values, option_count));
}

static ONNXTensorElementDataType input_type(const OrtSession *session, size_t index)
{
	const OrtTensorTypeAndShapeInfo *tensor;
	ONNXTensorElementDataType type;
	OrtTypeInfo *info;

	check(ort->SessionGetInputTypeInfo(session, index, &info));
	check(ort->CastTypeInfoToTensorInfo(info, &tensor));
	if (!tensor)
		fail("an input is no tensor");
	check(ort->GetTensorElementType(tensor, &type));
	ort->ReleaseTypeInfo(info);
	return type;
}

static OrtValue *read_matrix(char *text, ONNXTensorElementDataType type)
{
	int64_t rows = 1, count = 1;
	OrtValue *matrix;
	void *data;

	for (const char *at = text; *at; at++) {
		rows += *at == '/';
		count += *at == '/' || *at == ',';
	}
	if (count % rows)
		fail("the rows of an input differ in length");
	check(ort->CreateTensorAsOrtValue(allocator, (int64_t[]){ rows, count / rows }, 2, type,
					  &matrix));
	check(ort->GetTensorMutableData(matrix, &data));
	for (int64_t i = 0; i < count; i++) {
		const char *element = strsep(&text, ",/");

		if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64)
			((int64_t *)data)[i] = strtoll(element, NULL, 10);
		else if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
			((float *)data)[i] = strtof(element, NULL);
		else if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
			check(ort->FillStringTensorElement(matrix, element, i));
		else
			fail("an input is not of int64, float32 or strings");
	}
	return matrix;
}

static void print_string(const OrtValue *tensor, size_t index)
{
	size_t length;
	void *text;

	check(ort->GetStringTensorElementLength(tensor, index, &length));
	check(ort->AllocatorAlloc(allocator, length + 1, &text));
	check(ort->GetStringTensorElement(tensor, length, index, text));
	fwrite(text, 1, length, stdout);
	check(ort->AllocatorFree(allocator, text));
}

static void print_tensor(const OrtValue *tensor)
{
	ONNXTensorElementDataType type;
	size_t rank, count = 1;
	const int64_t *shape;
	const void *data;

	check(ort->GetTensorElementTypeAndShapeDataReference(tensor, &type, &shape, &rank));
	check(ort->GetTensorData(tensor, &data));
	for (size_t axis = 0; axis < rank; axis++)
		count *= shape[axis];
	for (size_t i = 0; i < count; i++) {
		if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64)
			printf("%" PRId64, ((const int64_t *)data)[i]);
		else if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
			printf("%.8g", ((const float *)data)[i]);
		else if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING)
			print_string(tensor, i);
		else
			fail("an output is not of int64, float32 or strings");
		putchar(rank && (i + 1) % shape[rank - 1] ? ' ' : '\n');
	}
}

static void run(OrtSession *session, char **arguments, size_t argument_count)
{
	char *input_names[MAX_TENSORS], *output_names[MAX_TENSORS];
	OrtValue *inputs[MAX_TENSORS], *outputs[MAX_TENSORS] = { 0 };
	size_t input_count, output_count;

	check(ort->SessionGetInputCount(session, &input_count));
	check(ort->SessionGetOutputCount(session, &output_count));
	if (input_count > MAX_TENSORS || output_count > MAX_TENSORS)
		fail("the model has too many inputs or outputs");
	if (input_count != argument_count)
		fail("there must be one argument for each of the model's inputs");
	for (size_t i = 0; i < input_count; i++) {
		check(ort->SessionGetInputName(session, i, allocator, &input_names[i]));
		inputs[i] = read_matrix(arguments[i], input_type(session, i));
	}
	for (size_t i = 0; i < output_count; i++)
		check(ort->SessionGetOutputName(session, i, allocator, &output_names[i]));

	check(ort->Run(session, NULL, (const char **)input_names, (const OrtValue **)inputs,
		       input_count, (const char **)output_names, output_count, outputs));

	for (size_t i = 0; i < output_count; i++) {
		print_tensor(outputs[i]);
		ort->ReleaseValue(outputs[i]);
		check(ort->AllocatorFree(allocator, output_names[i]));
	}
	for (size_t i = 0; i < input_count; i++) {
		ort->ReleaseValue(inputs[i]);
		check(ort->AllocatorFree(allocator, input_names[i]));
	}
}

int main(int argc, char **argv)
{
	const char *usage = "usage: session [-v] [-o NAME=VALUE]... LIBRARY MODEL INPUT...";
	OrtLoggingLevel level = ORT_LOGGING_LEVEL_ERROR;
	OrtSessionOptions *options;
	OrtSession *session;
	OrtEnv *env;

	for (int flag; (flag = getopt(argc, argv, "+vo:")) != -1;) {
		if (flag == 'v') {
			level = ORT_LOGGING_LEVEL_INFO;
		} else if (flag == 'o' && strchr(optarg, '=') && option_count < MAX_OPTIONS) {
			keys[option_count] = strsep(&optarg, "=");
			values[option_count++] = optarg;
		} else {
			fail(usage);
		}
	}
	if (argc - optind < 2)
		fail(usage);
	ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
	if (!ort)
		fail("ONNX Runtime's library is older than its headers");

	check(ort->GetAllocatorWithDefaultOptions(&allocator));
	check(ort->CreateEnv(level, "session", &env));
	check(ort->DisableTelemetryEvents(env));
	check(ort->CreateSessionOptions(&options));
	add_braze(env, options, argv[optind]);
	check(ort->CreateSession(env, argv[optind + 1], options, &session));
	run(session, argv + optind + 2, argc - optind - 2);
	ort->ReleaseSession(session);
	ort->ReleaseSessionOptions(options);
	ort->ReleaseEnv(env);
	return EXIT_SUCCESS;
}
