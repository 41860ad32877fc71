/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The node. Its calls are the same on every kernel. Only the front that registers it differs: DRM
 * accel where the kernel has that, and a misc device elsewhere. Kbuild links one of the two.
 */
#ifndef BRAZE_NODE_H
#define BRAZE_NODE_H

#include <linux/fs.h>
#include <linux/module.h>

#include "braze_client.h"

/* Each front defines these. The node lasts until @parent is unbound. */
int braze_front_register(struct braze_device *bdev, struct device *parent);
struct braze_client *braze_front_client(struct file *file);

long braze_node_ioctl(struct file *file, unsigned int cmd, unsigned long arg);
int braze_node_mmap(struct file *file, struct vm_area_struct *vma);
void braze_node_show_fdinfo(struct seq_file *m, struct file *file);

/* A front adds open and release. */
/* clang-format off */
#define BRAZE_NODE_FOPS				\
	.owner = THIS_MODULE,			\
	.unlocked_ioctl = braze_node_ioctl,	\
	.compat_ioctl = compat_ptr_ioctl,	\
	.mmap = braze_node_mmap,		\
	.llseek = noop_llseek,			\
	.show_fdinfo = braze_node_show_fdinfo
/* clang-format on */

#endif
