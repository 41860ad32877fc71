// SPDX-License-Identifier: MIT
#include "tests/unit/cuda_code.h"

#include <string.h>

#include "base/text.h"
#include "uapi/braze_cmd.h"

struct bz_span cuda_code(struct bz_arena *arena, struct bz_cuda_kernel kernel, const char *body)
{
	const char *source = bz_format(
		arena,
		"struct braze_cmd_fault { unsigned int command, check; long long index, extent; };\n"
		"extern \"C\" __global__ void __launch_bounds__(%d)\n"
		"test(braze_cmd_fault *fault, unsigned int command, float *a, float *b, float *c,\n"
		"     float *d, long long n)\n"
		"{\n"
		"long long i = blockIdx.x * %dLL + threadIdx.x;\n"
		"%s\n"
		"}\n",
		CUDA_CODE_THREADS, CUDA_CODE_THREADS, body);
	struct {
		struct braze_code_header header;
		struct braze_code_kernel entry;
	} start = {
		{ BRAZE_CODE_MAGIC, sizeof(start.header), sizeof(start.entry), 1, "cuda:sm_80" },
		{ sizeof(start), sizeof(kernel) + strlen(source) },
	};
	struct bz_text code = { .arena = arena };

	kernel.source_offset = kernel.source_offset ?: sizeof(kernel);
	kernel.threads = kernel.threads ?: CUDA_CODE_THREADS;
	kernel.buffer_count = kernel.buffer_count ?: CUDA_CODE_BUFFERS;
	kernel.size_count = kernel.size_count ?: 1;
	if (!kernel.name[0])
		memcpy(kernel.name, "test", sizeof("test"));
	bz_text_append(&code, &start, sizeof(start));
	bz_text_append(&code, &kernel, sizeof(kernel));
	bz_text_append(&code, source, strlen(source));
	while (code.length % BRAZE_CMD_ALIGN)
		bz_text_append(&code, "", 1);
	return (struct bz_span){ code.data, code.length };
}
