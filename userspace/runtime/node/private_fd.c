// SPDX-License-Identifier: MIT
#include "runtime/node/private_fd.h"

#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* covers the list */
static LIST_HEAD(, bz_private_fd) open_fds;

static void lock_list(void)
{
	pthread_mutex_lock(&lock);
}

static void unlock_list(void)
{
	pthread_mutex_unlock(&lock);
}

static void close_listed(struct bz_private_fd *owner)
{
	LIST_REMOVE(owner, link);
	close(owner->fd);
	owner->fd = -1;
}

static void close_all_and_unlock(void)
{
	while (!LIST_EMPTY(&open_fds))
		close_listed(LIST_FIRST(&open_fds));
	unlock_list();
}

static __attribute__((constructor)) void close_after_fork(void)
{
	pthread_atfork(lock_list, unlock_list, close_all_and_unlock);
}

void bz_private_fd_adopt(struct bz_private_fd *owner, int fd)
{
	lock_list();
	owner->fd = fd;
	if (fd >= 0)
		LIST_INSERT_HEAD(&open_fds, owner, link);
	unlock_list();
}

void bz_private_fd_close(struct bz_private_fd *owner)
{
	lock_list();
	if (owner->fd >= 0)
		close_listed(owner);
	unlock_list();
}
