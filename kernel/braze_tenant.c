// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cgroup.h>
#include <linux/slab.h>

#include "braze_tenant.h"

/* NULL for the defaults. */
static void set_policy(struct braze_tenant *tenant, const struct drm_braze_tenant *policy)
{
	struct drm_braze_tenant defaults = {
		.cgroup = tenant->policy.cgroup,
		.weight = DRM_BRAZE_WEIGHT_DEFAULT,
		.max_priority = DRM_BRAZE_PRIORITY_NORMAL,
	};

	tenant->configured = policy;
	tenant->policy = policy ? *policy : defaults;
	tenant->share.weight = tenant->policy.weight;
}

static struct braze_tenant *find_or_create(struct braze_device *bdev, u64 cgroup)
{
	struct braze_tenant *tenant = xa_load(&bdev->tenants, cgroup);

	if (tenant)
		return tenant;
	tenant = kvzalloc(sizeof(*tenant), GFP_KERNEL | __GFP_NOWARN);
	if (!tenant)
		return NULL;
	if (xa_insert(&bdev->tenants, cgroup, tenant, GFP_KERNEL)) {
		kvfree(tenant);
		return NULL;
	}

	tenant->policy.cgroup = cgroup;
	set_policy(tenant, NULL);
	for (unsigned int engine = 0; engine < BRAZE_MAX_ENGINES; engine++) {
		for (unsigned int i = 0; i < BRAZE_CLASSES; i++) {
			tenant->lanes[engine][i].share = &tenant->share;
			tenant->lanes[engine][i].class = i;
		}
	}
	braze_count(bdev, BRAZE_COUNT_TENANTS, 1);
	return tenant;
}

static void free_if_unused(struct braze_device *bdev, struct braze_tenant *tenant)
{
	if (tenant->clients || tenant->configured)
		return;
	for (unsigned int engine = 0; engine < BRAZE_MAX_ENGINES; engine++) {
		struct braze_runqueue *rq = &bdev->slots[engine].runqueue;

		for (unsigned int i = 0; i < BRAZE_CLASSES; i++)
			braze_policy_remove(rq, &tenant->lanes[engine][i]);
	}
	xa_erase(&bdev->tenants, tenant->policy.cgroup);
	braze_count(bdev, BRAZE_COUNT_TENANTS, -1);
	kvfree(tenant);
}

static u64 cgroup_of_caller(struct braze_device *bdev)
{
	struct cgroup *own;

	guard(rcu)();
	own = task_dfl_cgroup(current);
	for (struct cgroup *cgroup = own; cgroup; cgroup = cgroup_parent(cgroup)) {
		struct braze_tenant *tenant = xa_load(&bdev->tenants, cgroup_id(cgroup));

		if (tenant && tenant->configured)
			return cgroup_id(cgroup);
	}
	return cgroup_id(cgroup_ancestor(own, min_t(u32, own->level, braze_tenant_depth())));
}

/* Adds a client to the calling process's tenant. */
struct braze_tenant *braze_tenant_join(struct braze_device *bdev)
{
	struct braze_tenant *tenant = find_or_create(bdev, cgroup_of_caller(bdev));

	if (!tenant)
		return ERR_PTR(-ENOMEM);
	if (tenant->clients == BRAZE_MAX_CLIENTS)
		return ERR_PTR(braze_refuse(bdev, EMFILE, "the tenant has too many clients"));
	tenant->clients++;
	return tenant;
}

void braze_tenant_leave(struct braze_device *bdev, struct braze_tenant *tenant)
{
	tenant->clients--;
	free_if_unused(bdev, tenant);
}

/* With the device's last reference, when only policies keep any. */
void braze_tenants_free(struct braze_device *bdev)
{
	struct braze_tenant *tenant;
	unsigned long cgroup;

	xa_for_each(&bdev->tenants, cgroup, tenant)
		kvfree(tenant);
	xa_destroy(&bdev->tenants);
}

/* The cgroup itself may be gone by now. */
static int remove_policy(struct braze_device *bdev, const struct drm_braze_tenant *args)
{
	struct braze_tenant *tenant;

	if (args->gpu_memory_bytes || args->max_priority)
		return braze_refuse(bdev, EINVAL, "a policy without a weight");

	guard(braze)(bdev);
	tenant = xa_load(&bdev->tenants, args->cgroup);
	if (!tenant || !tenant->configured)
		return braze_refuse(bdev, ENOENT, "cgroup %llu has no policy", args->cgroup);
	set_policy(tenant, NULL);
	free_if_unused(bdev, tenant);
	return 0;
}

int braze_tenant_set_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct braze_device *bdev = to_braze_device(drm);
	struct drm_braze_tenant *args = data;
	struct braze_tenant *tenant;
	struct cgroup *cgroup;

	if (!args->weight)
		return remove_policy(bdev, args);
	if (args->weight > DRM_BRAZE_WEIGHT_MAX)
		return braze_refuse(bdev, EINVAL, "weight %u", args->weight);
	if (!braze_priority_is_valid(args->max_priority))
		return braze_refuse(bdev, EINVAL, "max_priority %d", args->max_priority);
	cgroup = cgroup_get_from_id(args->cgroup);
	if (IS_ERR(cgroup))
		return braze_refuse(bdev, ENOENT, "cgroup %llu", args->cgroup);
	cgroup_put(cgroup);

	guard(braze)(bdev);
	tenant = find_or_create(bdev, args->cgroup);
	if (!tenant)
		return -ENOMEM;
	set_policy(tenant, args);
	return 0;
}
