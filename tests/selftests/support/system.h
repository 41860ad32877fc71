/* SPDX-License-Identifier: GPL-2.0-only */
/* What surrounds the driver: sysfs, module parameters, cgroups and processes. */
#ifndef SELFTESTS_SYSTEM_H
#define SELFTESTS_SYSTEM_H

#include <sys/types.h>

#include "must.h"

/* A string that lasts until the end of the enclosing block. */
#define FORMAT(...) format_into((char[FORMAT_BYTES]){ 0 }, __VA_ARGS__)
#define FORMAT_BYTES 256
const char *format_into(char *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The text lasts until the next call. */
const char *file_read(const char *path);
void file_write(const char *path, const char *text);
/* What follows @key in the file. */
__u64 file_number(const char *path, const char *key);
/* Writes @text now, and leaves it to system_restore() to write @undo. */
void file_change(const char *path, const char *text, const char *undo);

/* From the environment. */
__u64 setting(const char *name, __u64 otherwise);

__u64 sysfs_number(const char *name);
__u64 fdinfo_number(int fd, const char *key);
void parameter_set(const char *name, __u64 value);
void device_unbind(void);
void device_bind(void);

/* Names are relative to a cgroup at depth 1 that holds all of the tests' own. Returns the id. */
__u64 cgroup_create(const char *name);
#define CGROUP_PATH(name, file) FORMAT(CGROUP_TESTS "/%s/%s", name, file)
#define CGROUP_TESTS "/sys/fs/cgroup/braze-tests"
void cgroup_enter(const char *name);
void cgroup_leave(void);

/* Zeroed, the same for children, and charged to the caller. */
void *shared_memory(size_t size);
/* A child that dies with its parent. */
pid_t process_fork(void);
/* Waits for the end of a child: its exit status, or the negated signal that killed it. */
int process_reap(pid_t pid);
/* Kills and reaps a child. False if it had ended by itself. */
bool process_kill(pid_t pid);
void process_await_blocked_in_ioctl(pid_t pid);
bool process_has_kill_pending(pid_t pid);
/* Until it is thawed, a frozen process outlives even SIGKILL, as one stuck in a GPU driver does. */
void process_freeze(pid_t pid);
void process_thaw(void);
void close_all_but(int first, int second);
void drop_privileges(void);
/* Makes the next attempt to get an fd fail with EMFILE. */
void exhaust_fds(void);

/* Undoes all of the above, and checks that the driver holds nothing any more. */
void system_restore(void);

#endif
