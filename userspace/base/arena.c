// SPDX-License-Identifier: MIT
#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/watch.h"

/*
 * What goes back to malloc() stays resident in the caller's heap. So an arena that has grown large
 * takes its memory from the kernel, in larger chunks.
 */
#define CHUNK_BYTES ((size_t)64 * 1024)
#define LARGE_CHUNK_BYTES ((size_t)1 << 20)

/* Under AddressSanitizer a poisoned gap surrounds each object, so that overruns are seen. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define GAP_BYTES 64
#define MAPPED_BYTES SIZE_MAX
#else
#define GAP_BYTES 0
#define MAPPED_BYTES (LARGE_CHUNK_BYTES / 4)
#endif

/* A chunk of memory is a cleanup with nothing to call. */
struct bz_cleanup {
	struct bz_cleanup *older;
	void (*release)(void *object);
	void *object;
	size_t bytes; /* with this header */
	alignas(max_align_t) char memory[];
};

static void *take_zeroed(size_t bytes)
{
	void *memory;

	if (bytes < MAPPED_BYTES)
		return calloc(1, bytes);
	memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

static void give_back(struct bz_cleanup *cleanup)
{
	if (cleanup->bytes < MAPPED_BYTES)
		free(cleanup);
	else
		munmap(cleanup, cleanup->bytes);
}

static struct bz_cleanup *push_cleanup(struct bz_arena *arena, size_t bytes)
{
	struct bz_cleanup *cleanup = take_zeroed(sizeof(*cleanup) + bytes);

	if (cleanup) {
		cleanup->older = arena->cleanups;
		cleanup->bytes = sizeof(*cleanup) + bytes;
		arena->cleanups = cleanup;
		arena->held += bytes;
	}
	return cleanup;
}

/* All of the compiler allocates as it works, so this is where it heeds the watch. */
static char *new_chunk(struct bz_arena *arena, size_t bytes)
{
	struct bz_cleanup *chunk;

	bz_raise_if(bz_watch_poll());
	chunk = push_cleanup(arena, GAP_BYTES + bytes);
	if (!chunk)
		bz_raise_error(bz_error_no_memory());
	ASAN_POISON_MEMORY_REGION(chunk->memory, GAP_BYTES);
	return chunk->memory + GAP_BYTES;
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

		give_back(newest);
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

/* One call costs far less than a fault for each page. Where it fails, the pages fault as usual. */
static void fault_in(struct bz_cleanup *chunk)
{
	if (chunk->bytes >= MAPPED_BYTES)
		(void)madvise(chunk, chunk->bytes, MADV_POPULATE_WRITE);
}

void *bz_alloc(struct bz_arena *arena, size_t count, size_t size)
{
	size_t chunk = arena->held < LARGE_CHUNK_BYTES ? CHUNK_BYTES : LARGE_CHUNK_BYTES;
	size_t bytes, padded;
	char *memory;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
		bz_raise_error(bz_error_no_memory());
	if (bytes > chunk / 4)
		return new_chunk(arena, bytes);

	padded = bz_round_up(BZ_MAX(bytes, 1) + GAP_BYTES, alignof(max_align_t));
	if (padded > arena->left) {
		arena->next = new_chunk(arena, chunk);
		arena->left = chunk;
		if (chunk == LARGE_CHUNK_BYTES)
			fault_in(arena->cleanups);
		ASAN_POISON_MEMORY_REGION(arena->next, chunk);
	}
	memory = arena->next;
	arena->next += padded;
	arena->left -= padded;
	ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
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

static void release_arena(void *arena)
{
	bz_arena_release(arena);
}

struct bz_arena *bz_arena_within(struct bz_arena *arena)
{
	struct bz_arena *inner = bz_new(arena, struct bz_arena);

	bz_arena_defer(arena, release_arena, inner);
	return inner;
}

static void release_error(void *error)
{
	braze_error_free(error);
}

void bz_arena_keep_error(struct bz_arena *arena, struct braze_error *error)
{
	bz_arena_defer(arena, release_error, error);
}
