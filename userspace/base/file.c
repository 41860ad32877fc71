// SPDX-License-Identifier: MIT
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"

struct bz_draft {
	int folder, fd;
	const char *path;
	const char *temporary; /* NULL unless that file exists and is ours */
};

static _Noreturn void fail(const char *action, const char *path, const char *cause)
{
	bz_raise(BRAZE_ERROR_FILE, "cannot %s %s: %s", action, path, cause);
}

static const char *why_irregular(const struct stat *status)
{
	if (S_ISREG(status->st_mode))
		return NULL;
	return S_ISDIR(status->st_mode) ? "it is a folder" : "it is not a regular file";
}

/* Returns NULL, or the cause of failure. */
static const char *map_descriptor(int fd, struct bz_span *span)
{
	struct stat status;

	if (fstat(fd, &status))
		return strerror(errno);
	if (why_irregular(&status))
		return why_irregular(&status);
	span->size = (size_t)status.st_size;
	span->data = span->size ? mmap(NULL, span->size, PROT_READ, MAP_PRIVATE, fd, 0) : "";
	return span->data == MAP_FAILED ? strerror(errno) : NULL;
}

static void unmap(void *object)
{
	const struct bz_span *span = object;

	if (span->size)
		munmap((void *)span->data, span->size);
}

struct bz_span bz_map_file(struct bz_arena *arena, const char *path)
{
	struct bz_span *span = bz_new(arena, struct bz_span);
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO must not block us */
	const char *cause;

	if (fd < 0)
		fail("read", path, strerror(errno));
	cause = map_descriptor(fd, span);
	close(fd);
	if (cause)
		fail("read", path, cause);
	bz_arena_defer(arena, unmap, span);
	return *span;
}

void bz_drop_file_pages(struct bz_span part)
{
	size_t lead = (uintptr_t)part.data % (size_t)getpagesize();

	if (part.size)
		madvise((char *)part.data - lead, lead + part.size, MADV_DONTNEED);
}

const char *bz_absolute_path(struct bz_arena *arena, const char *path)
{
	char *folder = *path == '/' ? NULL : realpath(".", NULL);

	if (!folder)
		return bz_strdup(arena, path);
	bz_arena_defer(arena, free, folder);
	return bz_format(arena, "%s/%s", folder, path);
}

void bz_make_folders(struct bz_arena *arena, const char *path, mode_t mode)
{
	size_t length = strlen(path);

	for (size_t end = 1; end <= length; end++) {
		if (end < length && path[end] != '/')
			continue;
		if (mkdir(bz_strndup(arena, path, end), mode) && errno != EEXIST)
			fail("create", path, strerror(errno));
	}
}

static void discard(void *object)
{
	const struct bz_draft *draft = object;

	if (draft->fd >= 0)
		close(draft->fd);
	if (draft->temporary)
		unlinkat(draft->folder, draft->temporary, 0);
}

/* Finds now what would make the rename fail, or replace something like /dev/null. */
static void check_replaceable(int folder, const char *path)
{
	struct stat status;

	if (fstatat(folder, path, &status, 0)) {
		if (errno != ENOENT)
			fail("write", path, strerror(errno));
	} else if (why_irregular(&status)) {
		fail("write", path, why_irregular(&status));
	}
}

struct bz_draft *bz_draft_new(struct bz_arena *arena, int folder, const char *path, mode_t mode)
{
	static atomic_uint serial;
	struct bz_draft *draft = bz_new(arena, struct bz_draft);
	const char *slash = strrchr(path, '/'), *temporary;
	int prefix = slash ? (int)(slash + 1 - path) : 0;

	check_replaceable(folder, path);
	*draft = (struct bz_draft){ .folder = folder, .fd = -1, .path = bz_strdup(arena, path) };
	bz_arena_defer(arena, discard, draft);
	do {
		temporary = bz_format(arena, "%.*s.braze-%d-%u.tmp", prefix, path, getpid(),
				      atomic_fetch_add(&serial, 1));
		draft->fd =
			openat(folder, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	} while (draft->fd < 0 && errno == EEXIST);
	if (draft->fd < 0)
		fail("write", path, strerror(errno));
	draft->temporary = temporary;
	return draft;
}

void bz_draft_write(struct bz_draft *draft, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(draft->fd, (const char *)data + done, size - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno != EINTR)
			fail("write", draft->path, strerror(errno));
	}
}

void bz_draft_close(struct bz_draft *draft, bool durable)
{
	int fd = draft->fd;

	if (durable && fdatasync(fd))
		fail("write", draft->path, strerror(errno));
	draft->fd = -1;
	if (close(fd))
		fail("write", draft->path, strerror(errno));
}

void bz_draft_publish(struct bz_draft *draft)
{
	if (renameat(draft->folder, draft->temporary, draft->folder, draft->path))
		fail("write", draft->path, strerror(errno));
	draft->temporary = NULL;
}
