/* SPDX-License-Identifier: MIT */
/* The compiler as a whole. Calls that take an arena may raise. */
#ifndef BZ_COMPILER_H
#define BZ_COMPILER_H

#include "runtime/compiler.h"

extern const struct bz_compiler bz_compiler;

/* Returns the graph before any pass. */
struct bz_graph *bz_read_graph(struct bz_arena *arena, const struct bz_source *source);

/* Returns the text of the graph after the comma-separated @passes, which may be NULL. */
const char *bz_compile_passes(struct bz_arena *arena, const struct bz_source *source,
			      const char *passes);

#endif
