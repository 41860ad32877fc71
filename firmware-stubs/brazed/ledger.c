// SPDX-License-Identifier: MIT
/* A request is an int64_t of bytes, negative for a refund. The answer is one bool. */
#include "firmware-stubs/brazed/ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "firmware-stubs/brazed/log.h"
#include "firmware-stubs/brazed/nvml.h"

static bool ask(struct bz_budget *budget, int64_t bytes)
{
	int socket = ((struct bz_ledger_budget *)budget)->socket;
	bool granted = false;

	return TEMP_FAILURE_RETRY(send(socket, &bytes, sizeof(bytes), MSG_NOSIGNAL)) > 0 &&
	       TEMP_FAILURE_RETRY(recv(socket, &granted, sizeof(granted), 0)) > 0 && granted;
}

static bool charge(struct bz_budget *budget, size_t size)
{
	return size <= BZ_MAX_SIZE && ask(budget, (int64_t)size);
}

static void refund(struct bz_budget *budget, size_t size)
{
	ask(budget, -(int64_t)size);
}

struct bz_ledger_budget bz_ledger_budget(int socket)
{
	return (struct bz_ledger_budget){ { charge, refund, false }, socket };
}

static bool would_pass_quota(struct bz_children *children, const struct drm_braze_tenant *tenant,
			     uint64_t bytes)
{
	bz_each_child(child, children)
		if (child->tenant.cgroup == tenant->cgroup)
			bytes += BZ_MAX(child->charged_bytes, child->measured_bytes);
	return tenant->gpu_memory_bytes && bytes > tenant->gpu_memory_bytes;
}

/* Workers are not trusted, so no request may make the sums wrap. */
static bool enter(struct bz_children *children, struct bz_child *child, int64_t bytes)
{
	if (bytes < 0) {
		child->charged_bytes -= BZ_MIN(-(uint64_t)bytes, child->charged_bytes);
		child->measured_bytes -= BZ_MIN(-(uint64_t)bytes, child->measured_bytes);
		return true;
	}
	if (child->charged_bytes + bytes > BZ_MAX_SIZE ||
	    would_pass_quota(children, &child->tenant, bytes))
		return false;
	child->charged_bytes += bytes;
	return true;
}

/* Tells the driver what the worker holds. Returns whether it must wait for evicted ones to exit. */
static bool tell_driver(const struct bz_child *child)
{
	struct drm_braze_engine_account call = {
		.pid = child->pid,
		.bytes = BZ_MAX(child->charged_bytes, child->measured_bytes),
	};

	return !ioctl(child->engine, DRM_IOCTL_BRAZE_ENGINE_ACCOUNT, &call) && call.freeing_bytes;
}

static void hang_up(struct bz_child *child)
{
	close(child->ledger);
	child->ledger = -1;
}

static void reply(struct bz_child *child, bool granted)
{
	if (send(child->ledger, &granted, sizeof(granted), MSG_DONTWAIT | MSG_NOSIGNAL) <= 0)
		hang_up(child);
}

void bz_ledger_answer(struct bz_children *children, struct bz_child *child)
{
	int64_t bytes = 0;

	if (!child->is_waiting) {
		ssize_t size = recv(child->ledger, &bytes, sizeof(bytes), MSG_DONTWAIT);

		if (size < 0 && errno == EAGAIN)
			return;
		if (size != sizeof(bytes)) {
			hang_up(child);
			return;
		}
		if (!enter(children, child, bytes)) {
			reply(child, false);
			return;
		}
	}
	child->is_waiting = tell_driver(child) && bytes >= 0;
	if (!child->is_waiting)
		reply(child, true);
}

static void add_measurement(void *children, pid_t pid, uint64_t bytes)
{
	bz_each_child(child, (struct bz_children *)children)
		if (child->pid == pid)
			child->measured_bytes += bytes;
}

void bz_ledger_audit(struct bz_children *children, uint64_t leeway)
{
	bool any_worker = false;

	bz_each_child(child, children) {
		any_worker = true;
		child->measured_bytes = 0;
	}
	if (any_worker)
		bz_nvml_visit(add_measurement, children);
	bz_each_child(child, children) {
		tell_driver(child);
		if (child->measured_bytes <= child->charged_bytes + leeway ||
		    !would_pass_quota(children, &child->tenant, 0))
			continue;
		bz_log("worker %d holds %" PRIu64 " MiB and asked for %" PRIu64
		       ", past its tenant's quota; killing it",
		       child->pid, child->measured_bytes >> 20, child->charged_bytes >> 20);
		kill(child->pid, SIGKILL);
	}
}
