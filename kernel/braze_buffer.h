/* SPDX-License-Identifier: GPL-2.0-only */
/* Buffers: GEM objects whose shmem pages are all allocated, and charged, at creation. */
#ifndef BRAZE_BUFFER_H
#define BRAZE_BUFFER_H

#include <drm/drm_gem.h>

#include "braze_device.h"

/**
 * struct braze_buffer - Only @damage, @home and @home_link ever change.
 * @base: Counts references without the device's lock. Drop none under it.
 * @id: Never used again.
 * @size: As asked for; the base's is whole pages.
 * @flags: DRM_BRAZE_BUFFER_RESIDENT or _SEALED.
 * @damage: DRM_BRAZE_BUFFER_LOST and _POISONED.
 * @pages: All of them.
 * @home: The worker that a resident buffer lives in, once it has been used.
 * @home_link: In that worker's list.
 */
struct braze_buffer {
	struct drm_gem_object base;
	u64 id;
	u64 size;
	u32 flags;
	u32 damage;
	struct page **pages;
	struct braze_worker *home;
	struct list_head home_link;
};

static inline struct braze_buffer *to_braze_buffer(struct drm_gem_object *object)
{
	return container_of(object, struct braze_buffer, base);
}

struct braze_buffer *braze_buffer_lookup(struct drm_file *file, u32 handle);
vm_fault_t braze_buffer_fault(struct vm_fault *vmf);

int braze_buffer_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int braze_buffer_seal_ioctl(struct drm_device *drm, void *data, struct drm_file *file);
int braze_buffer_info_ioctl(struct drm_device *drm, void *data, struct drm_file *file);

#endif
