/* SPDX-License-Identifier: MIT */
/* Keeps the code cache within its size, for any number of processes and with no lock. */
#ifndef BZ_RUNTIME_PROGRAM_EVICTION_H
#define BZ_RUNTIME_PROGRAM_EVICTION_H

#include "base/arena.h"

#define BZ_CACHE_SUFFIX ".bzk"

/* Makes room in @folder for an entry of @bytes. Raises if it should not be written. */
void bz_cache_make_room(struct bz_arena *scratch, int folder, size_t bytes);

#endif
