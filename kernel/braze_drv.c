// SPDX-License-Identifier: GPL-2.0-only
/*
 * An accel node that schedules command buffers onto engines in user space. There is no hardware to
 * find, so the module brings its own platform device.
 */
#include <linux/module.h>
#include <linux/platform_device.h>

#include <drm/drm_accel.h>
#include <drm/drm_drv.h>
#include <drm/drm_ioctl.h>

#include "braze_engine.h"
#include "braze_query.h"
#include "braze_queue.h"
#include "braze_tenant.h"
#include "braze_worker.h"

#define CREATE_TRACE_POINTS
#include "braze_trace.h"

#define DRIVER_NAME "braze"
#define DRIVER_DESC "Scheduler of tensor command buffers"

static const struct drm_ioctl_desc braze_ioctls[] = {
	DRM_IOCTL_DEF_DRV(BRAZE_QUERY, braze_query_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_BUFFER_CREATE, braze_buffer_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_BUFFER_SEAL, braze_buffer_seal_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_BUFFER_INFO, braze_buffer_info_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_QUEUE_CREATE, braze_queue_create_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_QUEUE_DESTROY, braze_queue_destroy_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_QUEUE_ACKNOWLEDGE, braze_queue_acknowledge_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_SUBMIT, braze_submit_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_WAIT, braze_wait_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_WORKER_OPEN, braze_worker_open_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_SHUTDOWN, braze_shutdown_ioctl, 0),
	DRM_IOCTL_DEF_DRV(BRAZE_ENGINE_REGISTER, braze_engine_register_ioctl, DRM_ROOT_ONLY),
	DRM_IOCTL_DEF_DRV(BRAZE_TENANT_SET, braze_tenant_set_ioctl, DRM_ROOT_ONLY),
};

/*
 * DRM keeps its legacy calls from render nodes, but not from accel nodes. Some need no permission,
 * and follow a pointer to a master that only primary nodes have. Like DRM, this goes by the number.
 */
static bool is_offered(unsigned int cmd)
{
	switch (DRM_IOCTL_NR(cmd)) {
	case DRM_IOCTL_NR(DRM_IOCTL_VERSION):
	case DRM_IOCTL_NR(DRM_IOCTL_GET_CAP):
	case DRM_IOCTL_NR(DRM_IOCTL_GEM_CLOSE):
	case DRM_IOCTL_NR(DRM_IOCTL_PRIME_HANDLE_TO_FD):
	case DRM_IOCTL_NR(DRM_IOCTL_PRIME_FD_TO_HANDLE):
	case DRM_COMMAND_BASE ... DRM_COMMAND_END - 1:
		return true;
	default:
		return false;
	}
}

static long braze_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return is_offered(cmd) ? drm_ioctl(file, cmd, arg) : -ENOTTY;
}

#ifdef CONFIG_COMPAT
static long braze_compat_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return is_offered(cmd) ? drm_compat_ioctl(file, cmd, arg) : -ENOTTY;
}
#endif

static const struct file_operations braze_fops = {
	.owner = THIS_MODULE,
	.open = accel_open,
	.release = drm_release,
	.unlocked_ioctl = braze_ioctl,
#ifdef CONFIG_COMPAT
	.compat_ioctl = braze_compat_ioctl,
#endif
	.mmap = drm_gem_mmap,
	.llseek = noop_llseek,
	.show_fdinfo = drm_show_fdinfo,
	.fop_flags = FOP_UNSIGNED_OFFSET,
};

static const struct drm_driver braze_drm_driver = {
	.driver_features = DRIVER_COMPUTE_ACCEL | DRIVER_GEM,
	.open = braze_client_open,
	.postclose = braze_client_close,
	.show_fdinfo = braze_client_show_fdinfo,
	.ioctls = braze_ioctls,
	.num_ioctls = ARRAY_SIZE(braze_ioctls),
	.fops = &braze_fops,
	.name = DRIVER_NAME,
	.desc = DRIVER_DESC,
	.major = 1,
	.minor = DRM_BRAZE_VERSION,
};

static int braze_probe(struct platform_device *pdev)
{
	struct braze_device *bdev;
	int err;

	bdev = devm_drm_dev_alloc(&pdev->dev, &braze_drm_driver, struct braze_device, drm);
	if (IS_ERR(bdev))
		return PTR_ERR(bdev);
	err = braze_device_init(bdev);
	if (err)
		return err;
	platform_set_drvdata(pdev, bdev);
	return drm_dev_register(&bdev->drm, 0);
}

static void braze_remove(struct platform_device *pdev)
{
	struct braze_device *bdev = platform_get_drvdata(pdev);

	drm_dev_unplug(&bdev->drm);
	braze_device_stop(bdev);
}

static struct platform_driver braze_platform_driver = {
	.probe = braze_probe,
	.remove = braze_remove,
	.driver.name = DRIVER_NAME,
	.driver.dev_groups = braze_groups,
};

static struct platform_device *braze_platform_device;

static int __init braze_init(void)
{
	int err = platform_driver_register(&braze_platform_driver);

	if (err)
		return err;
	braze_platform_device =
		platform_device_register_simple(DRIVER_NAME, PLATFORM_DEVID_NONE, NULL, 0);
	err = PTR_ERR_OR_ZERO(braze_platform_device);
	if (err)
		platform_driver_unregister(&braze_platform_driver);
	return err;
}
module_init(braze_init);

static void __exit braze_exit(void)
{
	platform_device_unregister(braze_platform_device);
	platform_driver_unregister(&braze_platform_driver);
}
module_exit(braze_exit);

MODULE_DESCRIPTION(DRIVER_DESC);
MODULE_LICENSE("GPL");
