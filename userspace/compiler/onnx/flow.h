/* SPDX-License-Identifier: MIT */
/*
 * Branches and loops as ONNX has them: their values may be sequences or optionals, and a tensor
 * need not have the same rank on every path.
 *
 * A value of the graph has one rank. Where the data decides it, the import guesses, behind a guard.
 * A run that fails the guard starts again in a variant that guesses the other way.
 */
#ifndef BZ_COMPILER_ONNX_FLOW_H
#define BZ_COMPILER_ONNX_FLOW_H

#include "compiler/onnx/call.h"

/* It holds one side of a branch, lowered into a block of its own. */
struct bz_onnx_arm {
	struct bz_builder builder;
	struct bz_value **results;
};

/* Takes the nodes out of a block that no node gets, so that it stops reading the values around it.
 */
void bz_onnx_discard(struct bz_builder *builder);

/* Returns the origin for the guard of a guess about @what, and whether to guess the other way. */
bool bz_onnx_guess(const struct bz_onnx_call *call, const char *what, const char **origin);

/* Returns whether no tensor among the @count results of the two @arms has two ranks. */
bool bz_onnx_ranks_agree(const struct bz_onnx_arm arms[2], size_t count);

struct bz_onnx_branch {
	struct bz_value *condition;
	struct bz_onnx_arm arms[2]; /* They are indexed by the condition. */
	size_t count;		    /* Each arm has so many results. */
	size_t first_atom;	    /* No arm had been lowered when this atom was made. */
	bool likely;		    /* If ranks differ, this is the first guess at the condition. */
};

/* Stores the results of @branch in the outputs of @call. */
void bz_onnx_build_branch(struct bz_onnx_call *call, struct bz_onnx_branch *branch);

struct bz_onnx_trip {
	struct bz_builder builder;
	struct bz_value *number;
	struct bz_value **carried;

	/* These are the next condition, the next carried values, and any rows. */
	struct bz_value **results;
	size_t result_count;
};

struct bz_onnx_loop {
	struct bz_value *limit, *condition; /* These are scalars. */
	struct bz_value **first;	    /* The first trip gets these values. */
	size_t count;

	/* Sets the results of @trip. It is called again while the shapes prove too narrow. */
	void (*lower)(struct bz_onnx_trip *trip, void *context);
	void *context;
};

/* Returns the last carried values and the stacked rows, or NULL if a trip changes a rank. */
struct bz_value **bz_onnx_build_loop(struct bz_builder *b, const struct bz_onnx_loop *loop);

#endif
