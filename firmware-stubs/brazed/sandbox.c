// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <linux/landlock.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "firmware-stubs/brazed/libraries.h"
#include "firmware-stubs/brazed/log.h"

#define MAX_THREADS 256

/* The rights of Landlock's first version, and truncation, from its third. */
#define FIRST_RIGHTS ((LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1)
#define TRUNCATE (1ULL << 14)
#define TRUNCATE_VERSION 3

#define READ LANDLOCK_ACCESS_FS_READ_FILE
#define BROWSE (READ | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITE (LANDLOCK_ACCESS_FS_WRITE_FILE | TRUNCATE)

static const struct {
	const char *pattern;
	uint64_t rights;
} visible[] = {
	{ "/{usr,lib,lib64,sys}", BROWSE },
	{ BZ_LINKER_CACHE, READ },
	{ "/proc", BROWSE | WRITE }, /* the NVIDIA driver names its threads there */
	{ "/dev/{null,urandom,nvidiactl,nvidia-uvm*,nvidia-caps/*}", READ | WRITE },
};

/* A list of what is allowed would be tighter, but NVIDIA does not say what its driver calls. */
/* clang-format off */
static const char *const risky_calls[] = {
	"add_key", "bpf", "chroot", "execve", "execveat", "fork", "fsopen", "io_uring_setup",
	"keyctl", "mount", "open_by_handle_at", "open_tree", "perf_event_open", "pidfd_getfd",
	"pivot_root", "process_vm_readv", "process_vm_writev", "ptrace", "request_key", "setns",
	"unshare", "userfaultfd", "vfork",
};

static const char *const path_calls[] = {
	"access", "chdir", "creat", "faccessat", "faccessat2", "lstat", "newfstatat", "open",
	"openat", "openat2", "readlink", "readlinkat", "stat", "statfs", "statx",
};
/* clang-format on */

struct braze_error *bz_sandbox_become(uid_t uid)
{
	if (unshare(CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWNS))
		return bz_system_error("leave the host's network");
	if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) ||
	    mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "hidepid=ptraceable"))
		return bz_system_error("hide the host's processes");
	/* With a session of its own, it cannot type on the daemon's terminal. */
	if (setsid() < 0 || chdir("/") || setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) ||
	    setrlimit(RLIMIT_NPROC, &(struct rlimit){ MAX_THREADS, MAX_THREADS }))
		return bz_system_error("limit the worker");
	if (setgroups(0, NULL) || setresgid(uid, uid, uid) || setresuid(uid, uid, uid))
		return bz_system_error("change to the worker's user");
	return NULL;
}

/* A path that cannot be added stays hidden. */
static void show(int ruleset, const char *path, uint64_t rights)
{
	struct landlock_path_beneath_attr rule = { rights, open(path, O_PATH | O_CLOEXEC) };

	if (rule.parent_fd < 0)
		return;
	syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
	close(rule.parent_fd);
}

/* Landlock refuses the right to list a folder on anything but a folder. */
static void show_library(void *ruleset, const char *path)
{
	struct stat status;

	if (!stat(path, &status))
		show(*(int *)ruleset, path, S_ISDIR(status.st_mode) ? BROWSE : READ);
}

static void show_matches(int ruleset, const char *pattern, uint64_t rights)
{
	glob_t found = { 0 };

	glob(pattern, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		show(ruleset, found.gl_pathv[i], rights);
	globfree(&found);
}

static void show_visible(int ruleset, uint64_t known_rights, int minor)
{
	char gpus[32] = "/dev/nvidia[0-9]*";

	for (size_t i = 0; i < BZ_COUNT_OF(visible); i++)
		show_matches(ruleset, visible[i].pattern, visible[i].rights & known_rights);
	if (minor >= 0)
		snprintf(gpus, sizeof(gpus), "/dev/nvidia%d", minor);
	show_matches(ruleset, gpus, (READ | WRITE) & known_rights);
}

struct braze_error *bz_sandbox_hide_files(const char *linker_cache, int minor)
{
	long version =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	struct landlock_ruleset_attr handled = {
		.handled_access_fs = FIRST_RIGHTS | (version >= TRUNCATE_VERSION ? TRUNCATE : 0),
	};
	int ruleset = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	struct braze_error *error = NULL;

	if (ruleset < 0)
		return bz_system_error("use Landlock, which the sandbox needs");
	show_visible(ruleset, handled.handled_access_fs, minor);
	bz_visit_libraries(linker_cache, show_library, &ruleset);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    syscall(SYS_landlock_restrict_self, ruleset, 0))
		error = bz_system_error("hide the host's files");
	close(ruleset);
	return error;
}

/* Threads are allowed, and so is the abstract Unix socket that the NVIDIA driver listens on. */
static int refuse_by_arguments(scmp_filter_ctx filter)
{
	/* Its flags are out of a filter's reach. The C library falls back to clone(). */
	int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);

	if (!result)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
					  SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, 0));
	if (!result)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socket), 1,
					  SCMP_A0(SCMP_CMP_NE, AF_UNIX));
	/* The driver looks for an MPS server, and this is what it gets where there is none. */
	if (!result)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOENT), SCMP_SYS(connect), 0);
	/* Datagrams need no connection. SOCK_DGRAM and SOCK_RAW are the types with this bit. */
	if (!result)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socket), 1,
					  SCMP_A1(SCMP_CMP_MASKED_EQ, SOCK_DGRAM, SOCK_DGRAM));
	if (!result)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(socketpair), 1,
					  SCMP_A1(SCMP_CMP_MASKED_EQ, SOCK_DGRAM, SOCK_DGRAM));
	return result;
}

static struct braze_error *refuse(const char *const *calls, size_t count,
				  int (*refuse_more)(scmp_filter_ctx))
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int result = filter ? 0 : -ENOMEM;

	for (size_t i = 0; i < count && !result; i++)
		result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM),
					  seccomp_syscall_resolve_name(calls[i]), 0);
	if (!result && refuse_more)
		result = refuse_more(filter);
	if (!result)
		result = seccomp_load(filter);
	seccomp_release(filter);
	errno = -result;
	return result ? bz_system_error("filter system calls") : NULL;
}

struct braze_error *bz_sandbox_refuse_calls(void)
{
	return refuse(risky_calls, BZ_COUNT_OF(risky_calls), refuse_by_arguments);
}

struct braze_error *bz_sandbox_refuse_paths(void)
{
	return refuse(path_calls, BZ_COUNT_OF(path_calls), NULL);
}
