/* SPDX-License-Identifier: MIT */
/* How a worker reaches whoever schedules it. The worker loop knows no more of the driver. */
#ifndef BZ_FIRMWARE_WORKER_CHANNEL_H
#define BZ_FIRMWARE_WORKER_CHANNEL_H

#include "firmware-stubs/engine.h"
#include "uapi/braze_accel.h"

/* The fields of struct drm_braze_worker_fetch that tell of the last work. */
struct bz_report {
	uint64_t ticket;
	enum drm_braze_outcome outcome;
	uint32_t next_command;
	struct braze_cmd_fault fault;
};

/* One thread uses it. */
struct bz_channel {
	/* Waits for @work, which lasts until the next call. It is NULL once the worker has ended.
	 */
	struct braze_error *(*fetch)(struct bz_channel *channel, const struct bz_report *report,
				     struct drm_braze_work **work);
	struct braze_error *(*announce)(struct bz_channel *channel, uint64_t ticket);
	/* The whole of @entry's buffer, in the host's memory. */
	struct braze_error *(*map)(struct bz_channel *channel,
				   const struct drm_braze_work_buffer *entry, void **address);
	void (*unmap)(struct bz_channel *channel, void *address, size_t size);
};

#endif
