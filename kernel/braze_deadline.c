// SPDX-License-Identifier: GPL-2.0-only
#include "braze_device.h"

/* Nearly every deadline is disarmed in time, so the timer is only ever brought forward. */
static void ring_by(struct braze_alarm *alarm, ktime_t time)
{
	if (time < alarm->next) {
		alarm->next = time;
		hrtimer_start(&alarm->timer, time, HRTIMER_MODE_ABS);
	}
}

static enum hrtimer_restart ring(struct hrtimer *timer)
{
	queue_work(system_highpri_wq, &container_of(timer, struct braze_alarm, timer)->work);
	return HRTIMER_NORESTART;
}

static void expire_due(struct work_struct *work)
{
	struct braze_device *bdev = container_of(work, struct braze_device, alarm.work);
	struct timerqueue_node *node;

	guard(braze)(bdev);
	bdev->alarm.next = KTIME_MAX;
	while ((node = timerqueue_getnext(&bdev->alarm.armed)) && node->expires <= bdev->now) {
		struct braze_deadline *deadline = container_of(node, struct braze_deadline, node);

		braze_deadline_disarm(bdev, deadline);
		deadline->expire(deadline);
	}
	if (node)
		ring_by(&bdev->alarm, node->expires);
}

void braze_alarm_init(struct braze_device *bdev)
{
	struct braze_alarm *alarm = &bdev->alarm;

	timerqueue_init_head(&alarm->armed);
	alarm->next = KTIME_MAX;
	hrtimer_setup(&alarm->timer, ring, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	INIT_WORK(&alarm->work, expire_due);
}

/* No deadline may be armed, now or later. */
void braze_alarm_fini(struct braze_device *bdev)
{
	hrtimer_cancel(&bdev->alarm.timer);
	cancel_work_sync(&bdev->alarm.work);
}

void braze_deadline_init(struct braze_deadline *deadline, void (*expire)(struct braze_deadline *))
{
	timerqueue_init(&deadline->node);
	deadline->expire = expire;
}

void braze_deadline_arm(struct braze_device *bdev, struct braze_deadline *deadline, u64 delay_ns)
{
	braze_deadline_disarm(bdev, deadline);
	deadline->node.expires = bdev->now + min_t(u64, delay_ns, KTIME_MAX - bdev->now);
	timerqueue_add(&bdev->alarm.armed, &deadline->node);
	ring_by(&bdev->alarm, deadline->node.expires);
}

void braze_deadline_disarm(struct braze_device *bdev, struct braze_deadline *deadline)
{
	lockdep_assert_held(&bdev->lock);
	if (braze_deadline_is_armed(deadline))
		timerqueue_del(&bdev->alarm.armed, &deadline->node);
}
