/* SPDX-License-Identifier: MIT */
/* What the runtime itself needs of its CPU workers, beyond starting and stopping them. */
#ifndef BZ_RUNTIME_DEVICE_NODE_WORKERS_H
#define BZ_RUNTIME_DEVICE_NODE_WORKERS_H

#include <braze/workers.h>

/* Starts more for the client @fd until @count are alive. Any thread may call it. */
struct braze_error *bz_workers_ensure(struct braze_workers *workers, int fd, int count);

/* The cause of the latest job that they failed, for the caller to own; or NULL. */
struct braze_error *bz_workers_take_failure(struct braze_workers *workers);

#endif
