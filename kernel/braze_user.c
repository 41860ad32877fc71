// SPDX-License-Identifier: GPL-2.0-only
#include <linux/anon_inodes.h>
#include <linux/file.h>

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

int braze_fd_reserve(struct braze_new_fd *new, const char *name, const struct file_operations *fops,
		     enum braze_inode inode)
{
	new->fd = get_unused_fd_flags(O_CLOEXEC);
	if (new->fd < 0)
		return new->fd;
	if (inode == BRAZE_INODE_OWN)
		new->file = anon_inode_create_getfile(name, fops, NULL, O_RDWR, NULL);
	else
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
