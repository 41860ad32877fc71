// SPDX-License-Identifier: MIT
#include <braze/braze.h>
#include <stdio.h>

#include "firmware-stubs/cuda/backend.h"
#include "runtime/device/name.h"
#include "runtime/device/node/discover.h"

static void list_gpu(int ordinal, void (*visit)(const struct braze_device *device, void *context),
		     void *context)
{
	char name[BZ_TARGET_BYTES], description[128];
	struct braze_device device = { name, description, true };
	struct bz_cuda_gpu gpu;
	struct braze_error *error = bz_device_probe_gpu(ordinal, &gpu.sm);

	snprintf(name, sizeof(name), "cuda:%d", ordinal);
	if (!error)
		error = bz_cuda_describe(ordinal, &gpu);
	if (error)
		device = (struct braze_device){ name, braze_error_message(error), false };
	else
		snprintf(description, sizeof(description), "%s, sm_%d, %zu MiB", gpu.name, gpu.sm,
			 gpu.memory_bytes >> 20);
	visit(&device, context);
	braze_error_free(error);
}

void braze_list_devices(void (*visit)(const struct braze_device *device, void *context),
			void *context)
{
	int gpu_count;

	braze_error_free(bz_cuda_count(&gpu_count));
	bz_list_nodes(BZ_NODES_WITH_GPU, visit, context);
	for (int ordinal = 0; ordinal < gpu_count; ordinal++)
		list_gpu(ordinal, visit, context);
	bz_list_nodes(BZ_NODES_WITHOUT_GPU, visit, context);
	for (int isa = BZ_ISA_COUNT - 1; isa >= 0; isa--) {
		struct braze_device device = { bz_isa_target(isa), bz_isa_description(isa),
					       bz_isa_available(isa) };

		visit(&device, context);
	}
	if (!gpu_count)
		list_gpu(0, visit, context); /* to say what is missing */
	bz_list_nodes(BZ_NODES_UNUSABLE, visit, context);
}
