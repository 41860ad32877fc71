// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/libraries.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "firmware-stubs/cuda/nvidia.h"

/* glibc's ldconfig writes this format. Before glibc 2.32, an older table precedes it. */
#define CACHE_MAGIC "glibc-ld.so.cache1.1"

struct cache_header {
	char magic[sizeof(CACHE_MAGIC) - 1];
	uint32_t entry_count;
	uint32_t unused[6];
};

struct cache_entry {
	uint32_t flags, name, path; /* The strings' offsets count from the header. */
	uint32_t unused[3];
};

struct search {
	struct bz_arena arena;
	const char *linker_cache;
	bz_path_fn *visit;
	void *context;
};

/*
 * The sandbox shows /usr and /lib anyway, and following each of their thousand links would slow
 * every worker's start. Of those, only NVIDIA's are loaded later, and may lead elsewhere.
 */
static bool may_be_hidden(const char *path)
{
	const char *name = basename(path);

	return bz_starts_with(name, "libcuda") || bz_starts_with(name, "libcublas") ||
	       bz_starts_with(name, "libnv") ||
	       (!bz_starts_with(path, "/lib") && !bz_starts_with(path, "/usr/"));
}

/* A folder with a library's name would make all that is under it readable. */
static void visit_file(const struct search *search, const char *path)
{
	struct stat status;

	if (may_be_hidden(path) && !stat(path, &status) && S_ISREG(status.st_mode))
		search->visit(search->context, path);
}

static void visit_contents(struct search *search, const char *folder)
{
	glob_t found = { 0 };

	glob(bz_format(&search->arena, "%s/lib*.so*", folder), GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		visit_file(search, found.gl_pathv[i]);
	globfree(&found);
}

static void visit_cache(struct search *search)
{
	struct bz_span file = bz_read_file(&search->arena, search->linker_cache);
	const char *table =
		file.size ? memmem(file.data, file.size, CACHE_MAGIC, strlen(CACHE_MAGIC)) : NULL;
	size_t size = table ? file.size - (table - (const char *)file.data) : 0;
	struct cache_header header;
	struct cache_entry entry;

	if (size < sizeof(header))
		return;
	memcpy(&header, table, sizeof(header));
	for (size_t i = 0; i < BZ_MIN(header.entry_count, (size - sizeof(header)) / sizeof(entry));
	     i++) {
		memcpy(&entry, table + sizeof(header) + i * sizeof(entry), sizeof(entry));
		if (entry.path < size && memchr(table + entry.path, 0, size - entry.path))
			visit_file(search, table + entry.path);
	}
}

static void visit_all(void *context)
{
	struct search *search = context;

	for (char *rest = bz_strdup(&search->arena, getenv("LD_LIBRARY_PATH") ?: ""); rest;) {
		const char *folder = strsep(&rest, ":");

		if (*folder != '/')
			continue;
		search->visit(search->context, folder);
		visit_contents(search, folder);
	}
	visit_contents(search, BZ_CUDA_TOOLKIT_FOLDER);
	/* This comes last because it raises on a system that has no cache. */
	visit_cache(search);
}

void bz_visit_libraries(const char *linker_cache, bz_path_fn *visit, void *context)
{
	struct search search = { .linker_cache = linker_cache, .visit = visit, .context = context };

	braze_error_free(bz_try(visit_all, &search));
	bz_arena_release(&search.arena);
}
