/* SPDX-License-Identifier: GPL-2.0-only */
/* Each thread's own random numbers. The seed decides what it does, though not who wins a race. */
#ifndef SELFTESTS_CHANCE_H
#define SELFTESTS_CHANCE_H

#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(*(array)))
#define ANY_OF(array) ((array)[below(COUNT_OF(array))])
#define PICK(...) ANY_OF(((const __s64[]){ __VA_ARGS__ }))

void chance_seed(__u32 seed);
__u32 below(__u32 limit);

static inline bool one_in(__u32 n)
{
	return !below(n);
}

/* These draw the seed of the new process or thread from the caller's numbers. */
pid_t seeded_fork(void);
pthread_t seeded_thread(void (*run)(void));

#endif
