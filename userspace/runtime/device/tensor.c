// SPDX-License-Identifier: MIT
#include "runtime/device/tensor.h"

#include "firmware-stubs/cuda/backend.h"
#include "runtime/device/host_memory.h"
#include "runtime/job/tensor_check.h"

struct braze_error *bz_tensor_allocate(const struct bz_gpu_place *place,
				       struct braze_tensor *tensor, size_t bytes)
{
	const char *name = tensor->name ?: "a tensor";

	if (bz_is_on_gpu(tensor))
		return bz_error_wrap(
			bz_cuda_allocate(place->backend, place->stream, bytes, &tensor->data),
			"%zu bytes for %s", bytes, name);
	tensor->data = bz_host_alloc(bytes);
	if (!tensor->data)
		return bz_error_new(BRAZE_ERROR_MEMORY, "out of memory: %zu bytes for %s", bytes,
				    name);
	return NULL;
}

void bz_tensor_free(const struct bz_gpu_place *place, struct braze_tensor *tensor)
{
	if (!bz_is_on_gpu(tensor))
		braze_output_free(tensor->data);
	else if (tensor->data)
		bz_cuda_free(place->ordinal, place->stream, tensor->data);
	tensor->data = NULL;
}

struct braze_error *bz_buffer_copy(const struct bz_gpu_place *place, struct bz_buffer to,
				   struct bz_buffer from)
{
	to.size = from.size;
	if (from.size && (to.on_gpu || from.on_gpu))
		return bz_cuda_copy(place->ordinal, place->stream, to, from);
	if (from.size)
		memcpy(to.data, from.data, from.size);
	return NULL;
}

struct braze_tensor bz_tensor_clone(const struct bz_gpu_place *place, struct braze_tensor tensor,
				    bool on_gpu, size_t capacity)
{
	struct bz_buffer from = bz_tensor_buffer(&tensor, bz_tensor_bytes(&tensor));
	struct braze_error *error;

	tensor.flags = on_gpu ? BRAZE_TENSOR_ON_GPU : 0;
	bz_raise_if(bz_tensor_allocate(place, &tensor, capacity));
	bz_assert(tensor.data || !from.size);
	error = bz_buffer_copy(place, bz_tensor_buffer(&tensor, capacity), from);
	if (error)
		bz_tensor_free(place, &tensor);
	bz_raise_if(error);
	return tensor;
}
