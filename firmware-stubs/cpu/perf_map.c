// SPDX-License-Identifier: MIT
#include "firmware-stubs/cpu/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "firmware-stubs/validate.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

/* As abi.h lays it out, or "". */
static const char *name_of(const char *kernel, size_t size)
{
	const char *name = kernel[size - 1] ? NULL : memrchr(kernel, '\0', size - 1);

	return name && !name[1 + strspn(name + 1, NAME_CHARACTERS)] ? name + 1 : "";
}

/* perf fixes the path, in a folder where anyone could have put something else under it. */
static int open_map(void)
{
	struct stat status;
	char path[32];
	int fd;

	(void)snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
	if (fd < 0 || (!fstat(fd, &status) && S_ISREG(status.st_mode) &&
		       status.st_uid == geteuid() && status.st_nlink == 1))
		return fd;
	close(fd);
	return -1;
}

void bz_perf_map_add(const struct braze_code_header *code)
{
	const char *setting = secure_getenv("BRAZE_PERF_MAP");
	int fd = setting && !strcmp(setting, "1") ? open_map() : -1;

	if (fd < 0)
		return;
	for (uint32_t i = 0; i < code->kernel_count; i++) {
		const struct braze_code_kernel *kernel = bz_kernel_at(code, i);
		const char *start = (const char *)code + kernel->offset;

		dprintf(fd, "%" PRIxPTR " %zx k%u_%s\n", (uintptr_t)start, (size_t)kernel->size, i,
			name_of(start, kernel->size));
	}
	close(fd);
}
