// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/children.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "firmware-stubs/brazed/log.h"

struct braze_error *bz_children_start(struct bz_children *children, struct bz_orders orders,
				      int engine, const struct drm_braze_engine_accept *client)
{
	struct bz_child child = { .client = client->client, client->tenant, .engine = engine };
	struct braze_error *error;
	size_t slot = 0;

	while (slot < BZ_MAX_CHILDREN && children->slots[slot].pid)
		slot++;
	if (slot == BZ_MAX_CHILDREN)
		return bz_error_new(BRAZE_ERROR_MEMORY, "there are %d workers already",
				    BZ_MAX_CHILDREN);
	/* The driver cannot kill a worker that hung before its first fetch. */
	bz_each_child(earlier, children)
		if (earlier->client == client->client && earlier->engine == engine)
			kill(earlier->pid, SIGKILL);
	orders.uid += slot;
	error = bz_spawn(BZ_ROLE_WORKER, orders, client->fd, &child.pid, &child.ledger);
	if (error)
		return error;
	children->slots[slot] = child;
	bz_log("worker %d serves client %llu of tenant %llu on cuda:%d, as uid %u", child.pid,
	       client->client, client->tenant.cgroup, orders.ordinal, orders.uid);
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
