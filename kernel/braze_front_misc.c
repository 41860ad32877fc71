// SPDX-License-Identifier: GPL-2.0-only
/* The node as a misc device. It takes the path that accel would give it, so no program changes. */
#include <linux/device.h>
#include <linux/miscdevice.h>

#include "braze_node.h"

struct misc_front {
	struct miscdevice misc;
	struct braze_device *bdev;
};

struct braze_client *braze_front_client(struct file *file)
{
	return file->private_data;
}

/* misc_deregister() waits for this, so the front is still there. */
static int open_client(struct inode *inode, struct file *file)
{
	struct misc_front *front = container_of(file->private_data, struct misc_front, misc);

	file->private_data = braze_client_open(front->bdev, 0);
	return PTR_ERR_OR_ZERO(file->private_data);
}

static int close_client(struct inode *inode, struct file *file)
{
	braze_client_close(file->private_data);
	return 0;
}

static const struct file_operations braze_misc_fops = {
	BRAZE_NODE_FOPS,
	.open = open_client,
	.release = close_client,
};

static void deregister(void *misc)
{
	misc_deregister(misc);
}

int braze_front_register(struct braze_device *bdev, struct device *parent)
{
	struct misc_front *front = devm_kzalloc(parent, sizeof(*front), GFP_KERNEL);

	if (!front)
		return -ENOMEM;
	front->bdev = bdev;
	front->misc.minor = MISC_DYNAMIC_MINOR;
	front->misc.name = BRAZE_NAME;
	front->misc.nodename = "accel/accel0";
	front->misc.fops = &braze_misc_fops;
	front->misc.parent = parent;
	return misc_register(&front->misc) ?:
		       devm_add_action_or_reset(parent, deregister, &front->misc);
}
