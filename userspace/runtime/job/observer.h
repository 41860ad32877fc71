/* SPDX-License-Identifier: MIT */
#ifndef BZ_RUNTIME_JOB_OBSERVER_H
#define BZ_RUNTIME_JOB_OBSERVER_H

#include <braze/braze.h>

#include "firmware-stubs/processor.h"

/* Follows one executable's jobs, for a profile or a trace. Its calls must not raise. */
struct bz_observer {
	struct bz_command_observer commands; /* Only a device in this process calls it. */

	/* Unless NULL, it is called after a job that succeeded, with times from bz_nanoseconds().
	 */
	void (*job_ended)(struct bz_observer *observer, int64_t start_ns, int64_t end_ns,
			  const struct braze_placement *placement);

	/* A node sets these before that call, as the driver has measured them. */
	uint64_t wait_ns, engine_ns;
};

static inline struct bz_command_observer *bz_commands_observer(struct bz_observer *observer)
{
	return observer ? &observer->commands : NULL;
}

#endif
