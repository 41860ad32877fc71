// SPDX-License-Identifier: MIT
/*
 * Each thread has a home range of the tasks, the same for the same dispatch, so that its data stays
 * in its cache. It claims chunks from the front of that range, then steals from the back of others.
 *
 * The caller waits for chunks, never for workers: a worker that is asleep or has lost its core
 * delays nobody, for its range gets stolen. Such a worker may come back at any later time, so it
 * reads the work only after a claim has succeeded. A claim is valid whichever dispatch it happens
 * to land in, and that dispatch cannot end until the chunk is reported done. The word that it
 * claims from also tells how many threads the dispatch allows, so a late worker cannot exceed that.
 *
 * A group of threads serves one caller at a time. Callers that each want only some of the
 * processors get a group each, so that they run side by side.
 */
#include "firmware-stubs/cpu/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/pages.h"
#include "base/thread.h"
#include "firmware-stubs/cpu/machine.h"
#include "firmware-stubs/cpu/quota.h"

/* Long enough to bridge the gaps between dispatches; a wake-up costs about 25 microseconds. */
#define SPIN_NANOSECONDS 150000
#define SPINS_PER_CHECK 64
#define NAP_NANOSECONDS 10000000 /* of the caller */

/* A claim takes this fraction of what is left: few claims, yet small ones to finish evenly. */
#define CLAIM_DIVISOR 3

/* Processors fetch cache lines in pairs. */
#define ISOLATED alignas(2 * BZ_CACHE_LINE)

#define MAX_GROUPS 64

/* A range counts units of several tasks, so that it fits one word with the number of threads. */
#define UNIT_BITS 26
#define MAX_UNITS ((1U << UNIT_BITS) - 1)

struct range {
	uint32_t begin, end;
};

struct member {
	ISOLATED _Atomic uint64_t unclaimed; /* a packed range */
	struct group *group;
	pthread_t thread;
};

/* A word that threads wait on, and how many of them may be asleep. */
struct beacon {
	_Atomic uint32_t value;
	atomic_int sleepers;
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): it keeps the writers apart. */
struct group {
	/* Zero, or the fork generation of the caller that has the pool. It guards what follows. */
	ISOLATED atomic_uint owner;
	unsigned int started_in; /* the generation in which the workers were started */
	int threads, attempted;	 /* So many run, the caller included, and so many were asked for. */

	ISOLATED struct beacon epoch; /* counts dispatches */
	struct beacon width;	      /* Threads from this number on sleep through dispatches. */
	atomic_bool stopping;
	/* Read before a claim, where a stale value is harmless. */
	atomic_int participants;
	_Atomic uint32_t grain;
	/* Read only while holding a claim. */
	bz_pool_fn *function;
	void *context;
	int64_t tasks, unit;

	ISOLATED struct beacon unfinished; /* units */
	struct member members[BZ_MAX_THREADS];
	struct bz_pages
		pages; /* They hold this struct, and those of unused members cost nothing. */
};

struct bz_pool {
	size_t users; /* BZ_LOCK_LISTS covers it. */
	int processors;
	_Atomic(struct group *) groups[MAX_GROUPS];
};

static struct bz_pool *the_pool; /* BZ_LOCK_LISTS covers it. */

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

static uint64_t pack(uint64_t begin, uint64_t end, uint64_t participants)
{
	return (participants << UNIT_BITS | end) << UNIT_BITS | begin;
}

static bool claim(struct group *group, int thread, int home, struct range *chunk)
{
	struct member *member = &group->members[home];
	uint64_t word = atomic_load_explicit(&member->unclaimed, memory_order_acquire), rest;

	do {
		uint32_t grain = atomic_load_explicit(&group->grain, memory_order_relaxed);
		uint32_t begin = word & MAX_UNITS, end = word >> UNIT_BITS & MAX_UNITS;
		uint32_t left = end - begin, size = BZ_MAX(grain, left / CLAIM_DIVISOR);
		int participants = (int)(word >> 2 * UNIT_BITS);

		if (!left || thread >= participants)
			return false;
		if (size + grain > left)
			size = left;
		*chunk = home == thread ? (struct range){ begin, begin + size } :
					  (struct range){ end - size, end };
		rest = home == thread ? pack(chunk->end, end, participants) :
					pack(begin, chunk->begin, participants);
	} while (!atomic_compare_exchange_weak(&member->unclaimed, &word, rest));
	return true;
}

static void drain(struct group *group, int thread, int home)
{
	struct range chunk;
	uint32_t done = 0;

	while (claim(group, thread, home, &chunk)) {
		uint64_t end = BZ_MIN(chunk.end * (uint64_t)group->unit, (uint64_t)group->tasks);

		group->function(group->context, thread, chunk.begin * group->unit, (int64_t)end);
		done += chunk.end - chunk.begin;
	}
	if (done && atomic_fetch_sub(&group->unfinished.value, done) == done)
		wake(&group->unfinished);
}

static void take_part(struct group *group, int thread)
{
	int participants = atomic_load_explicit(&group->participants, memory_order_relaxed);

	if (thread >= participants)
		return;
	for (int i = 0; i < participants; i++)
		drain(group, thread, (thread + i) % participants);
}

static void *work(void *argument)
{
	struct member *member = argument;
	struct group *group = member->group;
	uint32_t thread = (uint32_t)(member - group->members);

	for (;;) {
		uint32_t epoch = atomic_load(&group->epoch.value);
		uint32_t width = atomic_load(&group->width.value);

		if (atomic_load(&group->stopping))
			return NULL;
		if (thread >= width) {
			sleep_until_changed(&group->width, width, NULL);
			continue;
		}
		take_part(group, (int)thread);
		if (!spin_until_changed(&group->epoch, epoch, true))
			sleep_until_changed(&group->epoch, epoch, NULL);
	}
}

static void set_width(struct group *group, uint32_t width)
{
	if (atomic_load_explicit(&group->width.value, memory_order_relaxed) == width)
		return;
	atomic_store(&group->width.value, width);
	wake(&group->width);
}

/* A fork may have caught the group at any point. */
static void forget_workers(struct group *group)
{
	atomic_store(&group->epoch.sleepers, 0);
	atomic_store(&group->width.sleepers, 0);
	atomic_store(&group->unfinished.sleepers, 0);
	for (int i = 0; i < group->attempted; i++)
		atomic_store(&group->members[i].unclaimed, 0);
	group->threads = group->attempted = 1;
	group->started_in = fork_generation;
}

static void start_workers(struct group *group, int threads)
{
	for (group->attempted = threads; group->threads < threads; group->threads++) {
		struct member *member = &group->members[group->threads];

		member->group = group;
		if (bz_thread_start(&member->thread, "braze-worker", work, member))
			break;
	}
}

static void publish(struct group *group, int threads, int64_t tasks, int64_t grain)
{
	int64_t unit = tasks / MAX_UNITS + 1, units = (tasks - 1) / unit + 1;
	int participants = (int)BZ_MIN(BZ_MIN(threads, group->threads), (tasks - 1) / grain + 1);

	group->tasks = tasks;
	group->unit = unit;
	atomic_store_explicit(&group->grain, (grain - 1) / unit + 1, memory_order_relaxed);
	atomic_store_explicit(&group->participants, participants, memory_order_relaxed);
	atomic_store_explicit(&group->unfinished.value, units, memory_order_relaxed);
	for (int i = 0; i < participants; i++)
		atomic_store_explicit(&group->members[i].unclaimed,
				      pack(units * i / participants, units * (i + 1) / participants,
					   participants),
				      memory_order_release);
	set_width(group, threads);
	atomic_fetch_add(&group->epoch.value, 1);
	wake(&group->epoch);
}

static void await_workers(struct group *group)
{
	static const struct timespec nap = { .tv_nsec = NAP_NANOSECONDS };

	for (uint32_t left; (left = atomic_load(&group->unfinished.value));) {
		if (spin_until_changed(&group->unfinished, left, false))
			continue;
		group->function(group->context, 0, 0, 0);
		sleep_until_changed(&group->unfinished, left, &nap);
	}
}

/* Returns NULL if memory ran out. */
static struct group *group_at(_Atomic(struct group *) *place)
{
	struct group *group = atomic_load(place), *fresh;
	struct bz_pages pages = { 0 };

	if (group || !bz_pages_reserve(&pages, sizeof(*group)))
		return group;
	fresh = (struct group *)pages.data;
	fresh->pages = pages;
	if (atomic_compare_exchange_strong(place, &group, fresh))
		return fresh;
	bz_pages_release(&pages);
	return group;
}

/* A caller tends to get the group that it had last, whose caches hold its data. */
static struct group *take_group(struct bz_pool *pool, int threads)
{
	static _Thread_local int last;
	int count = BZ_MIN(BZ_MAX(pool->processors / threads, 1), MAX_GROUPS);

	for (int i = 0; i < count; i++) {
		int index = (last + i) % count;
		struct group *group = group_at(&pool->groups[index]);

		if (group && atomic_exchange(&group->owner, fork_generation) != fork_generation) {
			last = index;
			return group;
		}
	}
	return NULL;
}

void bz_pool_run(struct bz_pool *pool, int threads, int64_t tasks, int64_t grain,
		 bz_pool_fn *function, void *context)
{
	struct group *group = tasks > grain && threads > 1 ? take_group(pool, threads) : NULL;

	if (!group) {
		function(context, 0, 0, tasks);
		return;
	}
	if (group->started_in != fork_generation)
		forget_workers(group);
	if (threads > group->attempted)
		start_workers(group, threads);

	group->function = function;
	group->context = context;
	publish(group, threads, tasks, grain);
	take_part(group, 0);
	await_workers(group);
	atomic_store_explicit(&group->owner, 0, memory_order_release);
}

struct bz_pool *bz_pool_acquire(void)
{
	static pthread_once_t watching = PTHREAD_ONCE_INIT;
	int processors = bz_usable_cpus();
	struct bz_pool *pool;

	pthread_once(&watching, watch_forks);
	bz_lock(BZ_LOCK_LISTS);
	if (!the_pool && forks_are_counted)
		the_pool = calloc(1, sizeof(*the_pool));
	pool = the_pool;
	if (pool && !pool->users++)
		pool->processors = processors;
	bz_unlock(BZ_LOCK_LISTS);
	return pool;
}

static void free_group(struct group *group)
{
	struct bz_pages pages = group->pages;

	if (group->started_in == fork_generation) {
		atomic_store(&group->stopping, true);
		set_width(group, UINT32_MAX);
		atomic_fetch_add(&group->epoch.value, 1);
		wake(&group->epoch);
		for (int i = 1; i < group->threads; i++)
			pthread_join(group->members[i].thread, NULL);
	}
	bz_pages_release(&pages);
}

void bz_pool_release(struct bz_pool *pool)
{
	bool is_last;

	bz_lock(BZ_LOCK_LISTS);
	is_last = !--pool->users;
	if (is_last)
		the_pool = NULL;
	bz_unlock(BZ_LOCK_LISTS);
	if (!is_last)
		return;
	for (size_t i = 0; i < MAX_GROUPS; i++)
		if (pool->groups[i])
			free_group(pool->groups[i]);
	free(pool);
}
