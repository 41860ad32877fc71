// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/nvml.h"

#include <dlfcn.h>
#include <limits.h>

#define LIBRARY "libnvidia-ml.so.1"
#define MAX_PROCESSES 1024

/* Each returns zero for success. */
static int (*get_device)(unsigned int index, void **device);
static int (*get_processes)(void *device, unsigned int *count, struct bz_nvml_process *processes);
static unsigned int device_count;

struct braze_error *bz_nvml_start(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
	int (*init)(void), (*get_count)(unsigned int *count);
	int result;

	if (!library)
		return bz_error_new(BRAZE_ERROR_DEVICE, "cannot load " LIBRARY);
	init = dlsym(library, "nvmlInit_v2");
	get_count = dlsym(library, "nvmlDeviceGetCount_v2");
	get_device = dlsym(library, "nvmlDeviceGetHandleByIndex_v2");
	get_processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses");
	if (!init || !get_count || !get_device || !get_processes)
		return bz_error_new(BRAZE_ERROR_DEVICE, LIBRARY " is too old");
	result = init() ?: get_count(&device_count);
	return result ? bz_error_new(BRAZE_ERROR_DEVICE, "NVML failed with error %d", result) :
			NULL;
}

void bz_nvml_visit(void (*visit)(void *context, pid_t pid, uint64_t bytes), void *context)
{
	static struct bz_nvml_process processes[MAX_PROCESSES];

	for (unsigned int index = 0; index < device_count; index++) {
		unsigned int count = MAX_PROCESSES;
		void *device;

		if (get_device(index, &device) || get_processes(device, &count, processes))
			continue;
		for (unsigned int i = 0; i < count; i++)
			if (processes[i].bytes != ULLONG_MAX)
				visit(context, (pid_t)processes[i].pid, processes[i].bytes);
	}
}
