/* SPDX-License-Identifier: MIT */
/* What a program is compiled from. */
#ifndef BZ_RUNTIME_SOURCE_H
#define BZ_RUNTIME_SOURCE_H

#include <braze/onnx.h>

#include "base/tensor.h"
#include "base/text.h"
#include "runtime/program/program.h"

struct bz_graph;

enum bz_pin_kind {
	BZ_PIN_VALUE,	/* The value sets a rank or an axis, so the input becomes a constant. */
	BZ_PIN_LENGTH,	/* Only the list's length is needed, so it stays an input of the graph. */
	BZ_PIN_DEFAULT, /* The graph has its default value, and serves runs that leave it out. */
};

/* Value specialisation: a pin names an input that the imported graph is specialised for. */
struct bz_onnx_pin {
	const char *name;
	struct bz_tensor tensor; /* If it has no data, the input's default value is taken. */
	enum bz_pin_kind kind;
};

/* A run tries these in order, for as long as a guard refuses its sizes. */
enum bz_import_mode {
	BZ_IMPORT_OPTIMISTIC, /* It guards against rare cases that would slow the others down. */
	BZ_IMPORT_GENERAL,    /* It serves every run in which the tensors have the same ranks. */
	BZ_IMPORT_EXACT,      /* It also pins the value of every short list that has a default. */
};

typedef BZ_VEC(struct braze_dim) bz_fixed_sizes;

/* It says how a run's input differs from what the file declares for it. */
struct bz_departure {
	const char *name;
	int rank;
	uint32_t own_axes; /* These have other sizes than the axes that share their names. */
};

/* Returns the name of the symbol that only this @axis of the input @name has. */
static inline const char *bz_own_symbol(struct bz_arena *arena, const char *name, int axis)
{
	return bz_format(arena, "%s[%d]", name, axis);
}

struct bz_memory_files {
	const struct braze_file *items;
	size_t count;
	struct bz_span block; /* If they all lie in this, it is one segment of the program. */
};

struct bz_onnx_source {
	struct bz_span
		file;	  /* It is not trusted. Weights point into it, so it outlives the graph. */
	const char *path; /* External data is found from this. It may be NULL. */
	struct bz_arena *lasting; /* It gets the external data, and the lists below. */
	struct bz_onnx_external_data *external; /* The first import reads it for later ones too. */
	struct bz_memory_files beside; /* For a model from memory, these hold its external data. */

	enum bz_import_mode mode;
	bool has_state;	      /* A state will need to work out its shapes from the guards. */
	bool has_assumptions; /* Importing sets it if the general import would differ. */

	/* Importing adds the pins that it finds it needs, and fails if one has no value. */
	BZ_VEC(struct bz_onnx_pin) pins;
	bool lacks_pin;
	BZ_VEC(const char *) given; /* These inputs do not take their default values. */

	/* These are set for a variant, which the run at hand needs. */
	bool is_for_run;
	BZ_VEC(struct bz_departure) departures;
	BZ_VEC(const char *) wrong_guesses; /* These are origins of guards. See bz_error_guess(). */

	/* These symbolic dimensions are taken as numbers. If an error wants sizes, a pin lacks. */
	bz_fixed_sizes sizes;
	bool is_specialisable; /* Importing sets it if sizes or short lists are left to fix. */

	/* If it lacks a pin, these are the inputs and then the outputs, as the model declares them.
	 */
	BZ_VEC(struct braze_port) ports;
	size_t input_count;

	BZ_VEC(struct braze_metadata) metadata; /* The first import reads it. */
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
	bool orders_caches; /* They keep the model's order of axes, which no GPU is to copy. */

	bz_fixed_sizes fixed;	/* These are compiled for, in place of their names. */
	const char *const *wrt; /* The gradient is taken for these inputs, unless it is NULL. */
	size_t wrt_count;
};

#endif
