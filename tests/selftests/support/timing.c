// SPDX-License-Identifier: GPL-2.0-only
#include "timing.h"

#include <sched.h>

void pin(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	MUST(!sched_setaffinity(0, sizeof(set), &set));
}

static int compare(const void *a, const void *b)
{
	return (*(const __u64 *)a > *(const __u64 *)b) - (*(const __u64 *)a < *(const __u64 *)b);
}

void sort(__u64 *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare);
}

double percentile_us(__u64 *times, size_t count, unsigned int percent)
{
	size_t place = (count - 1) * percent / 100;

	sort(times, count);
	return (double)times[place] / US;
}
