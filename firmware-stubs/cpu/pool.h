/* SPDX-License-Identifier: MIT */
/* The threads that share out ranges of tasks. A process has one pool, for all its models. */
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

/* Returns the pool, or NULL if memory ran out. Its threads end with the last release. */
struct bz_pool *bz_pool_acquire(void);
void bz_pool_release(struct bz_pool *pool);

/*
 * Returns when tasks [0, @tasks) have each run once; @tasks and @grain are positive. At most
 * @threads take part, the caller included, and they start when first needed. The caller does all
 * the work itself if there is no more than @grain, if other callers keep the processors busy, or if
 * the system gives no threads. It works in a forked child too.
 */
void bz_pool_run(struct bz_pool *pool, int threads, int64_t tasks, int64_t grain,
		 bz_pool_fn *function, void *context);

#endif
