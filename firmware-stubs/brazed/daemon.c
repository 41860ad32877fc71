// SPDX-License-Identifier: MIT
/* One thread and one poll(). It never runs or reads a client's code, and never starts CUDA. */
#include "firmware-stubs/brazed/daemon.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "firmware-stubs/brazed/cgroups.h"
#include "firmware-stubs/brazed/gpus.h"
#include "firmware-stubs/brazed/ledger.h"
#include "firmware-stubs/brazed/log.h"
#include "firmware-stubs/brazed/tenants.h"
#include "firmware-stubs/node.h"

#define TICK_MS 500
#define MEMORY_POLL_MS 5

struct daemon {
	const char *config_path;
	struct bz_config config;
	int node, signals;
	char cgroup[PATH_MAX]; /* It is empty unless the daemon may divide its cgroup. */
	struct bz_served_gpus gpus;
	struct bz_children children;
	bool stopping;
};

static struct braze_error *start_worker(struct daemon *daemon, const struct bz_served_gpu *gpu,
					const struct drm_braze_engine_accept *client)
{
	struct bz_orders orders = bz_gpus_orders(&daemon->gpus, gpu);
	struct braze_error *error = NULL;
	char cgroup[PATH_MAX] = "";

	if (*daemon->cgroup)
		error = bz_cgroups_provide(daemon->cgroup, &client->tenant,
					   daemon->config.worker_memory_bytes, cgroup);
	orders.cgroup = cgroup;
	return error ?: bz_children_start(&daemon->children, orders, gpu->engine, client);
}

static void accept_client(struct daemon *daemon, struct bz_served_gpu *gpu)
{
	struct drm_braze_engine_accept call = { .flags = DRM_BRAZE_NONBLOCK };

	/* drmIoctl() would spin on EAGAIN. */
	if (!ioctl(gpu->engine, DRM_IOCTL_BRAZE_ENGINE_ACCEPT, &call)) {
		bz_log_error(start_worker(daemon, gpu, &call));
		close(call.fd);
	} else if (errno == ENODEV) {
		bz_log("the driver has taken cuda:%d offline", gpu->identity.cuda.ordinal);
		bz_each_child(child, &daemon->children)
			if (child->engine == gpu->engine)
				child->engine = -1;
		bz_gpus_withdraw(gpu);
	} else if (errno != EAGAIN) {
		bz_log_error(bz_system_error("accept a client"));
		poll(NULL, 0, TICK_MS); /* the client is still waiting, so the fd stays ready */
	}
}

static void apply_policies(struct daemon *daemon)
{
	if (bz_tenants_apply(daemon->node, &daemon->config, bz_gpus_memory(&daemon->gpus)))
		bz_tenants_reconcile(daemon->node, &daemon->config, &daemon->children);
}

static struct braze_error *read_config(const char *path, struct bz_config *config)
{
	if (!path && !access(BZ_DEFAULT_CONFIG, F_OK))
		path = BZ_DEFAULT_CONFIG;
	return bz_config_read(path, config);
}

static void reload(struct daemon *daemon)
{
	struct bz_config fresh;

	if (bz_log_error(bz_error_wrap(read_config(daemon->config_path, &fresh),
				       "keeping the old configuration")))
		return;
	fresh.first_uid = daemon->config.first_uid; /* or two workers could share a uid */
	bz_arena_release(&daemon->config.arena);
	daemon->config = fresh;
	apply_policies(daemon);
	bz_log("reloaded the configuration");
}

static void take_signals(struct daemon *daemon)
{
	struct signalfd_siginfo info;

	while (read(daemon->signals, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			bz_children_reap(&daemon->children);
		else if (info.ssi_signo == SIGHUP)
			reload(daemon);
		else
			daemon->stopping = true;
	}
}

static void handle_events(struct daemon *daemon)
{
	struct pollfd fds[1 + BZ_MAX_GPUS + BZ_MAX_CHILDREN], *next = fds;
	struct bz_served_gpus *gpus = &daemon->gpus;
	int timeout_ms = TICK_MS;

	*next++ = (struct pollfd){ daemon->signals, POLLIN, 0 };
	for (size_t i = 0; i < gpus->count; i++)
		*next++ = (struct pollfd){ gpus->items[i].engine, POLLIN, 0 };
	bz_each_child(child, &daemon->children) {
		if (child->is_waiting)
			timeout_ms = MEMORY_POLL_MS;
		else
			*next++ = (struct pollfd){ child->ledger, POLLIN, 0 };
	}
	if (poll(fds, next - fds, timeout_ms) < 0)
		return;

	/* Signals go first, so that a dead worker's memory is free for its successor. */
	take_signals(daemon);
	bz_each_child(child, &daemon->children)
		if (child->ledger >= 0)
			bz_ledger_answer(&daemon->children, child);
	for (size_t i = 0; i < gpus->count; i++)
		if (fds[1 + i].revents)
			accept_client(daemon, &gpus->items[i]);
}

/* It fails once the device is unbound. */
static struct braze_error *check_driver(int node)
{
	struct drm_braze_device_info device = { 0 };
	struct braze_error *error = bz_node_describe(node, &device);

	if (!error && device.version < DRM_BRAZE_VERSION)
		error = bz_error_new(BRAZE_ERROR_DEVICE,
				     "the loaded braze.ko is older than brazed; load it again");
	return error;
}

static struct braze_error *tick(struct daemon *daemon)
{
	apply_policies(daemon);
	bz_ledger_audit(&daemon->children, daemon->config.context_bytes);
	if (*daemon->cgroup)
		bz_cgroups_prune(daemon->cgroup, &daemon->children);
	return check_driver(daemon->node);
}

static struct braze_error *serve(struct daemon *daemon)
{
	struct braze_error *error = NULL;
	int64_t last_tick = 0;

	daemon->gpus = (struct bz_served_gpus){ .node = daemon->node, .config = &daemon->config };
	while (!error && !daemon->stopping) {
		uint64_t gpu_bytes = bz_gpus_memory(&daemon->gpus);

		bz_gpus_tend(&daemon->gpus);
		/* Quotas in percent must be in force before the first worker starts. */
		if (bz_nanoseconds() - last_tick >= TICK_MS * 1000000LL ||
		    gpu_bytes != bz_gpus_memory(&daemon->gpus)) {
			last_tick = bz_nanoseconds();
			error = tick(daemon);
		}
		handle_events(daemon);
	}
	/* The policies stay, so that no client escapes its tenant during a restart. */
	bz_gpus_close(&daemon->gpus);
	bz_children_end(&daemon->children);
	return error;
}

/* It would otherwise try for ever, since it could not even say why it offers no GPU. */
static struct braze_error *check_privilege(int node)
{
	if (ioctl(node, DRM_IOCTL_BRAZE_NOTICE_SET, &(struct drm_braze_notice){ "it is starting" }))
		return bz_system_error("serve GPUs without CAP_SYS_ADMIN");
	return NULL;
}

/* Before NVML starts, for its threads inherit the mask. */
static struct braze_error *watch_signals(int *fd)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	*fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	return *fd < 0 ? bz_system_error("watch for signals") : NULL;
}

struct braze_error *bz_daemon_run(const char *node, const char *config_path, bool delegated)
{
	struct daemon daemon = { .config_path = config_path };
	struct braze_error *error = read_config(config_path, &daemon.config);

	if (error)
		return error;
	error = watch_signals(&daemon.signals) ?: bz_node_open(node, &daemon.node);
	if (!error)
		error = check_driver(daemon.node) ?: check_privilege(daemon.node);
	if (!error && delegated)
		error = bz_cgroups_start(daemon.cgroup);
	/* GPUs then have the numbers that nvidia-smi shows. */
	if (!error && setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", false))
		error = bz_error_no_memory();
	if (!error)
		error = serve(&daemon);
	bz_arena_release(&daemon.config.arena);
	return error;
}
