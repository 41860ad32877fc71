/* SPDX-License-Identifier: MIT */
#ifndef BZ_BASE_CLOCK_H
#define BZ_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

static inline int64_t bz_nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline double bz_seconds_since(int64_t start_ns)
{
	return (double)(bz_nanoseconds() - start_ns) * 1e-9;
}

#endif
