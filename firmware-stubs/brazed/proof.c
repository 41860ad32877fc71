// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/proof.h"

#include "firmware-stubs/cuda/abi.h"

#define THREADS 32
#define SOURCE                                                                            \
	"struct braze_cmd_fault;\n"                                                       \
	"extern \"C\" __global__ void squares(braze_cmd_fault *, unsigned int, int *y)\n" \
	"{ y[threadIdx.x] = threadIdx.x * threadIdx.x; }\n"

static const struct proof_code {
	struct braze_code_header header;
	struct braze_code_kernel entry;
	struct bz_cuda_kernel kernel;
	char source[sizeof(SOURCE)];
} code = {
	.header = { BRAZE_CODE_MAGIC, sizeof(code.header), sizeof(code.entry), 1, "cuda:sm_80" },
	.entry = { offsetof(struct proof_code, kernel), sizeof(code.kernel) + sizeof(SOURCE) - 1 },
	.kernel = { .source_offset = sizeof(code.kernel),
		    .threads = THREADS,
		    .buffer_count = 1,
		    .name = "squares" },
	.source = SOURCE,
};

static struct braze_error *run(struct bz_engine *engine, struct bz_buffer memory)
{
	int squares[THREADS] = { 0 };
	struct bz_dispatch dispatch = {
		.tasks = 1, .grain = 1, .buffers = (void *[]){ memory.data }, .buffer_count = 1
	};
	struct braze_cmd_fault fault = { 0 };
	struct bz_stream *stream;
	struct braze_error *error = engine->open_stream(engine, &stream);

	if (error)
		return error;
	error = stream->dispatch(stream, &dispatch, &fault);
	if (!error)
		error = stream->copy(
			stream, (struct bz_buffer){ (char *)squares, memory.size, false }, memory);
	error = bz_stream_finish(stream, error, &fault);
	stream->close(stream);
	for (int i = 0; i < THREADS && !error; i++)
		if (squares[i] != i * i)
			error = bz_error_new(BRAZE_ERROR_DEVICE,
					     "a test kernel gave a wrong result");
	return error;
}

struct braze_error *bz_prove_backend(struct bz_backend *backend)
{
	struct bz_buffer memory = { 0 };
	struct bz_engine *engine;
	struct braze_error *error =
		backend->load(backend, (struct bz_span){ &code, sizeof(code) }, &engine);

	if (error)
		return error;
	error = backend->reserve(backend, &memory, THREADS * sizeof(int), "a test") ?:
			run(engine, memory);
	backend->release(backend, &memory);
	engine->close(engine);
	return error;
}
