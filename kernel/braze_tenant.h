/* SPDX-License-Identifier: GPL-2.0-only */
/* Tenants: the cgroups that shares of the GPUs belong to. */
#ifndef BRAZE_TENANT_H
#define BRAZE_TENANT_H

#include "braze_device.h"

/**
 * struct braze_tenant - It exists while it has clients or a policy.
 * @policy: The administrator's, or the defaults.
 * @configured: The former.
 * @clients: That belong to it.
 * @buffers: That they hold, one for each holder. No cgroup is charged for holding one.
 * @share: Its account with the scheduler.
 * @lanes: By engine index and class.
 */
struct braze_tenant {
	struct drm_braze_tenant policy;
	bool configured;
	unsigned int clients;
	unsigned int buffers;
	struct braze_share share;
	struct braze_lane lanes[BRAZE_MAX_ENGINES][BRAZE_CLASSES];
};

static inline bool braze_priority_is_valid(s32 priority)
{
	return priority >= DRM_BRAZE_PRIORITY_LOW && priority <= DRM_BRAZE_PRIORITY_HIGH;
}

struct braze_tenant *braze_tenant_join(struct braze_device *bdev);
void braze_tenant_leave(struct braze_device *bdev, struct braze_tenant *tenant);
void braze_tenants_free(struct braze_device *bdev);

int braze_tenant_set_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
