/* SPDX-License-Identifier: MIT */
/* How jobs reach a command processor. The runtime knows no more of devices than this. */
#ifndef BZ_RUNTIME_TRANSPORT_H
#define BZ_RUNTIME_TRANSPORT_H

#include "runtime/bind.h"

/* Carries one thread's jobs at a time. */
struct bz_queue {
	/* Runs the job whose inputs and outputs @binder holds, and waits. @placement is static. */
	struct braze_error *(*run)(struct bz_queue *queue, const struct bz_binder *binder,
				   const struct braze_placement **placement);
};

/* One program on one device. It closes with the arena that it was made in, after its queues. */
struct bz_transport {
	/* Any thread may call it. The queue closes with @arena. Raises. */
	struct bz_queue *(*open_queue)(struct bz_transport *transport, struct bz_arena *arena);
	/* Only for a GPU that this process drives itself */
	struct bz_backend *gpu;
	int gpu_ordinal;
};

#endif
