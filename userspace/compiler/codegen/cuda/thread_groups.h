/* SPDX-License-Identifier: MIT */
/*
 * Each point of a kernel's outer loop has a thread group, whose lanes share out its rows. To
 * coalesce accesses, a group's lanes are neighbouring threads where rows are contiguous, and are
 * interleaved with other groups where the outer loop is.
 */
#ifndef BZ_COMPILER_CODEGEN_CUDA_THREAD_GROUPS_H
#define BZ_COMPILER_CODEGEN_CUDA_THREAD_GROUPS_H

#include "compiler/codegen/cuda/threads.h"

/* More steps through a row than this are a loop. */
#define BZ_MAX_SLOTS 8

struct bz_thread_group_row {
	const struct bz_loop *loop;
	struct bz_numbering numbering;
	const struct bz_expr *points;
	int slots; /* Each lane keeps this many points in registers. Zero means a loop. */
};

struct bz_thread_groups {
	struct bz_numbering outer;
	const struct bz_expr *outer_points;
	BZ_VEC(struct bz_thread_group_row) rows;
	const struct bz_expr *group_size; /* It is a power of two; whole warps if symbolic. */
	int spread;			  /* Neighbouring lanes are this many threads apart. */
};

/* This also sets the nest's vector lanes and its kernel's threads. */
struct bz_thread_groups bz_plan_thread_groups(struct bz_nest *nest);

#endif
