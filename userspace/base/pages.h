/* SPDX-License-Identifier: MIT */
/* Memory straight from the kernel, for tensors: in huge pages when it is large. */
#ifndef BZ_BASE_PAGES_H
#define BZ_BASE_PAGES_H

#include "base/arena.h"

/* A zeroed one is empty. A page past @size can be read, for kernels that load ahead. */
struct bz_pages {
	char *data;
	size_t size;
};

/* Makes room for @size bytes, and loses the contents if it had none. False leaves it empty. */
bool bz_pages_reserve(struct bz_pages *pages, size_t size);
void bz_pages_release(struct bz_pages *pages);

/* Gives the whole pages within these bytes back to the kernel. They then read as zeros. */
void bz_pages_discard(char *data, size_t size);

/* Zeroed pages that go with @arena. Raises. */
void *bz_alloc_pages(struct bz_arena *arena, size_t size);

#endif
