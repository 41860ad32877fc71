// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "braze_client.h"
#include "braze_engine.h"
#include "braze_job.h"
#include "braze_sched.h"
#include "braze_tenant.h"

void braze_lock(struct braze_device *bdev)
{
	mutex_lock(&bdev->lock);
	bdev->now = ktime_get_ns();
}

static void unlock_and_free(struct braze_device *bdev)
{
	struct braze_job *job, *next;
	LIST_HEAD(spent);

	list_splice_init(&bdev->spent, &spent);
	mutex_unlock(&bdev->lock);

	list_for_each_entry_safe(job, next, &spent, link)
		braze_job_free(job);
}

/*
 * Code under the lock only notes what has changed. The consequences are drawn here. If they are
 * many, others get the lock in between, and what is put off stays with this thread, so that they
 * need not finish it.
 */
void braze_unlock(struct braze_device *bdev)
{
	LIST_HEAD(put_off);

	for (braze_sched_settle(bdev); !list_empty(&bdev->advancing); braze_sched_settle(bdev)) {
		list_splice_init(&bdev->advancing, &put_off);
		unlock_and_free(bdev);
		cond_resched();
		braze_lock(bdev);
		list_splice_init(&put_off, &bdev->advancing);
	}
	unlock_and_free(bdev);
}

struct braze_device *braze_device_create(void)
{
	struct braze_device *bdev = kzalloc(sizeof(*bdev), GFP_KERNEL);

	if (!bdev)
		return NULL;
	kref_init(&bdev->ref);
	mutex_init(&bdev->lock);
	INIT_LIST_HEAD(&bdev->clients);
	INIT_LIST_HEAD(&bdev->advancing);
	INIT_LIST_HEAD(&bdev->spent);
	xa_init(&bdev->tenants);
	init_waitqueue_head(&bdev->reaped);
	braze_alarm_init(bdev);
	return bdev;
}

static void release(struct kref *ref)
{
	struct braze_device *bdev = container_of(ref, struct braze_device, ref);

	braze_tenants_free(bdev);
	mutex_destroy(&bdev->lock);
	kfree(bdev);
}

void braze_device_get(struct braze_device *bdev)
{
	kref_get(&bdev->ref);
}

void braze_device_put(struct braze_device *bdev)
{
	kref_put(&bdev->ref, release);
}

/* Ends all activity. Files that are still open keep their objects, and can only be closed. */
void braze_device_stop(struct braze_device *bdev)
{
	struct braze_client *client, *next;
	unsigned long index;

	braze_lock(bdev);
	WRITE_ONCE(bdev->unbound, true);
	braze_tenants_stop(bdev);
	list_for_each_entry_safe(client, next, &bdev->clients, link)
		braze_client_shut_down(client);
	for_each_set_bit(index, &bdev->online, BRAZE_MAX_ENGINES)
		braze_engine_take_offline(bdev->slots[index].engine);
	braze_unlock(bdev);

	/* Bounded by the grace period. */
	wait_event(bdev->reaped, !READ_ONCE(bdev->dying));
	braze_alarm_fini(bdev);
}
