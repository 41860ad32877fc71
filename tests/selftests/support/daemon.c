// SPDX-License-Identifier: GPL-2.0-only
#include "daemon.h"

#include <signal.h>

#include "system.h"

/* Returns the command to resume at, or zero if none is left. */
static __u32 run_slice(const struct drm_braze_work *work)
{
	const __s64 *parameters = (const void *)((const char *)work + work->parameter_offset);
	__u64 command_ns = parameters[PARAMETER_COMMAND_NS];
	__u32 left = work->command_bytes / sizeof(struct command) - work->first_command;
	__u32 count = left;

	if (!command_ns)
		return 0;
	/* As in brazed, preparing commands run in a job's first slice. */
	if (!work->first_command && work->preparation_bytes)
		sleep_ns(work->preparation_bytes / sizeof(struct command) * command_ns);
	if (work->slice_ns && left * command_ns > work->slice_ns)
		count = (work->slice_ns + command_ns - 1) / command_ns;
	sleep_ns(count * command_ns);
	return count < left ? work->first_command + count : 0;
}

/* Returns once the worker has ended. */
static void serve_until_ended(int worker_fd)
{
	struct drm_braze_work room[PAGE / sizeof(struct drm_braze_work)] = { 0 };
	const struct drm_braze_work *work = room;
	__u32 next = 0;

	while (!TRY(worker_fd, WORKER_FETCH, worker_fetch, .ticket = work->ticket,
		    .outcome = next ? DRM_BRAZE_OUTCOME_YIELDED : DRM_BRAZE_OUTCOME_DONE,
		    .next_command = next, .work = POINTER(room), .size = sizeof(room)))
		next = work->kind == DRM_BRAZE_WORK_RUN ? run_slice(work) : 0;
}

static void start_workers(int engine_fd, _Atomic __u64 *starts)
{
	close_all_but(engine_fd, engine_fd);
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		struct drm_braze_engine_accept accepted = { 0 };

		MUST(!CALL(engine_fd, ENGINE_ACCEPT, &accepted));
		++*starts;
		if (!process_fork()) {
			close(engine_fd);
			serve_until_ended(accepted.fd);
			_exit(EXIT_SUCCESS);
		}
		close(accepted.fd);
	}
}

pid_t daemon_serve(struct engine engine, _Atomic __u64 *starts)
{
	pid_t pid = process_fork();

	if (!pid)
		start_workers(engine.fd, starts);
	close(engine.fd);
	return pid;
}

pid_t daemon_start(void)
{
	static _Atomic __u64 starts;

	return daemon_serve(engine_register(), &starts);
}

pid_t cpu_server_start(struct client client)
{
	int ready[2];
	char byte = 0;
	pid_t pid;

	MUST(!pipe(ready));
	pid = process_fork();
	if (!pid) {
		int fd = cpu_worker_open(client)->fd;

		MUST(write(ready[1], &byte, 1) == 1);
		serve_until_ended(fd);
		_exit(EXIT_SUCCESS);
	}
	close(ready[1]);
	MUST(read(ready[0], &byte, 1) == 1);
	close(ready[0]);
	return pid;
}
