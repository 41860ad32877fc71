/* SPDX-License-Identifier: MIT */
/*
 * All that the public interface asks of the compiler. libbraze implements it in compiler.c, and
 * libbraze-rt refuses in no_compiler.c. Calls that take an arena may raise.
 */
#ifndef BZ_RUNTIME_COMPILER_H
#define BZ_RUNTIME_COMPILER_H

#include <braze/graph.h>

#include "runtime/program/program.h"

struct bz_graph;
struct bz_onnx_source;

/* One of the first three is set. The memory behind it outlives the program that it becomes. */
struct bz_source {
	struct bz_span file; /* ONNX or a text graph */
	const struct bz_program *program;
	struct bz_graph *graph;

	const char *path;	     /* of the file, or NULL */
	struct bz_onnx_source *onnx; /* for the file, if the program is to last; or NULL */
	const char *state;	     /* as in braze_options */
	const char *fusion;	     /* NULL for the default */
	int threads;

	BZ_VEC(struct braze_dim) fixed; /* sizes to compile for, in place of their names */
	const char *const *wrt;		/* the inputs to take the gradient for, or NULL */
	size_t wrt_count;
};

typedef BZ_VEC(const char *) bz_targets;

/* Whether it can make code for @target, which is named as in a code object. */
bool bz_compiler_knows(const char *target);

/* The program lives in @arena, and has an executable for each of the known @targets. */
struct bz_program bz_compile(struct bz_arena *arena, const struct bz_source *source,
			     const bz_targets *targets);

/* The generated code for @target, at the @stage that braze_model_explain() names. */
const char *bz_compile_listing(struct bz_arena *arena, const struct bz_source *source,
			       const char *target, const char *stage);

/* The graph before any pass. Not in libbraze-rt. */
struct bz_graph *bz_read_graph(struct bz_arena *arena, const struct bz_source *source);

/* The text of the graph after the comma-separated @passes, which may be NULL. For `braze opt`. */
const char *bz_compile_passes(struct bz_arena *arena, const struct bz_source *source,
			      const char *passes);

#endif
