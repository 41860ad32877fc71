// SPDX-License-Identifier: MIT
#include "graph_fixture.h"

#include <string.h>

#include "compiler/ir/verify.h"
#include "compiler/text/parse.h"
#include "compiler/text/print.h"

struct run {
	const struct arena_test *test;
	struct bz_arena arena;
};

static void run_body(void *context)
{
	struct run *run = context;

	run->test->body(&run->arena);
}

void run_arena_test(void **state)
{
	struct run run = { .test = *state };
	struct braze_error *error = bz_try(run_body, &run);

	bz_arena_release(&run.arena);
	if (error)
		fail_msg("%s", braze_error_message(error));
}

void assert_error(struct braze_error *error, enum braze_error_code code, const char *fragment)
{
	if (!error)
		fail_msg("no error, where one with \"%s\" was expected", fragment);
	else if (braze_error_code(error) != code || !strstr(braze_error_message(error), fragment))
		fail_msg("error %d, \"%s\", where error %d with \"%s\" was expected",
			 braze_error_code(error), braze_error_message(error), code, fragment);
	braze_error_free(error);
}

struct bz_graph *parse_lines(struct bz_arena *arena, const char *lines)
{
	const char *text = bz_format(arena, "braze-graph 1\n%s", lines);
	struct bz_graph *graph = bz_graph_parse(arena, text, strlen(text), NULL, 0);

	bz_graph_verify(graph);
	return graph;
}

const char *graph_text(struct bz_graph *graph)
{
	struct bz_text text = { .arena = graph->arena };

	bz_graph_print(&text, graph, NULL);
	return strchr(bz_text_string(&text), '\n') + 1;
}
