/* SPDX-License-Identifier: MIT */
/*
 * Memory that is freed all at once. Allocation raises (see error.h) when memory runs out, or when
 * the thread's watch says to stop.
 */
#ifndef BZ_BASE_ARENA_H
#define BZ_BASE_ARENA_H

#include "base/error.h"

/* A zeroed arena is empty and ready. One thread uses it at a time. */
struct bz_arena {
	struct bz_cleanup *cleanups;
	char *next;
	size_t left, held;
};

/* Runs the cleanups, newest first, and frees everything. The arena is then empty. */
void bz_arena_release(struct bz_arena *arena);

/* An arena that can be released by itself, and is at the latest with @arena. */
struct bz_arena *bz_arena_within(struct bz_arena *arena);

/* Has @release called on @object with the arena's release, or at once if this call raises. */
void bz_arena_defer(struct bz_arena *arena, void (*release)(void *object), void *object);

/* Zeroed, aligned for any scalar, and never NULL, even for no elements. */
void *bz_alloc(struct bz_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));

#define bz_new(arena, type) ((type *)bz_alloc(arena, 1, sizeof(type)))
#define bz_new_array(arena, type, count) ((type *)bz_alloc(arena, count, sizeof(type)))

void *bz_memdup(struct bz_arena *arena, const void *data, size_t size);
char *bz_strndup(struct bz_arena *arena, const char *text, size_t length);
char *bz_strdup(struct bz_arena *arena, const char *text);

/* Frees @error, which may be NULL, with @arena. */
void bz_arena_keep_error(struct bz_arena *arena, struct braze_error *error);

#endif
