/* SPDX-License-Identifier: MIT */
/* Starts this program anew in another role, since CUDA does not survive a mere fork. */
#ifndef BZ_BRAZED_SPAWN_H
#define BZ_BRAZED_SPAWN_H

#include <sys/types.h>

#include "firmware-stubs/brazed/survey.h"

/* The command is `brazed ROLE`, followed by the fields of a struct bz_orders. */
#define BZ_ROLE_WORKER "--worker"
#define BZ_ROLE_PROOF "--proof"
#define BZ_ROLE_SURVEY "--survey"
#define BZ_ROLE_ARGUMENTS 8

#define BZ_WORKER_FD 3
/* A worker asks for memory on this socket. Other roles send their result or their error. */
#define BZ_DAEMON_FD 4

struct bz_orders {
	int ordinal, minor;
	uid_t uid;
	uint64_t context_bytes;
	const char *uuid, *cgroup; /* Either may be NULL or empty. */
};

/* @worker is -1 for a role that has no such fd, and stays the caller's. */
struct braze_error *bz_spawn(const char *role, struct bz_orders orders, int worker, pid_t *pid,
			     int *socket);

/* Reads them back from the BZ_ROLE_ARGUMENTS @arguments of a spawned process. */
struct bz_orders bz_orders_parse(char **arguments);

#endif
