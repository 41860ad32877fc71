// SPDX-License-Identifier: MIT
/*
 * Faulting in a large output can cost more than computing it, and malloc() gives large blocks
 * straight back to the kernel. So a few freed ones are kept here for the next run.
 */
#include "runtime/device/host_memory.h"

#include <braze/braze.h>
#include <stdlib.h>
#include <string.h>

#include "base/lock.h"
#include "base/pages.h"

#define LARGE_BYTES ((size_t)64 * 1024)
#define MAX_SPARES 64
#define MAX_SPARE_BYTES ((size_t)256 << 20)

/* Lies just before the data. A size of zero marks a block from malloc(). */
struct header {
	struct bz_pages block;
};

/* BZ_LOCK_LISTS covers them. */
static struct {
	struct bz_pages blocks[MAX_SPARES]; /* The oldest is first. */
	size_t count, bytes;
} spares;

static struct bz_pages remove_spare(size_t index)
{
	struct bz_pages block = spares.blocks[index];

	spares.count--;
	spares.bytes -= block.size;
	memmove(&spares.blocks[index], &spares.blocks[index + 1],
		(spares.count - index) * sizeof(block));
	return block;
}

/* The newest that wastes no more than rounding up to huge pages may; else an empty block. */
static struct bz_pages take_spare(size_t size)
{
	struct bz_pages block = { 0 };

	bz_lock(BZ_LOCK_LISTS);
	for (size_t i = spares.count; i-- && !block.data;)
		if (spares.blocks[i].size >= size && spares.blocks[i].size / 2 <= size)
			block = remove_spare(i);
	bz_unlock(BZ_LOCK_LISTS);
	return block;
}

static void keep_spare(struct bz_pages block)
{
	if (block.size > MAX_SPARE_BYTES) {
		bz_pages_release(&block);
		return;
	}
	bz_lock(BZ_LOCK_LISTS);
	while (spares.count == MAX_SPARES || spares.bytes + block.size > MAX_SPARE_BYTES) {
		struct bz_pages oldest = remove_spare(0);

		bz_pages_release(&oldest);
	}
	spares.blocks[spares.count++] = block;
	spares.bytes += block.size;
	bz_unlock(BZ_LOCK_LISTS);
}

void *bz_host_alloc(size_t size)
{
	struct bz_pages block = { 0 };
	char *data;

	if (size > PTRDIFF_MAX)
		return NULL;
	if (size < LARGE_BYTES) {
		block.data = malloc(sizeof(struct header) + BZ_CACHE_LINE + size);
	} else {
		block = take_spare(BZ_CACHE_LINE + size);
		bz_pages_reserve(&block, BZ_CACHE_LINE + size);
	}
	if (!block.data)
		return NULL;

	data = block.data + sizeof(struct header);
	data += -(uintptr_t)data % BZ_CACHE_LINE;
	((struct header *)data)[-1].block = block;
	return data;
}

void braze_output_free(void *data)
{
	struct bz_pages block;

	if (!data)
		return;
	block = ((struct header *)data)[-1].block;
	if (block.size)
		keep_spare(block);
	else
		free(block.data);
}
