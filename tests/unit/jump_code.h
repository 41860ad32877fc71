/* SPDX-License-Identifier: MIT */
/* A code object whose one kernel jumps to a C function of the test's own. */
#ifndef BZ_TESTS_JUMP_CODE_H
#define BZ_TESTS_JUMP_CODE_H

#include <stddef.h>
#include <string.h>

#include "firmware-stubs/cpu/abi.h"
#include "uapi/braze_cmd.h"

struct jump_code {
	struct braze_code_header header;
	struct braze_code_kernel kernel;
	unsigned char code[16];
};

static inline struct jump_code jump_code_for(bz_cpu_kernel_fn *kernel)
{
	struct jump_code object = {
		{ BRAZE_CODE_MAGIC, sizeof(object.header), sizeof(object.kernel), 1,
		  "cpu:baseline" },
		{ offsetof(struct jump_code, code), sizeof(object.code) },
		{ 0x48, 0xb8, [10] = 0xff, 0xe0 }, /* movabs $kernel, %rax; jmp *%rax */
	};

	memcpy(object.code + 2, (void *)&kernel, sizeof(kernel));
	return object;
}

#endif
