/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks for helpers, and for processes that the harness does not know of. */
#ifndef SELFTESTS_MUST_H
#define SELFTESTS_MUST_H

#include <errno.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define US 1000ULL
#define MS (1000 * US)
#define SECOND (1000 * MS)

/* Only a failing test waits this long, so it can suit an emulated guest on a busy host. */
#define PATIENCE (60 * SECOND)

static inline __u64 now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SECOND + now.tv_nsec;
}

static inline void sleep_ns(__u64 ns)
{
	nanosleep(&(struct timespec){ .tv_sec = ns / SECOND, .tv_nsec = ns % SECOND }, NULL);
}

static inline void must(bool holds, const char *file, int line, const char *condition)
{
	if (holds)
		return;
	dprintf(STDERR_FILENO, "# %s:%d: not so: %s (errno %d)\n", file, line, condition, errno);
	_exit(EXIT_FAILURE);
}

#define MUST(condition) must(condition, __FILE__, __LINE__, #condition)

/* Polls for what sends no event. */
#define AWAIT(condition)                                                              \
	do {                                                                          \
		for (__u64 give_up = now_ns() + PATIENCE; !(condition); sleep_ns(MS)) \
			must(now_ns() < give_up, __FILE__, __LINE__, #condition);     \
	} while (0)

/* Zero if a call that fails with -1 succeeds, or else its errno. */
#define ERRNO_OF(call) ((long)(call) == -1 ? errno : 0)

#endif
