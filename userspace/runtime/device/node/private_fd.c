// SPDX-License-Identifier: MIT
#include "runtime/device/node/private_fd.h"

#include <pthread.h>
#include <unistd.h>

#include "base/lock.h"

static LIST_HEAD(, bz_private_fd) open_fds; /* BZ_LOCK_LISTS covers it. */

static void close_listed(struct bz_private_fd *owner)
{
	LIST_REMOVE(owner, link);
	close(owner->fd);
	owner->fd = -1;
}

static void close_all(void)
{
	while (!LIST_EMPTY(&open_fds))
		close_listed(LIST_FIRST(&open_fds));
}

static __attribute__((constructor)) void close_after_fork(void)
{
	pthread_atfork(NULL, NULL, close_all);
}

void bz_private_fd_adopt(struct bz_private_fd *owner, int fd)
{
	bz_lock(BZ_LOCK_LISTS);
	owner->fd = fd;
	if (fd >= 0)
		LIST_INSERT_HEAD(&open_fds, owner, link);
	bz_unlock(BZ_LOCK_LISTS);
}

void bz_private_fd_close(struct bz_private_fd *owner)
{
	bz_lock(BZ_LOCK_LISTS);
	if (owner->fd >= 0)
		close_listed(owner);
	bz_unlock(BZ_LOCK_LISTS);
}
