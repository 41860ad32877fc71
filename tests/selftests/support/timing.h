/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef SELFTESTS_TIMING_H
#define SELFTESTS_TIMING_H

#include "must.h"

/* Keeps the calling process, and its later children, on one processor. */
void pin(int cpu);

void sort(__u64 *values, size_t count);
/* Sorts the @times, which are in nanoseconds. */
double percentile_us(__u64 *times, size_t count, unsigned int percent);

#endif
