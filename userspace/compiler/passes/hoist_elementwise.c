// SPDX-License-Identifier: MIT
/*
 * Moves an elementwise operation whose other operands are splats above the reshapes and transposes
 * that only it reads. There it can join the kernel that made its operand, as a matrix product's
 * epilogue does:
 *
 *	mul(transpose(reshape(x)), 0.125)	->	transpose(reshape(mul(x, 0.125)))
 */
#include "compiler/compose/compose.h"
#include "compiler/eval/known.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

/* Each move rebuilds the views that it passes, so a bound keeps the pass linear. */
#define MAX_VIEWS 8

static struct bz_value *sole_variable(const struct bz_node *node)
{
	struct bz_value *variable = NULL;

	for (size_t i = 0; i < node->operand_count; i++) {
		if (bz_splat_element(bz_operand(node, i)))
			continue;
		if (variable)
			return NULL;
		variable = bz_operand(node, i);
	}
	return variable;
}

static const struct bz_node *private_view(const struct bz_value *value)
{
	const struct bz_node *reshape = bz_look_through(value, BZ_OP_RESHAPE);

	if (value->uses->next)
		return NULL;
	return reshape ? reshape : bz_look_through(value, BZ_OP_TRANSPOSE);
}

static struct bz_value *hoist(struct bz_builder *b, const struct bz_node *node)
{
	const struct bz_node *views[MAX_VIEWS];
	struct bz_value *x, *operands[3];
	int count = 0;

	if (bz_ops[node->op].kind != BZ_KIND_ELEMENTWISE || node->op == BZ_OP_COPY)
		return NULL;
	/* The kernel above would store wider elements, and a product's operand be no longer half.
	 */
	if (node->op == BZ_OP_CAST &&
	    bz_dtypes[node->results->dtype].size > bz_dtypes[bz_operand(node, 0)->dtype].size)
		return NULL;
	x = sole_variable(node);
	while (x && count < MAX_VIEWS && (views[count] = private_view(x)))
		x = bz_operand(views[count++], 0);
	if (!count)
		return NULL;

	for (size_t i = 0; i < node->operand_count; i++) {
		const struct bz_value *operand = bz_operand(node, i);
		const void *element = bz_splat_element(operand);

		operands[i] = !element ?
				      x :
				      bz_compose_splat(b, operand->dtype, &x->shape,
						       bz_scalar_load(operand->dtype, element, 0));
	}
	x = bz_build(b, node->op, operands, node->operand_count, NULL, node->results->dtype,
		     &x->shape);
	while (count--) {
		b->origin = views[count]->origin;
		x = bz_build(b, views[count]->op, &x, 1, &views[count]->attributes, x->dtype,
			     &views[count]->results->shape);
	}
	return x;
}

bool bz_pass_hoist_elementwise(struct bz_graph *graph)
{
	return bz_rewrite(graph, hoist);
}
