// SPDX-License-Identifier: GPL-2.0-only
/*
 * The shmem helper would map pages by PFN, which O_DIRECT and a GPU's host registration cannot pin,
 * and charge them to whoever maps them first. Mapping the shmem file itself would let any client
 * punch holes in it. So the pages are taken at creation and handed out by a fault handler.
 */
#include <linux/highmem.h>
#include <linux/pagemap.h>
#include <linux/shmem_fs.h>
#include <linux/uaccess.h>

#include <drm/drm_prime.h>

#include "braze_buffer.h"
#include "braze_client.h"
#include "braze_holding.h"

vm_fault_t braze_buffer_fault(struct vm_fault *vmf)
{
	struct drm_gem_object *object = vmf->vma->vm_private_data;
	pgoff_t index = vmf->pgoff - drm_vma_node_start(&object->vma_node);

	if (index >= object->size >> PAGE_SHIFT)
		return VM_FAULT_SIGBUS;
	vmf->page = to_braze_buffer(object)->pages[index];
	get_page(vmf->page);
	return 0;
}

static const struct vm_operations_struct braze_buffer_vm_ops = {
	.fault = braze_buffer_fault,
	.open = drm_gem_vm_open,
	.close = drm_gem_vm_close,
};

/* Every mapping comes through here: of the node, of a dma-buf and of a worker fd. */
static int braze_buffer_mmap(struct drm_gem_object *object, struct vm_area_struct *vma)
{
	struct braze_device *bdev = to_braze_device(object->dev);

	if (!(vma->vm_flags & VM_MAYSHARE))
		return braze_refuse(bdev, EINVAL, "a private mapping");
	if (to_braze_buffer(object)->flags & DRM_BRAZE_BUFFER_SEALED) {
		if (vma->vm_flags & VM_WRITE)
			return braze_refuse(bdev, EPERM, "a writable mapping of a sealed buffer");
		vm_flags_clear(vma, VM_MAYWRITE);
	}
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	return 0;
}

static int braze_buffer_open(struct drm_gem_object *object, struct drm_file *file)
{
	guard(braze)(to_braze_device(object->dev));
	return braze_holding_open(file->driver_priv, to_braze_buffer(object));
}

static void braze_buffer_close(struct drm_gem_object *object, struct drm_file *file)
{
	struct braze_client *client = file->driver_priv;

	guard(braze)(client->bdev);
	braze_holding_put(client, braze_holding_find(client, to_braze_buffer(object)->id));
}

static struct dma_buf *braze_buffer_export(struct drm_gem_object *object, int flags)
{
	struct braze_device *bdev = to_braze_device(object->dev);

	if (to_braze_buffer(object)->flags & DRM_BRAZE_BUFFER_RESIDENT)
		return ERR_PTR(braze_refuse(bdev, EINVAL, "a resident buffer cannot be shared"));
	return drm_gem_prime_export(object, flags);
}

static enum drm_gem_object_status braze_buffer_status(struct drm_gem_object *object)
{
	return DRM_GEM_OBJECT_RESIDENT;
}

static void braze_buffer_free(struct drm_gem_object *object)
{
	struct braze_buffer *buffer = to_braze_buffer(object);
	struct braze_device *bdev = to_braze_device(object->dev);

	if (buffer->pages)
		drm_gem_put_pages(object, buffer->pages, false, false);
	drm_gem_object_release(object);
	kfree(buffer);
	braze_count(bdev, BRAZE_COUNT_BUFFERS, -1);
}

static const struct drm_gem_object_funcs braze_buffer_funcs = {
	.free = braze_buffer_free,
	.open = braze_buffer_open,
	.close = braze_buffer_close,
	.export = braze_buffer_export,
	.mmap = braze_buffer_mmap,
	.status = braze_buffer_status,
	.vm_ops = &braze_buffer_vm_ops,
};

static struct braze_buffer *allocate(struct braze_device *bdev, u64 size, u32 flags)
{
	struct braze_buffer *buffer = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);

	if (!buffer)
		return ERR_PTR(-ENOMEM);
	buffer->base.funcs = &braze_buffer_funcs;
	buffer->id = atomic64_inc_return(&bdev->last_id);
	buffer->size = size;
	buffer->flags = flags;
	INIT_LIST_HEAD(&buffer->home_link);

	/* shmem says ENOSPC for want of an inode, which here would mean the client's limits. */
	if (drm_gem_object_init(&bdev->drm, &buffer->base, PAGE_ALIGN(size))) {
		drm_gem_private_object_fini(&buffer->base);
		kfree(buffer);
		return ERR_PTR(-ENOMEM);
	}
	braze_count(bdev, BRAZE_COUNT_BUFFERS, 1);
	return buffer;
}

/*
 * drm_gem_get_pages() would charge no cgroup for the array, warn if it is very long, and ignore a
 * kill. On failure, freeing the buffer puts the pages that were taken.
 */
static int populate(struct braze_buffer *buffer)
{
	/* A full cgroup is an error, not an OOM kill. */
	const gfp_t may_fail = __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	struct address_space *mapping = buffer->base.filp->f_mapping;
	pgoff_t count = buffer->base.size >> PAGE_SHIFT;

	buffer->pages = kvcalloc(count, sizeof(*buffer->pages), GFP_KERNEL_ACCOUNT | may_fail);
	if (!buffer->pages)
		return -ENOMEM;

	/* Not movable, since they stay referenced. */
	mapping_set_gfp_mask(mapping, GFP_HIGHUSER | may_fail);
	mapping_set_unevictable(mapping);
	for (pgoff_t i = 0; i < count;) {
		struct folio *folio = shmem_read_folio(mapping, i);

		if (IS_ERR(folio))
			return -ENOMEM;
		for (; i < min(count, folio_next_index(folio)); i++)
			buffer->pages[i] = folio_file_page(folio, i);
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return drm_gem_create_mmap_offset(&buffer->base) ? -ENOMEM : 0;
}

static int fill(struct braze_buffer *buffer, const char __user *data)
{
	for (u64 done = 0; done < buffer->size; done += PAGE_SIZE) {
		void *page = kmap_local_page(buffer->pages[done >> PAGE_SHIFT]);
		size_t left =
			copy_from_user(page, data + done, umin(buffer->size - done, PAGE_SIZE));

		kunmap_local(page);
		if (left)
			return -EFAULT;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return 0;
}

static void describe(struct braze_buffer *buffer, struct drm_braze_buffer *args)
{
	args->size = buffer->size;
	args->flags = buffer->flags | READ_ONCE(buffer->damage);
	args->id = buffer->id;
	args->mmap_offset = drm_vma_node_offset_addr(&buffer->base.vma_node);
}

static int create(struct drm_file *file, struct drm_braze_buffer *args, u32 flags)
{
	struct braze_client *client = file->driver_priv;
	struct braze_device *bdev = client->bdev;
	struct braze_buffer *buffer;
	int err;

	if (!args->size || args->handle)
		return braze_refuse(bdev, EINVAL, "size %llu, handle %u", args->size, args->handle);

	/* Making the handle decides, but by then the memory has been taken. */
	braze_lock(bdev);
	err = braze_holding_check_room(client, args->size);
	braze_unlock(bdev);
	if (err)
		return err;

	buffer = allocate(bdev, args->size, flags);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	err = populate(buffer);
	if (!err && flags & DRM_BRAZE_BUFFER_SEALED)
		err = fill(buffer, u64_to_user_ptr(args->data));
	if (!err)
		err = drm_gem_handle_create(file, &buffer->base, &args->handle);
	if (!err)
		describe(buffer, args);
	drm_gem_object_put(&buffer->base);
	return err;
}

int braze_buffer_create_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct braze_device *bdev = to_braze_device(drm);
	struct drm_braze_buffer *args = data;

	if (args->flags & ~DRM_BRAZE_BUFFER_RESIDENT || args->data)
		return braze_refuse(bdev, EINVAL, "flags %#x, data %#llx", args->flags, args->data);
	return create(file, args, args->flags);
}

/* A pin for writing outlives its mapping, so only a copy can be known never to change. */
int braze_buffer_seal_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_braze_buffer *args = data;

	if (args->flags)
		return braze_refuse(to_braze_device(drm), EINVAL, "flags %#x", args->flags);
	return create(file, args, DRM_BRAZE_BUFFER_SEALED);
}

/* Returns a new reference, or NULL. */
struct braze_buffer *braze_buffer_lookup(struct drm_file *file, u32 handle)
{
	struct drm_gem_object *object = drm_gem_object_lookup(file, handle);

	return object ? to_braze_buffer(object) : NULL;
}

int braze_buffer_info_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct braze_device *bdev = to_braze_device(drm);
	struct drm_braze_buffer *args = data;
	struct braze_buffer *buffer;

	if (args->flags || args->data)
		return braze_refuse(bdev, EINVAL, "flags %#x, data %#llx", args->flags, args->data);
	buffer = braze_buffer_lookup(file, args->handle);
	if (!buffer)
		return braze_refuse(bdev, ENOENT, "handle %u", args->handle);
	describe(buffer, args);
	drm_gem_object_put(&buffer->base);
	return 0;
}
