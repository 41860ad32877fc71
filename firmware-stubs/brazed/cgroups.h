/* SPDX-License-Identifier: MIT */
/*
 * A cgroup for each tenant's workers and compilers, under the daemon's own. It bounds their memory
 * and gives them the tenant's weight on the processors.
 */
#ifndef BZ_BRAZED_CGROUPS_H
#define BZ_BRAZED_CGROUPS_H

#include <limits.h>

#include "firmware-stubs/brazed/children.h"

/* Moves the daemon into a leaf, so that its cgroup, whose @folder it gives, can be divided. */
struct braze_error *bz_cgroups_start(char folder[PATH_MAX]);

/* Makes or updates the cgroup for @tenant's workers, and gives its @path. */
struct braze_error *bz_cgroups_provide(const char *folder, const struct drm_braze_tenant *tenant,
				       uint64_t memory_bytes, char path[PATH_MAX]);

/* Removes those whose tenants have no worker. */
void bz_cgroups_prune(const char *folder, struct bz_children *children);

/* Moves the calling process. */
struct braze_error *bz_cgroup_enter(const char *path);

#endif
