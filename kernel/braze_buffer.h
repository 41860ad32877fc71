/* SPDX-License-Identifier: GPL-2.0-only */
/* Buffers: shmem files whose pages are all allocated, and charged, at creation. */
#ifndef BRAZE_BUFFER_H
#define BRAZE_BUFFER_H

#include "braze_client.h"

/* A node's mmap() offset is a handle times this many pages, which a 32-bit caller can express. */
#define BRAZE_PAGES_PER_HANDLE SZ_64K

/**
 * struct braze_buffer - Only @holders, @damage, @home and @home_link ever change.
 * @ref: Needs no lock. Drop none under it.
 * @bdev: A reference to the device.
 * @tenant: Its creator's, which it counts against for as long as it has pages.
 * @id: Never used again.
 * @size: As asked for.
 * @flags: DRM_BRAZE_BUFFER_RESIDENT or _SEALED.
 * @holders: Clients that hold it, and dma-bufs of it. Needs no lock.
 * @damage: DRM_BRAZE_BUFFER_LOST and _POISONED.
 * @shmem: The file that owns the pages.
 * @pages: All of them.
 * @home: The worker that a resident buffer lives in, once it has been used.
 * @home_link: In that worker's list.
 */
struct braze_buffer {
	struct kref ref;
	struct braze_device *bdev;
	struct braze_tenant *tenant;
	u64 id;
	u64 size;
	u32 flags;
	atomic_t holders;
	u32 damage;
	struct file *shmem;
	struct page **pages;
	struct braze_worker *home;
	struct list_head home_link;
};

static inline u64 braze_buffer_bytes(const struct braze_buffer *buffer)
{
	return PAGE_ALIGN(buffer->size);
}

static inline void braze_buffer_get(struct braze_buffer *buffer)
{
	kref_get(&buffer->ref);
}

void braze_buffer_put(struct braze_buffer *buffer);
struct braze_buffer *braze_buffer_lookup(struct braze_client *client, u32 handle);

int braze_buffer_mmap(struct braze_buffer *buffer, struct vm_area_struct *vma);
vm_fault_t braze_buffer_fault(struct vm_fault *vmf);
void braze_buffer_vm_open(struct vm_area_struct *vma);
void braze_buffer_vm_close(struct vm_area_struct *vma);

int braze_buffer_create_ioctl(struct braze_client *client, void *data);
int braze_buffer_seal_ioctl(struct braze_client *client, void *data);
int braze_buffer_info_ioctl(struct braze_client *client, void *data);

#endif
