/* SPDX-License-Identifier: MIT */
/* How jobs reach a command processor. The runtime knows no more of devices than this. */
#ifndef BZ_RUNTIME_TRANSPORT_H
#define BZ_RUNTIME_TRANSPORT_H

#include "firmware-stubs/processor.h"
#include "program/program.h"

/* Carries one thread's jobs at a time. */
struct bz_queue {
	/* Runs the command buffer of @phase, and waits. A bad index is no error, but a @fault. */
	struct braze_error *(*submit)(struct bz_queue *queue, enum bz_phase phase,
				      const struct bz_buffer *buffers, const int64_t *parameters,
				      struct braze_cmd_fault *fault);
	void (*close)(struct bz_queue *queue);
};

/* One executable on one device. Any thread may open a queue. */
struct bz_transport {
	struct braze_error *(*open_queue)(struct bz_transport *transport, struct bz_queue **queue);
};

/* Calls the command processor directly. It closes with @arena, after its queues. Raises. */
struct bz_transport *bz_in_process_transport(struct bz_arena *arena,
					     const struct bz_program *program,
					     const struct bz_executable *executable, int threads);

#endif
