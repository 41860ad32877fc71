/* SPDX-License-Identifier: MIT */
/* Files that last as long as an arena. These raise BRAZE_ERROR_FILE, naming the path. */
#ifndef BZ_BASE_FILE_H
#define BZ_BASE_FILE_H

#include <sys/types.h>

#include "base/arena.h"

/*
 * Returns a private copy of the file, in pages of its own. A mapping would show later writes to the
 * file, and would kill the process with SIGBUS once the file was shortened.
 */
struct bz_span bz_read_file(struct bz_arena *arena, const char *path);

/* Creates @path and those of its parents that are missing. */
void bz_make_folders(struct bz_arena *arena, const char *path, mode_t mode);

/* A file that appears whole or not at all. Unless it is published, it vanishes with the arena. */
struct bz_draft;

/* Matches the names that drafts have until then. */
#define BZ_DRAFT_PATTERN ".braze-*.tmp"

/* @path is relative to the open @folder, or to AT_FDCWD. */
struct bz_draft *bz_draft_new(struct bz_arena *arena, int folder, const char *path, mode_t mode);
void bz_draft_write(struct bz_draft *draft, const void *data, size_t size);

/* Ends the writing. With @durable, it waits until the bytes would survive a power cut. */
void bz_draft_close(struct bz_draft *draft, bool durable);

/* Gives a closed draft its name, in place of any file that has it. */
void bz_draft_publish(struct bz_draft *draft);

#endif
