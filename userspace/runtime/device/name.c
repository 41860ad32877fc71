// SPDX-License-Identifier: MIT
#include "runtime/device/name.h"

#include <braze/braze.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/cuda/nvidia.h"

#define MAX_ORDINAL_DIGITS 4

static enum bz_isa best_isa(void)
{
	enum bz_isa isa = BZ_ISA_COUNT - 1;

	while (!bz_isa_available(isa))
		isa--;
	return isa;
}

static struct bz_device_name parse_cuda(const char *name)
{
	const char *ordinal = name[strlen("cuda")] ? name + strlen("cuda:") : "0";
	size_t digits = strspn(ordinal, "0123456789");
	struct bz_device_name device = { .cpu.isa = best_isa() };

	if (digits && digits <= MAX_ORDINAL_DIGITS && !ordinal[digits])
		device.gpu = (int)strtol(ordinal, NULL, 10);
	else if (!bz_cuda_target_parse(name, &device.cuda))
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "unknown device %s; use cuda, cuda:N, or cuda:sm_NN from sm_%d on", name,
			 BZ_CUDA_OLDEST_SM);
	return device;
}

static _Noreturn void refuse_name(const char *name)
{
	char cpus[BZ_ISA_COUNT * BZ_TARGET_BYTES], *end = cpus;

	for (enum bz_isa isa = 0; isa < BZ_ISA_COUNT; isa++)
		end = stpcpy(stpcpy(end, bz_isa_target(isa)), ", ");
	bz_raise(BRAZE_ERROR_ARGUMENT,
		 "unknown device %s; use auto, cpu, %scuda[:N] or the path of a device node", name,
		 cpus);
}

struct bz_device_name bz_device_parse(const char *name)
{
	struct bz_cpu_target cpu;

	if (bz_cpu_target_parse(name, &cpu))
		return (struct bz_device_name){ cpu, .exact = true, .gpu = -1 };
	if (!strcmp(name, "auto") || !strcmp(name, "cpu"))
		return (struct bz_device_name){ .cpu.isa = best_isa(),
						.automatic = !strcmp(name, "auto"),
						.gpu = -1 };
	if (!strcmp(name, "cuda") || bz_starts_with(name, "cuda:"))
		return parse_cuda(name);
	if (bz_starts_with(name, "/"))
		return (struct bz_device_name){ .cpu.isa = best_isa(), .node = name, .gpu = -1 };
	refuse_name(name);
}

const char *bz_target_of_name(struct bz_arena *arena, struct bz_device_name device)
{
	char name[BZ_TARGET_BYTES];

	device.cuda.sm = device.cuda.sm ?: BZ_CUDA_OLDEST_SM;
	if (device.gpu < 0)
		bz_cpu_target_name(device.cpu, name);
	else
		bz_cuda_target_name(device.cuda, name);
	return bz_strdup(arena, name);
}

struct braze_error *bz_device_probe_gpu(int ordinal, int *sm)
{
	struct bz_cuda_gpu gpu;
	struct braze_error *error = bz_cuda_describe(ordinal, &gpu);
	int release;

	*sm = gpu.sm;
	if (!error)
		error = bz_cuda_check_age(&gpu) ?: bz_load_driver(&release);
	return error ?: bz_nvrtc_probe(gpu.sm, release);
}

const struct bz_executable *bz_executable_for(const struct bz_program *program, const char *target)
{
	bz_vec_each(executable, &program->executables)
		if (!strcmp(bz_executable_target(executable), target))
			return executable;
	return NULL;
}

static const struct bz_executable *choose_cuda(const struct bz_program *program,
					       struct bz_cuda_target target)
{
	const struct bz_executable *executable = NULL;
	char name[BZ_TARGET_BYTES];

	for (; !executable && target.sm >= BZ_CUDA_OLDEST_SM; target.sm--) {
		bz_cuda_target_name(target, name);
		executable = bz_executable_for(program, name);
	}
	return executable;
}

const struct bz_executable *bz_executable_running_on(const struct bz_program *program,
						     const char *target)
{
	struct bz_cuda_target cuda;

	return bz_cuda_target_parse(target, &cuda) ? choose_cuda(program, cuda) :
						     bz_executable_for(program, target);
}

static const struct bz_executable *choose_cpu(const struct bz_program *program,
					      struct bz_cpu_target target)
{
	char name[BZ_TARGET_BYTES];

	bz_cpu_target_name(target, name);
	return bz_executable_for(program, name);
}

const struct bz_executable *bz_executable_for_name(struct bz_device_name device,
						   const struct bz_program *program)
{
	const struct bz_executable *executable = NULL;

	if (device.gpu >= 0)
		return choose_cuda(program, device.cuda);
	if (device.exact)
		return choose_cpu(program, device.cpu);
	for (int isa = device.cpu.isa; !executable && isa >= 0; isa--) {
		device.cpu.isa = isa;
		if (bz_isa_available(isa))
			executable = choose_cpu(program, device.cpu);
	}
	return executable;
}
