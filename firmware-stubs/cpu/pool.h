/* SPDX-License-Identifier: MIT */
/* Threads that share out a range of tasks. */
#ifndef BZ_FIRMWARE_CPU_POOL_H
#define BZ_FIRMWARE_CPU_POOL_H

#include "base/util.h"

#define BZ_MAX_THREADS 1024

struct bz_pool;

/*
 * Runs tasks [begin, end). No two calls at once have the same @thread; the caller's is 0. While the
 * caller waits for the others, it gets an empty range now and then.
 */
typedef void bz_pool_fn(void *context, int thread, int64_t begin, int64_t end);

/* @threads counts the caller. The others start when first needed. NULL if memory ran out. */
struct bz_pool *bz_pool_new(int threads);
void bz_pool_free(struct bz_pool *pool);

/*
 * Returns when tasks [0, @tasks) have each run once; @tasks and @grain are positive. The caller
 * does all the work itself if there is no more than @grain, if another caller has the pool, or if
 * the system gives no threads. It works in a forked child too.
 */
void bz_pool_run(struct bz_pool *pool, int64_t tasks, int64_t grain, bz_pool_fn *function,
		 void *context);

#endif
