// SPDX-License-Identifier: GPL-2.0-only
/*
 * Mapping pages by PFN would keep O_DIRECT and a GPU's host registration from pinning them. Mapping
 * the shmem file itself would charge them to whoever touches them first, and let any client punch
 * holes in it. So the pages are taken at creation and handed out by a fault handler.
 */
#include <linux/file.h>
#include <linux/highmem.h>
#include <linux/pagemap.h>
#include <linux/sched/signal.h>
#include <linux/shmem_fs.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "braze_holding.h"
#include "braze_tenant.h"

/* Other callers take memory at the same time, so a long allocation looks again this often. */
#define PAGES_PER_CHECK 512

static pgoff_t page_count_of(const struct braze_buffer *buffer)
{
	return braze_buffer_bytes(buffer) >> PAGE_SHIFT;
}

static void release(struct kref *ref)
{
	struct braze_buffer *buffer = container_of(ref, struct braze_buffer, ref);
	struct braze_device *bdev = buffer->bdev;

	for (pgoff_t i = 0; buffer->pages && i < page_count_of(buffer) && buffer->pages[i]; i++)
		put_page(buffer->pages[i]);
	kvfree(buffer->pages);
	if (buffer->shmem)
		fput(buffer->shmem);
	braze_tenant_unpin(buffer->tenant, braze_buffer_bytes(buffer));
	kfree(buffer);
	braze_count(bdev, BRAZE_COUNT_BUFFERS, -1);
	braze_device_put(bdev);
}

void braze_buffer_put(struct braze_buffer *buffer)
{
	kref_put(&buffer->ref, release);
}

vm_fault_t braze_buffer_fault(struct vm_fault *vmf)
{
	struct braze_buffer *buffer = vmf->vma->vm_private_data;

	if (vmf->pgoff >= page_count_of(buffer))
		return VM_FAULT_SIGBUS;
	vmf->page = buffer->pages[vmf->pgoff];
	get_page(vmf->page);
	return 0;
}

void braze_buffer_vm_open(struct vm_area_struct *vma)
{
	braze_buffer_get(vma->vm_private_data);
}

void braze_buffer_vm_close(struct vm_area_struct *vma)
{
	braze_buffer_put(vma->vm_private_data);
}

static const struct vm_operations_struct braze_buffer_vm_ops = {
	.fault = braze_buffer_fault,
	.open = braze_buffer_vm_open,
	.close = braze_buffer_vm_close,
};

/*
 * Every mapping comes through here: of the node, of a dma-buf and of a worker fd. The page offset
 * of @vma must count from the start of the buffer.
 */
int braze_buffer_mmap(struct braze_buffer *buffer, struct vm_area_struct *vma)
{
	if (vma->vm_pgoff + vma_pages(vma) > page_count_of(buffer))
		return braze_refuse(EINVAL, "a mapping past the end of the buffer");
	if (!(vma->vm_flags & VM_MAYSHARE))
		return braze_refuse(EINVAL, "a private mapping");
	if (buffer->flags & DRM_BRAZE_BUFFER_SEALED) {
		if (vma->vm_flags & VM_WRITE)
			return braze_refuse(EPERM, "a writable mapping of a sealed buffer");
		vm_flags_clear(vma, VM_MAYWRITE);
	}
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_private_data = buffer;
	vma->vm_ops = &braze_buffer_vm_ops;
	braze_buffer_get(buffer);
	return 0;
}

/* Making the handle decides the client's limits, but by then the memory has been taken. */
static int reserve(struct braze_client *client, u64 size)
{
	guard(braze)(client->bdev);
	return braze_holding_check_room(client, size) ?:
		       braze_tenant_pin(client->tenant, PAGE_ALIGN(size));
}

static struct braze_buffer *allocate(struct braze_client *client, u64 size, u32 flags)
{
	struct braze_device *bdev = client->bdev;
	struct braze_buffer *buffer;
	int err = reserve(client, size);

	if (err)
		return ERR_PTR(err);
	buffer = kzalloc(sizeof(*buffer), GFP_KERNEL_ACCOUNT);
	if (!buffer) {
		braze_tenant_unpin(client->tenant, PAGE_ALIGN(size));
		return ERR_PTR(-ENOMEM);
	}
	kref_init(&buffer->ref);
	braze_device_get(bdev);
	buffer->bdev = bdev;
	buffer->tenant = client->tenant;
	buffer->id = atomic64_inc_return(&bdev->last_id);
	buffer->size = size;
	buffer->flags = flags;
	INIT_LIST_HEAD(&buffer->home_link);
	braze_count(bdev, BRAZE_COUNT_BUFFERS, 1);
	return buffer;
}

/* The OOM killer cannot see who holds these pages, and would kill others first. */
static bool host_can_spare(pgoff_t pages)
{
	long kept_free = min_t(long, totalram_pages() / 16, SZ_4G >> PAGE_SHIFT);

	return si_mem_available() - kept_free >= (long)pages;
}

/* On failure, freeing the buffer puts the pages that were taken. */
static int populate(struct braze_buffer *buffer)
{
	/* A full cgroup is an error, not an OOM kill. */
	const gfp_t may_fail = __GFP_RETRY_MAYFAIL | __GFP_NOWARN;
	pgoff_t count = page_count_of(buffer);
	struct file *shmem;

	/* shmem says ENOSPC for want of an inode, which here would mean the client's limits. */
	shmem = shmem_file_setup(BRAZE_NAME, braze_buffer_bytes(buffer), BRAZE_SHMEM_NORESERVE);
	if (IS_ERR(shmem))
		return -ENOMEM;
	buffer->shmem = shmem;
	buffer->pages = kvcalloc(count, sizeof(*buffer->pages), GFP_KERNEL_ACCOUNT | may_fail);
	if (!buffer->pages)
		return -ENOMEM;

	/* Not movable, since they stay referenced. */
	mapping_set_gfp_mask(shmem->f_mapping, GFP_HIGHUSER | may_fail);
	mapping_set_unevictable(shmem->f_mapping);
	for (pgoff_t i = 0; i < count; i++) {
		struct page *page;

		if (!(i % PAGES_PER_CHECK) && !host_can_spare(count - i))
			return braze_refuse(ENOMEM, "the host has too little memory left");
		page = shmem_read_mapping_page(shmem->f_mapping, i);
		if (IS_ERR(page))
			return -ENOMEM;
		buffer->pages[i] = page;
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return 0;
}

static int fill(struct braze_buffer *buffer, const char __user *data)
{
	for (u64 done = 0; done < buffer->size; done += PAGE_SIZE) {
		void *page = kmap_local_page(buffer->pages[done >> PAGE_SHIFT]);
		size_t bytes = min_t(u64, buffer->size - done, PAGE_SIZE);
		size_t left = copy_from_user(page, data + done, bytes);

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
	args->mmap_offset = (u64)args->handle * BRAZE_PAGES_PER_HANDLE * PAGE_SIZE;
}

static int create(struct braze_client *client, struct drm_braze_buffer *args, u32 flags)
{
	struct braze_buffer *buffer;
	int err;

	if (!args->size || args->handle)
		return braze_refuse(EINVAL, "size %llu, handle %u", args->size, args->handle);

	buffer = allocate(client, args->size, flags);
	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	err = populate(buffer);
	if (!err && flags & DRM_BRAZE_BUFFER_SEALED)
		err = fill(buffer, u64_to_user_ptr(args->data));
	if (!err)
		err = braze_handle_open(client, buffer, &args->handle);
	if (!err)
		describe(buffer, args);
	braze_buffer_put(buffer);
	return err;
}

int braze_buffer_create_ioctl(struct braze_client *client, void *data)
{
	struct drm_braze_buffer *args = data;

	if (args->flags & ~DRM_BRAZE_BUFFER_RESIDENT || args->data)
		return braze_refuse(EINVAL, "flags %#x, data %#llx", args->flags, args->data);
	return create(client, args, args->flags);
}

/* A pin for writing outlives its mapping, so only a copy can be known never to change. */
int braze_buffer_seal_ioctl(struct braze_client *client, void *data)
{
	struct drm_braze_buffer *args = data;

	if (args->flags)
		return braze_refuse(EINVAL, "flags %#x", args->flags);
	return create(client, args, DRM_BRAZE_BUFFER_SEALED);
}

/* Returns a new reference, or NULL. It needs no lock. */
struct braze_buffer *braze_buffer_lookup(struct braze_client *client, u32 handle)
{
	struct braze_buffer *buffer;

	xa_lock(&client->handles);
	buffer = xa_load(&client->handles, handle);
	if (buffer)
		braze_buffer_get(buffer);
	xa_unlock(&client->handles);
	return buffer;
}

int braze_buffer_info_ioctl(struct braze_client *client, void *data)
{
	struct drm_braze_buffer *args = data;
	struct braze_buffer *buffer;

	if (args->flags || args->data)
		return braze_refuse(EINVAL, "flags %#x, data %#llx", args->flags, args->data);
	buffer = braze_buffer_lookup(client, args->handle);
	if (!buffer)
		return braze_refuse(ENOENT, "handle %u", args->handle);
	describe(buffer, args);
	braze_buffer_put(buffer);
	return 0;
}
