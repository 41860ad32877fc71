/* SPDX-License-Identifier: MIT */
/*
 * CPU workers, for runtimes that use the ioctls of /dev/accel/accelN themselves. The driver runs
 * no job: one that is for the CPU, or falls back to it, runs on threads of the client's own.
 * Models that are loaded through braze.h need none of this.
 */
#ifndef BRAZE_WORKERS_H
#define BRAZE_WORKERS_H

#include <braze/types.h>

#ifdef __cplusplus
extern "C" {
#endif

struct braze_workers;

/**
 * Starts @count workers for the client that the open node @fd is, so that as many of its jobs run
 * at once. They share one pool of @threads; zero follows the affinity mask and the cgroup's quota.
 * @fd stays the caller's. A forked child has no workers, and opens the node again.
 */
struct braze_error *braze_workers_start(int fd, int count, int threads,
					struct braze_workers **workers);

/**
 * Ends the workers, waits for their threads and frees them. A job that is still running fails.
 * Returns NULL, or the cause of the latest job that they failed. Accepts NULL.
 */
struct braze_error *braze_workers_stop(struct braze_workers *workers);

#ifdef __cplusplus
}
#endif

#endif
