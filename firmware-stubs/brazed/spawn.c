// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "firmware-stubs/brazed/log.h"

/* Returns an errno. The @socket is first moved out of the way of the worker's fd. */
static int arrange_fds(posix_spawn_file_actions_t *actions, int worker, int socket)
{
	int result = posix_spawn_file_actions_adddup2(actions, socket, STDIN_FILENO);

	if (!result)
		result = posix_spawn_file_actions_adddup2(actions, worker, BZ_WORKER_FD);
	if (!result)
		result = posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, BZ_DAEMON_FD);
	if (!result)
		result = posix_spawn_file_actions_addclosefrom_np(actions, BZ_DAEMON_FD + 1);
	if (!result)
		result = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null",
							  O_RDWR, 0);
	return result ?: posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO);
}

/* Returns an errno. */
static int start(const char *role, struct bz_orders orders, int worker, int socket, pid_t *pid)
{
	int64_t numbers[] = { orders.ordinal, orders.minor, orders.uid,
			      (int64_t)orders.context_bytes };
	char texts[BZ_COUNT_OF(numbers)][24];
	const char *arguments[BZ_ROLE_ARGUMENTS + 1] = {
		"brazed", role,	    texts[0],	       texts[1],
		texts[2], texts[3], orders.uuid ?: "", orders.cgroup ?: "",
	};
	posix_spawn_file_actions_t actions;
	int result = posix_spawn_file_actions_init(&actions);

	if (result)
		return result;
	for (size_t i = 0; i < BZ_COUNT_OF(texts); i++)
		snprintf(texts[i], sizeof(texts[i]), "%" PRId64, numbers[i]);
	result = arrange_fds(&actions, worker, socket);
	if (!result)
		result = posix_spawn(pid, "/proc/self/exe", &actions, NULL, (char **)arguments,
				     environ);
	posix_spawn_file_actions_destroy(&actions);
	return result;
}

struct braze_error *bz_spawn(const char *role, struct bz_orders orders, int worker, pid_t *pid,
			     int *socket)
{
	int ends[2], result;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return bz_system_error("make a socket for a worker");
	result = start(role, orders, worker < 0 ? ends[1] : worker, ends[1], pid);
	close(ends[1]);
	if (result) {
		close(ends[0]);
		errno = result;
		return bz_system_error("start a worker");
	}
	*socket = ends[0];
	return NULL;
}

struct bz_orders bz_orders_parse(char **arguments)
{
	return (struct bz_orders){
		.ordinal = (int)strtol(arguments[2], NULL, 10),
		.minor = (int)strtol(arguments[3], NULL, 10),
		.uid = strtoul(arguments[4], NULL, 10),
		.context_bytes = strtoull(arguments[5], NULL, 10),
		.uuid = arguments[6],
		.cgroup = arguments[7],
	};
}
