// SPDX-License-Identifier: MIT
/*
 * Usage: allocations system|arena STRIDE MODEL
 *
 * Takes a model through its life, again and again, with the first allocation failing, then the one
 * STRIDE further, and so on: those of the C library and of mmap(), or each object of an arena. A
 * call must blame memory and then work when it is repeated, or else give the right result anyway.
 * ASan finds leaks of the heap, and mappings and descriptors are counted here.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/hash.h"
#include "tests/soak/probe.h"

#define FIRST_DESCRIPTORS 64

/* These run before ASan is ready. */
#define EARLY __attribute__((no_sanitize("address", "undefined")))

static bool in_arenas;
static atomic_long countdown, mapped_pages;

static EARLY bool is_due(void)
{
	return countdown > 0 && atomic_fetch_sub(&countdown, 1) == 1;
}

/* LLVM aborts when memory runs out, so its allocations are spared. */
static EARLY bool system_fails(void *caller)
{
	struct dl_find_object object;

	if (in_arenas || countdown <= 0 || _dl_find_object(caller, &object) ||
	    strstr(object.dlfo_link_map->l_name, "LLVM") || !is_due())
		return false;
	errno = ENOMEM;
	return true;
}

static long pages_in(size_t size)
{
	return (long)(bz_round_up(size, getpagesize()) / getpagesize());
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names of ASan and of the linker */
#define FAILING(type, name, parameters, ...)                       \
	__typeof__(name) __interceptor_##name;                     \
	EARLY type name parameters                                 \
	{                                                          \
		return system_fails(__builtin_return_address(0)) ? \
			       NULL :                              \
			       __interceptor_##name(__VA_ARGS__);  \
	}

#define RAISING(type, name, parameters, ...)                  \
	__typeof__(name) __real_##name, __wrap_##name;        \
	type __wrap_##name parameters                         \
	{                                                     \
		if (in_arenas && is_due())                    \
			bz_raise_error(bz_error_no_memory()); \
		return __real_##name(__VA_ARGS__);            \
	}

FAILING(void *, malloc, (size_t size), size)
FAILING(void *, calloc, (size_t count, size_t size), count, size)
FAILING(void *, realloc, (void *old, size_t size), old, size)
FAILING(void *, aligned_alloc, (size_t alignment, size_t size), alignment, size)
FAILING(char *, strdup, (const char *text), text)

RAISING(void *, bz_alloc, (struct bz_arena * a, size_t count, size_t size), a, count, size)
RAISING(void *, bz_memdup, (struct bz_arena * a, const void *data, size_t size), a, data, size)
RAISING(char *, bz_strndup, (struct bz_arena * a, const char *text, size_t size), a, text, size)
RAISING(char *, bz_strdup, (struct bz_arena * a, const char *text), a, text)

__typeof__(mmap) __real_mmap, __wrap_mmap;
__typeof__(munmap) __real_munmap, __wrap_munmap;
/* NOLINTEND(bugprone-reserved-identifier) */

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (system_fails(__builtin_return_address(0)))
		return MAP_FAILED;
	mapped_pages += pages_in(size);
	return __real_mmap(address, size, protection, flags, fd, offset);
}

int __wrap_munmap(void *address, size_t size)
{
	mapped_pages -= pages_in(size);
	return __real_munmap(address, size);
}

struct life {
	const char *path;
	struct braze_model *model;
	uint64_t digest;
};

static struct braze_error *load(struct life *life)
{
	struct braze_options options = BRAZE_OPTIONS_INIT;

	options.device = "cpu";
	options.threads = 1;
	return braze_model_load(life->path, &options, &life->model);
}

static struct braze_error *run(struct life *life)
{
	return probe(life->model, 3, &life->digest);
}

static struct braze_error *explain(struct life *life)
{
	char *text;
	struct braze_error *error = braze_model_explain(life->model, "json", &text);

	/* A model that compiles at each run has no report. */
	if (error && braze_error_code(error) == BRAZE_ERROR_UNSUPPORTED) {
		braze_error_free(error);
		return NULL;
	}
	if (!error)
		life->digest = bz_hash(text, strlen(text));
	free(text);
	return error;
}

static bool blames_memory(const struct braze_error *error)
{
	return braze_error_code(error) == BRAZE_ERROR_MEMORY ||
	       strstr(braze_error_message(error), strerror(ENOMEM));
}

/* Returns a digest of all results, and counts the calls that failed. */
static uint64_t live(const char *path, size_t *failures)
{
	static struct braze_error *(*const steps[])(struct life *life) = { load, run, explain };
	struct life life = { .path = path };
	uint64_t digest = 0;

	for (size_t i = 0; i < BZ_COUNT_OF(steps); i++) {
		struct braze_error *error = steps[i](&life);

		if (error && countdown == 0 && blames_memory(error)) {
			braze_error_free(error);
			++*failures;
			error = steps[i](&life);
		}
		must(error);
		digest = digest * 31 + life.digest;
	}
	braze_model_free(life.model);
	return digest;
}

static int open_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < FIRST_DESCRIPTORS; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

int main(int argc, char **argv)
{
	int descriptors = open_descriptors();
	size_t tried = 0, failures = 0;
	uint64_t expected;

	if (argc != 4)
		errx(2, "usage: allocations system|arena STRIDE MODEL");
	in_arenas = !strcmp(argv[1], "arena");
	expected = live(argv[3], &failures);
	for (long number = 1; countdown == 0; number += strtol(argv[2], NULL, 10), tried++) {
		countdown = number;
		if (live(argv[3], &failures) != expected)
			errx(1, "allocation %ld: a result is wrong", number);
		if (mapped_pages || open_descriptors() != descriptors)
			errx(1, "allocation %ld: a mapping or a descriptor has leaked", number);
	}
	countdown = 0;
	printf("%zu tried, %zu reported\n", tried - 1, failures);
	return 0;
}
