/* SPDX-License-Identifier: MIT */
/*
 * Each point of a group's outer loop has a team of threads, which share out its rows. Neighbouring
 * threads should touch neighbouring memory: where rows are dense a team's members are neighbours,
 * and where the outer loop is dense they are interleaved with other teams.
 */
#ifndef BZ_CODEGEN_CUDA_TEAM_PLAN_H
#define BZ_CODEGEN_CUDA_TEAM_PLAN_H

#include "compiler/codegen/cuda/threads.h"

/* More steps through a row than this are a loop. */
#define BZ_MAX_SLOTS 8

struct bz_team_row {
	const struct bz_loop *loop;
	struct bz_numbering numbering;
	const struct bz_expr *points;
	int slots; /* points of the walk that each member keeps in registers; zero for a loop */
};

struct bz_team_plan {
	struct bz_numbering outer;
	const struct bz_expr *outer_points;
	BZ_VEC(struct bz_team_row) rows;
	const struct bz_expr *members; /* a power of two; if no constant, a whole number of warps */
	int spread;		       /* from one member's thread to the next's */
};

/* Also sets the nest's lanes and its kernel's threads. */
struct bz_team_plan bz_plan_teams(struct bz_nest *nest);

#endif
