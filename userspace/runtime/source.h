/* SPDX-License-Identifier: MIT */
/* What a program is compiled from. */
#ifndef BZ_RUNTIME_SOURCE_H
#define BZ_RUNTIME_SOURCE_H

#include <braze/braze.h>

#include "base/tensor.h"
#include "runtime/program/program.h"

struct bz_graph;

/*
 * An input whose value the graph is made for, because it sets a rank or an axis, or because it is a
 * short list of integers that has a default. It is then no input of the graph.
 */
struct bz_onnx_pin {
	const char *name;
	struct bz_tensor tensor; /* If it has no data, the input's default is taken. */
};

typedef BZ_VEC(struct braze_dim) bz_fixed_sizes;

struct bz_onnx_source {
	struct bz_span
		file;	  /* It is not trusted. Weights point into it, so it outlives the graph. */
	const char *path; /* External data is found from this. It may be NULL. */
	struct bz_arena *lasting; /* It gets the external data, and the lists below. */
	struct bz_onnx_external_data *external; /* The first import reads it for later ones too. */

	/* Importing adds the pins that it finds it needs, and fails if one has no value. */
	BZ_VEC(struct bz_onnx_pin) pins;
	bool lacks_pin;

	/* These named sizes are taken as numbers. If an error wants sizes, it too lacks a pin. */
	bz_fixed_sizes sizes;
	bool has_named_sizes; /* Importing sets it, if it leaves some in the inputs. */

	/* If it lacks a pin, these are the inputs and then the outputs, as the model declares them.
	 */
	BZ_VEC(struct braze_port) ports;
	size_t input_count;
};

/* One of the first three is set. The memory behind it outlives the program that it becomes. */
struct bz_source {
	struct bz_span file; /* It holds ONNX or a text graph. */
	const struct bz_program *program;
	struct bz_graph *graph;

	const char *path;	     /* This is the file's, or NULL. */
	struct bz_onnx_source *onnx; /* It stands for the file if the program is to last. */
	const char *state;	     /* This is as in braze_options. */
	const char *fusion;	     /* NULL stands for the default. */
	int threads;

	bz_fixed_sizes fixed;	/* These are compiled for, in place of their names. */
	const char *const *wrt; /* The gradient is taken for these inputs, unless it is NULL. */
	size_t wrt_count;
};

#endif
