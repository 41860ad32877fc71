// SPDX-License-Identifier: MIT
/*
 * brazed's worker in its sandbox, on whichever libcuda.so.1 the dynamic linker finds. A script
 * takes the driver's place, so this also runs where the module cannot be loaded.
 *
 * With --load, it only loads its kernels, for the stand-in to keep.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "firmware-stubs/brazed/gpu_worker.h"
#include "firmware-stubs/brazed/libraries.h"
#include "firmware-stubs/brazed/proof.h"
#include "firmware-stubs/brazed/sandbox.h"
#include "firmware-stubs/cuda/backend.h"
#include "tests/unit/fixture.h"
#include "tests/unit/gpu_fixture.h"
#include "tests/unit/work_script.h"

#define WORKER_UID 65000
#define ADD "if (i < n) a[i] += b[i];"
#define FAULT "*(volatile int *)16 = 0;"

static bool charge(struct bz_budget *budget, size_t size)
{
	(void)budget;
	return size < BZ_MAX_SIZE;
}

static void refund(struct bz_budget *budget, size_t size)
{
	(void)budget;
	(void)size;
}

/* The error's message, or "". The process stays in the sandbox. */
static const char *serve(struct script *script, size_t context_bytes)
{
	struct bz_gpu_worker worker = { 0,
					geteuid() ? 0 : WORKER_UID,
					context_bytes,
					&script->base,
					&(struct bz_budget){ charge, refund, false },
					-1 };
	struct braze_error *error;

	script_add(script, DRM_BRAZE_WORK_PREPARE);
	for (int i = 0; i < 3; i++)
		script_add(script, DRM_BRAZE_WORK_RUN);
	error = bz_gpu_worker_run(&worker);
	if (error)
		print_message("%s\n", braze_error_message(error));
	return error ? braze_error_message(error) : "";
}

/* A process cannot leave the sandbox, so each test has a child of its own. */
static void expect_in_worker(bool (*body)(void *context), void *context)
{
	skip_without_landlock();
	expect_in_child(body, context);
}

static bool runs_jobs(void *context)
{
	struct script *script = script_new(&((struct fixture *)context)->arena, ADD);

	return !*serve(script, 0) && script->a[5] == 5 + 3 * SCRIPT_COMMANDS;
}

static void it_compiles_and_runs_jobs(void **state)
{
	expect_in_worker(runs_jobs, *state);
}

static bool ends_at_a_fault(void *context)
{
	struct script *script = script_new(&((struct fixture *)context)->arena, FAULT);

	return strstr(serve(script, 0), "this process cannot use the GPU again") &&
	       script->next == 1 && !script->announcements;
}

static void a_fault_ends_it_and_leaves_the_job_replayable(void **state)
{
	expect_in_worker(ends_at_a_fault, *state);
}

static bool turns_work_away(void *context)
{
	struct script *script = script_new(&((struct fixture *)context)->arena, ADD);

	return !*serve(script, BZ_MAX_SIZE) &&
	       script->steps[3].report.outcome == DRM_BRAZE_OUTCOME_OVER_QUOTA;
}

static void without_room_for_a_context_it_turns_work_away(void **state)
{
	expect_in_worker(turns_work_away, *state);
}

static bool is_confined(void *context)
{
	struct fixture *fixture = context;
	const char *path = fixture_path(fixture, "public");

	return !chmod(fixture->folder, 0777) && !chmod(path, 0666) &&
	       !*serve(script_new(&fixture->arena, ADD), BZ_MAX_SIZE) && geteuid() &&
	       open(path, O_RDONLY) < 0 && errno == EACCES &&
	       creat(fixture_path(fixture, "new"), 0600) < 0 && errno == EACCES &&
	       socket(AF_INET, SOCK_STREAM, 0) < 0 && errno == EPERM && fork() < 0 &&
	       errno == EPERM;
}

static void it_has_no_files_no_network_and_no_children(void **state)
{
	fixture_write(*state, "public", "text", 4);
	expect_in_worker(is_confined, *state);
}

static bool is_denied(int result)
{
	return result < 0 && (errno == EACCES || errno == EPERM);
}

static bool cannot_open(struct fixture *fixture, pid_t pid, const char *file)
{
	int fd = open(bz_format(&fixture->arena, "/proc/%d/%s", pid, file), O_RDONLY);

	return is_denied(fd) || (fd < 0 && errno == ENOENT);
}

/* The other is a child of the test's own. It ends when the worker closes its socket. */
static bool is_apart_from_another(void *context)
{
	struct fixture *fixture = context;
	bool has_own_user = !geteuid();
	int ends[2];
	pid_t other;
	char byte;

	other = socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ?: fork();
	if (other < 0)
		return false;
	if (!other) {
		close(ends[0]);
		if (has_own_user)
			braze_error_free(bz_sandbox_become(WORKER_UID + 1));
		_exit(write(ends[1], "", 1) < 0 || read(ends[1], &byte, 1) < 0);
	}
	return read(ends[0], &byte, 1) == 1 &&
	       !*serve(script_new(&fixture->arena, ADD), BZ_MAX_SIZE) &&
	       cannot_open(fixture, other, "mem") && cannot_open(fixture, other, "environ") &&
	       cannot_open(fixture, other, "fd/0") &&
	       is_denied((int)process_vm_readv(other, NULL, 0, NULL, 0, 0)) &&
	       (!has_own_user ||
		(is_denied(kill(other, 0)) && cannot_open(fixture, other, "cmdline")));
}

static void it_cannot_reach_another_worker(void **state)
{
	expect_in_worker(is_apart_from_another, *state);
}

static bool can_open(const char *path)
{
	return open(path, O_RDWR) >= 0;
}

/* sandbox.sh makes two devices. A real machine may have only the first, or neither. */
static bool opens_only_its_gpu(void *context)
{
	bool has_first = can_open("/dev/nvidia0");

	(void)context;
	return !bz_sandbox_hide_files(BZ_LINKER_CACHE, 0) &&
	       can_open("/dev/nvidia0") == has_first && !can_open("/dev/nvidia1");
}

static void it_cannot_open_another_gpu(void **state)
{
	expect_in_worker(opens_only_its_gpu, *state);
}

static bool proves_the_gpu(void *context)
{
	(void)context;
	expect_success(bz_gpu_worker_prove(
		&(struct bz_gpu_worker){ .uid = geteuid() ? 0 : WORKER_UID, .minor = -1 }));
	return true;
}

static void it_passes_the_daemons_proof(void **state)
{
	expect_in_worker(proves_the_gpu, *state);
}

static bool leaves_nothing_behind(void *context)
{
	static const char *const files[] = { "/tmp/braze-left", "/dev/shm/braze-left" };
	bool denied = !*serve(script_new(&((struct fixture *)context)->arena, ADD), BZ_MAX_SIZE);

	for (size_t i = 0; i < BZ_COUNT_OF(files); i++)
		denied &= is_denied(open(files[i], O_CREAT | O_WRONLY, 0600));
	denied &= is_denied(open("/dev/shm", O_TMPFILE | O_WRONLY, 0600));
	return denied && !strcmp(getenv("CUDA_CACHE_DISABLE") ?: "", "1");
}

static void it_has_no_cache_to_share(void **state)
{
	expect_in_worker(leaves_nothing_behind, *state);
}

static void load_kernels(void *arena)
{
	const char *const bodies[] = { ADD, FAULT };
	struct bz_backend *backend;
	struct bz_engine *engine;

	bz_raise_if(bz_cuda_backend_open(0, bz_nvrtc_compile, NULL, &backend));
	for (size_t i = 0; i < BZ_COUNT_OF(bodies); i++)
		bz_raise_if(backend->load(backend, script_new(arena, bodies[i])->code, &engine));
	bz_raise_if(bz_prove_backend(backend));
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		fixture_test(it_compiles_and_runs_jobs),
		fixture_test(a_fault_ends_it_and_leaves_the_job_replayable),
		fixture_test(without_room_for_a_context_it_turns_work_away),
		fixture_test(it_has_no_files_no_network_and_no_children),
		fixture_test(it_cannot_reach_another_worker),
		fixture_test(it_cannot_open_another_gpu),
		fixture_test(it_passes_the_daemons_proof),
		fixture_test(it_has_no_cache_to_share),
	};

	if (argc == 2 && !strcmp(argv[1], "--load")) {
		expect_success(bz_try(load_kernels, &(struct bz_arena){ 0 }));
		return EXIT_SUCCESS;
	}
	return cmocka_run_group_tests(tests, NULL, NULL);
}
