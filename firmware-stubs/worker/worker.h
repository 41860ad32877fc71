/* SPDX-License-Identifier: MIT */
/* The worker loop: takes work from a channel, and does it on a back end of any kind. */
#ifndef BZ_FIRMWARE_WORKER_WORKER_H
#define BZ_FIRMWARE_WORKER_WORKER_H

#include "firmware-stubs/worker/channel.h"
#include "firmware-stubs/worker/library.h"

/* Takes over the cause of a failed piece of work, which a report has no room for. */
typedef void bz_failure_fn(void *context, struct braze_error *error);

/*
 * Returns when the worker has ended, or with an error if @channel broke or the device is lost,
 * holding nothing.
 * @on_failure hears of each failure before the channel does.
 */
struct braze_error *bz_worker_serve(struct bz_channel *channel, struct bz_library *library,
				    bz_failure_fn *on_failure, void *context);

#endif
