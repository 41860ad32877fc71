// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "braze_holding.h"
#include "braze_tenant.h"
#include "braze_worker.h"

int braze_holding_check_room(struct braze_client *client, u64 size)
{
	u64 limit = braze_client_memory_limit(client);

	if (braze_client_is_shut_down(client))
		return -ESHUTDOWN;
	if (client->buffer_count == BRAZE_MAX_BUFFERS)
		return braze_refuse(ENOSPC, "too many buffers");
	if (client->tenant->buffers >= braze_tenant_buffers())
		return braze_refuse(ENOSPC, "the tenant has too many buffers");
	if (size > limit || client->buffer_bytes + PAGE_ALIGN(size) > limit)
		return braze_refuse(ENOSPC, "no room for %llu bytes", size);
	return 0;
}

/* The caller becomes a user of the holding. */
static struct braze_holding *hold(struct braze_client *client, struct braze_buffer *buffer)
{
	struct braze_holding *holding = braze_holding_find(client, buffer->id);
	int err;

	if (holding) {
		holding->users++;
		return holding;
	}

	err = braze_holding_check_room(client, buffer->size);
	if (err)
		return ERR_PTR(err);

	holding = kzalloc(sizeof(*holding), GFP_KERNEL);
	if (!holding)
		return ERR_PTR(-ENOMEM);
	holding->buffer = buffer;
	holding->users = 1;
	err = xa_insert(&client->holdings, buffer->id, holding, GFP_KERNEL);
	if (err) {
		kfree(holding);
		return ERR_PTR(err);
	}
	atomic_inc(&buffer->holders);
	client->tenant->buffers++;
	client->buffer_count++;
	client->buffer_bytes += braze_buffer_bytes(buffer);
	return holding;
}

void braze_holding_put(struct braze_client *client, struct braze_holding *holding)
{
	struct braze_buffer *buffer = holding->buffer;
	struct braze_worker *worker;

	if (--holding->users)
		return;
	xa_erase(&client->holdings, buffer->id);
	kfree(holding);
	atomic_dec(&buffer->holders);
	client->tenant->buffers--;
	client->buffer_count--;
	client->buffer_bytes -= braze_buffer_bytes(buffer);

	buffer->home = NULL;
	list_del_init(&buffer->home_link);
	list_for_each_entry(worker, &client->workers, client_link)
		braze_worker_forget(worker, buffer->id);
}

/* Gives the handle that the client has for @buffer already, or else a new one. */
int braze_handle_open(struct braze_client *client, struct braze_buffer *buffer, u32 *handle)
{
	struct braze_holding *holding;
	int err = 0;

	guard(braze)(client->bdev);
	holding = hold(client, buffer);
	if (IS_ERR(holding))
		return PTR_ERR(holding);
	if (!holding->handle) {
		err = xa_alloc(&client->handles, handle, buffer, xa_limit_31b, GFP_KERNEL);
		if (!err) {
			holding->handle = *handle;
			holding->users++;
			braze_buffer_get(buffer);
		}
	}
	*handle = holding->handle;
	braze_holding_put(client, holding);
	return err;
}

int braze_handle_close(struct braze_client *client, u32 handle)
{
	struct braze_buffer *buffer;

	braze_lock(client->bdev);
	/* Erasing index zero would let it be allocated. */
	buffer = handle ? xa_erase(&client->handles, handle) : NULL;
	if (buffer) {
		struct braze_holding *holding = braze_holding_find(client, buffer->id);

		holding->handle = 0;
		braze_holding_put(client, holding);
	}
	braze_unlock(client->bdev);
	if (!buffer)
		return braze_refuse(EINVAL, "handle %u", handle);
	braze_buffer_put(buffer);
	return 0;
}

int braze_handle_close_ioctl(struct braze_client *client, void *data)
{
	return braze_handle_close(client, ((struct drm_gem_close *)data)->handle);
}

/* Sums the buffers that another client or a dma-buf holds too. */
u64 braze_handles_shared_bytes(struct braze_client *client)
{
	struct braze_buffer *buffer;
	unsigned long handle;
	u64 bytes = 0;

	xa_lock(&client->handles);
	xa_for_each(&client->handles, handle, buffer) {
		if (atomic_read(&buffer->holders) > 1)
			bytes += braze_buffer_bytes(buffer);
	}
	xa_unlock(&client->handles);
	return bytes;
}
