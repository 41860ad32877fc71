// SPDX-License-Identifier: MIT
/* The stand-in's NVML: one GPU, on which BRAZE_STAND_IN_PID holds BRAZE_STAND_IN_HELD bytes. */
#include <limits.h>
#include <string.h>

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

/* A process that is no worker comes first, so that a caller with the wrong stride misreads. */
static int list_processes(void *device, unsigned int *count, char *entries, size_t stride)
{
	const struct {
		unsigned int pid;
		unsigned long long bytes;
	} processes[] = {
		{ INT_MAX, 1 },
		{ setting("BRAZE_STAND_IN_PID", 0), setting("BRAZE_STAND_IN_HELD", 0) },
	};

	if (device || *count < 2)
		return 1;
	*count = processes[1].pid ? 2 : 1;
	memset(entries, 0xff, *count * stride);
	for (unsigned int i = 0; i < *count; i++)
		memcpy(entries + i * stride, &processes[i], sizeof(processes[i]));
	return 0;
}

EXPORT int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned int *count, void *entries)
{
	return list_processes(device, count, entries, 16);
}

/* The stride is that of drivers 535.43 to 535.86. NVIDIA's other drivers have 24 bytes. */
EXPORT int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned int *count, void *entries)
{
	return list_processes(device, count, entries, 32);
}
