// SPDX-License-Identifier: MIT
/* Evaluates one primitive, element by element, just as ops.h words it. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "compiler/eval/block_contract.h"
#include "compiler/eval/eval.h"
#include "compiler/ir/scalar.h"

struct evaluation {
	struct bz_arena *arena;
	struct bz_bindings *bindings;
	const struct bz_node *node;
	const struct bz_tensor *operands;
	struct bz_tensor result;
	size_t count;	/* The result has so many elements. */
	char *elements; /* These are the result's elements. */
};

/* Moves @position to the next element in row-major order. */
static void advance(const struct bz_tensor *tensor, int64_t *position)
{
	for (int i = tensor->rank - 1; i >= 0 && ++position[i] == tensor->dims[i]; i--)
		position[i] = 0;
}

static bool contains(const struct bz_tensor *tensor, const int64_t *position)
{
	for (int i = 0; i < tensor->rank; i++)
		if (position[i] < 0 || position[i] >= tensor->dims[i])
			return false;
	return true;
}

static size_t flatten(const struct bz_tensor *tensor, const int64_t *position)
{
	size_t index = 0;

	bz_assert(contains(tensor, position));
	for (int i = 0; i < tensor->rank; i++)
		index = index * tensor->dims[i] + position[i];
	return index;
}

static union bz_scalar load(const struct bz_tensor *tensor, size_t index)
{
	return bz_scalar_load(tensor->dtype, tensor->data, index);
}

static void store(struct evaluation *e, size_t index, union bz_scalar value)
{
	bz_scalar_store(e->result.dtype, e->elements, index, value);
}

static void evaluate_source(struct evaluation *e)
{
	const struct bz_attributes *attributes = &e->node->attributes;
	int64_t position[BRAZE_MAX_RANK] = { 0 };

	for (size_t i = 0; i < e->count; i++, advance(&e->result, position)) {
		int64_t value = e->node->op == BZ_OP_IOTA ? position[attributes->axis] :
							    bz_expr_evaluate(e->arena, e->bindings,
									     attributes->sizes[i]);

		store(e, i, (union bz_scalar){ .integer = value });
	}
}

static const char *name_of(const struct bz_node *node)
{
	return node->origin ? node->origin : bz_ops[node->op].name;
}

static _Noreturn void fail_check(const struct bz_node *node, union bz_scalar x)
{
	if (node->op == BZ_OP_CHECK_INDEX)
		bz_raise(BRAZE_ERROR_INDEX, "%s: index %" PRId64 " must not be negative",
			 name_of(node), x.integer);
	bz_raise(BRAZE_ERROR_VALUE, "%s: %s", name_of(node),
		 node->op == BZ_OP_CHECK ? "a value is out of range" : "integer division by zero");
}

static void evaluate_elementwise(struct evaluation *e)
{
	const struct bz_node *node = e->node;
	enum braze_dtype dtype = e->operands[node->operand_count - 1].dtype;

	for (size_t i = 0; i < e->count; i++) {
		union bz_scalar values[3] = { 0 };

		for (size_t j = 0; j < node->operand_count; j++)
			values[j] = load(&e->operands[j], i);
		if (bz_scalar_fails(node->op, values[0]))
			fail_check(node, values[0]);
		store(e, i,
		      node->op == BZ_OP_CAST ? bz_scalar_cast(e->result.dtype, dtype, values[0]) :
					       bz_scalar_apply(node->op, dtype, values));
	}
}

static int64_t checked_index(const struct bz_node *node, int64_t index, int64_t size)
{
	if (index < -size || index >= size)
		bz_raise(BRAZE_ERROR_INDEX,
			 "%s: index %" PRId64 " is out of range for an axis of size %" PRId64,
			 name_of(node), index, size);
	return index < 0 ? index + size : index;
}

/*
 * Finds where the result's element number @index, which is at @position, comes from: returns the
 * operand, and stores the position within it in @source, which starts as zeros. For a scatter it
 * is an update, and where that goes.
 */
static const struct bz_tensor *trace(const struct evaluation *e, const int64_t *starts,
				     size_t index, const int64_t *position, int64_t *source)
{
	const struct bz_attributes *attributes = &e->node->attributes;
	const struct bz_tensor *data = e->operands,
			       *indices = e->operands + 1 + (e->node->op == BZ_OP_SCATTER);

	if (e->node->op == BZ_OP_WINDOW) {
		for (int i = 0; i < e->result.rank; i++)
			source[attributes->axes[i]] += position[i] * attributes->steps[i];
		return data;
	}
	for (int i = 0; i < data->rank; i++) {
		int axis = attributes->axes[i];

		switch (e->node->op) {
		case BZ_OP_BROADCAST:
			source[i] = data->dims[i] == 1 ? 0 : position[axis];
			break;
		case BZ_OP_DYNAMIC_BROADCAST:
			source[i] = data->dims[i] == 1 ? 0 : position[i];
			break;
		case BZ_OP_TRANSPOSE:
			source[axis] = position[i];
			break;
		case BZ_OP_SLICE:
			source[i] = starts[i] + position[i] * attributes->steps[i];
			break;
		case BZ_OP_PAD:
			source[i] = position[i] - starts[i];
			break;
		case BZ_OP_GATHER:
		case BZ_OP_SCATTER:
			source[i] = axis != BZ_INDEXED ?
					    position[axis] :
					    checked_index(e->node, load(indices++, index).integer,
							  data->dims[i]);
			break;
		default:
			source[i] = position[i];
		}
	}
	if (e->node->op == BZ_OP_PAD && !contains(data, source))
		return &e->operands[1];
	if (e->node->op == BZ_OP_CONCAT)
		for (; source[attributes->axis] >= data->dims[attributes->axis]; data++)
			source[attributes->axis] -= data->dims[attributes->axis];
	return data;
}

static void evaluate_index_map(struct evaluation *e)
{
	int64_t position[BRAZE_MAX_RANK] = { 0 }, starts[BRAZE_MAX_RANK] = { 0 };
	size_t size = bz_dtypes[e->result.dtype].size;

	if (e->node->op == BZ_OP_SLICE || e->node->op == BZ_OP_PAD)
		for (int i = 0; i < e->result.rank; i++)
			starts[i] = bz_expr_evaluate(e->arena, e->bindings,
						     e->node->attributes.starts[i]);
	for (size_t i = 0; i < e->count; i++, advance(&e->result, position)) {
		int64_t source[BRAZE_MAX_RANK] = { 0 };
		const struct bz_tensor *from = trace(e, starts, i, position, source);

		memcpy(e->elements + i * size,
		       (const char *)from->data + flatten(from, source) * size, size);
	}
}

static enum braze_dtype accumulator_type(enum braze_dtype dtype)
{
	return bz_dtype_is(dtype, BZ_CLASS_FLOAT) ? BRAZE_FLOAT64 : dtype;
}

static void evaluate_reduce(struct evaluation *e)
{
	const struct bz_attributes *attributes = &e->node->attributes;
	const struct bz_tensor *x = e->operands;
	enum braze_dtype wide = accumulator_type(x->dtype);
	union bz_scalar *totals = bz_new_array(e->arena, union bz_scalar, e->count);
	int64_t position[BRAZE_MAX_RANK] = { 0 };
	size_t count = bz_tensor_elements(x);

	for (size_t i = 0; i < e->count; i++)
		totals[i] = bz_scalar_identity(attributes->combiner, wide);
	for (size_t i = 0; i < count; i++, advance(x, position)) {
		size_t target = 0;

		for (int axis = 0; axis < x->rank; axis++)
			if (!(attributes->reduced >> axis & 1))
				target = target * x->dims[axis] + position[axis];
		totals[target] = bz_scalar_apply(attributes->combiner, wide,
						 (union bz_scalar[]){ totals[target], load(x, i) });
	}
	for (size_t i = 0; i < e->count; i++)
		store(e, i, bz_scalar_cast(x->dtype, wide, totals[i]));
}

/* The matmul reads B a row at a time, because `braze check` evaluates whole models. */
static void evaluate_contract(struct evaluation *e)
{
	const struct bz_tensor *x = &e->operands[0], *y = &e->operands[1];
	size_t depth = y->dims[y->rank - 2], columns = y->dims[y->rank - 1], rows = 1;
	union bz_scalar *sums = bz_new_array(e->arena, union bz_scalar, e->count);
	union bz_scalar *right = bz_new_array(e->arena, union bz_scalar, columns);
	enum braze_dtype dtype = e->node->results->dtype;
	bool is_float = bz_dtype_is(dtype, BZ_CLASS_FLOAT);

	for (int i = y->rank - 2; i < x->rank - 1; i++)
		rows *= x->dims[i];
	for (size_t step = 0; e->count && step < e->count / (rows * columns) * depth; step++) {
		for (size_t j = 0; j < columns; j++)
			right[j] = load(y, step * columns + j);
		for (size_t row = step / depth * rows; row < (step / depth + 1) * rows; row++) {
			union bz_scalar left = load(x, row * depth + step % depth),
					*sum = sums + row * columns;

			for (size_t j = 0; is_float && j < columns; j++)
				sum[j].real += left.real * right[j].real;
			for (size_t j = 0; !is_float && j < columns; j++)
				sum[j].natural += left.natural * right[j].natural;
		}
	}
	for (size_t i = 0; i < e->count; i++)
		store(e, i, bz_scalar_cast(dtype, accumulator_type(dtype), sums[i]));
}

/* The updates of a 16-bit float are combined in float32, and only the total is rounded. */
static void evaluate_scatter(struct evaluation *e)
{
	const struct bz_tensor *updates = &e->operands[1];
	enum bz_op combiner = e->node->attributes.combiner;
	enum braze_dtype dtype = updates->dtype;
	enum braze_dtype working = bz_dtype_is_half(dtype) ? BRAZE_FLOAT32 : dtype;
	union bz_scalar *totals = bz_new_array(e->arena, union bz_scalar, e->count);
	size_t count = bz_tensor_elements(updates);
	int64_t position[BRAZE_MAX_RANK] = { 0 };

	for (size_t i = 0; i < e->count; i++)
		totals[i] = load(e->operands, i);
	if (e->count)
		memcpy(e->elements, e->operands->data, e->count * bz_dtypes[dtype].size);
	for (size_t i = 0; i < count; i++, advance(updates, position)) {
		int64_t place[BRAZE_MAX_RANK] = { 0 };
		size_t target = flatten(trace(e, NULL, i, position, place), place);
		union bz_scalar pair[] = { totals[target], load(updates, i) };

		totals[target] =
			combiner == BZ_OP_COPY ? pair[1] : bz_scalar_apply(combiner, working, pair);
		store(e, target, bz_scalar_cast(dtype, working, totals[target]));
	}
}

/* It describes the elements of one line along the node's axis. */
struct line {
	size_t first, stride, length;
};

static void scan_line(struct evaluation *e, struct line line)
{
	enum bz_op combiner = e->node->attributes.combiner;
	enum braze_dtype wide = accumulator_type(e->result.dtype);
	union bz_scalar total = bz_scalar_identity(combiner, wide);

	for (size_t i = 0, at = line.first; i < line.length; i++, at += line.stride) {
		total = bz_scalar_apply(combiner, wide,
					(union bz_scalar[]){ total, load(e->operands, at) });
		store(e, at, bz_scalar_cast(e->result.dtype, wide, total));
	}
}

struct keyed {
	uint64_t key;
	int64_t position;
};

static int compare_keyed(const void *left, const void *right)
{
	const struct keyed *a = left, *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	return (a->position > b->position) - (a->position < b->position);
}

static void sort_line(struct evaluation *e, struct line line)
{
	struct keyed *items = bz_new_array(e->arena, struct keyed, line.length);
	uint64_t sign = (uint64_t)bz_dtype_is(e->operands->dtype, BZ_CLASS_SIGNED) << 63;

	for (size_t i = 0; i < line.length; i++)
		items[i] = (struct keyed){
			load(e->operands, line.first + i * line.stride).natural ^ sign, (int64_t)i
		};
	qsort(items, line.length, sizeof(*items), compare_keyed);
	for (size_t i = 0; i < line.length; i++)
		store(e, line.first + i * line.stride,
		      (union bz_scalar){ .integer = items[i].position });
}

static void evaluate_serial(struct evaluation *e)
{
	int axis = e->node->attributes.axis;
	struct line line = { .stride = 1, .length = e->result.dims[axis] };

	if (e->node->op == BZ_OP_SCATTER) {
		evaluate_scatter(e);
		return;
	}
	for (int i = axis + 1; i < e->result.rank; i++)
		line.stride *= e->result.dims[i];
	for (size_t block = 0; block < e->count; block += line.stride * line.length)
		for (line.first = block; line.first < block + line.stride; line.first++)
			(e->node->op == BZ_OP_SCAN ? scan_line : sort_line)(e, line);
}

struct bz_tensor bz_node_evaluate(struct bz_arena *arena, struct bz_bindings *bindings,
				  const struct bz_node *node, const struct bz_tensor *operands)
{
	static void (*const evaluators[])(struct evaluation *) = {
		[BZ_KIND_SOURCE] = evaluate_source,
		[BZ_KIND_ELEMENTWISE] = evaluate_elementwise,
		[BZ_KIND_INDEX_MAP] = evaluate_index_map,
		[BZ_KIND_REDUCTION] = evaluate_reduce,
		[BZ_KIND_CONTRACTION] = evaluate_contract,
		[BZ_KIND_SERIAL] = evaluate_serial,
	};
	const struct bz_value *value = node->results;
	struct evaluation e = {
		.arena = arena,
		.bindings = bindings,
		.node = node,
		.operands = operands,
		.result = { .dtype = value->dtype, .rank = value->shape.rank },
	};

	for (int i = 0; i < value->shape.rank; i++) {
		e.result.dims[i] = bz_expr_evaluate(arena, bindings, value->shape.dims[i]);
		bz_assert(e.result.dims[i] >= 0);
	}
	if (node->op == BZ_OP_CONSTANT) {
		e.result.data = node->attributes.data;
	} else if (node->op == BZ_OP_RESHAPE || node->op == BZ_OP_BITCAST) {
		e.result.data = operands[0].data;
	} else {
		e.count = bz_tensor_elements(&e.result);
		e.result.data = e.elements = bz_alloc(arena, e.count, bz_dtypes[value->dtype].size);
		if (bz_op_contracts_blocks(node->op))
			bz_evaluate_block_contract(arena, node, operands, (float *)e.elements);
		else
			evaluators[bz_ops[node->op].kind](&e);
	}
	return e.result;
}
