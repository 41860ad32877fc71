// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/transfer.h"

#include <string.h>

#define SLOT_BYTES ((size_t)256 << 10)

static bool is_pinned_byte(const char *data)
{
	unsigned int type;

	return !bz_cuda.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
					      bz_cuda_address(data));
}

static bool is_pinned(struct bz_buffer buffer)
{
	return is_pinned_byte(buffer.data) && is_pinned_byte(buffer.data + buffer.size - 1);
}

CUresult bz_copy_directly(struct bz_buffer to, struct bz_buffer from, CUstream stream)
{
	if (!from.on_gpu)
		return bz_cuda.cuMemcpyHtoDAsync_v2(bz_cuda_address(to.data), from.data, to.size,
						    stream);
	if (!to.on_gpu)
		return bz_cuda.cuMemcpyDtoHAsync_v2(to.data, bz_cuda_address(from.data), to.size,
						    stream);
	return bz_cuda.cuMemcpyDtoDAsync_v2(bz_cuda_address(to.data), bz_cuda_address(from.data),
					    to.size, stream);
}

static CUresult vacate(struct bz_slots *staging, size_t index)
{
	struct bz_slot *slot = &staging->slots[index];
	CUresult result = slot->busy ? bz_cuda.cuEventSynchronize(slot->done) : CUDA_SUCCESS;

	if (!result && slot->owed.size)
		memcpy(slot->owed.data, staging->memory + index * SLOT_BYTES, slot->owed.size);
	slot->busy = false;
	slot->owed.size = 0;
	return result;
}

CUresult bz_slots_drain(struct bz_slots *staging, bool idle)
{
	CUresult first = CUDA_SUCCESS;

	for (size_t age = 0; age < BZ_STAGING_SLOTS; age++) {
		size_t index = (staging->next + age) % BZ_STAGING_SLOTS;

		staging->slots[index].busy &= !idle;
		if (staging->slots[index].owed.size) {
			CUresult result = vacate(staging, index);

			first = first ?: result;
		}
	}
	return first;
}

static CUresult stage(struct bz_slots *staging, struct bz_buffer to, struct bz_buffer from,
		      CUstream stream)
{
	size_t index = staging->next;
	struct bz_slot *slot = &staging->slots[index];
	struct bz_buffer pinned = { staging->memory + index * SLOT_BYTES, to.size, false };
	CUresult result = vacate(staging, index);

	if (!result && !slot->done)
		result = bz_cuda.cuEventCreate(&slot->done, CU_EVENT_DISABLE_TIMING);
	if (result)
		return result;
	if (to.on_gpu)
		memcpy(pinned.data, from.data, from.size);
	result = to.on_gpu ? bz_copy_directly(to, pinned, stream) :
			     bz_copy_directly(pinned, from, stream);
	if (!result)
		result = bz_cuda.cuEventRecord(slot->done, stream);
	if (result)
		return result;
	slot->busy = true;
	if (!to.on_gpu)
		slot->owed = to;
	staging->next = (index + 1) % BZ_STAGING_SLOTS;
	return CUDA_SUCCESS;
}

static bool has_memory(struct bz_slots *staging)
{
	return staging->memory ||
	       !bz_cuda.cuMemHostAlloc((void **)&staging->memory, BZ_STAGING_SLOTS * SLOT_BYTES, 0);
}

CUresult bz_transfer(struct bz_slots *staging, struct bz_buffer to, struct bz_buffer from,
		     CUstream stream)
{
	/* The source may be what an earlier download is owed to. */
	CUresult result = from.on_gpu ? CUDA_SUCCESS : bz_slots_drain(staging, false);

	if (result)
		return result;
	if (!to.on_gpu && !from.on_gpu) {
		result = bz_cuda.cuStreamSynchronize(stream);
		if (!result)
			memmove(to.data, from.data, from.size);
		return result;
	}
	/* With no slots to be had, the driver stages the copy, and blocks meanwhile. */
	if (to.on_gpu == from.on_gpu || is_pinned(to.on_gpu ? from : to) || !has_memory(staging))
		return bz_copy_directly(to, from, stream);
	for (size_t done = 0; done < to.size && !result; done += SLOT_BYTES) {
		size_t size = BZ_MIN(to.size - done, SLOT_BYTES);

		result = stage(staging, bz_buffer_part(to, done, size),
			       bz_buffer_part(from, done, size), stream);
	}
	return result;
}

void bz_slots_release(struct bz_slots *staging)
{
	for (size_t i = 0; i < BZ_STAGING_SLOTS; i++)
		if (staging->slots[i].done)
			bz_cuda.cuEventDestroy_v2(staging->slots[i].done);
	if (staging->memory)
		bz_cuda.cuMemFreeHost(staging->memory);
}
