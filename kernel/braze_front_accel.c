// SPDX-License-Identifier: GPL-2.0-only
/* The node as a DRM accel device. DRM numbers it and opens it, and sees none of its ioctls. */
#include <linux/device.h>

#include <drm/drm_accel.h>
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_managed.h>

#include "braze_node.h"

struct accel_front {
	struct drm_device drm;
	struct braze_device *bdev;
};

struct braze_client *braze_front_client(struct file *file)
{
	return ((struct drm_file *)file->private_data)->driver_priv;
}

/* Monitors expect an id to be unique among the clients of all DRM drivers. */
static u64 id_from_drm(struct drm_file *file)
{
#ifdef HAVE_DRM_CLIENT_ID
	return file->client_id;
#else
	return 0;
#endif
}

static int open_client(struct drm_device *drm, struct drm_file *file)
{
	struct accel_front *front = container_of(drm, struct accel_front, drm);

	file->driver_priv = braze_client_open(front->bdev, id_from_drm(file));
	return PTR_ERR_OR_ZERO(file->driver_priv);
}

static void close_client(struct drm_device *drm, struct drm_file *file)
{
	braze_client_close(file->driver_priv);
}

static const struct file_operations braze_accel_fops = {
	BRAZE_NODE_FOPS,
	.open = accel_open,
	.release = drm_release,
#ifdef FOP_UNSIGNED_OFFSET
	.fop_flags = FOP_UNSIGNED_OFFSET,
#endif
};

static const struct drm_driver braze_accel_driver = {
	.driver_features = DRIVER_COMPUTE_ACCEL,
	.open = open_client,
	.postclose = close_client,
	.fops = &braze_accel_fops,
	.name = BRAZE_NAME,
	.desc = BRAZE_DESCRIPTION,
};

static void put_braze_device(struct drm_device *drm, void *bdev)
{
	braze_device_put(bdev);
}

static void unplug(void *drm)
{
	drm_dev_unplug(drm);
}

int braze_front_register(struct braze_device *bdev, struct device *parent)
{
	struct accel_front *front;
	int err;

	front = devm_drm_dev_alloc(parent, &braze_accel_driver, struct accel_front, drm);
	if (IS_ERR(front))
		return PTR_ERR(front);
	front->bdev = bdev;
	braze_device_get(bdev);
	err = drmm_add_action_or_reset(&front->drm, put_braze_device, bdev);
	if (!err)
		err = drm_dev_register(&front->drm, 0);
	return err ?: devm_add_action_or_reset(parent, unplug, &front->drm);
}
