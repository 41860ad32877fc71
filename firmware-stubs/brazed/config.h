/* SPDX-License-Identifier: MIT */
/* brazed's configuration file. docs/brazed.md describes it. */
#ifndef BZ_BRAZED_CONFIG_H
#define BZ_BRAZED_CONFIG_H

#include "base/error.h"
#include "base/vec.h"
#include "uapi/braze_accel.h"

#define BZ_MAX_GPU_WORKERS 256

struct bz_tenant_config {
	const char *path;		/* of its cgroup, from the hierarchy's root */
	struct drm_braze_tenant policy; /* its cgroup is zero until the driver has the policy */
};

struct bz_config {
	struct bz_arena arena;
	uint64_t first_uid;
	uint64_t max_workers, max_tenant_workers; /* per GPU */
	uint64_t context_bytes;
	BZ_VEC(struct bz_tenant_config) tenants;
};

/* With no @path, the defaults. Unless it fails, release the arena when done. */
struct braze_error *bz_config_read(const char *path, struct bz_config *config);

#endif
