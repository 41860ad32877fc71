// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "braze_client.h"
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
	list_add_tail(&client->link, &bdev->clients);
	braze_count(bdev, BRAZE_COUNT_CLIENTS, 1);
	return 0;
}

int braze_client_open(struct drm_device *drm, struct drm_file *file)
{
	struct braze_client *client __free(kfree) = kzalloc(sizeof(*client), GFP_KERNEL_ACCOUNT);
	int err;

	if (!client)
		return -ENOMEM;
	kref_init(&client->ref);
	client->bdev = to_braze_device(drm);
	client->id = file->client_id;
	xa_init(&client->holdings);
	xa_init_flags(&client->queues, XA_FLAGS_ALLOC1);
	INIT_LIST_HEAD(&client->workers);
	for (unsigned int i = 0; i < BRAZE_CLASSES; i++)
		INIT_LIST_HEAD(&client->cpu_jobs[i]);

	err = publish(client);
	if (!err)
		file->driver_priv = no_free_ptr(client);
	return err;
}

static void release(struct kref *ref)
{
	struct braze_client *client = container_of(ref, struct braze_client, ref);

	drm_WARN_ON(&client->bdev->drm, client->buffer_count || client->queued_bytes);
	xa_destroy(&client->holdings);
	xa_destroy(&client->queues);
	braze_tenant_leave(client->bdev, client->tenant);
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

void braze_client_close(struct drm_device *drm, struct drm_file *file)
{
	struct braze_client *client = file->driver_priv;
	struct braze_queue *queue;
	unsigned long id;

	guard(braze)(to_braze_device(drm));
	braze_client_shut_down(client);
	xa_for_each(&client->queues, id, queue)
		braze_queue_destroy(queue);
	braze_client_put(client);
}

int braze_shutdown_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct braze_device *bdev = to_braze_device(drm);
	struct drm_braze_shutdown *args = data;

	if (args->flags || args->pad)
		return braze_refuse(bdev, EINVAL, "flags %#x, pad %u", args->flags, args->pad);

	guard(braze)(bdev);
	braze_client_shut_down(file->driver_priv);
	return 0;
}

void braze_client_show_fdinfo(struct drm_printer *p, struct drm_file *file)
{
	struct braze_client *client = file->driver_priv;
	struct braze_usage usage;

	braze_lock(client->bdev);
	usage = client->usage;
	braze_unlock(client->bdev);

	drm_printf(p, "drm-engine-cpu:\t%llu ns\n", usage.cpu_ns);
	drm_printf(p, "drm-engine-gpu:\t%llu ns\n", usage.gpu_ns);
	drm_show_memory_stats(p, file);
	drm_printf(p, "braze-tenant:\t%llu\n", client->tenant->policy.cgroup);
	drm_printf(p, "braze-jobs:\t%llu\n", usage.jobs);
	drm_printf(p, "braze-fallbacks:\t%llu\n", usage.fallbacks);
	drm_printf(p, "braze-wait-ns:\t%llu\n", usage.wait_ns);
}
