// SPDX-License-Identifier: MIT
/* The thread pool, and how many threads it gets. */
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "firmware-stubs/cpu/pool.h"
#include "firmware-stubs/cpu/quota.h"
#include "tests/unit/fixture.h"

#define THREADS 4
#define MAX_TASKS 300

struct tally {
	unsigned char runs[MAX_TASKS]; /* not atomic: the pool must order the writes itself */
	atomic_bool in_use[THREADS], clashed;
	atomic_int calls, arrived;
	_Atomic uint64_t total;
};

static void count_runs(void *context, int thread, int64_t begin, int64_t end)
{
	struct tally *tally = context;

	if (begin == end && !thread)
		return;
	if (atomic_exchange(&tally->in_use[thread], true) || begin >= end)
		tally->clashed = true;
	for (int64_t task = begin; task < end; task++)
		tally->runs[task]++;
	tally->calls++;
	tally->in_use[thread] = false;
}

static bool runs_each_task_once(struct bz_pool *pool, int rounds)
{
	for (int round = 0; round < rounds; round++) {
		int tasks = 1 + round * 7 % MAX_TASKS, grain = 1 + round % 13;
		struct tally tally = { 0 };

		bz_pool_run(pool, THREADS, tasks, grain, count_runs, &tally);
		for (int task = 0; task < MAX_TASKS; task++)
			if (tally.runs[task] != (task < tasks))
				return false;
		if (tally.clashed || tally.calls > (tasks + grain - 1) / grain)
			return false;
	}
	return true;
}

/* Returns only once every thread holds a chunk, so it proves that they all work. */
static void meet(void *context, int thread, int64_t begin, int64_t end)
{
	struct tally *tally = context;

	if (begin == end)
		return;
	tally->runs[begin] = thread;
	tally->clashed |= end != begin + 1;
	for (tally->arrived++; tally->arrived < THREADS;)
		sched_yield();
}

/*
 * A worker that is still stealing from the last dispatch may take another's home. The test then
 * lets the workers come to rest, and tries again.
 */
static bool all_threads_work_at_home(void *pool)
{
	for (int pause = 10000; pause <= 1000000; pause *= 10) {
		struct tally tally = { 0 };

		bz_pool_run(pool, THREADS, THREADS, 1, meet, &tally);
		if (tally.clashed)
			return false;
		if (!memcmp(tally.runs, "\0\1\2\3", THREADS))
			return true;
		usleep(pause);
	}
	return false;
}

static void every_task_runs_once(void **state)
{
	assert_true(runs_each_task_once(*state, 50000));
}

static void small_work_is_one_call(void **state)
{
	struct tally tally = { 0 };

	bz_pool_run(*state, THREADS, 100, 100, count_runs, &tally);
	assert_int_equal(tally.calls, 1);
}

static void sleeping_workers_wake(void **state)
{
	for (int i = 0; i < 10; i++) {
		assert_true(all_threads_work_at_home(*state));
		usleep(2000);
	}
}

/* The workers go on until the caller, with its own task done, has been called back twice. */
static void outlast_the_caller(void *context, int thread, int64_t begin, int64_t end)
{
	struct tally *tally = context;

	meet(context, thread, begin, end);
	if (begin == end)
		tally->calls++;
	while (thread && tally->calls < 2)
		usleep(100);
}

static void a_waiting_caller_is_called_back(void **state)
{
	struct tally tally = { 0 };

	bz_pool_run(*state, THREADS, THREADS, 1, outlast_the_caller, &tally);
	assert_true(tally.calls >= 2);
}

static void add_lengths(void *context, int thread, int64_t begin, int64_t end)
{
	(void)thread;
	((struct tally *)context)->total += end - begin;
}

static void huge_ranges_are_covered(void **state)
{
	static const int64_t counts[] = { INT32_MAX, (1LL << 32) + 1, BZ_MAX_SIZE + 3, INT64_MAX };

	for (size_t i = 0; i < BZ_COUNT_OF(counts); i++) {
		struct tally tally = { 0 };

		bz_pool_run(*state, THREADS, counts[i], 3, add_lengths, &tally);
		assert_int_equal(tally.total, counts[i]);
	}
}

static void note_highest_thread(void *context, int thread, int64_t begin, int64_t end)
{
	struct tally *tally = context;

	tally->in_use[thread] = true;
	tally->total += end - begin;
}

/* Workers that are still busy with a wide dispatch come late to the narrow one after it. */
static void no_dispatch_gets_more_threads_than_it_allows(void **state)
{
	for (int round = 0; round < 50000; round++) {
		int threads = round % 2 ? 2 : THREADS;
		struct tally tally = { 0 };

		bz_pool_run(*state, threads, MAX_TASKS, 1, note_highest_thread, &tally);
		assert_int_equal(tally.total, MAX_TASKS);
		for (int thread = threads; thread < THREADS; thread++)
			assert_false(tally.in_use[thread]);
	}
	assert_true(all_threads_work_at_home(*state));
}

static void a_process_has_one_pool(void **state)
{
	struct bz_pool *pool = bz_pool_acquire();

	assert_ptr_equal(pool, *state);
	bz_pool_release(pool);
	assert_true(all_threads_work_at_home(*state));
}

static void *call_repeatedly(void *pool)
{
	return runs_each_task_once(pool, 10000) ? pool : NULL;
}

static void callers_share_a_pool(void **state)
{
	pthread_t callers[3];

	for (size_t i = 0; i < BZ_COUNT_OF(callers); i++)
		assert_int_equal(pthread_create(&callers[i], NULL, call_repeatedly, *state), 0);
	for (size_t i = 0; i < BZ_COUNT_OF(callers); i++) {
		void *result;

		pthread_join(callers[i], &result);
		assert_non_null(result);
	}
}

static bool use_and_free(void *pool)
{
	bool works = all_threads_work_at_home(pool) && runs_each_task_once(pool, 100);

	bz_pool_release(pool);
	return works;
}

struct hog {
	struct bz_pool *pool;
	atomic_bool inside, released;
};

static void hold(void *context, int thread, int64_t begin, int64_t end)
{
	struct hog *hog = context;

	(void)thread;
	(void)begin;
	(void)end;
	for (hog->inside = true; !hog->released;)
		usleep(100);
}

static void *occupy(void *context)
{
	struct hog *hog = context;

	bz_pool_run(hog->pool, THREADS, 100, 1, hold, hog);
	return NULL;
}

static void a_forked_child_gets_new_workers(void **state)
{
	struct hog hog = { .pool = *state };
	pthread_t caller;

	assert_true(all_threads_work_at_home(*state));
	expect_in_child(use_and_free, *state);

	/* And again, in the middle of another caller's dispatch. */
	assert_int_equal(pthread_create(&caller, NULL, occupy, &hog), 0);
	while (!hog.inside)
		sched_yield();
	expect_in_child(use_and_free, *state);
	hog.released = true;
	pthread_join(caller, NULL);
	assert_true(all_threads_work_at_home(*state));
}

static void put(struct fixture *f, const char *name, const char *text)
{
	fixture_write(f, name, text, strlen(text));
}

static int quota(struct fixture *f)
{
	return bz_cgroup_cpus(fixture_path(f, "membership"), f->folder);
}

static void the_tightest_quota_counts(void **state)
{
	struct fixture *f = *state;

	assert_int_equal(quota(f), INT_MAX);
	put(f, "membership", "0::/a/b\n");
	put(f, "a/b/cpu.max", "max 100000\n");
	assert_int_equal(quota(f), INT_MAX);
	put(f, "a/cpu.max", "650000 100000\n");
	assert_int_equal(quota(f), 7);
	put(f, "cpu.max", "300000 100000\n");
	assert_int_equal(quota(f), 3);

	put(f, "membership", "4:cpuset:/x\n3:cpu,cpuacct:/outside/the/container\n");
	put(f, "cpu/cpu.cfs_period_us", "100000\n");
	put(f, "cpu/cpu.cfs_quota_us", "-1\n");
	assert_int_equal(quota(f), INT_MAX);
	put(f, "cpu/cpu.cfs_quota_us", "5000\n");
	assert_int_equal(quota(f), 1);
}

static bool counts_one_when_pinned(void *context)
{
	int cpu = sched_getcpu();
	cpu_set_t mask;

	(void)context;
	CPU_ZERO(&mask);
	CPU_SET(cpu, &mask);
	return !sched_setaffinity(0, sizeof(mask), &mask) && bz_usable_cpus() == 1;
}

static void the_affinity_mask_counts(void **state)
{
	expect_in_child(counts_one_when_pinned, *state);
}

static int make_pool(void **state)
{
	*state = bz_pool_acquire();
	return !*state;
}

static int free_pool(void **state)
{
	bz_pool_release(*state);
	return 0;
}

#define pool_test(function) cmocka_unit_test_setup_teardown(function, make_pool, free_pool)

int main(void)
{
	const struct CMUnitTest tests[] = {
		pool_test(every_task_runs_once),
		pool_test(small_work_is_one_call),
		pool_test(sleeping_workers_wake),
		pool_test(huge_ranges_are_covered),
		pool_test(no_dispatch_gets_more_threads_than_it_allows),
		pool_test(a_process_has_one_pool),
		pool_test(callers_share_a_pool),
		pool_test(a_waiting_caller_is_called_back),
		pool_test(a_forked_child_gets_new_workers),
		fixture_test(the_tightest_quota_counts),
		cmocka_unit_test(the_affinity_mask_counts),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
