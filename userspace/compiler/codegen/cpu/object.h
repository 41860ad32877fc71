/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_OBJECT_H
#define BZ_CODEGEN_CPU_OBJECT_H

#include "compiler/ir/graph.h"

/*
 * Links an ELF object of one function with nothing: its code comes first, its constants follow,
 * and the result runs from any cache line. Raises if the code needs a symbol from outside.
 */
struct bz_span bz_object_flatten(struct bz_arena *arena, struct bz_span object);

#endif
