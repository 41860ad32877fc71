/* SPDX-License-Identifier: MIT */
/* Checks a run's inputs against the model, and works out the job's parameters from their sizes. */
#ifndef BZ_RUNTIME_BIND_H
#define BZ_RUNTIME_BIND_H

#include <braze/braze.h>

#include "runtime/observer.h"
#include "runtime/program/program.h"

/* A job's tables, kept from run to run: with the same sizes, nothing is computed again. */
struct bz_binder {
	const struct bz_program *program;
	const struct bz_executable *executable;
	struct bz_buffer *buffers;
	int64_t *parameters;
	bool settled; /* the parameters follow from their symbols, and pass the guards */

	bool apart; /* the inputs are where they were when no written one overlapped another */

	/* The run is on the caller's CUDA stream, and its tensors may be on the GPU. */
	bool on_stream;
	void *stream;

	struct bz_observer *observer; /* or NULL */

	const struct braze_tensor **given; /* per input */
	int64_t *seeds;			   /* per input */
	const struct bz_port **set_by;	   /* per symbol */
};

/* Sets up the tables in @arena, with the segments bound. Raises. */
void bz_binder_init(struct bz_binder *binder, struct bz_arena *arena,
		    const struct bz_program *program, const struct bz_executable *executable);

/* Fills in all parameters, and the buffers of the inputs. */
struct braze_error *bz_bind_inputs(struct bz_binder *binder, const struct braze_tensor *inputs,
				   size_t count);

/* A tensor of @port's name, type and present sizes, with no data. */
struct braze_tensor bz_port_tensor(const struct bz_binder *binder, const struct bz_port *port);

/* Fills in the parameters for the sizes that @bound has, for another executable of its program. */
struct braze_error *bz_bind_like(struct bz_binder *binder, const struct bz_binder *bound);

/* Fills in the parameters that depend on no input. */
struct braze_error *bz_bind_nothing(struct bz_binder *binder);

#endif
