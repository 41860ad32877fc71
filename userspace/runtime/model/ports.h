/* SPDX-License-Identifier: MIT */
/*
 * A model's inputs and outputs as its file has them. Its executable has others if it keeps caches:
 * each is an input with capacity to spare, beside one for its length.
 */
#ifndef BZ_RUNTIME_MODEL_PORTS_H
#define BZ_RUNTIME_MODEL_PORTS_H

#include <braze/braze.h>

#include "runtime/program/program.h"

/* It pairs an output with the input that a state takes it back to. */
struct bz_kept_port {
	const struct braze_port *input, *output;

	/* The rest is for a cache, and is as in struct bz_state_port. */
	const char *length_name;    /* This is NULL for any other tensor. */
	const char *positions_name; /* This is NULL if the new rows stay at the end. */
	int axis, room_axis;
	struct braze_dim added;
};

struct bz_ports {
	struct braze_port *inputs, *outputs;
	size_t input_count, output_count;
	BZ_VEC(struct bz_kept_port) kept; /* They are in the order of the outputs. */
	size_t cache_count;
	bool has_ordered_caches; /* Some have their room on another axis than the first. */
};

/* Raises. */
struct bz_ports bz_ports_describe(struct bz_arena *arena, const struct bz_executable *executable);

/* Returns NULL if there is none. */
const struct braze_port *bz_input_named(const struct bz_ports *ports, const char *name);

/* Raises unless the file has an input called @name. */
void bz_require_input(struct bz_arena *scratch, const struct bz_ports *ports, const char *name);

/* Returns the name of a caller's input at this @position, which may have given none. */
static inline const char *bz_given_name(const struct bz_ports *ports,
					const struct braze_tensor *inputs, size_t position)
{
	if (inputs[position].name)
		return inputs[position].name;
	return position < ports->input_count ? ports->inputs[position].name : "";
}

/* Returns the size of @dim, or -1 if none of the @inputs gives it. A run checks that they agree. */
int64_t bz_given_size(const struct bz_ports *ports, const struct braze_tensor *inputs, size_t count,
		      struct braze_dim dim);

#endif
