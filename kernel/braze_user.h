/* SPDX-License-Identifier: GPL-2.0-only */
/* Crossing to and from user space. None of this may be called under the device's lock. */
#ifndef BRAZE_USER_H
#define BRAZE_USER_H

#include <linux/fs.h>
#include <linux/uaccess.h>

#include "braze_device.h"

int braze_array_check(const char *name, const struct drm_braze_array *array, size_t min_stride,
		      u32 max_count);
bool braze_is_padded_text(const char *text, size_t size);

/* Inline, for a copy of constant size is spared the run-time checks of a hardened kernel. */
static __always_inline int braze_struct_get(void *to, size_t size, const void __user *from,
					    size_t user_size)
{
	if (likely(user_size == size))
		return copy_from_user(to, from, size) ? -EFAULT : 0;
	return copy_struct_from_user(to, size, from, user_size);
}

static __always_inline int braze_array_get(const struct drm_braze_array *array, u32 index,
					   void *element, size_t size)
{
	u64 address = array->pointer + (u64)index * array->stride;

	return braze_struct_get(element, size, u64_to_user_ptr(address), array->stride);
}

/* Fetches the argument of the ioctl @wanted, which a newer caller's @cmd may say is longer. */
static __always_inline int braze_ioctl_get(unsigned int cmd, unsigned int wanted, void *args,
					   const void __user *from)
{
	if ((cmd ^ wanted) & ~IOCSIZE_MASK || _IOC_SIZE(cmd) < _IOC_SIZE(wanted))
		return -ENOTTY;
	return braze_struct_get(args, _IOC_SIZE(wanted), from, _IOC_SIZE(cmd));
}

/* An fd that user space cannot see yet. Its file's private_data is NULL until then. */
struct braze_new_fd {
	int fd;
	struct file *file;
};

int braze_fd_reserve(struct braze_new_fd *new, const char *name,
		     const struct file_operations *fops);
void braze_fd_discard(struct braze_new_fd *new);
void braze_fd_install(struct braze_new_fd *new, struct braze_device *bdev, void *object);

#endif
