/* SPDX-License-Identifier: MIT */
#ifndef BZ_BASE_CODE_CACHE_H
#define BZ_BASE_CODE_CACHE_H

#include "base/arena.h"

/*
 * Keeps machine code between processes. Neither call fails: a cache may always forget. A key is all
 * that the code was made from, and no hash of that, for a stranger's model shapes it.
 */
struct bz_code_cache {
	bool (*load)(void *context, struct bz_arena *arena, struct bz_span key,
		     struct bz_span *code);
	void (*store)(void *context, struct bz_span key, struct bz_span code);
	void *context;
};

#endif
