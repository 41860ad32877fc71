// SPDX-License-Identifier: MIT
#include "runtime/program/cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "runtime/program/eviction.h"

#define ENTRY_MAGIC 0x434b5a42 /* "BZKC" */
#define ENTRY_VERSION 2
#define MAX_ENTRY_BYTES (64 << 20)

struct entry_header {
	uint32_t magic, version;
	uint64_t key_size;	 /* the key comes last */
	uint64_t size, checksum; /* of the code, which follows */
};

struct cache {
	struct bz_code_cache base;
	struct bz_arena *arena;
	int folder; /* checked once and held, so that a rename cannot swap it */
};

/* One load or store. */
struct transfer {
	const struct cache *cache;
	struct bz_arena *arena;
	struct bz_span key, code;
	int fd;
};

static bool is_private(const struct stat *status)
{
	return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

static const char *entry_name(struct bz_arena *arena, struct bz_span key)
{
	struct bz_digest digest = bz_digest(key.data, key.size);

	return bz_format(arena, "%016" PRIx64 "%016" PRIx64 BZ_CACHE_SUFFIX, digest.high,
			 digest.low);
}

static struct entry_header header_for(struct bz_span key, struct bz_span code)
{
	return (struct entry_header){ ENTRY_MAGIC, ENTRY_VERSION, key.size, code.size,
				      bz_hash(code.data, code.size) };
}

static void read_entry(void *context)
{
	struct transfer *transfer = context;
	size_t others = sizeof(struct entry_header) + transfer->key.size;
	struct entry_header *stored, expected;
	struct bz_span code;
	struct stat status;

	transfer->fd = openat(transfer->cache->folder, entry_name(transfer->arena, transfer->key),
			      O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (transfer->fd < 0 || fstat(transfer->fd, &status) || !is_private(&status) ||
	    status.st_size <= (off_t)others || status.st_size > MAX_ENTRY_BYTES)
		return;
	stored = bz_alloc(transfer->arena, status.st_size, 1);
	if (read(transfer->fd, stored, status.st_size) != status.st_size)
		return;

	code = (struct bz_span){ stored + 1, status.st_size - others };
	expected = header_for(transfer->key, code);
	if (!memcmp(stored, &expected, sizeof(expected)) &&
	    !memcmp((const char *)code.data + code.size, transfer->key.data, transfer->key.size))
		transfer->code = code;
}

static bool load(void *context, struct bz_arena *arena, struct bz_span key, struct bz_span *code)
{
	struct transfer transfer = { .cache = context, .arena = arena, .key = key, .fd = -1 };

	braze_error_free(bz_try(read_entry, &transfer));
	if (transfer.fd >= 0)
		close(transfer.fd);
	if (transfer.code.data)
		*code = transfer.code;
	return transfer.code.data;
}

static void write_entry(void *context)
{
	const struct transfer *transfer = context;
	struct entry_header header = header_for(transfer->key, transfer->code);
	size_t bytes = sizeof(header) + transfer->key.size + transfer->code.size;
	struct bz_draft *draft;

	if (bytes > MAX_ENTRY_BYTES)
		return;
	bz_cache_make_room(transfer->arena, transfer->cache->folder, bytes);
	draft = bz_draft_new(transfer->arena, transfer->cache->folder,
			     entry_name(transfer->arena, transfer->key), 0600);
	bz_draft_write(draft, &header, sizeof(header));
	bz_draft_write(draft, transfer->code.data, transfer->code.size);
	bz_draft_write(draft, transfer->key.data, transfer->key.size);
	bz_draft_close(draft, false); /* the checksum catches what a power cut leaves */
	bz_draft_publish(draft);
}

static void store(void *context, struct bz_span key, struct bz_span code)
{
	struct bz_arena scratch = { 0 };
	struct transfer transfer = {
		.cache = context, .arena = &scratch, .key = key, .code = code
	};

	braze_error_free(bz_try(write_entry, &transfer));
	bz_arena_release(&scratch);
}

static const char *folder_path(struct bz_arena *arena)
{
	const char *chosen = secure_getenv("BRAZE_CACHE_DIR");
	const char *xdg = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");

	if (chosen)
		return chosen;
	if (xdg && *xdg == '/')
		return bz_format(arena, "%s/braze", xdg);
	return home && *home == '/' ? bz_format(arena, "%s/.cache/braze", home) : "";
}

static void open_folder(void *context)
{
	struct cache *cache = context;
	const char *path = folder_path(cache->arena);

	bz_make_folders(cache->arena, path, 0700);
	cache->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static void close_folder(void *context)
{
	const struct cache *cache = context;

	close(cache->folder);
}

const struct bz_code_cache *bz_cache_open(struct bz_arena *arena)
{
	struct cache *cache = bz_new(arena, struct cache);
	struct stat status;

	*cache = (struct cache){ .base = { load, store, cache }, .arena = arena, .folder = -1 };
	braze_error_free(bz_try(open_folder, cache));
	if (cache->folder < 0)
		return NULL;
	bz_arena_defer(arena, close_folder, cache);
	return !fstat(cache->folder, &status) && is_private(&status) ? &cache->base : NULL;
}
