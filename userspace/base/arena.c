// SPDX-License-Identifier: MIT
#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define CHUNK_BYTES ((size_t)64 * 1024)

/* Under AddressSanitizer a poisoned gap follows each object, so that overruns are seen. */
#ifdef __SANITIZE_ADDRESS__
#define GAP_BYTES 16
#else
#define GAP_BYTES 0
#endif

/* A chunk of memory is a cleanup with nothing to call. */
struct bz_cleanup {
	struct bz_cleanup *older;
	void (*release)(void *object);
	void *object;
	alignas(max_align_t) char memory[];
};

static struct bz_cleanup *push_cleanup(struct bz_arena *arena, size_t bytes)
{
	struct bz_cleanup *cleanup = calloc(1, sizeof(*cleanup) + bytes);

	if (cleanup) {
		cleanup->older = arena->cleanups;
		arena->cleanups = cleanup;
	}
	return cleanup;
}

static char *new_chunk(struct bz_arena *arena, size_t bytes)
{
	struct bz_cleanup *chunk = push_cleanup(arena, bytes);

	if (!chunk)
		bz_raise_error(bz_error_no_memory());
	return chunk->memory;
}

void bz_arena_release(struct bz_arena *arena)
{
	struct bz_cleanup *newest = arena->cleanups;

	/* The arena may itself live in one of its chunks, and so may what the cleanups read. */
	*arena = (struct bz_arena){ 0 };
	for (struct bz_cleanup *cleanup = newest; cleanup; cleanup = cleanup->older)
		if (cleanup->release)
			cleanup->release(cleanup->object);
	while (newest) {
		struct bz_cleanup *older = newest->older;

		free(newest);
		newest = older;
	}
}

void bz_arena_defer(struct bz_arena *arena, void (*release)(void *object), void *object)
{
	struct bz_cleanup *cleanup = push_cleanup(arena, 0);

	if (!cleanup) {
		release(object);
		bz_raise_error(bz_error_no_memory());
	}
	cleanup->release = release;
	cleanup->object = object;
}

void *bz_alloc(struct bz_arena *arena, size_t count, size_t size)
{
	size_t bytes, padded;
	char *memory;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
		bz_raise_error(bz_error_no_memory());
	if (bytes > CHUNK_BYTES / 4)
		return new_chunk(arena, bytes);

	padded = bz_round_up(BZ_MAX(bytes, 1) + GAP_BYTES, alignof(max_align_t));
	if (padded > arena->left) {
		arena->next = new_chunk(arena, CHUNK_BYTES);
		arena->left = CHUNK_BYTES;
	}
	memory = arena->next;
	arena->next += padded;
	arena->left -= padded;
	ASAN_POISON_MEMORY_REGION(memory + bytes, padded - bytes);
	return memory;
}

void *bz_memdup(struct bz_arena *arena, const void *data, size_t size)
{
	void *copy = bz_alloc(arena, size, 1);

	return size ? memcpy(copy, data, size) : copy;
}

char *bz_strndup(struct bz_arena *arena, const char *text, size_t length)
{
	char *copy = bz_alloc(arena, length + 1, 1);

	return length ? memcpy(copy, text, length) : copy;
}

char *bz_strdup(struct bz_arena *arena, const char *text)
{
	return bz_strndup(arena, text, strlen(text));
}
