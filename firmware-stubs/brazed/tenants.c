// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/tenants.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <xf86drm.h>

#include "firmware-stubs/brazed/log.h"

/* It marks brazed's policies, and spells "brzd". */
#define OWNER 0x62727a64

static void set_policy(int node, const char *path, struct drm_braze_policy policy)
{
	const struct drm_braze_tenant *tenant = &policy.tenant;
	char quota[48] = "no quota";

	if (tenant->gpu_memory_bytes)
		snprintf(quota, sizeof(quota), "quota %llu MiB", tenant->gpu_memory_bytes >> 20);
	if (drmIoctl(node, DRM_IOCTL_BRAZE_POLICY_SET, &policy))
		bz_log("cannot set the policy of %s: %s", path, strerror(errno));
	else if (policy.flags & DRM_BRAZE_POLICY_EACH_CHILD)
		bz_log("each child of %s is a tenant: weight %u, %s", path, tenant->weight, quota);
	else
		bz_log("tenant %llu is %s: weight %u, %s", tenant->cgroup, path, tenant->weight,
		       quota);
}

/* Returns zero if there is no such cgroup. */
static uint64_t cgroup_id(const char *path)
{
	char folder[PATH_MAX];
	struct stat status;

	snprintf(folder, sizeof(folder), BZ_CGROUP_ROOT "%s", path);
	return stat(folder, &status) ? 0 : status.st_ino;
}

bool bz_tenants_apply(int node, struct bz_config *config, uint64_t gpu_bytes)
{
	bool changed = false;

	bz_vec_each(tenant, &config->tenants) {
		struct drm_braze_policy policy = tenant->policy;

		policy.owner = OWNER;
		policy.tenant.cgroup = cgroup_id(tenant->path);
		if (tenant->gpu_percent)
			policy.tenant.gpu_memory_bytes = gpu_bytes * tenant->gpu_percent / 100;
		if (!policy.tenant.cgroup && tenant->line && !tenant->is_missing)
			bz_log("%s:%d: there is no cgroup %s; its policy waits for it",
			       config->path, tenant->line, tenant->path);
		tenant->is_missing = !policy.tenant.cgroup;
		if (!memcmp(&policy, &tenant->applied, sizeof(policy)))
			continue;
		if (policy.tenant.cgroup)
			set_policy(node, tenant->path, policy);
		tenant->applied = policy;
		changed = true;
	}
	return changed;
}

static bool is_configured(const struct bz_config *config, uint64_t cgroup)
{
	bz_vec_each(tenant, &config->tenants)
		if (tenant->applied.tenant.cgroup == cgroup)
			return true;
	return false;
}

/* Start with a zeroed @policy. No cgroup has the id zero. */
static bool next_policy(int node, struct drm_braze_policy *policy)
{
	policy->tenant.cgroup++;
	return !drmIoctl(node, DRM_IOCTL_BRAZE_POLICY_GET, policy);
}

void bz_tenants_reconcile(int node, const struct bz_config *config, struct bz_children *children)
{
	for (struct drm_braze_policy policy = { 0 }; next_policy(node, &policy);) {
		struct drm_braze_tenant removal = { .cgroup = policy.tenant.cgroup };

		if (policy.owner == OWNER && !is_configured(config, removal.cgroup) &&
		    !drmIoctl(node, DRM_IOCTL_BRAZE_TENANT_SET, &removal))
			bz_log("cgroup %llu has no policy any more", removal.cgroup);
	}
	for (struct drm_braze_policy policy = { 0 }; next_policy(node, &policy);)
		bz_each_child(child, children)
			if (child->tenant.cgroup == policy.tenant.cgroup)
				child->tenant = policy.tenant;
}
