// SPDX-License-Identifier: MIT
#include "firmware-stubs/cpu/quota.h"

#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "firmware-stubs/cpu/pool.h"

#define MAX_CPUS 8192 /* Linux's own limit */

/* The number at position @field of a one-line file; zero for "max" or a missing file. */
static long long read_number(const char *folder, const char *name, int field)
{
	char path[PATH_MAX], line[64], *cursor = line;
	long long number = 0;
	FILE *file;

	if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path))
		return 0;
	file = fopen(path, "re");
	if (!file)
		return 0;
	if (fgets(line, sizeof(line), file))
		for (int i = 0; i <= field; i++)
			number = strtoll(cursor, &cursor, 10);
	fclose(file);
	return number;
}

static int cpus_of_group(const char *folder, bool unified)
{
	long long quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
	long long period = unified ? read_number(folder, "cpu.max", 1) :
				     read_number(folder, "cpu.cfs_period_us", 0);

	if (quota <= 0 || period <= 0)
		return INT_MAX;
	return (int)BZ_MIN((quota - 1) / period + 1, INT_MAX);
}

/* A container may see only the top of its path mounted, so missing levels are no obstacle. */
static int cpus_of_lineage(const char *root, char *group, bool unified)
{
	int cpus = INT_MAX;

	for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
		char folder[PATH_MAX];
		int limit;

		*end = '\0';
		if (snprintf(folder, sizeof(folder), "%s%s%s", root, unified ? "" : "/cpu",
			     group) >= (int)sizeof(folder))
			continue;
		limit = cpus_of_group(folder, unified);
		cpus = BZ_MIN(cpus, limit);
	}
	return cpus;
}

static bool lists_cpu(char *controllers)
{
	while (controllers)
		if (!strcmp(strsep(&controllers, ","), "cpu"))
			return true;
	return false;
}

int bz_cgroup_cpus(const char *membership, const char *root)
{
	FILE *file = fopen(membership, "re");
	char line[PATH_MAX];
	int cpus = INT_MAX;

	if (!file)
		return cpus;
	/* Lines read "id:controllers:path". The unified hierarchy lists no controllers. */
	while (fgets(line, sizeof(line), file)) {
		char *rest = line, *controllers, *group;
		bool unified;

		strsep(&rest, ":");
		controllers = strsep(&rest, ":");
		group = strsep(&rest, "\n");
		if (!group)
			continue;
		unified = !*controllers;
		if (unified || lists_cpu(controllers)) {
			int limit = cpus_of_lineage(root, group, unified);

			cpus = BZ_MIN(cpus, limit);
		}
	}
	fclose(file);
	return cpus;
}

int bz_usable_cpus(void)
{
	int quota = bz_cgroup_cpus("/proc/self/cgroup", BZ_CGROUP_ROOT), allowed;
	cpu_set_t mask[MAX_CPUS / CPU_SETSIZE];

	if (sched_getaffinity(0, sizeof(mask), mask))
		return 1;
	allowed = CPU_COUNT_S(sizeof(mask), mask);
	return BZ_MIN(allowed, quota);
}

struct braze_error *bz_choose_threads(int64_t wanted, int *threads)
{
	if (wanted < 0 || wanted > BZ_MAX_THREADS)
		return bz_error_new(BRAZE_ERROR_ARGUMENT,
				    "threads must be from 1 to %d, not %" PRId64, BZ_MAX_THREADS,
				    wanted);
	if (!wanted)
		wanted = bz_usable_cpus();
	*threads = (int)BZ_MIN(wanted, BZ_MAX_THREADS);
	return NULL;
}
