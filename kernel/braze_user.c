// SPDX-License-Identifier: GPL-2.0-only
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/uaccess.h>

#include <drm/drm_drv.h>

#include "braze_user.h"

#define MAX_STRIDE SZ_4K

int braze_array_check(struct braze_device *bdev, const char *name,
		      const struct drm_braze_array *array, size_t min_stride, u32 max_count)
{
	if (array->count > max_count)
		return braze_refuse(bdev, E2BIG, "%s: count %u", name, array->count);
	if (array->count && (array->stride < min_stride || array->stride > MAX_STRIDE))
		return braze_refuse(bdev, EINVAL, "%s: stride %u", name, array->stride);
	return 0;
}

int braze_array_get(const struct drm_braze_array *array, u32 index, void *element, size_t size)
{
	u64 address = array->pointer + (u64)index * array->stride;

	return copy_struct_from_user(element, size, u64_to_user_ptr(address), array->stride);
}

/* Fetches the argument of the ioctl @wanted, which a newer caller's @cmd may say is longer. */
int braze_ioctl_get(unsigned int cmd, unsigned int wanted, void *args, const void __user *from)
{
	if ((cmd ^ wanted) & ~IOCSIZE_MASK || _IOC_SIZE(cmd) < _IOC_SIZE(wanted))
		return -ENOTTY;
	return copy_struct_from_user(args, _IOC_SIZE(wanted), from, _IOC_SIZE(cmd));
}

int braze_fd_reserve(struct braze_new_fd *new, const char *name, const struct file_operations *fops)
{
	new->fd = get_unused_fd_flags(O_CLOEXEC);
	if (new->fd < 0)
		return new->fd;
	new->file = anon_inode_getfile(name, fops, NULL, O_RDWR);
	if (IS_ERR(new->file)) {
		put_unused_fd(new->fd);
		return PTR_ERR(new->file);
	}
	return 0;
}

void braze_fd_discard(struct braze_new_fd *new)
{
	fput(new->file);
	put_unused_fd(new->fd);
}

/* The file's release must put both @object and the device. */
void braze_fd_install(struct braze_new_fd *new, struct braze_device *bdev, void *object)
{
	drm_dev_get(&bdev->drm);
	new->file->private_data = object;
	fd_install(new->fd, new->file);
}
