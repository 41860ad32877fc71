// SPDX-License-Identifier: GPL-2.0-only
#include <drm/drm_managed.h>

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

static void braze_device_release(struct drm_device *drm, void *unused)
{
	braze_tenants_free(to_braze_device(drm));
}

int braze_device_init(struct braze_device *bdev)
{
	int err = drmm_mutex_init(&bdev->drm, &bdev->lock);

	if (err)
		return err;
	INIT_LIST_HEAD(&bdev->clients);
	INIT_LIST_HEAD(&bdev->advancing);
	INIT_LIST_HEAD(&bdev->spent);
	xa_init(&bdev->tenants);
	init_waitqueue_head(&bdev->reaped);
	braze_alarm_init(bdev);
	return drmm_add_action_or_reset(&bdev->drm, braze_device_release, NULL);
}

/* Ends all activity. Files that are still open keep their objects, and can only be closed. */
void braze_device_stop(struct braze_device *bdev)
{
	struct braze_client *client, *next;
	unsigned long index;

	braze_lock(bdev);
	bdev->unbound = true;
	list_for_each_entry_safe(client, next, &bdev->clients, link)
		braze_client_shut_down(client);
	for_each_set_bit(index, &bdev->online, BRAZE_MAX_ENGINES)
		braze_engine_take_offline(bdev->slots[index].engine);
	braze_unlock(bdev);

	/* Bounded by the grace period. */
	wait_event(bdev->reaped, !READ_ONCE(bdev->dying));
	braze_alarm_fini(bdev);
}
