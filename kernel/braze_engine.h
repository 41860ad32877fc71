/* SPDX-License-Identifier: GPL-2.0-only */
/* GPU engines, which a daemon registers and starts workers for. */
#ifndef BRAZE_ENGINE_H
#define BRAZE_ENGINE_H

#include "braze_client.h"

/**
 * struct braze_engine - Once offline it never comes back, though another may take its index.
 * @ref: Held by its fd and by each of its workers.
 * @bdev: The device.
 * @index: Of its slot.
 * @info: As registered.
 * @workers: That have a place and have not ended, the one that ran longest ago first.
 * @waiting: Workers without a place, in order of arrival.
 * @review: For the next look at those.
 * @review_from: The earliest time for that.
 * @used_bytes: Of its memory, by all workers that have not exited.
 * @freeing_bytes: Of those, by the dying.
 * @running: The worker whose slice holds it.
 * @deadline: The end of a hold.
 * @wait: Woken when a worker is wanted, and when it goes offline.
 * @events: Counts those wake-ups. Sleepers read it without the lock.
 */
struct braze_engine {
	struct kref ref;
	struct braze_device *bdev;
	unsigned int index;
	struct drm_braze_engine_info info;
	struct list_head workers;
	struct list_head waiting;
	struct braze_deadline review;
	u64 review_from;
	u64 used_bytes;
	u64 freeing_bytes;
	struct braze_worker *running;
	struct braze_deadline deadline;
	wait_queue_head_t wait;
	unsigned int events;
};

static inline bool braze_engine_is_online(struct braze_engine *engine)
{
	return engine->bdev->slots[engine->index].engine == engine;
}

static inline struct braze_runqueue *braze_engine_runqueue(struct braze_engine *engine)
{
	return &engine->bdev->slots[engine->index].runqueue;
}

/* Has the scheduler look for its next slice before the lock is released. */
static inline void braze_engine_stir(struct braze_engine *engine)
{
	engine->bdev->stirred |= BIT(engine->index);
}

void braze_engine_put(struct braze_engine *engine);
void braze_engine_take_offline(struct braze_engine *engine);
void braze_engine_notify_daemon(struct braze_engine *engine);

int braze_engine_register_ioctl(struct braze_client *client, void *data);

#endif
