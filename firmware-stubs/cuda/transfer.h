/* SPDX-License-Identifier: MIT */
/*
 * Copies on one stream. The GPU reaches pinned memory by itself. Other host memory goes through a
 * ring of pinned slots, so that the processor fills or empties one while the GPU has another.
 */
#ifndef BZ_FIRMWARE_CUDA_TRANSFER_H
#define BZ_FIRMWARE_CUDA_TRANSFER_H

#include "firmware-stubs/cuda/nvidia.h"
#include "firmware-stubs/engine.h"

/* A decoding step takes one for each input and output, and must not wait for any. */
#define BZ_STAGING_SLOTS 16

/* A zeroed one is ready. The calls need the context to be current. */
struct bz_slots {
	char *memory;
	size_t next;
	struct bz_slot {
		CUevent done;
		bool busy;
		struct bz_buffer owed; /* where a download is yet to go */
	} slots[BZ_STAGING_SLOTS];
};

/* Leaves any staging to NVIDIA's driver. At least one side is in the GPU's memory. */
CUresult bz_copy_directly(struct bz_buffer to, struct bz_buffer from, CUstream stream);

CUresult bz_transfer(struct bz_slots *staging, struct bz_buffer to, struct bz_buffer from,
		     CUstream stream);

/*
 * Completes the downloads. Even if it fails, none is owed afterwards. @idle says that the caller
 * has just waited for all of the copies.
 */
CUresult bz_slots_drain(struct bz_slots *staging, bool idle);

/* The stream must be idle. */
void bz_slots_release(struct bz_slots *staging);

#endif
