// SPDX-License-Identifier: MIT
#include "runtime/node/buffer.h"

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

static bool create(int fd, size_t size, struct drm_braze_buffer *call)
{
	*call = (struct drm_braze_buffer){ .size = bz_round_up(size, (size_t)getpagesize()) };
	return !drmIoctl(fd, DRM_IOCTL_BRAZE_BUFFER_CREATE, call);
}

struct braze_error *bz_staging_reserve(struct bz_staging *staging, int fd, size_t size,
				       const char *purpose)
{
	/* Sizes that creep upwards, as a sequence's do, should not cost a new buffer each. */
	size_t ample = staging->size + staging->size / 2;
	struct drm_braze_buffer call;
	struct braze_error *error;
	void *data;

	if (size <= staging->size)
		return NULL;
	bz_staging_release(staging, fd);
	if (!(ample > size && create(fd, ample, &call)) && !create(fd, size, &call))
		return failure("create a buffer", size, purpose);
	data = bz_map_buffer(fd, call.mmap_offset, call.size, true);
	if (!data) {
		error = failure("map a buffer", size, purpose);
		drmCloseBufferHandle(fd, call.handle);
		return error;
	}
	*staging = (struct bz_staging){ call.handle, data, call.size };
	return NULL;
}

void bz_staging_release(struct bz_staging *staging, int fd)
{
	if (staging->handle) {
		munmap(staging->data, staging->size);
		drmCloseBufferHandle(fd, staging->handle);
	}
	*staging = (struct bz_staging){ 0 };
}
