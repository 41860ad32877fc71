// SPDX-License-Identifier: GPL-2.0-only
#include <linux/dma-buf.h>
#include <linux/module.h>

#include "braze_holding.h"
#include "braze_prime.h"

/* MODULE_IMPORT_NS() wants quotes on some kernels and not on others. */
MODULE_INFO(import_ns, "DMA_BUF");

/* Jobs have no dma_fence that another device could wait for, so none may map a buffer. */
static int refuse_attachment(struct dma_buf *dmabuf, struct dma_buf_attachment *attachment)
{
	return -EOPNOTSUPP;
}

static struct sg_table *map(struct dma_buf_attachment *attachment, enum dma_data_direction way)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static void unmap(struct dma_buf_attachment *attachment, struct sg_table *table,
		  enum dma_data_direction way)
{
}

static int mmap(struct dma_buf *dmabuf, struct vm_area_struct *vma)
{
	return braze_buffer_mmap(dmabuf->priv, vma);
}

static void release(struct dma_buf *dmabuf)
{
	struct braze_buffer *buffer = dmabuf->priv;

	atomic_dec(&buffer->holders);
	braze_buffer_put(buffer);
}

static const struct dma_buf_ops braze_dmabuf_ops = {
	.attach = refuse_attachment,
	.map_dma_buf = map,
	.unmap_dma_buf = unmap,
	.mmap = mmap,
	.release = release,
};

static int export(struct braze_buffer *buffer, struct drm_prime_handle *args)
{
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct dma_buf *dmabuf;

	if (!IS_ENABLED(CONFIG_DMA_SHARED_BUFFER))
		return -EOPNOTSUPP;
	if (buffer->flags & DRM_BRAZE_BUFFER_RESIDENT)
		return braze_refuse(EINVAL, "a resident buffer cannot be shared");
	info.ops = &braze_dmabuf_ops;
	info.size = braze_buffer_bytes(buffer);
	info.flags = args->flags;
	info.priv = buffer;
	dmabuf = dma_buf_export(&info);
	if (IS_ERR(dmabuf))
		return PTR_ERR(dmabuf);
	braze_buffer_get(buffer);
	atomic_inc(&buffer->holders);

	args->fd = dma_buf_fd(dmabuf, args->flags);
	if (args->fd >= 0)
		return 0;
	dma_buf_put(dmabuf);
	return args->fd;
}

int braze_prime_export_ioctl(struct braze_client *client, void *data)
{
	struct drm_prime_handle *args = data;
	struct braze_buffer *buffer;
	int err;

	if (args->flags & ~(DRM_CLOEXEC | DRM_RDWR))
		return braze_refuse(EINVAL, "flags %#x", args->flags);
	buffer = braze_buffer_lookup(client, args->handle);
	if (!buffer)
		return braze_refuse(ENOENT, "handle %u", args->handle);
	err = export(buffer, args);
	braze_buffer_put(buffer);
	return err;
}

int braze_prime_import_ioctl(struct braze_client *client, void *data)
{
	struct drm_prime_handle *args = data;
	struct braze_buffer *buffer;
	struct dma_buf *dmabuf;
	int err;

	if (!IS_ENABLED(CONFIG_DMA_SHARED_BUFFER))
		return -EOPNOTSUPP;
	dmabuf = dma_buf_get(args->fd);
	if (IS_ERR(dmabuf))
		return PTR_ERR(dmabuf);
	buffer = dmabuf->priv;
	if (dmabuf->ops == &braze_dmabuf_ops && buffer->bdev == client->bdev)
		err = braze_handle_open(client, buffer, &args->handle);
	else
		err = braze_refuse(EINVAL, "the dma-buf is another device's");
	dma_buf_put(dmabuf);
	return err;
}
