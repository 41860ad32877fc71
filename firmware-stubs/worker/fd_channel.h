/* SPDX-License-Identifier: MIT */
/* The channel over one of the driver's worker fds. */
#ifndef BZ_FIRMWARE_WORKER_FD_CHANNEL_H
#define BZ_FIRMWARE_WORKER_FD_CHANNEL_H

#include "firmware-stubs/worker/channel.h"

struct bz_fd_channel {
	struct bz_channel base;
	int fd;
	void *inbox;
	uint32_t inbox_size;
};

/* @fd stays the caller's. */
void bz_fd_channel_init(struct bz_fd_channel *channel, int fd);
void bz_fd_channel_release(struct bz_fd_channel *channel);

/*
 * Maps a buffer through a node's or a worker's @fd, or returns NULL and sets errno. A forked child
 * gets no copy of the mapping, which would keep the buffer alive.
 */
void *bz_map_buffer(int fd, uint64_t mmap_offset, size_t size, bool writable);

#endif
