// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "program/cache.h"
#include "tests/unit/fixture.h"

#define ENTRY "00000000000000020000000000000001.bzk"

static const struct bz_digest key = { 1, 2 }, other_key = { 2, 2 };
static const char code[] = "machine code";

static const struct bz_code_cache *open_and_store(struct fixture *f)
{
	const struct bz_code_cache *cache = bz_cache_open(&f->arena);

	assert_non_null(cache);
	cache->store(cache->context, key, (struct bz_span){ code, sizeof(code) });
	return cache;
}

static bool holds(struct fixture *f, const struct bz_code_cache *cache, struct bz_digest wanted)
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

	fixture_write(f, "cache/00000000000000020000000000000002.bzk", entry, size);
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
		fixture_test(the_environment_picks_the_folder),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
