// SPDX-License-Identifier: MIT
#include "firmware-stubs/worker/fd_channel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <xf86drm.h>

static struct braze_error *failure(const char *action)
{
	return bz_error_new(errno == ENOMEM ? BRAZE_ERROR_MEMORY : BRAZE_ERROR_DEVICE,
			    "a worker cannot %s: %s", action, strerror(errno));
}

static bool grow_inbox(struct bz_fd_channel *channel, uint32_t size)
{
	bz_fd_channel_release(channel);
	channel->inbox = malloc(size);
	channel->inbox_size = channel->inbox ? size : 0;
	return channel->inbox;
}

static struct braze_error *fetch(struct bz_channel *base, const struct bz_report *report,
				 struct drm_braze_work **work)
{
	struct bz_fd_channel *channel = (struct bz_fd_channel *)base;

	*work = NULL;
	for (;;) {
		struct drm_braze_worker_fetch call = {
			.ticket = report->ticket,
			.outcome = report->outcome,
			.next_command = report->next_command,
			.fault = report->fault,
			.work = (uintptr_t)channel->inbox,
			.size = channel->inbox_size,
		};

		if (!drmIoctl(channel->fd, DRM_IOCTL_BRAZE_WORKER_FETCH, &call)) {
			*work = channel->inbox;
			return NULL;
		}
		if (errno == ESHUTDOWN)
			return NULL;
		if (errno != ENOSPC || !grow_inbox(channel, call.size))
			return failure("fetch work");
	}
}

static struct braze_error *announce(struct bz_channel *base, uint64_t ticket)
{
	struct drm_braze_worker_announce call = { .ticket = ticket };

	if (drmIoctl(((struct bz_fd_channel *)base)->fd, DRM_IOCTL_BRAZE_WORKER_ANNOUNCE, &call))
		return failure("announce its writes");
	return NULL;
}

void *bz_map_buffer(int fd, uint64_t mmap_offset, size_t size, bool writable)
{
	void *address = mmap(NULL, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd,
			     (off_t)mmap_offset);

	if (address == MAP_FAILED)
		return NULL;
	madvise(address, size, MADV_DONTFORK); /* a refusal costs only memory */
	return address;
}

static struct braze_error *map(struct bz_channel *base, const struct drm_braze_work_buffer *entry,
			       void **address)
{
	*address = bz_map_buffer(((struct bz_fd_channel *)base)->fd, entry->mmap_offset,
				 entry->buffer_size, !(entry->flags & DRM_BRAZE_BUFFER_SEALED));
	return *address ? NULL : failure("map a buffer");
}

static void unmap(struct bz_channel *base, void *address, size_t size)
{
	(void)base;
	munmap(address, size);
}

void bz_fd_channel_init(struct bz_fd_channel *channel, int fd)
{
	*channel = (struct bz_fd_channel){ .base = { fetch, announce, map, unmap }, .fd = fd };
}

void bz_fd_channel_release(struct bz_fd_channel *channel)
{
	free(channel->inbox);
}
