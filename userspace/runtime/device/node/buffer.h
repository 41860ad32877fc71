/* SPDX-License-Identifier: MIT */
/* The driver's buffers, in the forms that the runtime uses. Errors name the @purpose. */
#ifndef BZ_RUNTIME_DEVICE_NODE_BUFFER_H
#define BZ_RUNTIME_DEVICE_NODE_BUFFER_H

#include "base/error.h"

/* A copy of @bytes that nothing can change. The @handle is zero if there are none. */
struct braze_error *bz_seal(int fd, struct bz_span bytes, const char *purpose, uint32_t *handle);

/* Makes a zeroed buffer with these DRM_BRAZE_BUFFER_* @flags, which this process does not map. */
struct braze_error *bz_create_buffer(int fd, size_t size, uint32_t flags, const char *purpose,
				     uint32_t *handle);

/* A mapped buffer that serves job after job. A zeroed one is empty. */
struct bz_mapped_buffer {
	uint32_t handle;
	char *data;
	size_t size;
};

/* Makes room for @size bytes. Growing loses the contents, and a failure leaves it empty. */
struct braze_error *bz_mapped_reserve(struct bz_mapped_buffer *buffer, int fd, size_t size,
				      const char *purpose);
void bz_mapped_release(struct bz_mapped_buffer *buffer, int fd);

#endif
