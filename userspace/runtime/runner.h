/* SPDX-License-Identifier: MIT */
/* Runs an executable, for any number of threads at once. */
#ifndef BZ_RUNTIME_RUNNER_H
#define BZ_RUNTIME_RUNNER_H

#include <braze/braze.h>

#include "runtime/tally.h"
#include "runtime/transport.h"

struct bz_runner;

/* Takes a @transport, or for a script its @stages' runners. It goes with @arena. Raises. */
struct bz_runner *bz_runner_new(struct bz_arena *arena, const struct bz_program *program,
				const struct bz_executable *executable,
				struct bz_transport *transport, struct bz_runner *const *stages);

struct bz_tally *bz_runner_tally(const struct bz_runner *runner);
struct bz_runner *bz_runner_stage(const struct bz_runner *runner, size_t stage);

/* Later runs, which must not overlap, report to @observer, or for NULL to none. */
void bz_runner_observe(struct bz_runner *runner, struct bz_observer *observer);

/* The arguments of braze_model_run(), or of braze_model_run_on_stream(). */
struct bz_call {
	const struct braze_tensor *inputs;
	size_t input_count;
	struct braze_tensor *outputs; /* with room for all of them */
	bool on_stream;		      /* the transport must have a GPU */
	void *stream;
};

struct braze_error *bz_runner_run(struct bz_runner *runner, const struct bz_call *call);

/* As braze_model_placement(). */
const struct braze_placement *bz_runner_placement(const struct bz_runner *runner);

#endif
