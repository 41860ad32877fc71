// SPDX-License-Identifier: GPL-2.0-only
/*
 * A device node that schedules command buffers onto engines in user space. There is no hardware to
 * find, so the module brings its own platform device.
 */
#include <linux/module.h>
#include <linux/platform_device.h>

#include "braze_node.h"

#define CREATE_TRACE_POINTS
#include "braze_trace.h"

static void stop_device(void *bdev)
{
	braze_device_stop(bdev);
	braze_device_put(bdev);
}

/* Unbinding undoes the steps in reverse, so the node goes before the device stops. */
static int braze_probe(struct platform_device *pdev)
{
	struct braze_device *bdev = braze_device_create();

	if (!bdev)
		return -ENOMEM;
	platform_set_drvdata(pdev, bdev);
	return devm_add_action_or_reset(&pdev->dev, stop_device, bdev) ?:
		       braze_front_register(bdev, &pdev->dev);
}

static struct platform_driver braze_platform_driver = {
	.probe = braze_probe,
	.driver.name = BRAZE_NAME,
	.driver.dev_groups = braze_groups,
};

static struct platform_device *braze_platform_device;

static int __init braze_init(void)
{
	int err = platform_driver_register(&braze_platform_driver);

	if (err)
		return err;
	braze_platform_device =
		platform_device_register_simple(BRAZE_NAME, PLATFORM_DEVID_NONE, NULL, 0);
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

MODULE_DESCRIPTION(BRAZE_DESCRIPTION);
MODULE_LICENSE("GPL");
