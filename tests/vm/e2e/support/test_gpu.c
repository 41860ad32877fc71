// SPDX-License-Identifier: MIT
/*
 * Usage: test-gpu NODE whole|slices|die|hang
 *
 * Stands in for a GPU's daemon: registers an engine, and starts a worker process per client. The
 * workers run the real loop, on the CPU back end. Except in the first mode they yield after every
 * command; in the last two they die or hang instead of reporting their first slice.
 *
 * It prints "ready", then a line for each slice that yields, and runs until it is killed.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

#include "firmware-stubs/cpu/engine.h"
#include "firmware-stubs/node.h"
#include "firmware-stubs/worker/fd_channel.h"
#include "firmware-stubs/worker/worker.h"

/* Not what a client picks for its CPU, so that a job's two streams differ. */
#define TARGET "cpu:baseline"

enum mode {
	WHOLE,
	SLICES,
	DIE,
	HANG,
	MODE_COUNT
};

static const char *const mode_names[MODE_COUNT] = { "whole", "slices", "die", "hang" };
static enum mode mode;
static __typeof__(((struct bz_channel *)NULL)->fetch) real_fetch;

static void check(struct braze_error *error)
{
	if (error)
		errx(EXIT_FAILURE, "%s", braze_error_message(error));
}

static void log_failure(void *context, struct braze_error *error)
{
	(void)context;
	warnx("%s", braze_error_message(error));
	braze_error_free(error);
}

static struct braze_error *meddling_fetch(struct bz_channel *channel,
					  const struct bz_report *report,
					  struct drm_braze_work **work)
{
	struct braze_error *error;

	if (report->outcome == DRM_BRAZE_OUTCOME_YIELDED) {
		printf("yielded at %u\n", report->next_command);
		if (mode == DIE)
			raise(SIGKILL);
		if (mode == HANG)
			pause();
	}
	error = real_fetch(channel, report, work);
	if (*work)
		(*work)->slice_ns = mode != WHOLE;
	return error;
}

static _Noreturn void be_worker(int fd)
{
	struct bz_library library = BZ_LIBRARY_INIT(NULL);
	struct bz_fd_channel channel;

	check(bz_cpu_backend_open(1, &library.backend));
	bz_fd_channel_init(&channel, fd);
	real_fetch = channel.base.fetch;
	channel.base.fetch = meddling_fetch;
	check(bz_worker_serve(&channel.base, &library, log_failure, NULL));
	exit(EXIT_SUCCESS);
}

static int register_engine(const char *path)
{
	struct drm_braze_engine_register call = {
		.info = { TARGET, .memory_bytes = 64 << 20, .max_workers = 4,
			  .max_tenant_workers = 4 },
	};
	int node;

	check(bz_node_open(path, &node));
	if (drmIoctl(node, DRM_IOCTL_BRAZE_ENGINE_REGISTER, &call))
		err(EXIT_FAILURE, "cannot register an engine");
	close(node);
	return call.fd;
}

int main(int argc, char **argv)
{
	int engine;

	while (argc == 3 && mode < MODE_COUNT && strcmp(argv[2], mode_names[mode]) != 0)
		mode++;
	if (argc != 3 || mode == MODE_COUNT)
		errx(EXIT_FAILURE, "usage: test-gpu NODE whole|slices|die|hang");
	setlinebuf(stdout);
	signal(SIGCHLD, SIG_IGN);
	engine = register_engine(argv[1]);
	puts("ready");

	for (;;) {
		struct drm_braze_engine_accept call = { 0 };
		pid_t worker;

		if (drmIoctl(engine, DRM_IOCTL_BRAZE_ENGINE_ACCEPT, &call))
			err(EXIT_FAILURE, "cannot accept a client");
		worker = fork();
		if (worker < 0)
			err(EXIT_FAILURE, "cannot start a worker");
		if (!worker) {
			close(engine);
			be_worker(call.fd);
		}
		close(call.fd);
	}
}
