// SPDX-License-Identifier: MIT
#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/pages.h"
#include "base/text.h"
#include "base/watch.h"

/* The watch is looked at after each read of this size. */
#define READ_BYTES ((size_t)8 << 20)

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

struct reading {
	struct bz_arena *arena;
	const char *path;
	int fd;
	struct bz_span contents;
};

static void read_whole(const struct reading *r, char *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got;

		bz_raise_if(bz_watch_poll());
		got = read(r->fd, data + done, BZ_MIN(size - done, READ_BYTES));
		if (got > 0)
			done += (size_t)got;
		else if (!got)
			fail("read", r->path, "it changed while it was being read");
		else if (errno != EINTR)
			fail("read", r->path, strerror(errno));
	}
}

static struct stat status_of(const struct reading *r)
{
	struct stat status;

	if (fstat(r->fd, &status))
		fail("read", r->path, strerror(errno));
	if (why_irregular(&status))
		fail("read", r->path, why_irregular(&status));
	return status;
}

static void read_descriptor(void *context)
{
	struct reading *r = context;
	struct stat before = status_of(r), after;
	char *data = bz_alloc_pages(r->arena, (size_t)before.st_size);

	read_whole(r, data, (size_t)before.st_size);
	after = status_of(r);
	if (after.st_size != before.st_size ||
	    memcmp(&after.st_mtim, &before.st_mtim, sizeof(after.st_mtim)) != 0)
		fail("read", r->path, "it changed while it was being read");
	r->contents = (struct bz_span){ data, (size_t)before.st_size };
}

struct bz_span bz_read_file(struct bz_arena *arena, const char *path)
{
	/* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
	struct reading reading = { arena, path,
				   .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) };
	struct braze_error *error;

	if (reading.fd < 0)
		fail("read", path, strerror(errno));
	error = bz_try(read_descriptor, &reading);
	close(reading.fd);
	bz_raise_if(error);
	return reading.contents;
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
