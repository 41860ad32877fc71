// SPDX-License-Identifier: MIT
/*
 * Makes one matmul of those that multiply the same value by weights, as the queries, keys
 * and values of attention do:
 *
 *	contract(x, a), contract(x, b)	->	slices of contract(x, concat(a, b))
 */
#include "compiler/compose/compose.h"
#include "compiler/ir/clone.h"
#include "compiler/passes/passes.h"

#define MOST_SIBLINGS 8

/* A matrix that is a constant, or the transpose of one, and may then have been widened. */
static struct bz_value *weights_of(const struct bz_node *matmul)
{
	struct bz_value *weights = bz_operand(matmul, 1), *constant;

	if (bz_made_by(weights, BZ_OP_CAST))
		weights = bz_operand(weights->node, 0);
	constant = bz_made_by(weights, BZ_OP_TRANSPOSE) ? bz_operand(weights->node, 0) : weights;
	return weights->shape.rank == 2 && bz_made_by(constant, BZ_OP_CONSTANT) ? weights : NULL;
}

static bool is_mergeable(const struct bz_node *node)
{
	return node && node->op == BZ_OP_CONTRACT && node->results->uses && !node->after.count &&
	       !bz_multiplies_bytes(node) && weights_of(node);
}

/* The weights may stand below the place where they are now needed. */
static struct bz_value *copy_weights(struct bz_builder *b, const struct bz_value *weights)
{
	struct bz_cloner cloner = { .builder = *b };

	if (weights->node->operand_count)
		bz_clone_node(&cloner, bz_operand(weights->node, 0)->node);
	return bz_clone_node(&cloner, weights->node)->results;
}

static bool merge_into(struct bz_graph *graph, struct bz_node *first)
{
	struct bz_builder b = bz_builder_before(graph, first);
	const struct bz_expr *start = bz_expr_int(&graph->exprs, 0);
	struct bz_value *x = bz_operand(first, 0), *parts[MOST_SIBLINGS], *all;
	struct bz_node *siblings[MOST_SIBLINGS] = { first };
	int last = x->shape.rank - 1;
	size_t count = 1;

	bz_each_use(use, x)
		if (count < MOST_SIBLINGS && use->node != first && is_mergeable(use->node) &&
		    use == use->node->operands &&
		    weights_of(use->node)->dtype == weights_of(first)->dtype &&
		    use->node->results->placement == first->results->placement)
			siblings[count++] = use->node;
	if (count == 1)
		return false;
	for (size_t i = 0; i < count; i++)
		parts[i] = copy_weights(&b, weights_of(siblings[i]));
	all = bz_build_concat(&b, parts, count, 1);
	/* The merged matmul has no one origin. Each slice has that of the matmul it replaces. */
	b.origin = NULL;
	all = bz_build_contract(&b, x, bz_compose_cast(&b, all, x->dtype));
	for (size_t i = 0; i < count; i++) {
		const struct bz_expr *columns = parts[i]->shape.dims[1];

		b.origin = siblings[i]->origin;
		bz_value_replace(siblings[i]->results,
				 bz_compose_narrow(&b, all, last, start, columns));
		start = bz_expr_add(start, columns);
	}
	return true;
}

bool bz_pass_merge_products(struct bz_graph *graph)
{
	bool changed = false;

	bz_each_node(node, &graph->body)
		changed |= is_mergeable(node) && merge_into(graph, node);
	return changed;
}
