// SPDX-License-Identifier: MIT
/*
 * Runs each file in tests/passes/, from the repository's root. A file names its passes in a comment
 * "# passes: fold dce", where "all" is the pipeline. Then come a graph, a line "---", and the graph
 * that it must become; labels need not match.
 */
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "compiler/ir/verify.h"
#include "compiler/pipeline.h"
#include "compiler/text/parse.h"
#include "graph_fixture.h"

#define FILES "tests/passes/*.graph"
#define PASS_LIST "# passes:"
#define SEPARATOR "\n---\n"

struct example {
	const char *path;
	struct bz_arena arena;
};

static void run_passes(struct bz_graph *graph, char *names)
{
	struct bz_pass_setup setup = bz_default_pass_setup(graph->arena);

	for (char *rest, *name = strtok_r(names, " ", &rest); name;
	     name = strtok_r(NULL, " ", &rest)) {
		const struct bz_pass *pass = bz_find_pass(name);
		const char *before = graph_text(graph);

		if (!strcmp(name, "all")) {
			bz_run_pipeline(graph, &setup);
			continue;
		}
		bz_assert(pass);
		assert_true(bz_run_pass(graph, pass, &setup) || !strcmp(before, graph_text(graph)));
		bz_graph_verify(graph);
	}
}

static void check_example(void *context)
{
	struct example *example = context;
	struct bz_arena *arena = &example->arena;
	struct bz_span file = bz_read_file(arena, example->path);
	const char *text = bz_strndup(arena, file.data, file.size);
	const char *names = strstr(text, PASS_LIST), *expected = strstr(text, SEPARATOR);
	struct bz_graph *graph;

	bz_assert(names && expected);
	graph = bz_graph_parse(arena, text, expected - text, NULL, 0);
	names += strlen(PASS_LIST);
	run_passes(graph, bz_strndup(arena, names, strcspn(names, "\n")));
	assert_string_equal(graph_text(graph),
			    graph_text(parse_lines(arena, expected + strlen(SEPARATOR))));
}

static void run_example(void **state)
{
	struct example example = { .path = *state };
	struct braze_error *error = bz_try(check_example, &example);

	bz_arena_release(&example.arena);
	if (error)
		fail_msg("%s: %s", example.path, braze_error_message(error));
}

int main(void)
{
	int failures = 0;
	glob_t files;

	if (glob(FILES, 0, NULL, &files)) {
		fprintf(stderr, "found no %s; run this from the repository's root\n", FILES);
		return 1;
	}
	for (size_t i = 0; i < files.gl_pathc; i++) {
		const struct CMUnitTest tests[] = {
			{ files.gl_pathv[i], run_example, NULL, NULL, files.gl_pathv[i] },
		};

		failures += cmocka_run_group_tests(tests, NULL, NULL);
	}
	globfree(&files);
	return failures != 0;
}
