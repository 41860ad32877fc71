// SPDX-License-Identifier: MIT
/* Usage: random-seeds COUNT. Prints random text graphs, with a zero byte after each. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "compiler/text/print.h"
#include "tests/unit/random_graph.h"

static void print_graphs(void *context)
{
	for (uint64_t seed = 0; seed < strtoull(context, NULL, 10); seed++) {
		struct bz_arena arena = { 0 };
		struct bz_text text = { .arena = &arena };

		bz_graph_print(&text, (seed % 4 ? random_case : random_program)(&arena, seed).graph,
			       NULL);
		fwrite(text.data, 1, text.length + 1, stdout);
		bz_arena_release(&arena);
	}
}

int main(int argc, char **argv)
{
	return argc != 2 || bz_try(print_graphs, argv[1]);
}
