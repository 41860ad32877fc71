/* SPDX-License-Identifier: MIT */
/* Machine code kept on disk, one file per CPU kernel or CUDA program. */
#ifndef BZ_RUNTIME_PROGRAM_CACHE_H
#define BZ_RUNTIME_PROGRAM_CACHE_H

#include "base/code_cache.h"

/*
 * The cache in BRAZE_CACHE_DIR, or else under XDG's cache folder; it closes with @arena. NULL if
 * BRAZE_CACHE_DIR is empty, or the folder cannot be had, or anyone else could put code in it.
 */
const struct bz_code_cache *bz_cache_open(struct bz_arena *arena);

#endif
