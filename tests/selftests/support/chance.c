// SPDX-License-Identifier: GPL-2.0-only
#include "chance.h"

#include <pthread.h>

#include "system.h"

struct start {
	void (*run)(void);
	__u32 seed;
};

static _Thread_local unsigned short state[3];

void chance_seed(__u32 seed)
{
	state[0] = 1;
	state[1] = seed;
	state[2] = seed >> 16;
}

__u32 below(__u32 limit)
{
	return (__u32)(erand48(state) * limit);
}

pid_t seeded_fork(void)
{
	__u32 seed = below(~0U);
	pid_t pid = process_fork();

	if (!pid)
		chance_seed(seed);
	return pid;
}

static void *begin(void *argument)
{
	struct start start = *(struct start *)argument;

	free(argument);
	chance_seed(start.seed);
	start.run();
	return NULL;
}

pthread_t seeded_thread(void (*run)(void))
{
	struct start *start = malloc(sizeof(*start));
	pthread_t thread;

	MUST(start);
	*start = (struct start){ run, below(~0U) };
	MUST(!pthread_create(&thread, NULL, begin, start));
	return thread;
}
