/* SPDX-License-Identifier: MIT */
/*
 * All that the public interface asks of the compiler. libbraze implements it in compiler.c, and
 * libbraze-rt refuses in no_compiler.c. Every call may raise.
 */
#ifndef BZ_API_COMPILER_H
#define BZ_API_COMPILER_H

#include "program/program.h"

struct bz_graph;

/* One of the first three is set. The memory behind it outlives the program that it becomes. */
struct bz_source {
	struct bz_span file; /* ONNX or a text graph */
	const struct bz_program *program;
	struct bz_graph *graph;

	const char *fusion; /* NULL for the default */
	int threads;
};

/* The program lives in @arena. @isas has a bit per enum bz_isa that it gets code for. */
struct bz_program bz_compile(struct bz_arena *arena, const struct bz_source *source,
			     unsigned int isas);

/* The generated code for @target, at the @stage that braze_model_explain() names. */
const char *bz_compile_listing(struct bz_arena *arena, const struct bz_source *source,
			       const char *target, const char *stage);

#endif
