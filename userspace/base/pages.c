// SPDX-License-Identifier: MIT
#include "base/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

#define HUGE_PAGE ((size_t)2 << 20)

static size_t page_size(void)
{
	return (size_t)getpagesize();
}

/* The kernel aligns to a page only, so map more and trim. */
static char *map_aligned(size_t size, size_t alignment)
{
	size_t excess = alignment - page_size(), lead;
	char *start = mmap(NULL, size + excess, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			   -1, 0);

	if (start == MAP_FAILED)
		return NULL;
	lead = bz_round_up((uintptr_t)start, alignment) - (uintptr_t)start;
	if (lead)
		munmap(start, lead);
	if (excess > lead)
		munmap(start + lead + size, excess - lead);
	return start + lead;
}

bool bz_pages_reserve(struct bz_pages *pages, size_t size)
{
	size_t unit;

	if (pages->data && size <= pages->size)
		return true;
	bz_pages_release(pages);
	if (size > PTRDIFF_MAX / 2)
		return false;

	/* A huge page is cleared whole, so an end that would fill little of one gets small pages.
	 */
	unit = size >= HUGE_PAGE / 4 * 3 ? HUGE_PAGE : page_size();
	size = bz_round_up(size, size % HUGE_PAGE >= HUGE_PAGE / 2 ? unit : page_size());
	pages->data = map_aligned(size + page_size(), unit);
	if (!pages->data)
		return false;
	pages->size = size;
	if (unit == HUGE_PAGE)
		madvise(pages->data, size, MADV_HUGEPAGE); /* a refusal costs only speed */
	return true;
}

void bz_pages_release(struct bz_pages *pages)
{
	if (pages->data)
		munmap(pages->data, pages->size + page_size());
	*pages = (struct bz_pages){ 0 };
}

void bz_pages_discard(char *data, size_t size)
{
	size_t lead = -(uintptr_t)data % page_size();

	if (size < lead + page_size())
		return;
	size = (size - lead) / page_size() * page_size();
	/* Without the first call, the kernel would fill the hole again to make a huge page. */
	madvise(data + lead, size, MADV_NOHUGEPAGE);
	madvise(data + lead, size, MADV_DONTNEED);
}

static void release_pages(void *pages)
{
	bz_pages_release(pages);
}

void *bz_alloc_pages(struct bz_arena *arena, size_t size)
{
	struct bz_pages *pages = bz_new(arena, struct bz_pages);

	bz_arena_defer(arena, release_pages, pages);
	if (!bz_pages_reserve(pages, size))
		bz_raise(BRAZE_ERROR_MEMORY, "out of memory for %zu bytes", size);
	return pages->data;
}
