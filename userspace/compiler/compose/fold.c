// SPDX-License-Identifier: MIT
#include "compiler/compose/fold.h"

#include <string.h>

#include "base/error.h"
#include "compiler/compose/compose.h"
#include "compiler/eval/known.h"

/* A result this small, such as a shape, is folded even if it is larger than its operands. */
#define TINY_ELEMENTS 64

/* Past this only tiny results are folded, or a short file could fill memory with them. */
#define MAX_FOLDED_BYTES ((size_t)256 << 20)

struct folding {
	struct bz_builder *builder;
	const struct bz_node *node;
	struct bz_arena scratch;
	struct bz_value *result;
};

static struct bz_value *build_splat(struct bz_builder *b, const struct bz_value *like,
				    const void *element)
{
	const void *copy = bz_memdup(b->graph->arena, element, bz_dtypes[like->dtype].size);

	return bz_compose_broadcast(
		b, bz_build_constant(b, like->dtype, &(struct bz_shape){ 0 }, copy), &like->shape);
}

static bool is_uniform(const char *elements, size_t count, size_t size)
{
	return count && !memcmp(elements, elements + size, (count - 1) * size);
}

static struct bz_value *fold_uniform_constant(struct bz_builder *b, const struct bz_value *value)
{
	const void *elements = value->node->attributes.data;
	size_t count;

	if (!value->shape.rank || !bz_shape_is_within(&value->shape, BZ_SMALL_ELEMENTS, &count) ||
	    !is_uniform(elements, count, bz_dtypes[value->dtype].size))
		return NULL;
	return build_splat(b, value, elements);
}

/* Returns whether the result is a splat, whatever its shape, because the operands are. */
static bool keeps_splats(const struct bz_node *node)
{
	for (size_t i = 0; i < node->operand_count; i++)
		if (!bz_splat_element(bz_operand(node, i)))
			return false;
	return bz_ops[node->op].kind == BZ_KIND_ELEMENTWISE || node->op == BZ_OP_BROADCAST ||
	       node->op == BZ_OP_RESHAPE || node->op == BZ_OP_TRANSPOSE ||
	       node->op == BZ_OP_SLICE || node->op == BZ_OP_WINDOW ||
	       node->op == BZ_OP_DYNAMIC_BROADCAST;
}

static struct bz_value *fold_splats(struct bz_builder *b, const struct bz_node *node)
{
	const struct bz_value *result = node->results;
	enum braze_dtype dtype = bz_operand(node, node->operand_count - 1)->dtype;
	union bz_scalar values[3] = { 0 };

	if (bz_ops[node->op].kind == BZ_KIND_INDEX_MAP || node->op == BZ_OP_BITCAST)
		return build_splat(b, result, bz_splat_element(bz_operand(node, 0)));
	for (size_t i = 0; i < node->operand_count; i++)
		values[i] = bz_scalar_load(bz_operand(node, i)->dtype,
					   bz_splat_element(bz_operand(node, i)), 0);
	/* A check that fails is left to the run, because its block may never be reached. */
	if (bz_scalar_fails(node->op, values[0]))
		return NULL;
	return bz_compose_splat(b, result->dtype, &result->shape,
				node->op == BZ_OP_CAST ?
					bz_scalar_cast(result->dtype, dtype, values[0]) :
					bz_scalar_apply(node->op, dtype, values));
}

/* A splat, or an iota that repeats itself, has more elements than folding may write. */
static bool is_repetitive(const struct bz_value *value)
{
	return bz_splat_element(value) || (bz_made_by(value, BZ_OP_IOTA) && value->shape.rank > 1);
}

static bool is_worth_folding(const struct bz_graph *graph, const struct bz_node *node,
			     bool *symbolic)
{
	size_t limit = 0, read = 0, count;

	*symbolic = node->op == BZ_OP_SIZES;
	for (size_t i = 0; i < node->operand_count; i++) {
		const struct bz_value *operand = bz_operand(node, i);
		bool is_source = operand->node && bz_ops[operand->node->op].kind == BZ_KIND_SOURCE;

		if ((!is_source && !bz_splat_element(operand)) ||
		    !bz_shape_is_within(&operand->shape, BZ_SMALL_ELEMENTS, &count))
			return false;
		read += count;
		limit += is_repetitive(operand) ? 1 : count;
		*symbolic |= bz_made_by(operand, BZ_OP_SIZES);
	}
	if (read > (*symbolic ? 3 * TINY_ELEMENTS : 3 * BZ_SMALL_ELEMENTS))
		return false;
	if (limit < TINY_ELEMENTS || graph->folded_bytes > MAX_FOLDED_BYTES)
		limit = TINY_ELEMENTS;
	return bz_shape_is_within(&node->results->shape, BZ_SMALL_ELEMENTS, &count) &&
	       count <= limit;
}

static void fold_tensors(void *context)
{
	struct folding *f = context;
	const struct bz_value *value = f->node->results;
	size_t size = bz_dtypes[value->dtype].size, count;
	struct bz_tensor *operands, result;

	operands = bz_new_array(&f->scratch, struct bz_tensor, f->node->operand_count);
	for (size_t i = 0; i < f->node->operand_count; i++)
		bz_assert(bz_known_tensor(&f->scratch, bz_operand(f->node, i), &operands[i]));
	result = bz_node_evaluate(&f->scratch, &(struct bz_bindings){ 0 }, f->node, operands);
	count = bz_tensor_elements(&result);
	f->builder->graph->folded_bytes += count * size;
	if (is_uniform(result.data, count, size))
		f->result = build_splat(f->builder, value, result.data);
	else
		f->result = bz_build_constant(
			f->builder, value->dtype, &value->shape,
			bz_memdup(f->builder->graph->arena, result.data, count * size));
}

static void fold_sizes(void *context)
{
	struct folding *f = context;

	f->result = bz_fold_sizes(f->builder, f->node);
}

struct bz_value *bz_fold(struct bz_builder *b, const struct bz_node *node)
{
	struct folding folding = { .builder = b, .node = node };
	struct braze_error *error;
	bool symbolic;

	if (bz_ops[node->op].kind >= BZ_KIND_EFFECT || node->op == BZ_OP_IOTA ||
	    bz_splat_element(node->results))
		return NULL;
	if (node->op == BZ_OP_CONSTANT)
		return fold_uniform_constant(b, node->results);
	if (keeps_splats(node))
		return fold_splats(b, node);
	if (!is_worth_folding(b->graph, node, &symbolic))
		return NULL;

	/* A failed check, a symbolic slice or a size that overflows leaves the node as it is. */
	error = bz_try(symbolic ? fold_sizes : fold_tensors, &folding);
	bz_arena_release(&folding.scratch);
	if (error && braze_error_code(error) == BRAZE_ERROR_MEMORY)
		bz_raise_error(error);
	braze_error_free(error);
	return folding.result;
}
