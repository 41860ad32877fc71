// SPDX-License-Identifier: MIT
/* The level `loop`: fixed thresholds for loops, and for matrix-vector products with an addition. */
#include "compiler/fusion/rules.h"

/* In simple operations: division, and all that is dearer. */
#define EXPENSIVE 8

/* A longer result is computed in pieces, each of which would run the matrix's producer. */
#define SMALL_RESULT_BYTES 16384

/* The product that expand_contract leaves under the sum: [rows, depth, columns]. */
static const struct bz_node *spelled_product(const struct bz_node *node)
{
	const struct bz_value *terms = node->op == BZ_OP_REDUCE ? bz_operand(node, 0) : NULL;

	if (!terms || node->attributes.combiner != BZ_OP_ADD ||
	    node->attributes.reduced != 1 << 1 || !bz_made_by(terms, BZ_OP_MUL) ||
	    terms->uses->next)
		return NULL;
	return terms->node;
}

bool bz_is_matvec(const struct bz_node *node)
{
	const struct bz_shape *shape = &node->results->shape;

	return shape->rank == 2 &&
	       (bz_expr_is(shape->dims[0], 1) || bz_expr_is(shape->dims[1], 1)) &&
	       (node->op == BZ_OP_CONTRACT || spelled_product(node));
}

static bool is_private_matvec(const struct bz_value *value)
{
	return value->node && bz_is_matvec(value->node) && !value->uses->next;
}

static bool is_output_add(const struct bz_node *node)
{
	return node->op == BZ_OP_ADD &&
	       (is_private_matvec(bz_operand(node, 0)) || is_private_matvec(bz_operand(node, 1)));
}

static bool is_loop_work(const struct bz_node *node)
{
	return bz_ops[node->op].kind == BZ_KIND_ELEMENTWISE ||
	       bz_ops[node->op].kind == BZ_KIND_INDEX_MAP;
}

/* The matrix-vector product that @read feeds, or NULL; and whether it feeds its matrix. */
static const struct bz_node *product_fed(const struct bz_read *read, bool *feeds_matrix)
{
	const struct bz_value *operand = read->value;

	for (const struct bz_member *member = read->reader; member; member = member->reader) {
		const struct bz_node *node = member->node, *product = node;

		if (node->op == BZ_OP_MUL && member->reader &&
		    spelled_product(member->reader->node))
			product = member->reader->node;
		if ((product != node || node->op == BZ_OP_CONTRACT) && bz_is_matvec(product)) {
			*feeds_matrix =
				operand ==
				bz_operand(node, bz_expr_is(product->results->shape.dims[0], 1));
			return product;
		}
		operand = node->results;
	}
	return NULL;
}

static const char *fits_reader(const struct bz_candidate *c, const struct bz_read *read)
{
	const struct bz_node *root = bz_group_root(c->group), *product;
	bool feeds_matrix;

	if (spelled_product(read->reader->node) == c->node && bz_is_matvec(read->reader->node))
		return NULL;
	product = product_fed(read, &feeds_matrix);
	if (!product && (is_output_add(root) || !is_loop_work(root)))
		return "its reader is no loop";
	if (product && !feeds_matrix)
		return "only the producer of the matrix fuses into a product";
	if (product &&
	    bz_expr_range(bz_value_bytes(c->group->space.exprs, product->results)).high >=
		    SMALL_RESULT_BYTES)
		return "the product's result may be 16 KiB or more";
	return NULL;
}

const char *bz_fits_loop(const struct bz_candidate *c)
{
	const char *refusal = NULL;

	if (bz_is_addressing(c))
		return NULL;
	if (is_private_matvec(c->node->results) &&
	    c->reads.items[0]->reader->node->op == BZ_OP_ADD && c->group->kind == BZ_GROUP_LOOP)
		return NULL;
	if (!c->node->operand_count)
		return "it has no operands";
	if (!is_loop_work(c->node))
		return "reductions and products do not fuse into loops at this level";
	if (is_output_add(c->node))
		return "it is the output of a matrix-vector product";
	bz_vec_each(read, &c->reads)
		refusal = refusal ? refusal : fits_reader(c, *read);
	return refusal;
}

const char *bz_twice_if_cheap(const struct bz_candidate *c, const struct bz_demand *demand)
{
	double elements = bz_expr_estimate(
		bz_shape_elements(c->group->space.exprs, &c->node->results->shape));

	if (bz_ops[c->node->op].cost < EXPENSIVE)
		return NULL;
	if (demand->groups > 1)
		return "it is too expensive to compute in each group";
	return demand->evaluations > BZ_MAX(elements, 1) || c->distinct.count > 1 ?
		       "it is expensive, and its elements are read more than once" :
		       NULL;
}
