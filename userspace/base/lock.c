// SPDX-License-Identifier: MIT
#include "base/lock.h"

#include <pthread.h>

static pthread_mutex_t mutexes[BZ_LOCK_COUNT] = { PTHREAD_MUTEX_INITIALIZER,
						  PTHREAD_MUTEX_INITIALIZER };

void bz_lock(enum bz_lock lock)
{
	pthread_mutex_lock(&mutexes[lock]);
}

void bz_unlock(enum bz_lock lock)
{
	pthread_mutex_unlock(&mutexes[lock]);
}

static void lock_all(void)
{
	for (enum bz_lock lock = 0; lock < BZ_LOCK_COUNT; lock++)
		bz_lock(lock);
}

static void unlock_all(void)
{
	for (enum bz_lock lock = 0; lock < BZ_LOCK_COUNT; lock++)
		bz_unlock(lock);
}

static __attribute__((constructor)) void hold_locks_across_fork(void)
{
	pthread_atfork(lock_all, unlock_all, unlock_all);
}
