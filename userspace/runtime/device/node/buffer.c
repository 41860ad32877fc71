// SPDX-License-Identifier: MIT
#include "runtime/device/node/buffer.h"

#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include "firmware-stubs/node.h"
#include "firmware-stubs/worker/fd_channel.h"

static struct braze_error *failure(const char *action, size_t size, const char *purpose)
{
	return bz_error_wrap(bz_node_error(action), "%zu bytes for %s", size, purpose);
}

struct braze_error *bz_seal(int fd, struct bz_span bytes, const char *purpose, uint32_t *handle)
{
	struct drm_braze_buffer call = { .size = bytes.size, .data = (uintptr_t)bytes.data };

	if (bytes.size && drmIoctl(fd, DRM_IOCTL_BRAZE_BUFFER_SEAL, &call))
		return failure("seal a buffer", bytes.size, purpose);
	*handle = call.handle;
	return NULL;
}

struct braze_error *bz_create_buffer(int fd, size_t size, uint32_t flags, const char *purpose,
				     uint32_t *handle)
{
	struct drm_braze_buffer call = { .size = size, .flags = flags };

	if (drmIoctl(fd, DRM_IOCTL_BRAZE_BUFFER_CREATE, &call))
		return failure("create a buffer", size, purpose);
	*handle = call.handle;
	return NULL;
}

static bool create(int fd, size_t size, struct drm_braze_buffer *call)
{
	*call = (struct drm_braze_buffer){ .size = bz_round_up(size, (size_t)getpagesize()) };
	return !drmIoctl(fd, DRM_IOCTL_BRAZE_BUFFER_CREATE, call);
}

struct braze_error *bz_mapped_reserve(struct bz_mapped_buffer *buffer, int fd, size_t size,
				      const char *purpose)
{
	/* Sizes that creep upwards, as a sequence's do, should not cost a new buffer each. */
	size_t ample = buffer->size + buffer->size / 2;
	struct drm_braze_buffer call;
	struct braze_error *error;
	void *data;

	if (size <= buffer->size)
		return NULL;
	bz_mapped_release(buffer, fd);
	if (!(ample > size && create(fd, ample, &call)) && !create(fd, size, &call))
		return failure("create a buffer", size, purpose);
	data = bz_map_buffer(fd, call.mmap_offset, call.size, true);
	if (!data) {
		error = failure("map a buffer", size, purpose);
		drmCloseBufferHandle(fd, call.handle);
		return error;
	}
	*buffer = (struct bz_mapped_buffer){ call.handle, data, call.size };
	return NULL;
}

void bz_mapped_release(struct bz_mapped_buffer *buffer, int fd)
{
	if (buffer->handle) {
		munmap(buffer->data, buffer->size);
		drmCloseBufferHandle(fd, buffer->handle);
	}
	*buffer = (struct bz_mapped_buffer){ 0 };
}
