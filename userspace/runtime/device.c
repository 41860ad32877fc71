// SPDX-License-Identifier: MIT
#include "runtime/device.h"

#include <braze/braze.h>
#include <string.h>

#include "base/error.h"
#include "runtime/node/discover.h"

static const char *const descriptions[BZ_ISA_COUNT] = {
	[BZ_ISA_BASELINE] = "any x86-64 processor, 128-bit vectors",
	[BZ_ISA_AVX2] = "x86-64-v3, 256-bit vectors",
	[BZ_ISA_AVX512] = "x86-64-v4, 512-bit vectors",
};

static bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static enum bz_isa best_isa(void)
{
	enum bz_isa isa = BZ_ISA_COUNT - 1;

	while (!bz_isa_available(isa))
		isa--;
	return isa;
}

struct bz_device bz_device_parse(const char *name)
{
	enum bz_isa isa = bz_isa_of_target(name);

	if (isa != BZ_ISA_COUNT)
		return (struct bz_device){ .isa = isa, .exact = true };
	if (!strcmp(name, "auto") || !strcmp(name, "cpu"))
		return (struct bz_device){ .isa = best_isa(), .automatic = !strcmp(name, "auto") };
	if (!strcmp(name, "cuda") || starts_with(name, "cuda:"))
		bz_raise(BRAZE_ERROR_DEVICE, "%s: this build of braze has no CUDA support", name);
	if (starts_with(name, "/"))
		return (struct bz_device){ .isa = best_isa(), .node = name };
	bz_raise(BRAZE_ERROR_ARGUMENT,
		 "unknown device %s; use auto, cpu, %s, %s, %s or the path of a device node", name,
		 bz_isa_target(BZ_ISA_BASELINE), bz_isa_target(BZ_ISA_AVX2),
		 bz_isa_target(BZ_ISA_AVX512));
}

const struct bz_executable *bz_executable_for(const struct bz_program *program, const char *target)
{
	bz_vec_each(executable, &program->executables)
		if (!strcmp(bz_executable_target(executable), target))
			return executable;
	return NULL;
}

const struct bz_executable *bz_device_choose(struct bz_device device,
					     const struct bz_program *program)
{
	const struct bz_executable *executable = NULL;

	for (int isa = device.isa; !executable && isa >= (device.exact ? (int)device.isa : 0);
	     isa--)
		executable = bz_executable_for(program, bz_isa_target(isa));
	return executable;
}

void braze_list_devices(void (*visit)(const struct braze_device *device, void *context),
			void *context)
{
	bz_list_nodes(BZ_NODES_WITH_GPU, visit, context);
	for (int isa = BZ_ISA_COUNT - 1; isa >= 0; isa--) {
		struct braze_device device = { bz_isa_target(isa), descriptions[isa],
					       bz_isa_available(isa) };

		visit(&device, context);
	}
	bz_list_nodes(BZ_NODES_WITHOUT_GPU, visit, context);
}
