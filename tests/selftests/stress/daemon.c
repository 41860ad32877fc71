// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "../support/chance.h"
#include "../support/system.h"
#include "../support/worker.h"
#include "actors.h"
#include "attempt.h"

static int worker_fd;
static pid_t last_worker;

static _Noreturn void hang(void)
{
	for (;;)
		pause();
}

static _Noreturn void work(void)
{
	for (;;) {
		int error = act_as_worker(worker_fd);

		if (error == ESHUTDOWN || error == ENODEV || error == EPERM || one_in(512))
			_exit(EXIT_SUCCESS);
		if (one_in(512))
			close(dup(worker_fd));
		if (one_in(256))
			hang();
	}
}

static void start_worker(int fd)
{
	last_worker = seeded_fork();
	if (last_worker)
		return;
	close_all_but(fd, fd);
	worker_fd = fd;
	if (one_in(16))
		hang();
	if (one_in(4))
		seeded_thread(work);
	work();
}

/* Returns the engine's fd, or -1. */
static int register_engine(void)
{
	struct drm_braze_engine_register engine = { .info = test_engine_info };
	int node = open(NODE, O_RDWR), error;

	engine.info.max_workers = 2 + below(6);
	engine.info.max_tenant_workers = 1 + below(4);
	error = ATTEMPT(node, BRAZE_ENGINE_REGISTER, &engine);
	close(node);
	return error ? -1 : engine.fd;
}

static void reap_workers(void)
{
	int status;

	while (waitpid(-1, &status, WNOHANG) > 0)
		if (WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status) != SIGKILL)
			stage->worker_failed = true;
}

static void serve(int engine)
{
	int error;

	do {
		struct drm_braze_engine_accept accepted = { .flags = below(2) };
		struct drm_braze_engine_account memory = { last_worker, .bytes = below(16) };

		reap_workers();
		memory.bytes <<= 30;
		ATTEMPT(engine, BRAZE_ENGINE_ACCOUNT, &memory);
		error = ATTEMPT(engine, BRAZE_ENGINE_ACCEPT, &accepted);
		if (error == EAGAIN)
			poll(&(struct pollfd){ .fd = engine, .events = POLLIN }, 1,
			     50 * tick_ns / MS);
		if (error)
			continue;
		/* Two may compete to be the worker. */
		for (__s64 rivals = one_in(4) ? PICK(0, 2) : 1; rivals; rivals--)
			start_worker(accepted.fd);
		close(accepted.fd);
	} while (error != ENODEV && !one_in(64));
}

_Noreturn void act_as_daemon(void)
{
	for (;; sleep_ns(tick_ns)) {
		int engine = register_engine();

		if (engine >= 0)
			serve(engine);
		/* An ioctl whose answer could not be copied back may have left an fd too. */
		close_all_but(STDERR_FILENO, STDERR_FILENO);
	}
}
