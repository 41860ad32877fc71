/* SPDX-License-Identifier: MIT */
#ifndef BZ_BASE_THREAD_H
#define BZ_BASE_THREAD_H

#include <pthread.h>

/* As pthread_create(), but the thread takes no signals: those are for the application's own. */
int bz_thread_start(pthread_t *thread, const char *name, void *(*body)(void *), void *argument);

#endif
