// SPDX-License-Identifier: MIT
/* brazed's accounts, its sandbox's libraries, and its compiler, which here is the real NVRTC. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "firmware-stubs/brazed/compiler_process.h"
#include "firmware-stubs/brazed/ledger.h"
#include "firmware-stubs/brazed/nvml.h"
#include "firmware-stubs/brazed/sandbox.h"
#include "firmware-stubs/brazed/survey.h"
#include "firmware-stubs/cuda/nvidia.h"
#include "tests/unit/fixture.h"
#include "tests/unit/gpu_fixture.h"

#define MIB ((int64_t)1 << 20)

static void a_gpu_is_found_by_number_or_uuid(void **state)
{
	static const char *const files[][2] = {
		{ "a", "Model: \t\t X\nGPU UUID: \t GPU-0a-11\nDevice Minor: \t 3\n" },
		{ "b", "Model: \t\t X\nGPU UUID: \t GPU-0b-22\nDevice Minor: \t 1\n" },
	};
	struct bz_gpu_identity gpu = { .cuda.ordinal = 2, .uuid = "GPU-0b-22" };

	for (size_t i = 0; i < BZ_COUNT_OF(files); i++)
		fixture_write(*state, files[i][0], files[i][1], strlen(files[i][1]));
	assert_int_equal(bz_find_minor(fixture_path(*state, "*"), gpu.uuid), 1);
	assert_int_equal(bz_find_minor(fixture_path(*state, "*"), "GPU-0c-33"), -1);
	assert_int_equal(bz_find_minor(fixture_path(*state, "*"), ""), -1);
	assert_true(bz_gpu_is_named(&gpu, "2") && bz_gpu_is_named(&gpu, "gpu-0B"));
	assert_false(bz_gpu_is_named(&gpu, "1") || bz_gpu_is_named(&gpu, "GPU-0a"));
}

static bool is_granted(struct bz_children *children, size_t slot, int64_t bytes)
{
	bool granted;
	int sockets[2];

	assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), 0);
	children->slots[slot].ledger = sockets[0];
	children->slots[slot].engine = -1;
	assert_int_equal(write(sockets[1], &bytes, sizeof(bytes)), sizeof(bytes));
	bz_ledger_answer(children, &children->slots[slot]);
	assert_int_equal(read(sockets[1], &granted, sizeof(granted)), sizeof(granted));
	close(sockets[0]);
	close(sockets[1]);
	return granted;
}

static void a_quota_covers_all_of_a_tenants_workers(void **state)
{
	struct bz_children *children =
		bz_new(&((struct fixture *)*state)->arena, struct bz_children);

	for (int i = 0; i < 3; i++)
		children->slots[i] =
			(struct bz_child){ .pid = getpid(),
					   .tenant = { .cgroup = i / 2, .gpu_memory_bytes = 10 } };
	assert_true(is_granted(children, 0, 6));
	assert_false(is_granted(children, 1, 5));
	assert_true(is_granted(children, 2, 10));
	assert_true(is_granted(children, 1, INT64_MIN));
	assert_false(is_granted(children, 1, 5));
	assert_false(is_granted(children, 1, INT64_MAX));
	assert_true(is_granted(children, 0, -1));
	assert_true(is_granted(children, 1, 5));
}

static void count_misread(void *count, pid_t pid, uint64_t bytes)
{
	(void)bytes;
	*(int *)count += pid < 0;
}

/* NVML is optional, so a machine may lack it. One that has it must offer all that brazed calls. */
static bool nvml_answers(void *unused)
{
	struct braze_error *error;
	int misread = 0;

	(void)unused;
	use_test_gpu();
	error = bz_nvml_start();
	if (error) {
		print_message("%s\n", braze_error_message(error));
		return strstr(braze_error_message(error), "cannot load");
	}
	bz_nvml_visit(count_misread, &misread);
	return !misread;
}

/* It runs in a child, because a real NVML in this process would hide the stand-in's. */
static void the_machines_nvml_is_understood(void **state)
{
	expect_in_child(nvml_answers, *state);
}

static pid_t start_sleeper(void)
{
	pid_t pid = fork();

	if (!pid)
		_exit((int)sleep(60));
	return pid;
}

static void audit(struct bz_children *children, struct bz_arena *arena, int64_t held)
{
	setenv("BRAZE_STAND_IN_PID", bz_format(arena, "%d", children->slots[0].pid), true);
	setenv("BRAZE_STAND_IN_HELD", bz_format(arena, "%lld", (long long)held), true);
	bz_ledger_audit(children, 4 * MIB);
}

static void a_worker_that_evades_its_quota_is_killed(void **state)
{
	struct bz_arena *arena = &((struct fixture *)*state)->arena;
	struct bz_children *children = bz_new(arena, struct bz_children);
	pid_t worker = start_sleeper();
	int status;

	children->slots[0] = (struct bz_child){ worker, .tenant.gpu_memory_bytes = 10 * MIB };
	use_stand_in_nvml();
	expect_success(bz_nvml_start());
	audit(children, arena, 9 * MIB);
	assert_false(is_granted(children, 0, 2 * MIB));
	assert_int_equal(waitpid(worker, &status, WNOHANG), 0);
	audit(children, arena, 11 * MIB);
	assert_int_equal(waitpid(worker, &status, 0), worker);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

/* If the audit has sent SIGKILL, that is what it dies of. */
static int signal_that_ends(pid_t pid)
{
	int status;

	kill(pid, SIGTERM);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	return WTERMSIG(status);
}

static void the_audit_spares_all_but_the_worker_that_hides_memory(void **state)
{
	static const struct {
		int64_t quota, asked, held;
		int signal;
	} cases[] = {
		{ 0, 0, 100, SIGTERM }, /* no quota */
		{ 20, 0, 12, SIGTERM }, /* within it, with the other's 8 */
		{ 10, 2, 6, SIGTERM },	/* past it, but by no more than a context may take */
		{ 10, 2, 7, SIGKILL },	{ 20, 0, 13, SIGKILL },
	};
	struct bz_arena *arena = &((struct fixture *)*state)->arena;
	struct bz_children *children = bz_new(arena, struct bz_children);

	use_stand_in_nvml();
	expect_success(bz_nvml_start());
	for (size_t i = 0; i < BZ_COUNT_OF(cases); i++) {
		for (int k = 0; k < 2; k++)
			children->slots[k] = (struct bz_child){
				start_sleeper(), .tenant.gpu_memory_bytes = cases[i].quota * MIB,
				.charged_bytes = (k ? 8 : cases[i].asked) * MIB
			};
		audit(children, arena, cases[i].held * MIB);
		assert_int_equal(signal_that_ends(children->slots[0].pid), cases[i].signal);
		assert_int_equal(signal_that_ends(children->slots[1].pid), SIGTERM);
	}
}

struct compilation {
	struct bz_arena *arena;
	struct bz_compiler_process *process;
	struct bz_cuda_source source;
	struct bz_span image;
};

static void compile(void *context)
{
	struct compilation *c = context;

	c->image = bz_compiler_process_run(c->process, c->arena, &c->source);
}

static struct braze_error *compile_body(struct compilation *c, const char *before, const char *body)
{
	c->source = (struct bz_cuda_source){
		bz_format(c->arena, "%s\nextern \"C\" __global__ void f(float *x) { %s }", before,
			  body),
		90, BZ_CUDA_NEWEST_RELEASE
	};
	return bz_try(compile, c);
}

static void the_compiler_reads_no_files(void **state)
{
	static const char header[] = "#define SECRET 42\n";
	struct fixture *fixture = *state;
	const char *path = fixture_path(fixture, "secret.h");
	const char *include = bz_format(&fixture->arena, "#include \"%s\"", path);
	const char *digraph = bz_format(&fixture->arena, "%%:include <%s>", path);
	const char *probe =
		bz_format(&fixture->arena, "#if __has_include(\"%s\")\n#error\n#endif", path);
	struct bz_compiler_process process;
	struct compilation c = { &fixture->arena, .process = &process };

	fixture_write(fixture, "secret.h", header, strlen(header));
	expect_success(bz_compiler_process_start(&process));
	expect_failure(compile_body(&c, include, "*x = SECRET;"), BRAZE_ERROR_MODEL, "cannot open");
	expect_failure(compile_body(&c, digraph, "*x = SECRET;"), BRAZE_ERROR_MODEL, "cannot open");
	/* Landlock leaves /proc to a worker, so only the compiler's own filter hides this. */
	expect_failure(compile_body(&c, "#include \"/proc/self/status\"", ""), BRAZE_ERROR_MODEL,
		       "cannot open");
	expect_success(compile_body(&c, probe, "*x = erff(*x);"));
	assert_int_equal(((const Elf64_Ehdr *)c.image.data)->e_machine, EM_CUDA);

	kill(process.pid, SIGKILL);
	expect_failure(compile_body(&c, "", ""), BRAZE_ERROR_DEVICE, "process has ended");
	assert_true(process.broken);
	bz_compiler_process_stop(&process);
}

static bool can_read(struct fixture *fixture, const char *name)
{
	return open(fixture_path(fixture, name), O_RDONLY) >= 0;
}

static bool sees_only_libraries(void *fixture)
{
	setenv("LD_LIBRARY_PATH", fixture_path(fixture, "links"), true);
	return can_read(fixture, "opt/secret") &&
	       !bz_sandbox_hide_files(fixture_path(fixture, "ld.so.cache"), -1) &&
	       dlopen(fixture_path(fixture, "opt/libcached.so"), RTLD_NOW) &&
	       can_read(fixture, "links/liblinked.so") && !can_read(fixture, "opt/secret") &&
	       !can_read(fixture, "store/secret");
}

/* One library is known only to ldconfig, and LD_LIBRARY_PATH has only a link to the other. */
static void the_sandbox_leaves_libraries_outside_usr(void **state)
{
	static const char script[] =
		"mkdir opt links store && touch opt/secret store/secret store/target &&"
		"ln -s ../store/target links/liblinked.so && ln -s ../store links/libfolder.so &&"
		"cc -shared -x c /dev/null -o opt/libcached.so &&"
		"/sbin/ldconfig -X -f /dev/null -C \"$PWD/ld.so.cache\" \"$PWD/opt\"";
	struct fixture *fixture = *state;

	skip_without_landlock();
	/* NOLINTNEXTLINE(cert-env33-c) */
	assert_int_equal(
		system(bz_format(&fixture->arena, "cd '%s' && %s", fixture->folder, script)), 0);
	expect_in_child(sees_only_libraries, fixture);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(a_gpu_is_found_by_number_or_uuid),
		fixture_test(a_quota_covers_all_of_a_tenants_workers),
		fixture_test(the_compiler_reads_no_files),
		fixture_test(the_sandbox_leaves_libraries_outside_usr),
		fixture_test(the_machines_nvml_is_understood),
		fixture_test(a_worker_that_evades_its_quota_is_killed),
		fixture_test(the_audit_spares_all_but_the_worker_that_hides_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
