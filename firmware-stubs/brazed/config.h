/* SPDX-License-Identifier: MIT */
/* brazed's configuration file. docs/brazed.md describes it. */
#ifndef BZ_BRAZED_CONFIG_H
#define BZ_BRAZED_CONFIG_H

#include "base/error.h"
#include "base/vec.h"
#include "uapi/braze_accel.h"

#define BZ_MAX_GPU_WORKERS 256

struct bz_tenant_config {
	const char *path; /* It is the cgroup's, from the hierarchy's root. */
	int line;	  /* The heading is on it. It is zero for a built-in section. */
	struct drm_braze_policy policy; /* Its cgroup is zero. */
	uint32_t gpu_percent; /* Unless it is zero, the quota is this part of the GPUs' memory. */

	struct drm_braze_policy applied; /* The driver has been given this. */
	bool is_missing;		 /* The log has said that there is no such cgroup. */
};

struct bz_config {
	struct bz_arena arena;
	const char *path;
	uint64_t first_uid;
	uint64_t max_workers; /* It is for each GPU. With zero, the GPU's memory decides. */
	uint64_t max_tenant_workers;
	uint64_t context_bytes, worker_memory_bytes;
	BZ_VEC(const char *) gpus; /* Each is a number or the start of a UUID. None means all. */
	BZ_VEC(struct bz_tenant_config) tenants;
};

/* With no @path, the defaults. Unless it fails, release the arena when done. */
struct braze_error *bz_config_read(const char *path, struct bz_config *config);

#endif
