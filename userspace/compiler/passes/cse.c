// SPDX-License-Identifier: MIT
/*
 * Merges nodes that are the same in every attribute and operand. Constants are compared by their
 * bits, so 0 and -0 stay apart; large ones only by address, so that their pages stay untouched.
 */
#include <string.h>

#include "compiler/eval/known.h"
#include "compiler/passes/passes.h"

#define APPEND(key, field) bz_text_append(key, &(field), sizeof(field))

static void describe_elements(struct bz_text *key, const struct bz_node *node)
{
	const struct bz_attributes *attributes = &node->attributes;
	const struct bz_value *result = node->results;
	size_t count;

	if (!bz_shape_is_within(&result->shape, BZ_SMALL_ELEMENTS, &count)) {
		APPEND(key, attributes->data);
		APPEND(key, attributes->sizes);
	} else if (node->op == BZ_OP_CONSTANT) {
		bz_text_append(key, attributes->data, count * bz_dtypes[result->dtype].size);
	} else {
		bz_text_append(key, attributes->sizes, count * sizeof(const struct bz_expr *));
	}
}

/* Field by field, since padding is not part of a value. Expressions are interned. */
static void describe(struct bz_text *key, const struct bz_node *node)
{
	const struct bz_attributes *attributes = &node->attributes;
	const struct bz_value *result = node->results;

	APPEND(key, node->op);
	APPEND(key, result->dtype);
	APPEND(key, result->placement);
	APPEND(key, result->shape.rank);
	bz_text_append(key, result->shape.dims,
		       result->shape.rank * sizeof(const struct bz_expr *));
	APPEND(key, attributes->axis);
	APPEND(key, attributes->axes);
	APPEND(key, attributes->reduced);
	APPEND(key, attributes->combiner);
	APPEND(key, attributes->starts);
	APPEND(key, attributes->steps);
	for (size_t i = 0; i < node->operand_count; i++)
		APPEND(key, bz_operand(node, i)->id);
	if (node->op == BZ_OP_CONSTANT || node->op == BZ_OP_SIZES)
		describe_elements(key, node);
}

struct merging {
	struct bz_graph *graph;
	struct bz_text key;
	bool only_constants; /* and each block keeps its own */
	bool changed;
};

/* What has been met in one block, and in those around it. */
struct seen {
	struct bz_map values;
	const struct seen *outer;
};

/*
 * Every layer of a model has the same constants and broadcasts. Once they are merged they belong to
 * no one source node, and the first one's name would be given to the kernels of all the layers. A
 * node that computes, or that checks an index, keeps its name for profiles and error messages.
 */
static void merge_into(struct bz_node *kept, struct bz_node *twin)
{
	bool same_origin = kept->origin && twin->origin && !strcmp(kept->origin, twin->origin);
	bool only_addresses = !bz_ops[kept->op].cost || bz_ops[kept->op].kind == BZ_KIND_SOURCE;

	if (only_addresses && !same_origin)
		kept->origin = NULL;
	bz_value_replace(twin->results, kept->results);
}

static void merge_block(struct merging *m, struct bz_block *block, const struct seen *outer)
{
	struct seen seen = { .outer = outer };

	bz_each_node(node, block) {
		struct bz_value *earlier = NULL;

		bz_vec_each(inner, &node->blocks)
			merge_block(m, *inner, m->only_constants ? NULL : &seen);
		if (m->only_constants && node->op != BZ_OP_CONSTANT)
			continue;
		if (bz_ops[node->op].kind >= BZ_KIND_EFFECT || node->after.count ||
		    !node->results->uses)
			continue;
		m->key.length = 0;
		describe(&m->key, node);
		for (const struct seen *s = &seen; s && !earlier; s = s->outer)
			earlier = bz_map_get(&s->values, m->key.data, m->key.length);
		if (earlier)
			merge_into(earlier->node, node);
		else
			*bz_map_slot(m->graph->arena, &seen.values, m->key.data, m->key.length) =
				node->results;
		m->changed |= earlier != NULL;
	}
}

static bool merge(struct bz_graph *graph, struct bz_block *block, bool only_constants)
{
	struct merging m = { graph, { .arena = graph->arena }, .only_constants = only_constants };

	merge_block(&m, block, NULL);
	return m.changed;
}

bool bz_cse_block(struct bz_graph *graph, struct bz_block *block)
{
	return merge(graph, block, false);
}

bool bz_pass_cse(struct bz_graph *graph)
{
	return merge(graph, &graph->body, false);
}

/* Constants cannot be written to, so this is safe beside writes. */
bool bz_pass_pool_constants(struct bz_graph *graph)
{
	return merge(graph, &graph->body, true);
}
