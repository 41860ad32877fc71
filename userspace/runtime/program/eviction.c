// SPDX-License-Identifier: MIT
/*
 * Listing a full cache takes longer than compiling a model. So writers only add a byte to a tally
 * for each block that they are about to write. Whoever takes that past a share of the limit starts
 * it again, and removes the least recently used entries until that share is free.
 */
#include "runtime/program/eviction.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/vec.h"

#define DEFAULT_MIB 256
#define MOST_MIB (1 << 20)
#define BLOCK_BYTES 4096
#define SHARES 8
#define TALLY ".tally"

struct entry {
	const char *name;
	size_t blocks;
	int64_t used_ns;
};

static _Noreturn void refuse(void)
{
	bz_raise(BRAZE_ERROR_FILE, "the cache has no room");
}

static size_t blocks_of(size_t bytes)
{
	return bz_round_up(BZ_MAX(bytes, 1), BLOCK_BYTES) / BLOCK_BYTES;
}

static size_t limit_in_blocks(void)
{
	const char *setting = secure_getenv("BRAZE_CACHE_MIB") ?: "";
	char *end;
	unsigned long mib = strtoul(setting, &end, 10);

	if (end == setting || *end)
		mib = DEFAULT_MIB;
	return (BZ_MIN(mib, MOST_MIB) << 20) / BLOCK_BYTES;
}

static int64_t nanoseconds_of(struct timespec time)
{
	return BZ_MAX(BZ_MIN(time.tv_sec, UINT32_MAX), 0) * 1000000000 + time.tv_nsec;
}

static int newest_first(const void *a, const void *b)
{
	int64_t x = ((const struct entry *)a)->used_ns, y = ((const struct entry *)b)->used_ns;

	return (x < y) - (x > y);
}

/* The folder may hold the user's files too. A draft that stays is from a writer that was killed. */
static bool is_ours(const char *name)
{
	return !fnmatch("*" BZ_CACHE_SUFFIX, name, 0) || !fnmatch(BZ_DRAFT_PATTERN, name, 0);
}

static void close_listing(void *listing)
{
	closedir(listing);
}

static DIR *open_listing(struct bz_arena *arena, int folder)
{
	int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *listing = fd < 0 ? NULL : fdopendir(fd);

	if (!listing) {
		if (fd >= 0)
			close(fd);
		refuse();
	}
	bz_arena_defer(arena, close_listing, listing);
	return listing;
}

static void sweep(struct bz_arena *arena, int folder, size_t blocks_to_keep)
{
	DIR *listing = open_listing(arena, folder);
	BZ_VEC(struct entry) entries = { 0 };
	struct stat status;
	size_t blocks = 0;

	for (const struct dirent *file; (file = readdir(listing));)
		if (is_ours(file->d_name) &&
		    !fstatat(folder, file->d_name, &status, AT_SYMLINK_NOFOLLOW))
			bz_vec_push(arena, &entries,
				    (struct entry){ bz_strdup(arena, file->d_name),
						    blocks_of(status.st_size),
						    BZ_MAX(nanoseconds_of(status.st_atim),
							   nanoseconds_of(status.st_mtim)) });
	if (entries.count)
		qsort(entries.items, entries.count, sizeof(*entries.items), newest_first);
	bz_vec_each(entry, &entries) {
		blocks += entry->blocks;
		if (blocks > blocks_to_keep)
			unlinkat(folder, entry->name, 0);
	}
}

/* The tally's new length, or zero on failure. */
static size_t add_to_tally(int folder, const void *marks, size_t count)
{
	int fd = openat(folder, TALLY,
			O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
	off_t length = 0;

	if (fd < 0)
		return 0;
	if (write(fd, marks, count) == (ssize_t)count)
		length = lseek(fd, 0, SEEK_CUR);
	close(fd);
	return (size_t)BZ_MAX(length, 0);
}

void bz_cache_make_room(struct bz_arena *scratch, int folder, size_t bytes)
{
	size_t limit = limit_in_blocks(), share = limit / SHARES, blocks = blocks_of(bytes), tally;

	if (blocks > share)
		refuse();
	tally = add_to_tally(folder, bz_alloc(scratch, blocks, 1), blocks);
	if (!tally)
		refuse();
	if (tally > share) {
		unlinkat(folder, TALLY, 0);
		sweep(scratch, folder, limit - share - blocks);
	}
}
