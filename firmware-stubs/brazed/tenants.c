// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/tenants.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <xf86drm.h>

#include "firmware-stubs/brazed/log.h"

static void set_policy(int node, const char *path, struct drm_braze_tenant policy,
		       struct bz_children *children)
{
	if (drmIoctl(node, DRM_IOCTL_BRAZE_TENANT_SET, &policy)) {
		bz_log("cannot set the policy of %s: %s", path, strerror(errno));
		return;
	}
	bz_each_child(child, children)
		if (child->tenant.cgroup == policy.cgroup)
			child->tenant = policy;
	if (policy.gpu_memory_bytes)
		bz_log("tenant %llu is %s: weight %u, quota %llu MiB", policy.cgroup, path,
		       policy.weight, policy.gpu_memory_bytes >> 20);
	else if (policy.weight)
		bz_log("tenant %llu is %s: weight %u, no quota", policy.cgroup, path,
		       policy.weight);
	else
		bz_log("tenant %llu, %s, has no policy any more", policy.cgroup, path);
}

static void withdraw(int node, const struct bz_tenant_config *tenant, struct bz_children *children)
{
	if (tenant->policy.cgroup)
		set_policy(node, tenant->path,
			   (struct drm_braze_tenant){ .cgroup = tenant->policy.cgroup }, children);
}

void bz_tenants_apply(int node, struct bz_config *config, struct bz_children *children)
{
	bz_vec_each(tenant, &config->tenants) {
		char folder[PATH_MAX];
		struct stat status;
		uint64_t cgroup;

		snprintf(folder, sizeof(folder), BZ_CGROUP_ROOT "%s", tenant->path);
		cgroup = stat(folder, &status) ? 0 : status.st_ino;
		if (cgroup == tenant->policy.cgroup)
			continue;
		withdraw(node, tenant, children);
		tenant->policy.cgroup = cgroup;
		if (cgroup)
			set_policy(node, tenant->path, tenant->policy, children);
	}
}

void bz_tenants_withdraw(int node, const struct bz_config *old, const struct bz_config *config,
			 struct bz_children *children)
{
	bz_vec_each(tenant, &old->tenants) {
		bool replaced = false;

		bz_vec_each(successor, &config->tenants)
			replaced |= successor->policy.cgroup == tenant->policy.cgroup;
		if (!replaced)
			withdraw(node, tenant, children);
	}
}
