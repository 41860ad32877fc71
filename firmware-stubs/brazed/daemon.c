// SPDX-License-Identifier: MIT
/* One thread and one poll(). It never runs or reads a client's code. */
#include "firmware-stubs/brazed/daemon.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <xf86drm.h>

#include "base/clock.h"
#include "firmware-stubs/brazed/ledger.h"
#include "firmware-stubs/brazed/log.h"
#include "firmware-stubs/brazed/nvml.h"
#include "firmware-stubs/brazed/tenants.h"
#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/cuda/target.h"
#include "firmware-stubs/node.h"

#define MAX_ENGINES 32
#define TICK_MS 500

struct engine {
	int gpu, fd;
};

struct daemon {
	const char *config_path;
	struct bz_config config;
	int node, signals;
	struct engine engines[MAX_ENGINES];
	size_t engine_count;
	struct bz_children children;
	bool stopping;
};

static struct braze_error *register_gpu(struct daemon *daemon, int ordinal)
{
	const struct bz_config *config = &daemon->config;
	struct drm_braze_engine_register call = { 0 };
	struct bz_cuda_gpu gpu;
	struct braze_error *error = bz_cuda_describe(ordinal, &gpu) ?: bz_cuda_check_age(&gpu);

	if (error)
		return error;
	bz_cuda_target_name((struct bz_cuda_target){ .sm = gpu.sm }, call.info.target);
	call.info.memory_bytes = gpu.memory_bytes;
	call.info.max_workers = config->max_workers;
	call.info.max_tenant_workers = BZ_MIN(config->max_tenant_workers, config->max_workers);
	if (drmIoctl(daemon->node, DRM_IOCTL_BRAZE_ENGINE_REGISTER, &call))
		return bz_system_error(errno == EACCES ? "register it without CAP_SYS_ADMIN" :
							 "register it");
	daemon->engines[daemon->engine_count++] = (struct engine){ ordinal, call.fd };
	bz_log("engine %u is cuda:%d: %s, sm_%d, %zu MiB", call.index, ordinal, gpu.name, gpu.sm,
	       gpu.memory_bytes >> 20);
	return NULL;
}

static struct braze_error *register_gpus(struct daemon *daemon)
{
	int count;
	struct braze_error *error = bz_cuda_count(&count);

	for (int i = 0; i < BZ_MIN(count, MAX_ENGINES) && !error; i++)
		bz_log_error(bz_error_wrap(register_gpu(daemon, i), "cuda:%d", i));
	if (daemon->engine_count)
		bz_log_error(bz_error_wrap(bz_nvml_start(),
					   "quotas cover only the memory that workers ask for"));
	return error;
}

/* False if the engine is gone. */
static bool accept_client(struct daemon *daemon, const struct engine *engine)
{
	struct drm_braze_engine_accept call = { .flags = DRM_BRAZE_NONBLOCK };

	/* drmIoctl() would spin on EAGAIN. */
	if (!ioctl(engine->fd, DRM_IOCTL_BRAZE_ENGINE_ACCEPT, &call)) {
		bz_log_error(
			bz_children_start(&daemon->children, &daemon->config, engine->gpu, &call));
		close(call.fd);
	} else if (errno == ENODEV) {
		bz_log("the driver has taken cuda:%d offline", engine->gpu);
		return false;
	} else if (errno != EAGAIN) {
		bz_log_error(bz_system_error("accept a client"));
		poll(NULL, 0, TICK_MS); /* the client is still waiting, so the fd stays ready */
	}
	return true;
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
	bz_tenants_apply(daemon->node, &fresh, &daemon->children);
	bz_tenants_withdraw(daemon->node, &daemon->config, &fresh, &daemon->children);
	bz_arena_release(&daemon->config.arena);
	daemon->config = fresh;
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
	struct pollfd fds[1 + MAX_ENGINES + BZ_MAX_CHILDREN], *next = fds;

	*next++ = (struct pollfd){ daemon->signals, POLLIN, 0 };
	for (size_t i = 0; i < daemon->engine_count; i++)
		*next++ = (struct pollfd){ daemon->engines[i].fd, POLLIN, 0 };
	bz_each_child(child, &daemon->children)
		*next++ = (struct pollfd){ child->ledger, POLLIN, 0 };
	if (poll(fds, next - fds, TICK_MS) <= 0)
		return;

	/* Signals go first, so that a dead worker's memory is free for its successor. */
	take_signals(daemon);
	bz_each_child(child, &daemon->children)
		if (child->ledger >= 0)
			bz_ledger_answer(&daemon->children, child);
	for (size_t i = daemon->engine_count; i--;) {
		if (fds[1 + i].revents && !accept_client(daemon, &daemon->engines[i])) {
			close(daemon->engines[i].fd);
			daemon->engines[i] = daemon->engines[--daemon->engine_count];
		}
	}
}

static struct braze_error *serve(struct daemon *daemon)
{
	struct braze_error *error;
	int64_t last_tick = bz_nanoseconds();

	bz_tenants_apply(daemon->node, &daemon->config, &daemon->children);
	error = register_gpus(daemon);
	if (daemon->engine_count)
		bz_log("ready");
	while (daemon->engine_count && !daemon->stopping) {
		handle_events(daemon);
		if (bz_nanoseconds() - last_tick < TICK_MS * 1000000LL)
			continue;
		last_tick = bz_nanoseconds();
		bz_tenants_apply(daemon->node, &daemon->config, &daemon->children);
		bz_ledger_audit(&daemon->children, daemon->config.context_bytes);
	}
	/* The policies stay, so that no client escapes its tenant during a restart. */
	while (daemon->engine_count)
		close(daemon->engines[--daemon->engine_count].fd);
	bz_children_end(&daemon->children);
	if (!error && !daemon->stopping)
		error = bz_error_new(BRAZE_ERROR_DEVICE, "there is no GPU to serve");
	return error;
}

/* Before CUDA starts, for its threads inherit the mask. */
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

struct braze_error *bz_daemon_run(const char *node, const char *config_path)
{
	struct daemon daemon = { .config_path = config_path };
	struct braze_error *error = read_config(config_path, &daemon.config);

	if (error)
		return error;
	error = watch_signals(&daemon.signals) ?: bz_node_open(node, &daemon.node);
	if (!error)
		error = serve(&daemon);
	bz_arena_release(&daemon.config.arena);
	return error;
}
