/* SPDX-License-Identifier: MIT */
/* What the tests of the compiler share: an arena per test, and errors that are raised. */
#ifndef BZ_TESTS_GRAPH_FIXTURE_H
#define BZ_TESTS_GRAPH_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"
#include "compiler/ir/graph.h"

struct arena_test {
	void (*body)(struct bz_arena *arena);
};

/* A cmocka test of a `void function(struct bz_arena *)`, which fails if that raises. */
#define arena_test(function)                                                \
	{                                                                   \
		#function, run_arena_test, NULL, NULL, &(struct arena_test) \
		{                                                           \
			function                                            \
		}                                                           \
	}

void run_arena_test(void **state);

/* Fails unless @error has @code and contains @fragment. Frees it. */
void assert_error(struct braze_error *error, enum braze_error_code code, const char *fragment);

/* @lines lack the first line, with the version. So does the text that graph_text() returns. */
struct bz_graph *parse_lines(struct bz_arena *arena, const char *lines);
const char *graph_text(struct bz_graph *graph);

#endif
