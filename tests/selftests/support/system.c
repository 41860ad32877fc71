// SPDX-License-Identifier: GPL-2.0-only
#include "system.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "client.h"

#define DRIVER "/sys/bus/platform/drivers/braze"
#define FREEZER "/run/braze-freezer"
#define MAX_CHANGES 32
#define NOBODY 65534
#define ROOT_CGROUP 1

/* Shared, for a test makes the changes and its parent undoes them. */
static struct {
	unsigned int count;
	struct {
		char path[FORMAT_BYTES];
		char undo[FORMAT_BYTES];
	} list[MAX_CHANGES];
} *changes;

void *shared_memory(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	MUST(memory != MAP_FAILED);
	return memory;
}

static void __attribute__((constructor)) share_changes(void)
{
	changes = shared_memory(sizeof(*changes));
}

const char *format_into(char *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	MUST(vsnprintf(text, FORMAT_BYTES, format, arguments) < FORMAT_BYTES);
	va_end(arguments);
	return text;
}

const char *file_read(const char *path)
{
	static char text[16384];
	FILE *file = fopen(path, "re");

	must(file, __FILE__, __LINE__, path);
	text[fread(text, 1, sizeof(text) - 1, file)] = 0;
	fclose(file);
	return text;
}

void file_write(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_TRUNC);

	must(fd >= 0 && write(fd, text, strlen(text)) >= 0, __FILE__, __LINE__, path);
	close(fd);
}

static const char *file_field(const char *path, const char *key)
{
	const char *found = strstr(file_read(path), key);

	must(found, __FILE__, __LINE__, key);
	return found + strlen(key);
}

__u64 file_number(const char *path, const char *key)
{
	return strtoull(file_field(path, key), NULL, 0);
}

void file_change(const char *path, const char *text, const char *undo)
{
	MUST(changes->count < MAX_CHANGES);
	format_into(changes->list[changes->count].path, "%s", path);
	format_into(changes->list[changes->count++].undo, "%s", undo);
	file_write(path, text);
}

__u64 setting(const char *name, __u64 otherwise)
{
	const char *text = getenv(name);

	return text ? strtoull(text, NULL, 0) : otherwise;
}

__u64 sysfs_number(const char *name)
{
	return file_number(FORMAT(DRIVER "/braze/%s", name), "");
}

__u64 fdinfo_number(int fd, const char *key)
{
	return file_number(FORMAT("/proc/self/fdinfo/%d", fd), FORMAT("%s:", key));
}

void parameter_set(const char *name, __u64 value)
{
	const char *path = FORMAT("/sys/module/braze/parameters/%s", name);

	file_change(path, FORMAT("%llu", value), file_read(path));
}

void device_unbind(void)
{
	file_write(DRIVER "/unbind", "braze");
}

void device_bind(void)
{
	file_write(DRIVER "/bind", "braze");
}

__u64 cgroup_create(const char *name)
{
	const char *path = CGROUP_PATH(name, "");
	struct stat status;

	if (!mkdir(CGROUP_TESTS, 0755)) {
		file_write("/sys/fs/cgroup/cgroup.subtree_control", "+memory");
		file_write(CGROUP_TESTS "/cgroup.subtree_control", "+memory");
	}
	MUST(!mkdir(path, 0755) && !stat(path, &status));
	return status.st_ino;
}

void cgroup_enter(const char *name)
{
	file_write(CGROUP_PATH(name, "cgroup.procs"), "0");
}

void cgroup_leave(void)
{
	file_write("/sys/fs/cgroup/cgroup.procs", "0");
}

/* The driver forgets a tenant's past when its policy is removed, so it is given one first. */
static void policy_remove(__u64 cgroup)
{
	int fd = node_open();

	MUST(!TRY(fd, TENANT_SET, tenant, .cgroup = cgroup, .weight = 1));
	MUST(!TRY(fd, TENANT_SET, tenant, .cgroup = cgroup));
	close(fd);
}

static int cgroup_remove(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)walk;
	if (type != FTW_DP)
		return 0;
	policy_remove(status->st_ino);
	AWAIT(!rmdir(path));
	return 0;
}

pid_t process_fork(void)
{
	pid_t parent = getpid(), pid = fork();

	MUST(pid >= 0);
	if (!pid && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		raise(SIGKILL);
	return pid;
}

int process_reap(pid_t pid)
{
	int status;

	MUST(waitpid(pid, &status, 0) == pid);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

bool process_kill(pid_t pid)
{
	kill(pid, SIGKILL);
	return process_reap(pid) == -SIGKILL;
}

void process_await_blocked_in_ioctl(pid_t pid)
{
	AWAIT(file_number(FORMAT("/proc/%d/syscall", pid), "") == SYS_ioctl &&
	      *file_field(FORMAT("/proc/%d/status", pid), "State:\t") == 'S');
}

bool process_has_kill_pending(pid_t pid)
{
	const char *mask = file_field(FORMAT("/proc/%d/status", pid), "SigPnd:");

	return strtoull(mask, NULL, 16) & 1 << (SIGKILL - 1);
}

/* The freezer of the unified hierarchy lets SIGKILL through, so this takes the old one. */
void process_freeze(pid_t pid)
{
	if (!mkdir(FREEZER, 0755)) {
		MUST(!mount("freezer", FREEZER, "cgroup", 0, "freezer"));
		MUST(!mkdir(FREEZER "/frozen", 0755));
	}
	file_write(FREEZER "/frozen/cgroup.procs", FORMAT("%d", pid));
	file_change(FREEZER "/frozen/freezer.state", "FROZEN", "THAWED");
	AWAIT(!strcmp(file_read(FREEZER "/frozen/freezer.state"), "FROZEN\n"));
}

void process_thaw(void)
{
	file_write(FREEZER "/frozen/freezer.state", "THAWED");
}

void close_all_but(int first, int second)
{
	int last = first > second ? first : second;

	for (int fd = STDERR_FILENO + 1; fd < last; fd++)
		if (fd != first && fd != second)
			close(fd);
	MUST(!close_range(last + 1, ~0U, 0));
}

void drop_privileges(void)
{
	MUST(!setuid(NOBODY));
}

void exhaust_fds(void)
{
	MUST(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0 }));
}

void system_restore(void)
{
	static const char *const live[] = { "clients", "buffers", "jobs",
					    "workers", "tenants", "engines" };

	while (changes->count) {
		changes->count--;
		file_write(changes->list[changes->count].path, changes->list[changes->count].undo);
	}
	AWAIT(!file_number("/sys/module/braze/refcnt", ""));
	if (access(DRIVER "/braze", F_OK))
		device_bind();
	policy_remove(ROOT_CGROUP);
	nftw(CGROUP_TESTS, cgroup_remove, 8, FTW_DEPTH | FTW_PHYS);
	for (size_t i = 0; i < sizeof(live) / sizeof(*live); i++)
		AWAIT(!sysfs_number(live[i]));
}
