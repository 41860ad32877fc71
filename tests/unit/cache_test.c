// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "runtime/program/cache.h"
#include "tests/unit/fixture.h"

#define ENTRY "0a1c6d4cf41eb499911faba7321fe1a0.bzk"
#define OTHER_ENTRY "35d5c8cc887e4da96c0560bdcb29998b.bzk"

static const struct bz_span key = { "one", 3 }, other_key = { "two", 3 };
static const char code[] = "machine code";

static const struct bz_code_cache *open_and_store(struct fixture *f)
{
	const struct bz_code_cache *cache = bz_cache_open(&f->arena);

	assert_non_null(cache);
	cache->store(cache->context, key, (struct bz_span){ code, sizeof(code) });
	return cache;
}

static bool holds(struct fixture *f, const struct bz_code_cache *cache, struct bz_span wanted)
{
	struct bz_span found;

	if (!cache->load(cache->context, &f->arena, wanted, &found))
		return false;
	assert_int_equal(found.size, sizeof(code));
	assert_memory_equal(found.data, code, sizeof(code));
	return true;
}

static void entries_outlast_their_writer(void **state)
{
	struct fixture *f = *state;

	open_and_store(f);
	assert_true(holds(f, bz_cache_open(&f->arena), key));
	assert_false(holds(f, bz_cache_open(&f->arena), other_key));
}

static void damaged_entries_are_ignored_and_replaced(void **state)
{
	struct fixture *f = *state;
	const struct bz_code_cache *cache = open_and_store(f);
	size_t size;
	char *entry = fixture_read(f, "cache/" ENTRY, &size);

	for (size_t i = 0; i < size; i++) {
		fixture_write(f, "cache/" ENTRY, entry, i);
		assert_false(holds(f, cache, key));
		entry[i] ^= 1;
		fixture_write(f, "cache/" ENTRY, entry, size);
		assert_false(holds(f, cache, key));
		entry[i] ^= 1;
	}
	assert_true(holds(f, open_and_store(f), key));

	/* As if the two keys had one hash. */
	cache->store(cache->context, other_key, (struct bz_span){ code, sizeof(code) });
	assert_int_equal(access(fixture_path(f, "cache/" OTHER_ENTRY), F_OK), 0);
	fixture_write(f, "cache/" OTHER_ENTRY, entry, size);
	assert_false(holds(f, cache, other_key));
}

static void what_others_can_write_is_never_loaded(void **state)
{
	struct fixture *f = *state;
	const struct bz_code_cache *cache = open_and_store(f);

	assert_int_equal(chmod(fixture_path(f, "cache/" ENTRY), 0606), 0);
	assert_false(holds(f, cache, key));
	assert_int_equal(chmod(fixture_path(f, "cache"), 0770), 0);
	assert_null(bz_cache_open(&f->arena));
	assert_int_equal(chmod(fixture_path(f, "cache"), 01707), 0);
	assert_null(bz_cache_open(&f->arena));
}

static void a_folder_that_vanishes_does_no_harm(void **state)
{
	struct fixture *f = *state;
	const struct bz_code_cache *cache = bz_cache_open(&f->arena);

	assert_int_equal(rmdir(fixture_path(f, "cache")), 0);
	cache->store(cache->context, key, (struct bz_span){ code, sizeof(code) });
	assert_false(holds(f, cache, key));
}

/* Entries of three blocks, each filled with a byte that its key gives. */
#define BULK_BYTES 12000
#define BULK_BLOCKS 3
#define BLOCKS_PER_MIB 256

static void store_bulk(const struct bz_code_cache *cache, uint64_t number)
{
	static char bulk[BULK_BYTES];

	cache->store(cache->context, (struct bz_span){ &number, sizeof(number) },
		     (struct bz_span){ memset(bulk, (int)number, sizeof(bulk)), sizeof(bulk) });
}

enum finding {
	ABSENT,
	WHOLE,
	WRONG
};

static enum finding find_bulk(struct fixture *f, const struct bz_code_cache *cache, uint64_t number)
{
	struct bz_span found;
	const char *bytes;

	if (!cache->load(cache->context, &f->arena, (struct bz_span){ &number, sizeof(number) },
			 &found))
		return ABSENT;
	bytes = found.data;
	return found.size == BULK_BYTES && *bytes == (char)number &&
			       !memcmp(bytes, bytes + 1, BULK_BYTES - 1) ?
		       WHOLE :
		       WRONG;
}

static size_t count_files(struct fixture *f, const char *pattern)
{
	glob_t files;
	size_t count;

	if (glob(fixture_path(f, pattern), 0, NULL, &files))
		return 0;
	count = files.gl_pathc;
	globfree(&files);
	return count;
}

static void writers_share_the_cache(void **state)
{
	struct fixture *f = *state;
	pid_t writers[4];
	int status;

	setenv("BRAZE_CACHE_MIB", "1", 1);
	for (size_t i = 0; i < BZ_COUNT_OF(writers); i++) {
		const struct bz_code_cache *cache = bz_cache_open(&f->arena);
		size_t seen[WRONG + 1] = { 0 };

		writers[i] = fork();
		if (writers[i])
			continue;
		for (uint64_t step = 0; step < 400; step++) {
			store_bulk(cache, step % 120);
			seen[find_bulk(f, cache, step % 120)]++;
			seen[find_bulk(f, cache, (step + 1) % 120)]++;
		}
		_exit(seen[WRONG] || !seen[WHOLE]);
	}
	for (size_t i = 0; i < BZ_COUNT_OF(writers); i++) {
		assert_int_equal(waitpid(writers[i], &status, 0), writers[i]);
		assert_int_equal(status, 0);
	}
	unsetenv("BRAZE_CACHE_MIB");
	assert_int_equal(count_files(f, "cache/" BZ_DRAFT_PATTERN), 0);
}

/* Writing past the limit raises SIGXFSZ, so the writer dies in the middle of an entry. */
static int store_with_little_room(const struct bz_code_cache *cache, void (*on_overflow)(int))
{
	pid_t writer = fork();
	int status;

	if (!writer) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		setrlimit(RLIMIT_FSIZE, &(struct rlimit){ BULK_BYTES / 2, BULK_BYTES / 2 });
		signal(SIGXFSZ, on_overflow);
		store_bulk(cache, 1);
		store_bulk(cache, 2);
		_exit(0);
	}
	assert_int_equal(waitpid(writer, &status, 0), writer);
	return status;
}

static void a_full_disk_leaves_the_old_entries(void **state)
{
	struct fixture *f = *state;
	const struct bz_code_cache *cache = bz_cache_open(&f->arena);

	store_bulk(cache, 1);
	assert_int_equal(store_with_little_room(cache, SIG_IGN), 0);
	assert_int_equal(find_bulk(f, cache, 1), WHOLE);
	assert_int_equal(find_bulk(f, cache, 2), ABSENT);
	assert_int_equal(count_files(f, "cache/" BZ_DRAFT_PATTERN), 0);
}

static void backdate(struct fixture *f, const char *pattern)
{
	glob_t files;

	assert_int_equal(glob(fixture_path(f, pattern), 0, NULL, &files), 0);
	for (size_t i = 0; i < files.gl_pathc; i++)
		assert_int_equal(utimensat(AT_FDCWD, files.gl_pathv[i],
					   (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0),
				 0);
	globfree(&files);
}

static void the_oldest_go_and_so_do_a_dead_writers_drafts(void **state)
{
	struct fixture *f = *state;
	const struct bz_code_cache *cache = bz_cache_open(&f->arena);

	store_bulk(cache, 1);
	assert_int_equal(WTERMSIG(store_with_little_room(cache, SIG_DFL)), SIGXFSZ);
	assert_int_equal(find_bulk(f, cache, 1), WHOLE);
	fixture_write(f, "cache/notes", "mine", 4);
	backdate(f, "cache/*");
	backdate(f, "cache/" BZ_DRAFT_PATTERN);

	setenv("BRAZE_CACHE_MIB", "1", 1);
	for (uint64_t number = 2; number < 200; number++) {
		store_bulk(cache, number);
		assert_int_equal(find_bulk(f, cache, number), WHOLE);
		assert_in_range(count_files(f, "cache/*.bzk"), BZ_MIN(number, 70),
				BLOCKS_PER_MIB / BULK_BLOCKS);
	}
	unsetenv("BRAZE_CACHE_MIB");
	assert_int_equal(find_bulk(f, cache, 1), ABSENT);
	assert_int_equal(count_files(f, "cache/" BZ_DRAFT_PATTERN), 0);
	assert_int_equal(count_files(f, "cache/notes"), 1);
}

/* Without its capabilities, not even root can write there. */
static bool reads_and_adds_nothing(void *context)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct fixture *f = context;
	const struct bz_code_cache *cache;

	if (syscall(SYS_capset, &header, none))
		return false;
	cache = bz_cache_open(&f->arena);
	store_bulk(cache, 2);
	return find_bulk(f, cache, 1) == WHOLE && find_bulk(f, cache, 2) == ABSENT;
}

static void a_read_only_folder_is_still_read(void **state)
{
	struct fixture *f = *state;

	store_bulk(bz_cache_open(&f->arena), 1);
	assert_int_equal(chmod(fixture_path(f, "cache"), 0500), 0);
	expect_in_child(reads_and_adds_nothing, f);
	assert_int_equal(chmod(fixture_path(f, "cache"), 0700), 0);
}

static void only_plain_files_are_entries(void **state)
{
	struct fixture *f = *state;
	const struct bz_code_cache *cache = open_and_store(f);
	const char *entry = fixture_path(f, "cache/" ENTRY), *moved = fixture_path(f, "moved");

	assert_int_equal(rename(entry, moved), 0);
	assert_int_equal(symlink(moved, entry), 0);
	assert_false(holds(f, cache, key));
	assert_int_equal(unlink(entry), 0);
	assert_int_equal(mkfifo(entry, 0600), 0);
	assert_false(holds(f, open_and_store(f), key));
}

static void the_environment_picks_the_folder(void **state)
{
	struct fixture *f = *state;

	setenv("BRAZE_CACHE_DIR", "", 1);
	assert_null(bz_cache_open(&f->arena));
	fixture_write(f, "file", "", 0);
	setenv("BRAZE_CACHE_DIR", fixture_path(f, "file/cache"), 1);
	assert_null(bz_cache_open(&f->arena));

	unsetenv("BRAZE_CACHE_DIR");
	setenv("HOME", fixture_path(f, "home"), 1);
	setenv("XDG_CACHE_HOME", fixture_path(f, "xdg"), 1);
	open_and_store(f);
	assert_int_equal(access(fixture_path(f, "xdg/braze/" ENTRY), F_OK), 0);
	unsetenv("XDG_CACHE_HOME");
	open_and_store(f);
	assert_int_equal(access(fixture_path(f, "home/.cache/braze/" ENTRY), F_OK), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(entries_outlast_their_writer),
		fixture_test(damaged_entries_are_ignored_and_replaced),
		fixture_test(what_others_can_write_is_never_loaded),
		fixture_test(a_folder_that_vanishes_does_no_harm),
		fixture_test(writers_share_the_cache),
		fixture_test(a_full_disk_leaves_the_old_entries),
		fixture_test(the_oldest_go_and_so_do_a_dead_writers_drafts),
		fixture_test(a_read_only_folder_is_still_read),
		fixture_test(only_plain_files_are_entries),
		fixture_test(the_environment_picks_the_folder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
