/* SPDX-License-Identifier: MIT */
#ifndef BZ_ONNX_IMPORT_H
#define BZ_ONNX_IMPORT_H

#include <braze/braze.h>

#include "compiler/eval/eval.h"

/*
 * An input whose value the graph is made for, because it sets a rank or an axis, or because it is a
 * short list of integers that has a default. It is then no input of the graph.
 */
struct bz_onnx_pin {
	const char *name;
	struct bz_tensor tensor; /* without data, the input's default is taken */
};

typedef BZ_VEC(struct braze_dim) bz_onnx_fixed_sizes;

struct bz_onnx_source {
	struct bz_span file; /* not trusted. Weights point into it, so it must outlive the graph. */
	const char *path;    /* of the file, for external data; or NULL */
	struct bz_arena *lasting; /* gets the external data, and the lists below */
	struct bz_onnx_external_data
		*external; /* The first import reads it, and later ones share it. */

	/* Importing adds the pins that it finds it needs, and fails if one has no value. */
	BZ_VEC(struct bz_onnx_pin) pins;
	bool lacks_pin;

	/* Named sizes to take as these numbers. If an error wants sizes, it too lacks a pin. */
	bz_onnx_fixed_sizes sizes;
	bool has_named_sizes; /* set by importing, if it leaves some in the inputs */

	/* If it lacks a pin: the inputs, then the outputs, as the model declares them. */
	BZ_VEC(struct braze_port) ports;
	size_t input_count;
};

/* NULL if input @name has no pin. */
struct bz_onnx_pin *bz_onnx_find_pin(const struct bz_onnx_source *source, const char *name);

/* One without data, unless there is one already. */
void bz_onnx_add_pin(struct bz_onnx_source *source, const char *name);

/* The optional int64 input that a model with random operators gets. */
#define BZ_ONNX_SEED "random_seed"

/* Lowers an ONNX model to primitives. Errors name the node or field, but not the file. */
struct bz_graph *bz_onnx_import(struct bz_arena *arena, struct bz_onnx_source *source);

#endif
