/* SPDX-License-Identifier: MIT */
/*
 * File descriptors that a forked child does not keep. Its copy of a node would be the parent's
 * client, and would keep that client's memory after the parent's death.
 */
#ifndef BZ_RUNTIME_DEVICE_NODE_PRIVATE_FD_H
#define BZ_RUNTIME_DEVICE_NODE_PRIVATE_FD_H

#include <sys/queue.h>

struct bz_private_fd {
	int fd; /* negative once closed, as it is in a child */
	LIST_ENTRY(bz_private_fd) link;
};

/* @fd may be negative. @owner must not move until it is closed. */
void bz_private_fd_adopt(struct bz_private_fd *owner, int fd);

/* Accepts one that is closed already. */
void bz_private_fd_close(struct bz_private_fd *owner);

#endif
