/* SPDX-License-Identifier: GPL-2.0-only */
/* The limits of a client, and the module's parameters. */
#ifndef BRAZE_PARAMS_H
#define BRAZE_PARAMS_H

#include <linux/sizes.h>
#include <linux/types.h>

#define BRAZE_MAX_ENGINES 16

/* No amount of memory is larger, so that sums cannot overflow. */
#define BRAZE_MAX_MEMORY_BYTES ((1ULL << 56) - 1)

/* struct drm_braze_device_info describes these. */
#define BRAZE_MAX_BUFFERS 16384
#define BRAZE_MAX_QUEUES 256
#define BRAZE_MAX_CPU_WORKERS 64
#define BRAZE_QUEUE_DEPTH 64
#define BRAZE_KEPT_RESULTS 128
#define BRAZE_MAX_JOB_BUFFERS 1024
#define BRAZE_MAX_JOB_WAITS 64
#define BRAZE_MAX_PARAMETERS 65536
#define BRAZE_MAX_COMMAND_BYTES SZ_4M
#define BRAZE_MAX_QUEUED_BYTES SZ_64M
#define BRAZE_MAX_CLIENTS 256

enum braze_period {
	BRAZE_PERIOD_SLICE,
	BRAZE_PERIOD_HOLD,
	BRAZE_PERIOD_SLICE_LIMIT,
	BRAZE_PERIOD_TIME_LIMIT,
	BRAZE_PERIOD_START_LIMIT,
	BRAZE_PERIOD_PREPARE_LIMIT,
	BRAZE_PERIOD_GRACE,
	BRAZE_PERIOD_BACKOFF,
	BRAZE_PERIOD_PLACE_WAIT,
	BRAZE_PERIOD_IDLE,
	BRAZE_PERIOD_TENURE,
};

/* The administrator can change any of these between two calls. */
u64 braze_period_ns(enum braze_period period);
u64 braze_client_memory_bytes(void);
u64 braze_tenant_memory_bytes(void);
unsigned int braze_tenant_buffers(void);
unsigned int braze_tenant_depth(void);

#endif
