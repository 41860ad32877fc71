// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "braze_client.h"
#include "braze_holding.h"
#include "braze_queue.h"
#include "braze_tenant.h"
#include "braze_worker.h"

static int publish(struct braze_client *client)
{
	struct braze_device *bdev = client->bdev;

	guard(braze)(bdev);
	if (bdev->unbound)
		return -ENODEV;
	client->tenant = braze_tenant_join(bdev);
	if (IS_ERR(client->tenant))
		return PTR_ERR(client->tenant);
	client->backoff = client->tenant->backoff;
	list_add_tail(&client->link, &bdev->clients);
	braze_count(bdev, BRAZE_COUNT_CLIENTS, 1);
	return 0;
}

/* With an @id of zero, it picks one. */
struct braze_client *braze_client_open(struct braze_device *bdev, u64 id)
{
	struct braze_client *client = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	static atomic64_t last_id;
	int err;

	if (!client)
		return ERR_PTR(-ENOMEM);
	kref_init(&client->ref);
	client->bdev = bdev;
	client->id = id ?: atomic64_inc_return(&last_id);
	xa_init_flags(&client->handles, XA_FLAGS_ALLOC1);
	xa_init(&client->holdings);
	xa_init_flags(&client->queues, XA_FLAGS_ALLOC1);
	INIT_LIST_HEAD(&client->workers);
	for (unsigned int i = 0; i < BRAZE_CLASSES; i++)
		INIT_LIST_HEAD(&client->cpu_jobs[i]);

	err = publish(client);
	if (err) {
		kfree(client);
		return ERR_PTR(err);
	}
	braze_device_get(bdev);
	return client;
}

static void release(struct kref *ref)
{
	struct braze_client *client = container_of(ref, struct braze_client, ref);

	WARN_ON(client->buffer_count || client->queued_bytes);
	xa_destroy(&client->handles);
	xa_destroy(&client->holdings);
	xa_destroy(&client->queues);
	braze_tenant_leave(client->tenant);
	braze_count(client->bdev, BRAZE_COUNT_CLIENTS, -1);
	kfree(client);
}

void braze_client_put(struct braze_client *client)
{
	lockdep_assert_held(&client->bdev->lock);
	kref_put(&client->ref, release);
}

/* Its queues stay, for their results. */
void braze_client_shut_down(struct braze_client *client)
{
	struct braze_worker *worker, *next;
	struct braze_queue *queue;
	unsigned long id;

	list_del_init(&client->link);
	xa_for_each(&client->queues, id, queue)
		braze_queue_cancel(queue);
	list_for_each_entry_safe(worker, next, &client->workers, client_link)
		braze_worker_end(worker, BRAZE_END_RETIRED);
}

u64 braze_client_memory_limit(struct braze_client *client)
{
	return min_not_zero(braze_client_memory_bytes(), braze_tenant_memory_limit(client->tenant));
}

void braze_client_close(struct braze_client *client)
{
	struct braze_device *bdev = client->bdev;
	struct braze_buffer *buffer;
	struct braze_queue *queue;
	unsigned long id;

	xa_for_each(&client->handles, id, buffer)
		braze_handle_close(client, id);

	braze_lock(bdev);
	if (bdev->notifier == client)
		bdev->notifier = NULL;
	braze_client_shut_down(client);
	xa_for_each(&client->queues, id, queue)
		braze_queue_destroy(queue);
	braze_client_put(client);
	braze_unlock(bdev);
	braze_device_put(bdev);
}

int braze_shutdown_ioctl(struct braze_client *client, void *data)
{
	struct braze_device *bdev = client->bdev;
	struct drm_braze_shutdown *args = data;

	if (args->flags || args->pad)
		return braze_refuse(EINVAL, "flags %#x, pad %u", args->flags, args->pad);

	guard(braze)(bdev);
	braze_client_shut_down(client);
	return 0;
}
