/* SPDX-License-Identifier: GPL-2.0-only */
/* Crossing to and from user space. None of this may be called under the device's lock. */
#ifndef BRAZE_USER_H
#define BRAZE_USER_H

#include <linux/fs.h>

#include "braze_device.h"

int braze_array_check(struct braze_device *bdev, const char *name,
		      const struct drm_braze_array *array, size_t min_stride, u32 max_count);
int braze_array_get(const struct drm_braze_array *array, u32 index, void *element, size_t size);

int braze_ioctl_get(unsigned int cmd, unsigned int wanted, void *args, const void __user *from);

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
