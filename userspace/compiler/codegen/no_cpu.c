// SPDX-License-Identifier: MIT
/* What a build without LLVM has in place of codegen/cpu/. */
#include "base/error.h"
#include "compiler/codegen/generator.h"
#include "firmware-stubs/cpu/isa.h"

static const struct bz_target *refuse(const char *name)
{
	if (bz_isa_of_target(name) != BZ_ISA_COUNT)
		bz_raise(
			BRAZE_ERROR_UNSUPPORTED,
			"cannot compile for %s: this braze was built without LLVM; use cuda, or a .bzp program with code for the CPU",
			name);
	return NULL;
}

const struct bz_generator bz_cpu_generator = { .target = refuse };
