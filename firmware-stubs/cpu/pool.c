// SPDX-License-Identifier: MIT
/*
 * Each thread has a home range of the tasks, the same for the same dispatch, so that its data stays
 * in its cache. It claims chunks from the front of that range, then steals from the back of others.
 *
 * The caller waits for chunks, never for workers: a worker that is asleep or has lost its core
 * delays nobody, for its range gets stolen. Such a worker may come back at any later time, so it
 * reads the work only after a claim has succeeded. A claim is valid whichever dispatch it happens
 * to land in, and that dispatch cannot end until the chunk is reported done.
 */
#include "firmware-stubs/cpu/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/thread.h"
#include "firmware-stubs/cpu/machine.h"

/* Long enough to bridge the gaps between dispatches; a wake-up costs about 25 microseconds. */
#define SPIN_NANOSECONDS 150000
#define SPINS_PER_CHECK 64
#define NAP_NANOSECONDS 10000000 /* of the caller */

/* A claim takes this fraction of what is left: few claims, yet small ones to finish evenly. */
#define CLAIM_DIVISOR 3

/* Processors fetch cache lines in pairs. */
#define ISOLATED alignas(2 * BZ_CACHE_LINE)

/* In units of tasks, so that both ends fit one atomic word. */
struct range {
	uint32_t begin, end;
};

struct member {
	ISOLATED _Atomic uint64_t unclaimed; /* a packed range */
	struct bz_pool *pool;
	pthread_t thread;
};

/* A word that threads wait on, and how many of them may be asleep. */
struct beacon {
	_Atomic uint32_t value;
	atomic_int sleepers;
};

struct bz_pool {
	/* Zero, or the fork generation of the caller that has the pool. It guards what follows. */
	ISOLATED atomic_uint owner;
	unsigned int started_in; /* the generation in which the workers were started */
	int capacity, threads;	 /* wanted and running, the caller included */

	ISOLATED struct beacon epoch; /* counts dispatches */
	atomic_bool stopping;
	/* Read before a claim, where a stale value is harmless. */
	atomic_int participants;
	_Atomic uint32_t grain;
	/* Read only while holding a claim. */
	bz_pool_fn *function;
	void *context;
	int64_t tasks, unit;

	ISOLATED struct beacon unfinished; /* units */
	struct member members[];
};

/* A child has none of its parent's threads: neither the workers nor an owner. */
static unsigned int fork_generation = 1;
static bool forks_are_counted;

static void count_fork(void)
{
	fork_generation++;
}

static void watch_forks(void)
{
	forks_are_counted = !pthread_atfork(NULL, NULL, count_fork);
}

/*
 * An @idle worker offers its core to any other thread, for the caller can do without it. The caller
 * does not: it could lose a whole time slice while waiting for a few microseconds of work.
 */
static bool spin_until_changed(struct beacon *beacon, uint32_t seen, bool idle)
{
	for (int64_t deadline = 0;;) {
		for (int i = 0; i < SPINS_PER_CHECK; i++) {
			if (atomic_load_explicit(&beacon->value, memory_order_relaxed) != seen)
				return true;
			bz_spin_pause();
		}
		if (!deadline)
			deadline = bz_nanoseconds() + SPIN_NANOSECONDS;
		else if (bz_nanoseconds() > deadline)
			return false;
		else if (idle)
			sched_yield();
	}
}

/* May return early, so callers loop. */
static void sleep_until_changed(struct beacon *beacon, uint32_t seen, const struct timespec *limit)
{
	atomic_fetch_add(&beacon->sleepers, 1);
	syscall(SYS_futex, &beacon->value, FUTEX_WAIT_PRIVATE, seen, limit, NULL, 0);
	atomic_fetch_sub(&beacon->sleepers, 1);
}

static void wake(struct beacon *beacon)
{
	if (atomic_load(&beacon->sleepers))
		syscall(SYS_futex, &beacon->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static uint64_t pack(uint32_t begin, uint32_t end)
{
	return (uint64_t)end << 32 | begin;
}

static bool claim(struct bz_pool *pool, struct member *member, bool at_home, struct range *chunk)
{
	uint64_t word = atomic_load_explicit(&member->unclaimed, memory_order_acquire), rest;

	do {
		uint32_t grain = atomic_load_explicit(&pool->grain, memory_order_relaxed);
		uint32_t begin = (uint32_t)word, end = word >> 32, left = end - begin;
		uint32_t size = BZ_MAX(grain, left / CLAIM_DIVISOR);

		if (!left)
			return false;
		if (size + grain > left)
			size = left;
		*chunk = at_home ? (struct range){ begin, begin + size } :
				   (struct range){ end - size, end };
		rest = at_home ? pack(chunk->end, end) : pack(begin, chunk->begin);
	} while (!atomic_compare_exchange_weak(&member->unclaimed, &word, rest));
	return true;
}

static void drain(struct bz_pool *pool, int thread, int home)
{
	struct range chunk;
	uint32_t done = 0;

	while (claim(pool, &pool->members[home], home == thread, &chunk)) {
		uint64_t end = BZ_MIN(chunk.end * (uint64_t)pool->unit, (uint64_t)pool->tasks);

		pool->function(pool->context, thread, chunk.begin * pool->unit, (int64_t)end);
		done += chunk.end - chunk.begin;
	}
	if (done && atomic_fetch_sub(&pool->unfinished.value, done) == done)
		wake(&pool->unfinished);
}

static void take_part(struct bz_pool *pool, int thread)
{
	int participants = atomic_load_explicit(&pool->participants, memory_order_relaxed);

	if (thread >= participants)
		return;
	for (int i = 0; i < participants; i++)
		drain(pool, thread, (thread + i) % participants);
}

static void *work(void *argument)
{
	struct member *member = argument;
	struct bz_pool *pool = member->pool;

	for (;;) {
		uint32_t epoch = atomic_load(&pool->epoch.value);

		if (atomic_load(&pool->stopping))
			return NULL;
		take_part(pool, (int)(member - pool->members));
		if (!spin_until_changed(&pool->epoch, epoch, true))
			sleep_until_changed(&pool->epoch, epoch, NULL);
	}
}

static void start_workers(struct bz_pool *pool)
{
	/* A fork may have caught the pool at any point. */
	atomic_store(&pool->epoch.sleepers, 0);
	atomic_store(&pool->unfinished.sleepers, 0);
	for (int i = 0; i < pool->capacity; i++)
		atomic_store(&pool->members[i].unclaimed, 0);

	for (pool->threads = 1; pool->threads < pool->capacity; pool->threads++) {
		struct member *member = &pool->members[pool->threads];

		member->pool = pool;
		if (bz_thread_start(&member->thread, "braze-worker", work, member))
			break;
	}
	pool->started_in = fork_generation;
}

static void publish(struct bz_pool *pool, int64_t tasks, int64_t grain)
{
	int64_t unit = tasks / INT32_MAX + 1, units = (tasks - 1) / unit + 1;
	int participants = (int)BZ_MIN(pool->threads, (tasks - 1) / grain + 1);

	pool->tasks = tasks;
	pool->unit = unit;
	atomic_store_explicit(&pool->grain, (grain - 1) / unit + 1, memory_order_relaxed);
	atomic_store_explicit(&pool->participants, participants, memory_order_relaxed);
	atomic_store_explicit(&pool->unfinished.value, units, memory_order_relaxed);
	for (int i = 0; i < participants; i++)
		atomic_store_explicit(
			&pool->members[i].unclaimed,
			pack(units * i / participants, units * (i + 1) / participants),
			memory_order_release);
	atomic_fetch_add(&pool->epoch.value, 1);
	wake(&pool->epoch);
}

static void await_workers(struct bz_pool *pool)
{
	static const struct timespec nap = { .tv_nsec = NAP_NANOSECONDS };

	for (uint32_t left; (left = atomic_load(&pool->unfinished.value));) {
		if (spin_until_changed(&pool->unfinished, left, false))
			continue;
		pool->function(pool->context, 0, 0, 0);
		sleep_until_changed(&pool->unfinished, left, &nap);
	}
}

void bz_pool_run(struct bz_pool *pool, int64_t tasks, int64_t grain, bz_pool_fn *function,
		 void *context)
{
	if (tasks <= grain || pool->capacity == 1 ||
	    atomic_exchange(&pool->owner, fork_generation) == fork_generation) {
		function(context, 0, 0, tasks);
		return;
	}
	if (pool->started_in != fork_generation)
		start_workers(pool);

	pool->function = function;
	pool->context = context;
	publish(pool, tasks, grain);
	take_part(pool, 0);
	await_workers(pool);
	atomic_store_explicit(&pool->owner, 0, memory_order_release);
}

struct bz_pool *bz_pool_new(int threads)
{
	static pthread_once_t watching = PTHREAD_ONCE_INIT;
	size_t size = sizeof(struct bz_pool) + threads * sizeof(struct member);
	struct bz_pool *pool;

	pthread_once(&watching, watch_forks);
	pool = forks_are_counted ? aligned_alloc(alignof(struct bz_pool), size) : NULL;
	if (!pool)
		return NULL;
	memset(pool, 0, size);
	pool->capacity = threads;
	return pool;
}

void bz_pool_free(struct bz_pool *pool)
{
	if (pool && pool->started_in == fork_generation) {
		atomic_store(&pool->stopping, true);
		atomic_fetch_add(&pool->epoch.value, 1);
		wake(&pool->epoch);
		for (int i = 1; i < pool->threads; i++)
			pthread_join(pool->members[i].thread, NULL);
	}
	free(pool);
}
