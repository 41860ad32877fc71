/* SPDX-License-Identifier: GPL-2.0-only */
/* Tenants: the cgroups that shares of the GPUs belong to. */
#ifndef BRAZE_TENANT_H
#define BRAZE_TENANT_H

#include "braze_client.h"

/* A tenant's debt and back-off last this long after its last use of a GPU, even with no client. */
#define BRAZE_TENANT_MEMORY_NS (300 * NSEC_PER_SEC)

/**
 * struct braze_tenant - It exists while it has clients, a policy, buffers or a recent past.
 * @bdev: The device.
 * @own: The administrator's policy for this very cgroup. The weight is zero if there is none.
 * @parent: The id of the cgroup above, whose policy may be for each child.
 * @policy: In force: its own, its parent's or the defaults.
 * @host_memory_bytes: In force likewise; zero for the module's parameter.
 * @counted: It has clients or a policy, so sysfs counts it.
 * @clients: That belong to it.
 * @buffers: That they hold, one for each holder. No cgroup is charged for holding one.
 * @pinned_bytes: Of the buffers that they made and that still exist. It falls without the lock.
 * @backoff: The latest of any of its clients. A new client starts with it.
 * @forget_at: When its past no longer matters.
 * @linger: For the next look at whether an unused tenant can go.
 * @share: Its account with the scheduler.
 * @overruns: By engine index, its slices that have passed the limit and not ended.
 * @lanes: By engine index and class.
 */
struct braze_tenant {
	struct braze_device *bdev;
	struct drm_braze_policy own;
	u64 parent;
	struct drm_braze_tenant policy;
	u64 host_memory_bytes;
	bool counted;
	unsigned int clients;
	unsigned int buffers;
	atomic64_t pinned_bytes;
	struct braze_backoff backoff;
	u64 forget_at;
	struct braze_deadline linger;
	struct braze_share share;
	unsigned int overruns[BRAZE_MAX_ENGINES];
	struct braze_lane lanes[BRAZE_MAX_ENGINES][BRAZE_CLASSES];
};

static inline bool braze_priority_is_valid(s32 priority)
{
	return priority >= DRM_BRAZE_PRIORITY_LOW && priority <= DRM_BRAZE_PRIORITY_HIGH;
}

/* Keeps the tenant's present state, so that restarting its clients does not clear it. */
static inline void braze_tenant_remember(struct braze_tenant *tenant)
{
	tenant->forget_at = tenant->bdev->now + BRAZE_TENANT_MEMORY_NS;
}

struct braze_tenant *braze_tenant_join(struct braze_device *bdev);
void braze_tenant_leave(struct braze_tenant *tenant);
void braze_tenants_stop(struct braze_device *bdev);
void braze_tenants_free(struct braze_device *bdev);

u64 braze_tenant_memory_limit(struct braze_tenant *tenant);
int braze_tenant_pin(struct braze_tenant *tenant, u64 bytes);
void braze_tenant_unpin(struct braze_tenant *tenant, u64 bytes);

int braze_tenant_set_ioctl(struct braze_client *client, void *data);
int braze_policy_set_ioctl(struct braze_client *client, void *data);
int braze_policy_get_ioctl(struct braze_client *client, void *data);

#endif
