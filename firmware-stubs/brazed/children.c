// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/children.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "firmware-stubs/brazed/log.h"

/* Returns an errno. The @ledger is first moved out of the way of the worker's fd. */
static int arrange_fds(posix_spawn_file_actions_t *actions, int worker, int ledger)
{
	int result = posix_spawn_file_actions_adddup2(actions, ledger, STDIN_FILENO);

	if (!result)
		result = posix_spawn_file_actions_adddup2(actions, worker, BZ_WORKER_FD);
	if (!result)
		result = posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, BZ_LEDGER_FD);
	if (!result)
		result = posix_spawn_file_actions_addclosefrom_np(actions, BZ_LEDGER_FD + 1);
	if (!result)
		result = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null",
							  O_RDWR, 0);
	return result ?: posix_spawn_file_actions_adddup2(actions, STDIN_FILENO, STDOUT_FILENO);
}

/* CUDA does not survive a mere fork. */
static int spawn(pid_t *pid, const uint64_t numbers[3], int worker, int ledger)
{
	char texts[3][24];
	char *arguments[] = { "brazed", BZ_WORKER_OPTION, texts[0], texts[1], texts[2], NULL };
	posix_spawn_file_actions_t actions;
	int result = posix_spawn_file_actions_init(&actions);

	if (result)
		return result;
	for (size_t i = 0; i < BZ_COUNT_OF(texts); i++)
		snprintf(texts[i], sizeof(texts[i]), "%" PRIu64, numbers[i]);
	result = arrange_fds(&actions, worker, ledger);
	if (!result)
		result = posix_spawn(pid, "/proc/self/exe", &actions, NULL, arguments, environ);
	posix_spawn_file_actions_destroy(&actions);
	return result;
}

struct braze_error *bz_children_start(struct bz_children *children, const struct bz_config *config,
				      int gpu, const struct drm_braze_engine_accept *client)
{
	size_t slot = 0;
	int sockets[2], result;
	pid_t pid;

	while (slot < BZ_MAX_CHILDREN && children->slots[slot].pid)
		slot++;
	if (slot == BZ_MAX_CHILDREN)
		return bz_error_new(BRAZE_ERROR_MEMORY, "there are %d workers already",
				    BZ_MAX_CHILDREN);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
		return bz_system_error("make a socket for a worker");
	result = spawn(&pid, (uint64_t[]){ gpu, config->first_uid + slot, config->context_bytes },
		       client->fd, sockets[1]);
	close(sockets[1]);
	if (result) {
		close(sockets[0]);
		errno = result;
		return bz_system_error("start a worker");
	}
	children->slots[slot] =
		(struct bz_child){ pid, sockets[0], client->client, .tenant = client->tenant };
	bz_log("worker %d serves client %llu of tenant %llu on cuda:%d, as uid %" PRIu64, pid,
	       client->client, client->tenant.cgroup, gpu, config->first_uid + slot);
	return NULL;
}

static void reap(struct bz_child *child, int options)
{
	int status;

	if (waitpid(child->pid, &status, options) <= 0)
		return;
	if (WIFEXITED(status))
		bz_log("worker %d exited with status %d", child->pid, WEXITSTATUS(status));
	else
		bz_log("worker %d ended: %s", child->pid, strsignal(WTERMSIG(status)));
	if (child->ledger >= 0)
		close(child->ledger);
	*child = (struct bz_child){ 0 };
}

void bz_children_reap(struct bz_children *children)
{
	bz_each_child(child, children)
		reap(child, WNOHANG);
}

void bz_children_end(struct bz_children *children)
{
	bz_each_child(child, children)
		kill(child->pid, SIGKILL);
	bz_each_child(child, children)
		reap(child, 0);
}
