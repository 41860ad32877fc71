/* SPDX-License-Identifier: MIT */
/* Checks a run's tensors against the model, and works out the job's parameters from their sizes. */
#ifndef BZ_RUNTIME_JOB_BIND_H
#define BZ_RUNTIME_JOB_BIND_H

#include "runtime/job/observer.h"
#include "runtime/job/selection.h"
#include "runtime/job/tensor_check.h"

/* It holds a job's tables from run to run. With the same sizes, nothing is computed again. */
struct bz_binder {
	const struct bz_program *program;
	const struct bz_executable *executable;
	const struct bz_call *call;
	struct bz_observer *observer; /* It may be NULL. */

	struct bz_buffer *buffers;
	int64_t *parameters;
	struct bz_selection selection;
	bool evaluated; /* The parameters follow from their symbols, and pass the guards. */

	const struct braze_tensor **given; /* By input. */
	int64_t *seeds;			   /* By input. */
	const struct bz_port **set_by;	   /* By symbol. */
	bool *from_data;		   /* By parameter: it is known only during the run. */
	struct bz_extent *extents;
};

/* Sets up the tables in @arena, with the segments bound. Raises. */
void bz_binder_init(struct bz_binder *binder, struct bz_arena *arena,
		    const struct bz_program *program, const struct bz_executable *executable);

/* Takes the inputs of @call, and fills in all parameters. */
struct braze_error *bz_bind_sizes(struct bz_binder *binder, const struct bz_call *call);

/* Then checks the memory that the call gives, and fills in the buffers of the inputs. */
struct braze_error *bz_bind_memory(struct bz_binder *binder);

/* Returns a tensor of @port's name, type and present sizes, with no data. An unknown size is -1. */
struct braze_tensor bz_port_tensor(const struct bz_binder *binder, const struct bz_port *port);

/* Fills in the parameters and the selection as @bound has them, for another of its executables. */
struct braze_error *bz_bind_like(struct bz_binder *binder, const struct bz_binder *bound);

/* Fills in the parameters that depend on no input. */
struct braze_error *bz_bind_nothing(struct bz_binder *binder);

#endif
