// SPDX-License-Identifier: MIT
/* The stand-in's NVML: one GPU, on which BRAZE_STAND_IN_PID holds BRAZE_STAND_IN_HELD bytes. */
#include "firmware-stubs/brazed/nvml.h"
#include "tests/stand-in/common.h"

EXPORT int nvmlInit_v2(void)
{
	return 0;
}

EXPORT int nvmlDeviceGetCount_v2(unsigned int *count)
{
	*count = 1;
	return 0;
}

EXPORT int nvmlDeviceGetHandleByIndex_v2(unsigned int index, void **device)
{
	*device = NULL;
	return index != 0;
}

EXPORT int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned int *count,
						   struct bz_nvml_process *processes)
{
	if (device || !*count)
		return 1;
	*processes = (struct bz_nvml_process){ .pid = setting("BRAZE_STAND_IN_PID", 0),
					       .bytes = setting("BRAZE_STAND_IN_HELD", 0) };
	*count = processes->pid != 0;
	return 0;
}
