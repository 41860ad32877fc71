// SPDX-License-Identifier: MIT
#include "tests/unit/fixture.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pages.h"

int fixture_set_up(void **state)
{
	struct fixture *fixture = calloc(1, sizeof(*fixture));

	if (!fixture)
		return -1;
	*state = fixture;
	fixture->folder = mkdtemp(
		(char *)bz_format(&fixture->arena, "%s/braze-XXXXXX", getenv("TMPDIR") ?: "/tmp"));
	return fixture->folder ? setenv("BRAZE_CACHE_DIR", fixture_path(fixture, "cache"), 1) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status;
	(void)kind;
	(void)walk;
	return remove(path);
}

int fixture_tear_down(void **state)
{
	struct fixture *fixture = *state;
	int result = nftw(fixture->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	bz_arena_release(&fixture->arena);
	free(fixture);
	return result;
}

const char *fixture_path(struct fixture *fixture, const char *name)
{
	return bz_format(&fixture->arena, "%s/%s", fixture->folder, name);
}

void fixture_write(struct fixture *fixture, const char *name, const void *data, size_t size)
{
	struct bz_arena *arena = &fixture->arena;
	const char *path = fixture_path(fixture, name);
	struct bz_draft *draft;

	bz_make_folders(arena, bz_strndup(arena, path, strrchr(path, '/') - path), 0700);
	draft = bz_draft_new(arena, AT_FDCWD, path, 0600);
	bz_draft_write(draft, data, size);
	bz_draft_close(draft, false);
	bz_draft_publish(draft);
}

char *fixture_read(struct fixture *fixture, const char *name, size_t *size)
{
	struct bz_span file = bz_read_file(&fixture->arena, fixture_path(fixture, name));

	*size = file.size;
	return memcpy(bz_alloc_pages(&fixture->arena, file.size), file.data, file.size);
}

static void report(struct braze_error *error, const char *expected, const char *file, int line)
{
	print_error("expected: %s\ngot: %s (code %d)\n", expected,
		    error ? braze_error_message(error) : "success",
		    error ? (int)braze_error_code(error) : 0);
	braze_error_free(error);
	_fail(file, line);
}

void expect_success_at(struct braze_error *error, const char *file, int line)
{
	if (error)
		report(error, "success", file, line);
}

void expect_failure_at(struct braze_error *error, enum braze_error_code code, const char *words,
		       const char *file, int line)
{
	if (error && braze_error_code(error) == code && strstr(braze_error_message(error), words))
		braze_error_free(error);
	else
		report(error, words, file, line);
}

void expect_in_child(bool (*body)(void *context), void *context)
{
	pid_t child = fork();
	int status;

	if (!child)
		_exit(body(context) ? EXIT_SUCCESS : EXIT_FAILURE);
	assert_true(child > 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}
