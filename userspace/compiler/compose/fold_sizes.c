// SPDX-License-Identifier: MIT
/* Shape arithmetic: the primitives on small tensors whose elements are expressions. */
#include "compiler/compose/fold.h"
#include "compiler/eval/known.h"

typedef const struct bz_expr *element_t;

/* Returns the elements of an int64 or bool operand, or NULL. */
static const element_t *elements_of(struct bz_graph *graph, const struct bz_value *value,
				    size_t *count)
{
	struct bz_tensor tensor;
	element_t *truths;

	if (value->dtype != BRAZE_BOOL)
		return bz_known_sizes(graph, value, count);
	if (!bz_known_tensor(graph->arena, value, &tensor))
		return NULL;
	*count = bz_tensor_elements(&tensor);
	truths = bz_new_array(graph->arena, element_t, *count);
	for (size_t i = 0; i < *count; i++)
		truths[i] = bz_expr_int(&graph->exprs,
					bz_scalar_load(BRAZE_BOOL, tensor.data, i).integer);
	return truths;
}

static bool proves_less(element_t x, element_t y)
{
	return bz_expr_proves_le(bz_expr_offset(x, 1), y);
}

static element_t compare(enum bz_op op, element_t x, element_t y)
{
	bool holds, fails;

	if (op == BZ_OP_LT || op == BZ_OP_LE) {
		holds = op == BZ_OP_LT ? proves_less(x, y) : bz_expr_proves_le(x, y);
		fails = op == BZ_OP_LT ? bz_expr_proves_le(y, x) : proves_less(y, x);
	} else {
		bool differ = proves_less(x, y) || proves_less(y, x);

		holds = op == BZ_OP_EQ ? x == y : differ;
		fails = op == BZ_OP_EQ ? differ : x == y;
	}
	return holds || fails ? bz_expr_int(x->pool, holds) : NULL;
}

static element_t divide(enum bz_op op, element_t x, element_t y)
{
	bool truncates = op == BZ_OP_DIV || op == BZ_OP_REM;
	bool wants_quotient = op == BZ_OP_DIV || op == BZ_OP_FLOOR_DIV;
	element_t zero = bz_expr_int(x->pool, 0), quotient;

	/* x - q * y is not the remainder that ops.h gives a zero divisor. */
	if (bz_expr_range(y).low < (wants_quotient ? 0 : 1))
		return NULL;
	if (truncates && !bz_expr_proves_le(zero, x))
		quotient =
			bz_expr_sub(bz_expr_floor_div(bz_expr_max(x, zero), y),
				    bz_expr_floor_div(bz_expr_max(bz_expr_scale(x, -1), zero), y));
	else
		quotient = bz_expr_floor_div(x, y);
	return wants_quotient ? quotient : bz_expr_sub(x, bz_expr_mul(quotient, y));
}

element_t bz_fold_size_operation(enum bz_op op, element_t x, element_t y, element_t z)
{
	switch (op) {
	case BZ_OP_COPY:
		return x;
	case BZ_OP_NEG:
		return bz_expr_scale(x, -1);
	case BZ_OP_ABS:
		return bz_expr_max(x, bz_expr_scale(x, -1));
	case BZ_OP_ADD:
		return bz_expr_add(x, y);
	case BZ_OP_SUB:
		return bz_expr_sub(x, y);
	case BZ_OP_MUL:
		return bz_expr_mul(x, y);
	case BZ_OP_MIN:
		return bz_expr_min(x, y);
	case BZ_OP_MAX:
		return bz_expr_max(x, y);
	case BZ_OP_DIV:
	case BZ_OP_REM:
	case BZ_OP_FLOOR_DIV:
	case BZ_OP_MOD:
		return divide(op, x, y);
	case BZ_OP_SELECT:
		return bz_expr_is(x, 0) ? z : y;
	default:
		return bz_op_compares(op) ? compare(op, x, y) : NULL;
	}
}

element_t bz_fold_size_check(struct bz_builder *b, const struct bz_node *check, element_t x)
{
	bool is_index = check->op == BZ_OP_CHECK_INDEX;
	struct bz_guard guard = {
		.left = bz_expr_int(x->pool, is_index ? 0 : 1),
		.relation = BZ_AT_MOST,
		.right = is_index ? x : bz_fold_size_operation(BZ_OP_ABS, x, NULL, NULL),
	};

	if (proves_less(guard.right, guard.left))
		return NULL;
	guard.origin =
		bz_format(b->graph->arena, "%s, whose %s",
			  check->origin ? check->origin : bz_ops[check->op].name,
			  is_index ? "index must not be negative" : "divisor must not be zero");
	bz_graph_require(b->graph, check->block, guard);
	return x;
}

static bool is_vast(element_t x)
{
	for (size_t i = 0; i < x->term_count; i++)
		if (x->terms[i].coefficient > BZ_MAX_SIZE || x->terms[i].coefficient < -BZ_MAX_SIZE)
			return true;
	return false;
}

/* A tensor's integers wrap around, but a size that overflows fails the run. */
static bool may_overflow(enum bz_op op, element_t x, element_t y, element_t result)
{
	return op != BZ_OP_MIN && op != BZ_OP_MAX && op != BZ_OP_SELECT &&
	       !bz_expr_constant(result, &(int64_t){ 0 }) && (is_vast(x) || is_vast(y));
}

static bool fold_elementwise(struct bz_builder *b, const struct bz_node *node, element_t *results)
{
	const element_t *operands[3];
	size_t count = 0;

	/* An operation of fewer than three operands sees its last one repeated. */
	for (size_t j = 0; j < BZ_COUNT_OF(operands); j++) {
		operands[j] = j && j >= node->operand_count ?
				      operands[j - 1] :
				      elements_of(b->graph, bz_operand(node, j), &count);
		if (!operands[j])
			return false;
	}
	for (size_t i = 0; i < count; i++) {
		results[i] = bz_op_checks(node->op) ?
				     bz_fold_size_check(b, node, operands[0][i]) :
				     bz_fold_size_operation(node->op, operands[0][i],
							    operands[1][i], operands[2][i]);
		if (!results[i] ||
		    may_overflow(node->op, operands[0][i], operands[1][i], results[i]))
			return false;
	}
	return true;
}

/* An index map never looks at what it moves, so the evaluator can move pointers as int64. */
static const element_t *fold_index_map(struct bz_graph *graph, const struct bz_node *node)
{
	struct bz_tensor *operands =
		bz_new_array(graph->arena, struct bz_tensor, node->operand_count);

	_Static_assert(sizeof(element_t) == sizeof(int64_t), "pointers travel as int64");
	for (size_t i = 0; i < node->operand_count; i++) {
		const struct bz_value *operand = bz_operand(node, i);
		struct bz_tensor *tensor = &operands[i];
		size_t count;

		if (node->op == BZ_OP_GATHER && i > 0) {
			if (!bz_known_tensor(graph->arena, operand, tensor))
				return NULL;
			continue;
		}
		tensor->dtype = BRAZE_INT64;
		tensor->rank = operand->shape.rank;
		for (int axis = 0; axis < tensor->rank; axis++)
			bz_expr_constant(operand->shape.dims[axis], &tensor->dims[axis]);
		tensor->data = bz_known_sizes(graph, operand, &count);
		if (!tensor->data)
			return NULL;
	}
	return bz_node_evaluate(graph->arena, &(struct bz_bindings){ 0 }, node, operands).data;
}

static element_t fold_whole_reduction(struct bz_graph *graph, const struct bz_node *node)
{
	size_t count;
	const element_t *x = bz_known_sizes(graph, bz_operand(node, 0), &count);
	element_t total = count ? x[0] : NULL;

	for (size_t i = 1; total && i < count; i++)
		total = bz_fold_size_operation(node->attributes.combiner, total, x[i], NULL);
	return total;
}

/* Builds a constant, or returns NULL unless all @count @elements are constants. */
static struct bz_value *build_constant(struct bz_builder *b, const struct bz_value *like,
				       const element_t *elements, size_t count)
{
	void *data = bz_alloc(b->graph->arena, count, bz_dtypes[like->dtype].size);

	for (size_t i = 0; i < count; i++) {
		union bz_scalar value;

		if (!bz_expr_constant(elements[i], &value.integer))
			return NULL;
		bz_scalar_store(like->dtype, data, i, value);
	}
	return bz_build_constant(b, like->dtype, &like->shape, data);
}

static const element_t *fold_elements(struct bz_builder *b, const struct bz_node *node,
				      size_t count)
{
	struct bz_graph *graph = b->graph;
	element_t *results = bz_new_array(graph->arena, element_t, count);

	switch (bz_ops[node->op].kind) {
	case BZ_KIND_SOURCE:
		return node->attributes.sizes;
	case BZ_KIND_ELEMENTWISE:
		return fold_elementwise(b, node, results) ? results : NULL;
	case BZ_KIND_INDEX_MAP:
		return fold_index_map(graph, node);
	case BZ_KIND_REDUCTION:
		if (count != 1)
			return NULL;
		results[0] = fold_whole_reduction(graph, node);
		return results[0] ? results : NULL;
	default:
		return NULL;
	}
}

struct bz_value *bz_fold_sizes(struct bz_builder *b, const struct bz_node *node)
{
	const struct bz_value *result = node->results;
	const element_t *elements;
	struct bz_value *constant;
	size_t count;

	if (node->op == BZ_OP_CAST ||
	    !bz_shape_is_within(&result->shape, BZ_SMALL_ELEMENTS, &count))
		return NULL;
	elements = fold_elements(b, node, count);
	if (!elements)
		return NULL;
	constant = build_constant(b, result, elements, count);
	if (constant || node->op == BZ_OP_SIZES)
		return constant;
	return bz_build_sizes(b, &result->shape, elements);
}
