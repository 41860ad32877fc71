/* SPDX-License-Identifier: GPL-2.0-only */
/* The processes of the stress test. None ends by itself unless a check fails. */
#ifndef STRESS_ACTORS_H
#define STRESS_ACTORS_H

#include <linux/types.h>
#include <stdbool.h>
#include <sys/types.h>

/* In shared memory. */
extern struct stage {
	_Atomic bool calm; /* clients make no more calls, and keep only their nodes open */
	_Atomic int calm_clients;
	_Atomic bool worker_failed;
} *stage;

/* The unit of all pauses and time limits, for on a slow kernel short ones would crowd out the work.
 */
extern __u64 tick_ns;

/* Threads that pull at the same few nodes, queues, buffers and CPU workers. */
_Noreturn void act_as_client(bool privileged);

/* Registers an engine, and starts workers that lie, dawdle, hang and leave. */
_Noreturn void act_as_daemon(void);

/* Makes one move as the worker, of either kind, that has @fd. Returns the fetch's errno. */
int act_as_worker(int fd);

#endif
