/* SPDX-License-Identifier: MIT */
/* Allocates, copies and frees tensors, in the host's memory or in a GPU's as their flags say. */
#ifndef BZ_RUNTIME_DEVICE_TENSOR_H
#define BZ_RUNTIME_DEVICE_TENSOR_H

#include "runtime/device/device.h"

/* It tells on which GPU such tensors are, and in order with which stream they are used. */
struct bz_gpu_place {
	struct bz_backend *backend; /* Only allocating needs it. */
	int ordinal;
	void *stream;
};

static inline struct bz_gpu_place bz_gpu_place_of(const struct bz_device *device, void *stream)
{
	return (struct bz_gpu_place){ device->backend, device->id.gpu, stream };
}

static inline bool bz_is_on_gpu(const struct braze_tensor *tensor)
{
	return tensor->flags & BRAZE_TENSOR_ON_GPU;
}

static inline struct bz_buffer bz_tensor_buffer(const struct braze_tensor *tensor, size_t bytes)
{
	return (struct bz_buffer){ tensor->data, bytes, bz_is_on_gpu(tensor) };
}

/* Sets the data of @tensor to @bytes that are not cleared, or on failure to NULL. */
struct braze_error *bz_tensor_allocate(const struct bz_gpu_place *place,
				       struct braze_tensor *tensor, size_t bytes);

/* Sets the data to NULL, which it may be already. */
void bz_tensor_free(const struct bz_gpu_place *place, struct braze_tensor *tensor);

/* Copies as many bytes as @from has. */
struct braze_error *bz_buffer_copy(const struct bz_gpu_place *place, struct bz_buffer to,
				   struct bz_buffer from);

/* Returns a copy of @tensor, @on_gpu or not, in memory of @capacity bytes. Raises. */
struct braze_tensor bz_tensor_clone(const struct bz_gpu_place *place, struct braze_tensor tensor,
				    bool on_gpu, size_t capacity);

#endif
