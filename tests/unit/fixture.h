/* SPDX-License-Identifier: MIT */
/* For tests that need an arena, a folder of their own, or a look at an error. */
#ifndef BZ_TESTS_FIXTURE_H
#define BZ_TESTS_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/text.h"

/* A test's state. The folder is also its BRAZE_CACHE_DIR's parent. */
struct fixture {
	struct bz_arena arena;
	const char *folder;
};

int fixture_set_up(void **state);
int fixture_tear_down(void **state);

#define fixture_test(function) \
	cmocka_unit_test_setup_teardown(function, fixture_set_up, fixture_tear_down)

const char *fixture_path(struct fixture *fixture, const char *name);

/* Creates the folders on the way too. */
void fixture_write(struct fixture *fixture, const char *name, const void *data, size_t size);

/* A writable copy of the file, on a page boundary. */
char *fixture_read(struct fixture *fixture, const char *name, size_t *size);

/* These consume the error. A failure's message must hold @words. */
void expect_success_at(struct braze_error *error, const char *file, int line);
void expect_failure_at(struct braze_error *error, enum braze_error_code code, const char *words,
		       const char *file, int line);

#define expect_success(error) expect_success_at(error, __FILE__, __LINE__)
#define expect_failure(error, code, words) expect_failure_at(error, code, words, __FILE__, __LINE__)

/* Runs @body in a forked child, and expects it to return true. */
void expect_in_child(bool (*body)(void *context), void *context);

#endif
