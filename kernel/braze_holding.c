// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "braze_holding.h"
#include "braze_tenant.h"
#include "braze_worker.h"

int braze_holding_check_room(struct braze_client *client, u64 size)
{
	u64 limit = braze_client_memory_bytes();

	if (braze_client_is_shut_down(client))
		return -ESHUTDOWN;
	if (client->buffer_count == BRAZE_MAX_BUFFERS)
		return braze_refuse(client->bdev, ENOSPC, "too many buffers");
	if (client->tenant->buffers >= braze_tenant_buffers())
		return braze_refuse(client->bdev, ENOSPC, "the tenant has too many buffers");
	if (size > limit || client->buffer_bytes + PAGE_ALIGN(size) > limit)
		return braze_refuse(client->bdev, ENOSPC, "no room for %llu bytes", size);
	return 0;
}

/* For a new handle. */
int braze_holding_open(struct braze_client *client, struct braze_buffer *buffer)
{
	struct braze_holding *holding = braze_holding_find(client, buffer->id);
	int err;

	if (holding) {
		holding->users++;
		return 0;
	}

	err = braze_holding_check_room(client, buffer->size);
	if (err)
		return err;

	holding = kzalloc(sizeof(*holding), GFP_KERNEL);
	if (!holding)
		return -ENOMEM;
	holding->buffer = buffer;
	holding->users = 1;
	err = xa_insert(&client->holdings, buffer->id, holding, GFP_KERNEL);
	if (err) {
		kfree(holding);
		return err;
	}
	client->tenant->buffers++;
	client->buffer_count++;
	client->buffer_bytes += buffer->base.size;
	return 0;
}

void braze_holding_put(struct braze_client *client, struct braze_holding *holding)
{
	struct braze_buffer *buffer = holding->buffer;
	struct braze_worker *worker;

	if (--holding->users)
		return;
	xa_erase(&client->holdings, buffer->id);
	kfree(holding);
	client->tenant->buffers--;
	client->buffer_count--;
	client->buffer_bytes -= buffer->base.size;

	buffer->home = NULL;
	list_del_init(&buffer->home_link);
	list_for_each_entry(worker, &client->workers, client_link)
		braze_worker_forget(worker, buffer->id);
}
