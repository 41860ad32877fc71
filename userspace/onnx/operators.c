// SPDX-License-Identifier: MIT
#include "onnx/operators.h"

#include <string.h>

/* More than ONNX has, so that only a damaged file is cut short. */
#define MAX_LISTED 256

static const struct bz_onnx_operator *const families[] = {
	bz_onnx_sources,    bz_onnx_elementwise,    bz_onnx_layouts,
	bz_onnx_indexing,   bz_onnx_products,	    bz_onnx_activations,
	bz_onnx_reductions, bz_onnx_normalisations, bz_onnx_functions,
};

const struct bz_onnx_operator *bz_onnx_find_operator(const struct bz_onnx_node *node)
{
	if (*node->domain)
		return NULL;
	for (size_t i = 0; i < BZ_COUNT_OF(families); i++)
		for (const struct bz_onnx_operator *entry = families[i]; entry->name; entry++)
			if (!strcmp(entry->name, node->op_type))
				return entry;
	return NULL;
}

struct lack {
	const char *name;
	size_t count;
};

struct census {
	struct bz_arena *arena;
	struct bz_map by_name;
	BZ_VEC(struct lack *) lacks; /* in order of appearance */
	BZ_VEC(struct bz_span) unread;
};

static void count_lack(struct census *census, const struct bz_onnx_node *node)
{
	const char *name = bz_format(census->arena, "%s%s%s", node->domain,
				     *node->domain ? "." : "", node->op_type);
	struct lack **lack =
		(struct lack **)bz_map_slot(census->arena, &census->by_name, name, strlen(name));

	if (!*lack) {
		*lack = bz_new(census->arena, struct lack);
		(*lack)->name = name;
		bz_vec_push(census->arena, &census->lacks, *lack);
	}
	(*lack)->count++;
}

static void survey(struct census *census, const struct bz_onnx_graph *graph)
{
	bz_vec_each(node, &graph->nodes)
		if (!bz_onnx_find_operator(node))
			count_lack(census, node);
	bz_vec_each(subgraph, &graph->subgraphs)
		bz_vec_push(census->arena, &census->unread, *subgraph);
}

void bz_onnx_check_operators(struct bz_arena *arena, const struct bz_onnx_graph *graph)
{
	struct census census = { .arena = arena };
	struct bz_text list = { .arena = arena };

	survey(&census, graph);
	while (census.unread.count) {
		struct bz_onnx_graph subgraph =
			bz_onnx_read_graph(arena, census.unread.items[--census.unread.count]);

		survey(&census, &subgraph);
	}
	if (!census.lacks.count)
		return;

	for (size_t i = 0; i < BZ_MIN(census.lacks.count, MAX_LISTED); i++) {
		const struct lack *lack = census.lacks.items[i];

		bz_text_printf(&list, "%s%s (%zu node%s)", i ? ", " : "", lack->name, lack->count,
			       lack->count == 1 ? "" : "s");
	}
	if (census.lacks.count > MAX_LISTED)
		bz_text_printf(&list, " and %zu more", census.lacks.count - MAX_LISTED);
	bz_raise(BRAZE_ERROR_UNSUPPORTED, "unsupported operator%s: %s",
		 census.lacks.count == 1 ? "" : "s", bz_text_string(&list));
}
