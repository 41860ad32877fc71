// SPDX-License-Identifier: GPL-2.0-only
#include <linux/cgroup.h>
#include <linux/slab.h>

#include "braze_tenant.h"

/* Buffers are freed without the lock, so an unused tenant is polled. */
#define LINGER_POLL_NS NSEC_PER_SEC

static bool is_configured(const struct braze_tenant *tenant)
{
	return tenant && tenant->own.tenant.weight;
}

static bool covers_children(const struct braze_tenant *tenant)
{
	return tenant && tenant->own.flags & DRM_BRAZE_POLICY_EACH_CHILD;
}

static void apply_policy(struct braze_tenant *tenant)
{
	static const struct drm_braze_policy defaults = {
		.tenant.weight = DRM_BRAZE_WEIGHT_DEFAULT,
		.tenant.max_priority = DRM_BRAZE_PRIORITY_NORMAL,
	};
	struct braze_tenant *parent = xa_load(&tenant->bdev->tenants, tenant->parent);
	const struct drm_braze_policy *policy = &defaults;

	if (is_configured(tenant))
		policy = &tenant->own;
	else if (covers_children(parent))
		policy = &parent->own;
	tenant->policy.gpu_memory_bytes = policy->tenant.gpu_memory_bytes;
	tenant->policy.weight = policy->tenant.weight;
	tenant->policy.max_priority = policy->tenant.max_priority;
	tenant->host_memory_bytes = policy->host_memory_bytes;
	tenant->share.weight = policy->tenant.weight;
}

static void destroy(struct braze_tenant *tenant)
{
	struct braze_device *bdev = tenant->bdev;

	for (unsigned int engine = 0; engine < BRAZE_MAX_ENGINES; engine++) {
		struct braze_runqueue *rq = &bdev->slots[engine].runqueue;

		for (unsigned int i = 0; i < BRAZE_CLASSES; i++)
			braze_policy_remove(rq, &tenant->lanes[engine][i]);
	}
	xa_erase(&bdev->tenants, tenant->policy.cgroup);
	kvfree(tenant);
}

/* Counts the tenant, lets it linger or frees it, after a change in what keeps it. */
static void update_life(struct braze_tenant *tenant)
{
	bool in_use = tenant->clients || is_configured(tenant);
	struct braze_device *bdev = tenant->bdev;

	braze_count(bdev, BRAZE_COUNT_TENANTS, in_use - tenant->counted);
	tenant->counted = in_use;
	braze_deadline_disarm(bdev, &tenant->linger);
	if (in_use || bdev->unbound)
		return;
	if (bdev->now < tenant->forget_at)
		braze_deadline_arm(bdev, &tenant->linger, tenant->forget_at - bdev->now);
	else if (atomic64_read_acquire(&tenant->pinned_bytes))
		braze_deadline_arm(bdev, &tenant->linger, LINGER_POLL_NS);
	else
		destroy(tenant);
}

static void lingered(struct braze_deadline *deadline)
{
	update_life(container_of(deadline, struct braze_tenant, linger));
}

static struct braze_tenant *find_or_create(struct braze_device *bdev, u64 cgroup, u64 parent)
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

	tenant->bdev = bdev;
	tenant->policy.cgroup = cgroup;
	tenant->parent = parent;
	braze_deadline_init(&tenant->linger, lingered);
	apply_policy(tenant);
	for (unsigned int engine = 0; engine < BRAZE_MAX_ENGINES; engine++) {
		for (unsigned int i = 0; i < BRAZE_CLASSES; i++) {
			tenant->lanes[engine][i].share = &tenant->share;
			tenant->lanes[engine][i].class = i;
		}
	}
	return tenant;
}

static u64 parent_id(struct cgroup *cgroup)
{
	return cgroup->level ? cgroup_id(cgroup_parent(cgroup)) : 0;
}

/* The caller is in an RCU read-side critical section. */
static struct cgroup *cgroup_of_caller(struct braze_device *bdev)
{
	struct cgroup *own = task_dfl_cgroup(current), *child = NULL;

	for (struct cgroup *cgroup = own; cgroup; cgroup = cgroup_parent(cgroup)) {
		struct braze_tenant *tenant = xa_load(&bdev->tenants, cgroup_id(cgroup));

		if (is_configured(tenant))
			return child && covers_children(tenant) ? child : cgroup;
		child = cgroup;
	}
	return cgroup_ancestor(own, min_t(u32, own->level, braze_tenant_depth()));
}

/* Adds a client to the calling process's tenant. */
struct braze_tenant *braze_tenant_join(struct braze_device *bdev)
{
	struct braze_tenant *tenant;
	struct cgroup *cgroup;
	u64 id, parent;

	rcu_read_lock();
	cgroup = cgroup_of_caller(bdev);
	id = cgroup_id(cgroup);
	parent = parent_id(cgroup);
	rcu_read_unlock();

	tenant = find_or_create(bdev, id, parent);
	if (!tenant)
		return ERR_PTR(-ENOMEM);
	if (tenant->clients == BRAZE_MAX_CLIENTS)
		return ERR_PTR(braze_refuse(EMFILE, "the tenant has too many clients"));
	tenant->clients++;
	update_life(tenant);
	return tenant;
}

void braze_tenant_leave(struct braze_tenant *tenant)
{
	tenant->clients--;
	update_life(tenant);
}

/* An unbound device has no timer, so its tenants stay until it is freed. */
void braze_tenants_stop(struct braze_device *bdev)
{
	struct braze_tenant *tenant;
	unsigned long cgroup;

	xa_for_each(&bdev->tenants, cgroup, tenant)
		braze_deadline_disarm(bdev, &tenant->linger);
}

/* With the device's last reference. */
void braze_tenants_free(struct braze_device *bdev)
{
	struct braze_tenant *tenant;
	unsigned long cgroup;

	xa_for_each(&bdev->tenants, cgroup, tenant)
		kvfree(tenant);
	xa_destroy(&bdev->tenants);
}

u64 braze_tenant_memory_limit(struct braze_tenant *tenant)
{
	return tenant->host_memory_bytes ?: braze_tenant_memory_bytes();
}

/* The bytes keep the tenant alive, as a reference would. */
int braze_tenant_pin(struct braze_tenant *tenant, u64 bytes)
{
	if (atomic64_read(&tenant->pinned_bytes) + bytes > braze_tenant_memory_limit(tenant))
		return braze_refuse(ENOSPC, "the tenant has no room for %llu bytes", bytes);
	atomic64_add(bytes, &tenant->pinned_bytes);
	return 0;
}

/* It needs no lock. */
void braze_tenant_unpin(struct braze_tenant *tenant, u64 bytes)
{
	atomic64_sub_return_release(bytes, &tenant->pinned_bytes);
}

static void change_policy(struct braze_tenant *tenant, const struct drm_braze_policy *policy)
{
	struct braze_tenant *other;
	unsigned long cgroup;

	tenant->own = *policy;
	xa_for_each(&tenant->bdev->tenants, cgroup, other) {
		if (other == tenant || other->parent == tenant->policy.cgroup)
			apply_policy(other);
	}
	update_life(tenant);
}

/* The cgroup itself may be gone by now. The tenant's past goes with its policy. */
static int remove_policy(struct braze_device *bdev, const struct drm_braze_policy *args)
{
	struct braze_tenant *tenant;

	if (args->tenant.gpu_memory_bytes || args->tenant.max_priority || args->host_memory_bytes ||
	    args->flags || args->owner)
		return braze_refuse(EINVAL, "a policy without a weight");

	guard(braze)(bdev);
	tenant = xa_load(&bdev->tenants, args->tenant.cgroup);
	if (!is_configured(tenant))
		return braze_refuse(ENOENT, "cgroup %llu has no policy", args->tenant.cgroup);
	tenant->backoff = (struct braze_backoff){};
	tenant->forget_at = 0;
	change_policy(tenant, args);
	return 0;
}

int braze_policy_set_ioctl(struct braze_client *client, void *data)
{
	struct braze_device *bdev = client->bdev;
	struct drm_braze_policy *args = data;
	struct braze_tenant *tenant;
	struct cgroup *cgroup;
	u64 parent;

	if (!args->tenant.weight)
		return remove_policy(bdev, args);
	if (args->tenant.weight > DRM_BRAZE_WEIGHT_MAX)
		return braze_refuse(EINVAL, "weight %u", args->tenant.weight);
	if (!braze_priority_is_valid(args->tenant.max_priority))
		return braze_refuse(EINVAL, "max_priority %d", args->tenant.max_priority);
	if (args->flags & ~DRM_BRAZE_POLICY_EACH_CHILD)
		return braze_refuse(EINVAL, "flags %#x", args->flags);
	if (args->host_memory_bytes > BRAZE_MAX_MEMORY_BYTES)
		return braze_refuse(EINVAL, "host_memory_bytes %llu", args->host_memory_bytes);
	cgroup = cgroup_get_from_id(args->tenant.cgroup);
	if (IS_ERR_OR_NULL(cgroup))
		return braze_refuse(ENOENT, "cgroup %llu", args->tenant.cgroup);
	parent = parent_id(cgroup);
	cgroup_put(cgroup);

	guard(braze)(bdev);
	tenant = find_or_create(bdev, args->tenant.cgroup, parent);
	if (!tenant)
		return -ENOMEM;
	change_policy(tenant, args);
	return 0;
}

int braze_tenant_set_ioctl(struct braze_client *client, void *data)
{
	struct drm_braze_policy policy = { .tenant = *(struct drm_braze_tenant *)data };

	return braze_policy_set_ioctl(client, &policy);
}

int braze_policy_get_ioctl(struct braze_client *client, void *data)
{
	struct drm_braze_policy *args = data;
	unsigned long cgroup = args->tenant.cgroup;
	struct braze_tenant *tenant;

	guard(braze)(client->bdev);
	tenant = xa_find(&client->bdev->tenants, &cgroup, ULONG_MAX, XA_PRESENT);
	if (!tenant)
		return -ENOENT;
	*args = tenant->own;
	args->tenant = tenant->policy;
	args->host_memory_bytes = tenant->host_memory_bytes;
	return 0;
}
