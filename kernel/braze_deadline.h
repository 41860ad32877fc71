/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Deadlines that expire in process context, under the device's lock. One that has been disarmed
 * can therefore never fire, and its owner can be freed without waiting for a timer.
 */
#ifndef BRAZE_DEADLINE_H
#define BRAZE_DEADLINE_H

#include <linux/hrtimer.h>
#include <linux/timerqueue.h>
#include <linux/workqueue.h>

struct braze_device;

struct braze_deadline {
	struct timerqueue_node node;
	void (*expire)(struct braze_deadline *deadline);
};

/**
 * struct braze_alarm - The one timer behind all of a device's deadlines.
 * @armed: The deadlines.
 * @next: When @timer fires, which may be sooner than is needed; KTIME_MAX for never.
 * @timer: Queues @work.
 * @work: Takes the lock and expires deadlines.
 */
struct braze_alarm {
	struct timerqueue_head armed;
	ktime_t next;
	struct hrtimer timer;
	struct work_struct work;
};

void braze_alarm_init(struct braze_device *bdev);
void braze_alarm_fini(struct braze_device *bdev);

void braze_deadline_init(struct braze_deadline *deadline, void (*expire)(struct braze_deadline *));
void braze_deadline_arm(struct braze_device *bdev, struct braze_deadline *deadline, u64 delay_ns);
void braze_deadline_disarm(struct braze_device *bdev, struct braze_deadline *deadline);

static inline bool braze_deadline_is_armed(struct braze_deadline *deadline)
{
	return timerqueue_node_queued(&deadline->node);
}

#endif
