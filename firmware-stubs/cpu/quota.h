/* SPDX-License-Identifier: MIT */
/* How many processors this process can keep busy. */
#ifndef BZ_FIRMWARE_CPU_QUOTA_H
#define BZ_FIRMWARE_CPU_QUOTA_H

#include "base/error.h"

/* The processors in the affinity mask, or fewer if a cgroup's quota allows fewer. At least one. */
int bz_usable_cpus(void);

/* Checks the number of threads that a user @wanted; zero is for bz_usable_cpus(). */
struct braze_error *bz_choose_threads(int64_t wanted, int *threads);

/*
 * The tightest quota, rounded up to whole processors, on the cgroups that the file @membership
 * lists and on their ancestors; INT_MAX if there is none. @root is where cgroups are mounted.
 */
int bz_cgroup_cpus(const char *membership, const char *root);

#endif
