/* SPDX-License-Identifier: MIT */
/* Runs a loaded executable, for any number of threads at once. */
#ifndef BZ_RUNTIME_EXECUTOR_RUNNER_H
#define BZ_RUNTIME_EXECUTOR_RUNNER_H

#include <pthread.h>

#include "base/free_list.h"
#include "runtime/device/device.h"
#include "runtime/executor/histogram.h"

/* Others may read the first three fields, and set the next two. */
struct bz_runner {
	const struct bz_executable *executable;
	struct bz_loaded *loaded;
	struct bz_histogram *histogram;
	/* The observer follows the runs of one thread, and no other thread reads it. */
	_Atomic(pthread_t) observed_thread;
	struct bz_observer *observer;

	const struct bz_program *program;
	struct bz_free_list idle_contexts;
};

/* It goes with @arena. Raises. */
struct bz_runner *bz_runner_new(struct bz_arena *arena, const struct bz_program *program,
				const struct bz_executable *executable, struct bz_loaded *loaded);

/* Each unwanted output is left with no data. @placement is set only by a run that succeeds. */
struct braze_error *bz_runner_run(struct bz_runner *runner, const struct bz_call *call,
				  const struct braze_placement **placement);

#endif
