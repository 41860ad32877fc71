// SPDX-License-Identifier: GPL-2.0-only
#include <linux/anon_inodes.h>
#include <linux/ctype.h>
#include <linux/file.h>

#include "braze_user.h"

#define MAX_STRIDE SZ_4K

int braze_array_check(const char *name, const struct drm_braze_array *array, size_t min_stride,
		      u32 max_count)
{
	if (array->count > max_count)
		return braze_refuse(E2BIG, "%s: count %u", name, array->count);
	if (array->count && (array->stride < min_stride || array->stride > MAX_STRIDE))
		return braze_refuse(EINVAL, "%s: stride %u", name, array->stride);
	return 0;
}

/* Returns whether @text is printable ASCII, followed by one zero or more. */
bool braze_is_padded_text(const char *text, size_t size)
{
	size_t length = 0;

	while (length < size && isascii(text[length]) && isprint(text[length]))
		length++;
	return length < size && !memchr_inv(text + length, 0, size - length);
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
	braze_device_get(bdev);
	new->file->private_data = object;
	fd_install(new->fd, new->file);
}
