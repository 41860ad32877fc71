// SPDX-License-Identifier: MIT
/* Usage: without-landlock PROGRAM [ARGUMENT...]. It runs as on a kernel that lacks Landlock. */
#include <err.h>
#include <errno.h>
#include <seccomp.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc < 2 || !filter ||
	    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(landlock_create_ruleset),
			     0) ||
	    seccomp_load(filter))
		errx(EXIT_FAILURE, "cannot filter system calls, or there is no program");
	execv(argv[1], argv + 1);
	err(EXIT_FAILURE, "%s", argv[1]);
}
