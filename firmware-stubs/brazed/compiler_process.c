// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/compiler_process.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "firmware-stubs/brazed/log.h"
#include "firmware-stubs/brazed/sandbox.h"

#define MAX_MESSAGE_BYTES ((uint64_t)256 << 20)
#define MAX_MEMORY_BYTES ((rlim_t)4 << 30)
#define NICENESS 10

/* Its bytes follow: source one way, and the other an image or an error's text. */
struct message {
	int32_t sm, release;
	int32_t error_code, padding;
	uint64_t size;
};

struct service {
	int socket;
	bool is_sealed;
	struct bz_arena arena;
	struct bz_cuda_source source;
	struct bz_span image;
};

static _Noreturn void raise_broken(void)
{
	bz_raise(BRAZE_ERROR_DEVICE, "the compiler's process has ended");
}

static void send_all(int socket, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);

		if (count < 0 && errno != EINTR)
			raise_broken();
		done += BZ_MAX(count, 0);
	}
}

static void receive_all(int socket, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = recv(socket, (char *)data + done, size - done, 0);

		if (!count || (count < 0 && errno != EINTR))
			raise_broken();
		done += BZ_MAX(count, 0);
	}
}

static void send_message(int socket, struct message message, const void *bytes)
{
	send_all(socket, &message, sizeof(message));
	send_all(socket, bytes, message.size);
}

/* The bytes, terminated. */
static char *receive_message(int socket, struct bz_arena *arena, struct message *message)
{
	char *bytes;

	receive_all(socket, message, sizeof(*message));
	if (message->size > MAX_MESSAGE_BYTES)
		raise_broken();
	bytes = bz_alloc(arena, message->size + 1, 1);
	receive_all(socket, bytes, message->size);
	return bytes;
}

static void compile(void *context)
{
	struct service *service = context;

	if (!service->is_sealed) {
		/* NVRTC must have opened all its libraries before it loses the use of paths. */
		bz_raise_if(bz_nvrtc_probe(service->source.sm, service->source.release));
		bz_raise_if(bz_sandbox_refuse_paths());
		service->is_sealed = true;
	}
	service->image = bz_nvrtc_compile(NULL, &service->arena, &service->source);
}

static void answer(struct service *service)
{
	struct message request, reply = { 0 };
	const char *text = receive_message(service->socket, &service->arena, &request);
	struct braze_error *error;

	service->source = (struct bz_cuda_source){ text, request.sm, request.release };
	error = bz_try(compile, service);
	if (error) {
		text = braze_error_message(error);
		reply.error_code = braze_error_code(error);
		service->image = (struct bz_span){ text, strlen(text) };
	}
	reply.size = service->image.size;
	send_message(service->socket, reply, service->image.data);
	braze_error_free(error);
	bz_arena_release(&service->arena);
}

static void serve(void *socket)
{
	struct service service = { .socket = *(int *)socket };

	/* Above all, it must not hold the worker's fd. */
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) || dup2(service.socket, STDIN_FILENO) < 0)
		return;
	service.socket = STDIN_FILENO;
	closefrom(STDERR_FILENO + 1);
	setpriority(PRIO_PROCESS, 0, NICENESS);
#ifndef __SANITIZE_ADDRESS__
	setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_MEMORY_BYTES, MAX_MEMORY_BYTES });
#endif
	if (bz_log_error(bz_sandbox_refuse_calls()))
		return;
	for (;;)
		answer(&service);
}

struct braze_error *bz_compiler_process_start(struct bz_compiler_process *process)
{
	struct braze_error *error = NULL;
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
		return bz_system_error("make a socket for the compiler");
	*process = (struct bz_compiler_process){ fork(), sockets[0], false };
	if (!process->pid) {
		bz_try(serve, &sockets[1]);
		_exit(EXIT_SUCCESS);
	}
	if (process->pid < 0) {
		error = bz_system_error("start the compiler");
		close(sockets[0]);
	}
	close(sockets[1]);
	return error;
}

void bz_compiler_process_stop(struct bz_compiler_process *process)
{
	close(process->socket);
	kill(process->pid, SIGKILL);
	waitpid(process->pid, NULL, 0);
}

struct bz_span bz_compiler_process_run(void *context, struct bz_arena *arena,
				       const struct bz_cuda_source *source)
{
	struct message message = { source->sm, source->release, .size = strlen(source->text) };
	struct bz_compiler_process *process = context;
	const char *bytes;

	if (message.size > MAX_MESSAGE_BYTES)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "the kernels' source is too long");
	if (process->broken)
		raise_broken();
	process->broken = true;
	send_message(process->socket, message, source->text);
	bytes = receive_message(process->socket, arena, &message);
	process->broken = false;
	if (message.error_code)
		bz_raise(message.error_code, "%s", bytes);
	return (struct bz_span){ bytes, message.size };
}
