// SPDX-License-Identifier: GPL-2.0-only
#include "faults.h"

#include <fcntl.h>

#include "system.h"

#define STACK_RESERVE_BYTES 32768
#define SETTING(kind, name) FORMAT("/sys/kernel/debug/%s/%s", kind, name)

bool faults_enable(void)
{
	static const char *const kinds[] = { "failslab", "fail_page_alloc", "fail_usercopy" };

	if (access(SETTING("failslab", ""), F_OK))
		return false;
	for (size_t i = 0; i < sizeof(kinds) / sizeof(*kinds); i++) {
		file_write(SETTING(kinds[i], "task-filter"), "Y");
		file_write(SETTING(kinds[i], "verbose"), "0");
		file_write(SETTING(kinds[i], "times"), "-1");
	}
	/* Not copies, for a thread that cannot be given a signal's frame is killed. */
	file_write(SETTING("failslab", "probability"), "25");
	file_write(SETTING("fail_page_alloc", "probability"), "25");
	file_write(SETTING("failslab", "ignore-gfp-wait"), "N");
	file_write(SETTING("fail_page_alloc", "ignore-gfp-wait"), "N");
	file_write(SETTING("fail_page_alloc", "ignore-gfp-highmem"), "N");
	file_write(SETTING("fail_page_alloc", "min-order"), "0");
	return true;
}

/* A signal's frame would need them while allocations fail. */
static __attribute__((noinline)) void touch_stack_pages(void)
{
	volatile char below[STACK_RESERVE_BYTES];

	for (size_t i = 0; i < sizeof(below); i += sizeof(below) / 16)
		below[i] = 0;
}

/* The file stays open, for opening it could fail. */
void faults_at_random(bool on)
{
	static _Thread_local int fd;

	if (on) {
		touch_stack_pages();
		fd = open("/proc/thread-self/make-it-fail", O_WRONLY);
	}
	MUST(write(fd, on ? "1" : "0", 1) == 1);
	if (!on)
		close(fd);
}

static _Thread_local int nth_fd;

void fault_arm(unsigned int nth)
{
	nth_fd = open("/proc/thread-self/fail-nth", O_RDWR);
	MUST(dprintf(nth_fd, "%u", nth) > 0);
}

/* The read gives the attempts that are left, unless its own copy is the one to fail. */
bool fault_disarm(void)
{
	char left[16] = "";
	bool struck = pread(nth_fd, left, sizeof(left) - 1, 0) > 0 && left[0] == '0';

	while (pwrite(nth_fd, "0", 1, 0) < 0)
		MUST(errno == EFAULT);
	close(nth_fd);
	return struck;
}
