// SPDX-License-Identifier: MIT
/* Grows a graph step by step. A step takes an earlier value, or returns NULL if it cannot. */
#include "random_graph.h"

#include "base/error.h"
#include "compiler/compose/block_matmul.h"
#include "compiler/compose/index.h"
#include "compiler/compose/window.h"
#include "random_values.h"

#define MOST_STEPS 14

static int random_axis(struct generator *g, const struct bz_value *x)
{
	return random_between(g->random, 0, x->shape.rank - 1);
}

static uint32_t random_axes(struct generator *g, const struct bz_value *x)
{
	if (x->shape.rank <= 0)
		return 0;
	if (random_chance(g->random, 45))
		return 1u << (x->shape.rank - 1);
	return random_between(g->random, 1, (1 << x->shape.rank) - 1);
}

static struct bz_value *as_class(struct generator *g, struct bz_value *x,
				 enum bz_dtype_class classes)
{
	return bz_dtype_is(x->dtype, classes) ?
		       x :
		       bz_build_cast(g->builder, x, random_dtype(g, classes));
}

static struct bz_shape with_axis(const struct bz_shape *shape, int axis, const struct bz_expr *size)
{
	struct bz_shape grown = *shape;

	bz_assert(axis >= 0 && axis <= shape->rank);
	for (int i = grown.rank++; i > axis; i--)
		grown.dims[i] = grown.dims[i - 1];
	grown.dims[axis] = size;
	return grown;
}

static void shuffle(struct generator *g, int *axes, int count)
{
	for (int i = 0; i < count; i++) {
		int other = random_between(g->random, 0, i);

		axes[i] = axes[other];
		axes[other] = i;
	}
}

static struct bz_value *apply(struct generator *g, enum bz_op op, struct bz_value *x)
{
	struct bz_value *y, *condition;

	if (bz_ops[op].operands == 1)
		return bz_build_unary(g->builder, op, x);
	y = random_operand(g, x->dtype, &x->shape);
	if (op != BZ_OP_SELECT)
		return random_chance(g->random, 70) ? bz_build_binary(g->builder, op, x, y) :
						      bz_build_binary(g->builder, op, y, x);
	condition = random_operand(g, BRAZE_BOOL, &x->shape);
	return bz_build_select(g->builder, condition, x, y);
}

static struct bz_value *step_elementwise(struct generator *g, struct bz_value *x)
{
	enum bz_op op;

	do {
		op = random_between(g->random, 0, BZ_OP_COUNT - 1);
	} while (bz_ops[op].kind != BZ_KIND_ELEMENTWISE || bz_op_converts(op) || bz_op_checks(op) ||
		 !bz_dtype_is(x->dtype, bz_ops[op].classes));
	return apply(g, op, x);
}

static struct bz_value *step_arithmetic(struct generator *g, struct bz_value *x)
{
	static const enum bz_op common[] = { BZ_OP_ADD, BZ_OP_SUB, BZ_OP_MUL, BZ_OP_MAX };

	x = as_class(g, x, BZ_CLASS_NUMBER);
	return apply(g, random_item(g->random, common), x);
}

static struct bz_value *step_cast(struct generator *g, struct bz_value *x)
{
	enum braze_dtype dtype = random_dtype(g, BZ_CLASS_ANY);

	if (dtype != BRAZE_BOOL && x->dtype != BRAZE_BOOL &&
	    bz_dtypes[dtype].size == bz_dtypes[x->dtype].size && random_chance(g->random, 50))
		return bz_build_bitcast(g->builder, x, dtype);
	return bz_build_cast(g->builder, x, dtype);
}

static struct bz_value *step_broadcast(struct generator *g, struct bz_value *x)
{
	int axis = random_between(g->random, 0, x->shape.rank);
	struct bz_shape shape = with_axis(&x->shape, axis, random_size(g));

	for (int i = 0; i < shape.rank; i++)
		if (bz_expr_is(shape.dims[i], 1) && random_chance(g->random, 50))
			shape.dims[i] = random_size(g);
	return fits(g, &shape) ? bz_compose_spread(g->builder, x, &shape, 1u << axis) : NULL;
}

/* Merges and splits axes, and sometimes deals out their sizes anew, which no strides can follow. */
static struct bz_value *step_reshape(struct generator *g, struct bz_value *x)
{
	int order[BRAZE_MAX_RANK] = { 0 };
	bool anew = random_chance(g->random, 25);
	struct bz_shape shape = { 0 };

	shuffle(g, order, x->shape.rank);
	for (int i = 0; i < x->shape.rank; i++) {
		const struct bz_expr *size = x->shape.dims[anew ? order[i] : i], *rest;
		const struct bz_expr *factor = fixed_size(g, random_between(g->random, 1, 4));
		const struct bz_expr *quotient = bz_expr_divide(size, factor, &rest);

		if (shape.rank && random_chance(g->random, 35)) {
			shape.dims[shape.rank - 1] = bz_expr_mul(shape.dims[shape.rank - 1], size);
		} else if (bz_expr_is(rest, 0) && random_chance(g->random, 60)) {
			bool factor_first = random_chance(g->random, 50);

			bz_shape_append(&shape, factor_first ? factor : quotient);
			bz_shape_append(&shape, factor_first ? quotient : factor);
		} else if (!bz_expr_is(size, 1)) {
			bz_shape_append(&shape, size);
		}
	}
	return fits(g, &shape) ? bz_build_reshape(g->builder, x, &shape) : NULL;
}

static struct bz_value *step_transpose(struct generator *g, struct bz_value *x)
{
	int axes[BRAZE_MAX_RANK] = { 0 };

	shuffle(g, axes, x->shape.rank);
	return bz_build_transpose(g->builder, x, axes);
}

static struct bz_value *step_slice(struct generator *g, struct bz_value *x)
{
	static const int strides[] = { 1, 1, 1, 2, 3, -1, -1, -2 };
	const struct bz_expr *starts[BRAZE_MAX_RANK] = { 0 };
	int64_t steps[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = x->shape;

	for (int i = 0; i < shape.rank; i++) {
		bool whole = random_chance(g->random, 45);
		int skipped = whole ? 0 : random_between(g->random, 0, 2);
		const struct bz_expr *size = shape.dims[i], *left;

		if (!always_reaches(g, size, skipped + 1) && random_chance(g->random, 80))
			skipped = 0;
		steps[i] = whole ? 1 : random_item(g->random, strides);
		starts[i] =
			steps[i] > 0 ? fixed_size(g, skipped) : bz_expr_offset(size, -1 - skipped);
		left = bz_expr_max(bz_expr_offset(size, -skipped), fixed_size(g, 0));
		shape.dims[i] = bz_expr_ceil_div(left, fixed_size(g, BZ_MAX(steps[i], -steps[i])));
		if (!whole && random_chance(g->random, 30))
			shape.dims[i] = bz_expr_min(shape.dims[i], random_size(g));
	}
	return bz_build_slice(g->builder, x, &shape, starts, steps);
}

static struct bz_value *step_pad(struct generator *g, struct bz_value *x)
{
	const struct bz_expr *starts[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = x->shape;

	for (int i = 0; i < shape.rank; i++) {
		bool same = random_chance(g->random, 40);

		starts[i] = fixed_size(g, same ? 0 : random_between(g->random, -2, 3));
		if (!same && random_chance(g->random, 15))
			starts[i] = random_size(g);
		if (!same)
			shape.dims[i] = random_chance(g->random, 20) ?
						random_size(g) :
						bz_expr_offset(shape.dims[i],
							       random_between(g->random, 0, 5));
	}
	if (!fits(g, &shape))
		return NULL;
	return bz_build_pad(g->builder, x, random_operand(g, x->dtype, &(struct bz_shape){ 0 }),
			    &shape, starts);
}

static struct bz_value *step_stack(struct generator *g, struct bz_value *x)
{
	struct bz_value *parts[4] = { x };
	int count = random_between(g->random, 2, BZ_COUNT_OF(parts));
	struct bz_shape shape = x->shape;

	if (shape.rank >= RANDOM_MAX_RANK)
		return NULL;
	bz_shape_append(&shape, fixed_size(g, count));
	if (!fits(g, &shape))
		return NULL;
	for (int i = 1; i < count; i++)
		parts[i] = random_operand(g, x->dtype, &x->shape);
	return bz_compose_stack(g->builder, parts, count,
				random_between(g->random, 0, x->shape.rank));
}

static struct bz_value *step_concat(struct generator *g, struct bz_value *x)
{
	struct bz_value *parts[4];
	const struct bz_expr *sizes[BZ_COUNT_OF(parts)];
	int count = random_between(g->random, 1, BZ_COUNT_OF(parts)), axis, own;
	struct bz_shape shape = x->shape;

	if (!shape.rank)
		return NULL;
	axis = random_axis(g, x);
	own = random_between(g->random, 0, count - 1);
	shape.dims[axis] = fixed_size(g, 0);
	for (int i = 0; i < count; i++) {
		sizes[i] = i == own || random_chance(g->random, 40) ? x->shape.dims[axis] :
								      random_size(g);
		shape.dims[axis] = bz_expr_add(shape.dims[axis], sizes[i]);
	}
	if (!fits(g, &shape))
		return NULL;
	for (int i = 0; i < count; i++) {
		shape.dims[axis] = sizes[i];
		parts[i] = i == own ? x : random_operand(g, x->dtype, &shape);
	}
	return bz_build_concat(g->builder, parts, count, axis);
}

/* Any values, wrapped into [-size, size). */
static struct bz_value *random_indices(struct generator *g, const struct bz_shape *shape,
				       const struct bz_expr *size)
{
	struct bz_builder *b = g->builder;
	struct bz_value *indices = random_operand(g, BRAZE_INT64, shape);
	const struct bz_expr *const *sizes =
		bz_memdup(g->arena, &size, sizeof(const struct bz_expr *));

	return bz_compose_binary(b, random_chance(g->random, 50) ? BZ_OP_MOD : BZ_OP_REM, indices,
				 bz_build_sizes(b, &(struct bz_shape){ 0 }, sizes));
}

/* Evenly spaced constants, which may become a slice; NULL if they would leave @size. */
static struct bz_value *progression(struct generator *g, const struct bz_expr *size)
{
	int count = random_between(g->random, 1, 9), step = random_between(g->random, -2, 2);
	int first = random_between(g->random, -9, 9);
	int64_t *indices = bz_new_array(g->arena, int64_t, count);
	struct bz_shape shape = { 0 };

	for (int i = 0; i < count; i++) {
		indices[i] = first + i * step;
		if (!always_reaches(g, size, indices[i] < 0 ? -indices[i] : indices[i] + 1))
			return NULL;
	}
	if (count > 2)
		bz_shape_append(&shape, fixed_size(g, count));
	return bz_build_constant(g->builder, BRAZE_INT64, &shape, indices);
}

static struct bz_value *step_take(struct generator *g, struct bz_value *x)
{
	struct bz_shape shape = { 0 }, result = x->shape;
	struct bz_value *indices;
	int axis;

	if (!x->shape.rank)
		return NULL;
	axis = random_axis(g, x);
	indices = progression(g, x->shape.dims[axis]);
	if (indices)
		shape = indices->shape;
	else
		for (int rank = random_between(g->random, 0, 2); rank > 0; rank--)
			bz_shape_append(&shape, random_size(g));
	result.dims[axis] = bz_shape_elements(&g->builder->graph->exprs, &shape);
	if (!always_reaches(g, x->shape.dims[axis], 1) || !fits(g, &result) ||
	    x->shape.rank + shape.rank - 1 > RANDOM_MAX_RANK)
		return NULL;
	if (!indices)
		indices = random_indices(g, &shape, x->shape.dims[axis]);
	return bz_compose_take(g->builder, x, indices, axis);
}

/* Several indexed axes at once, with the others in any order. */
static bool random_indexing(struct generator *g, const struct bz_value *x, int *axes,
			    struct bz_shape *shape)
{
	uint32_t indexed = random_axes(g, x);

	*shape = x->shape;
	shuffle(g, axes, shape->rank);
	for (int i = 0; i < shape->rank; i++) {
		shape->dims[axes[i]] = indexed >> i & 1 ? random_size(g) : x->shape.dims[i];
		if (!(indexed >> i & 1))
			continue;
		if (!always_reaches(g, x->shape.dims[i], 1))
			return false;
		axes[i] = BZ_INDEXED;
	}
	return indexed && fits(g, shape);
}

static struct bz_value *step_gather(struct generator *g, struct bz_value *x)
{
	struct bz_value *operands[1 + BRAZE_MAX_RANK] = { x };
	int axes[BRAZE_MAX_RANK] = { 0 }, count = 1;
	struct bz_shape shape;

	if (!random_indexing(g, x, axes, &shape))
		return NULL;
	for (int i = 0; i < shape.rank; i++)
		if (axes[i] == BZ_INDEXED)
			operands[count++] = random_indices(g, &shape, x->shape.dims[i]);
	return bz_build_gather(g->builder, operands, count, axes);
}

static enum bz_op random_combiner(struct generator *g)
{
	static const enum bz_op combiners[] = { BZ_OP_ADD, BZ_OP_ADD, BZ_OP_ADD, BZ_OP_MUL,
						BZ_OP_MIN, BZ_OP_MAX, BZ_OP_MAX };

	return random_item(g->random, combiners);
}

static struct bz_value *step_scatter(struct generator *g, struct bz_value *x)
{
	enum bz_op combiner = random_chance(g->random, 40) ? BZ_OP_COPY : random_combiner(g);
	struct bz_value *operands[2 + BRAZE_MAX_RANK];
	int axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape;
	size_t count = 2;

	if (!random_indexing(g, x, axes, &shape))
		return NULL;
	operands[0] = as_class(g, x, bz_ops[combiner].classes);
	operands[1] = random_operand(g, operands[0]->dtype, &shape);
	for (int i = 0; i < shape.rank; i++)
		if (axes[i] == BZ_INDEXED)
			operands[count++] = random_indices(g, &shape, x->shape.dims[i]);
	return bz_build_scatter(g->builder, combiner, operands, count, axes);
}

static struct bz_value *step_line(struct generator *g, struct bz_value *x)
{
	enum bz_op combiner = random_combiner(g);
	bool backwards = random_chance(g->random, 30);
	int axis;

	if (!x->shape.rank)
		return NULL;
	axis = random_axis(g, x);
	if (random_chance(g->random, 40))
		return bz_compose_argsort(g->builder, x, axis, backwards);
	x = as_class(g, x, bz_ops[combiner].classes);
	return bz_compose_cumulative(g->builder, combiner, x, axis, random_chance(g->random, 30),
				     backwards);
}

/* Along the last axis of @x; of rank zero if they would not fit. */
static struct bz_windows random_windows(struct generator *g, const struct bz_value *x)
{
	struct bz_windows windows = { 0 };
	struct bz_slide *slide = windows.slides;
	struct bz_shape shape = x->shape;
	const struct bz_expr *count;

	if (!shape.rank)
		return windows;
	slide->taps = fixed_size(g, random_between(g->random, 1, 4));
	slide->before = fixed_size(g, random_between(g->random, 0, 2));
	slide->after = fixed_size(g, random_between(g->random, 0, 2));
	slide->stride = random_between(g->random, 1, 3);
	slide->dilation = random_between(g->random, 1, 2);
	count = bz_slide_count(slide, shape.dims[shape.rank - 1]);
	shape.dims[shape.rank - 1] = bz_expr_mul(slide->taps, count);
	windows.rank = always_reaches(g, count, 0) && fits(g, &shape);
	return windows;
}

/* Dense or depthwise, with as many outputs as inputs. */
static struct bz_value *step_convolution(struct generator *g, struct bz_value *x)
{
	struct bz_convolution c = { random_windows(g, x), .groups = 1 };
	struct bz_shape weights = { 3, { x->shape.dims[1], x->shape.dims[1] } };
	int64_t channels;

	if (x->shape.rank != 3 || !c.windows.rank ||
	    !bz_expr_constant(weights.dims[0], &channels) || !channels)
		return NULL;
	if (random_chance(g->random, 30)) {
		c.groups = channels;
		weights.dims[1] = fixed_size(g, 1);
	}
	weights.dims[2] = c.windows.slides[0].taps;
	if (!fits(g, &weights))
		return NULL;
	x = as_class(g, x, BZ_CLASS_NUMBER);
	c.weights = random_operand(g, x->dtype, &weights);
	return bz_compose_convolution(g->builder, x, &c);
}

/* Windows as they are, pooled, or added up again. */
static struct bz_value *step_window(struct generator *g, struct bz_value *x)
{
	struct bz_windows windows = random_windows(g, x);
	const struct bz_expr *size;

	if (!windows.rank || x->shape.rank >= RANDOM_MAX_RANK)
		return NULL;
	size = x->shape.dims[x->shape.rank - 1];
	x = as_class(g, x, BZ_CLASS_NUMBER);
	if (random_chance(g->random, 40))
		return bz_compose_pool(g->builder, random_combiner(g), x, &windows);
	x = bz_compose_windows(g->builder, x, &windows, (union bz_scalar){ 0 });
	return random_chance(g->random, 30) ?
		       bz_compose_overlap_add(g->builder, x, &windows, &size) :
		       x;
}

static struct bz_value *step_reduce(struct generator *g, struct bz_value *x)
{
	enum bz_op combiner = random_combiner(g);
	uint32_t axes = random_axes(g, x);
	struct bz_value *reduced;

	x = as_class(g, x, bz_ops[combiner].classes);
	reduced = bz_build_reduce(g->builder, combiner, x, axes);
	if (random_chance(g->random, 30))
		return bz_build_binary(g->builder, x->dtype == BRAZE_BOOL ? BZ_OP_XOR : BZ_OP_SUB,
				       x, bz_compose_spread(g->builder, reduced, &x->shape, axes));
	return random_chance(g->random, 30) ?
		       bz_compose_keep_axes(g->builder, reduced, &x->shape, axes) :
		       reduced;
}

static struct bz_value *step_layer(struct generator *g, struct bz_value *x)
{
	uint32_t axes = random_axes(g, x);

	x = as_class(g, x, BZ_CLASS_FLOAT);
	switch (random_between(g->random, 0, 4)) {
	case 0:
		return bz_compose_softmax(g->builder, x, axes);
	case 1:
		return bz_compose_log_softmax(g->builder, x, axes);
	case 2:
		return bz_compose_gelu(g->builder, x);
	case 3:
		return bz_compose_sigmoid(g->builder, x);
	default:
		return apply(g, BZ_OP_MUL, bz_compose_normalise(g->builder, x, axes, 1e-3).value);
	}
}

static struct bz_value *right_operand(struct generator *g, enum braze_dtype dtype,
				      struct bz_shape shape)
{
	bool transposed = random_chance(g->random, 30), constant = random_chance(g->random, 50);
	const struct bz_expr **matrix = shape.dims + shape.rank - 2, *depth = matrix[0];
	struct bz_value *y;

	if (transposed) {
		matrix[0] = matrix[1];
		matrix[1] = depth;
	}
	y = random_chance(g->random, 25) ? random_operand(g, dtype, &shape) :
					   random_source(g, dtype, &shape, constant);
	return transposed ? bz_compose_transpose_matrix(g->builder, y) : y;
}

static struct bz_value *step_contract(struct generator *g, struct bz_value *x)
{
	struct bz_shape right = { 0 }, product = x->shape;
	int last = x->shape.rank - 1;

	if (last < 0)
		return NULL;
	for (int batch = random_chance(g->random, 60) ? 0 : random_axis(g, x); right.rank < batch;)
		bz_shape_append(&right, x->shape.dims[right.rank]);
	product.dims[last] = random_size(g);
	bz_shape_append(&right, x->shape.dims[last]);
	bz_shape_append(&right, product.dims[last]);
	if (!fits(g, &right) || !fits(g, &product))
		return NULL;

	if (!bz_dtype_is(x->dtype, BZ_CLASS_FLOAT) && random_chance(g->random, 50)) {
		x = bz_compose_cast(g->builder, x, BRAZE_UINT8);
		x = bz_build_byte_product(g->builder, x, right_operand(g, BRAZE_INT8, right));
	} else {
		x = as_class(g, x, random_chance(g->random, 60) ? BZ_CLASS_FLOAT : BZ_CLASS_NUMBER);
		x = bz_build_contract(g->builder, x, right_operand(g, x->dtype, right));
	}
	while (random_chance(g->random, 50))
		x = step_arithmetic(g, x);
	return x;
}

static struct bz_value *weights_of(struct generator *g, enum braze_dtype dtype,
				   const struct bz_shape *shape)
{
	return random_source(g, dtype, shape, random_chance(g->random, 70));
}

static struct bz_value *step_block_contract(struct generator *g, struct bz_value *x)
{
	int block = 16 << random_between(g->random, 0, 2);
	struct bz_block_matrix matrix = { .bits = 2 << random_between(g->random, 0, 2) };
	struct bz_shape table = { 2, { fixed_size(g, random_between(g->random, 1, 40)) } }, bytes;
	struct bz_shape product = x->shape;
	int64_t depth;

	if (!product.rank || !bz_expr_constant(product.dims[product.rank - 1], &depth) || !depth)
		return NULL;
	product.dims[product.rank - 1] = table.dims[0];
	table.dims[1] = fixed_size(g, (int)((depth - 1) / block + 1));
	bytes = with_axis(&table, 2, fixed_size(g, block * matrix.bits / 8));
	if (!fits(g, &bytes) || !fits(g, &product))
		return NULL;
	matrix.bytes = weights_of(g, BRAZE_UINT8, &bytes);
	matrix.scales = weights_of(g, BRAZE_FLOAT32, &table);
	if (random_chance(g->random, 40))
		matrix.zeros =
			bz_compose_splat(g->builder, BRAZE_UINT8, &table,
					 (union bz_scalar){ .natural = 1u << (matrix.bits - 1) });
	else
		matrix.zeros = weights_of(
			g, random_chance(g->random, 50) ? BRAZE_UINT8 : BRAZE_FLOAT32, &table);
	x = bz_compose_block_matmul(g->builder,
				    random_chance(g->random, 50) ? BZ_OP_BLOCK_CONTRACT :
								   BZ_OP_BLOCK_CONTRACT_INT8,
				    bz_compose_cast(g->builder, x, BRAZE_FLOAT32), &matrix);
	while (random_chance(g->random, 50))
		x = step_arithmetic(g, x);
	return x;
}

static struct bz_value *step_attention(struct generator *g, struct bz_value *x)
{
	int batch = x->shape.rank - (x->shape.rank > 2 && random_chance(g->random, 25) ? 3 : 2);
	const struct bz_expr *inner = x->shape.dims[BZ_MAX(x->shape.rank - 1, 0)];

	if (batch < 0)
		return NULL;
	x = as_class(g, x, BZ_CLASS_FLOAT);
	for (int product = 0; product < 2; product++) {
		struct bz_shape right = x->shape, result = x->shape;
		bool transposed = random_chance(g->random, 50);
		struct bz_value *y;

		right.rank = batch + 2;
		right.dims[batch + transposed] = inner;
		right.dims[batch + !transposed] = result.dims[result.rank - 1] = inner =
			random_size(g);
		if (!fits(g, &right) || !fits(g, &result))
			return x;
		y = random_source(g, x->dtype, &right, false);
		x = bz_build_contract(g->builder, x,
				      transposed ? bz_compose_transpose_matrix(g->builder, y) : y);
		if (random_chance(g->random, 50))
			x = step_arithmetic(g, x);
		if (!product)
			x = bz_compose_softmax(g->builder, x, 1u << (x->shape.rank - 1));
	}
	return x;
}

static struct bz_value *step_restart(struct generator *g, struct bz_value *x)
{
	struct bz_shape shape = random_shape(g);

	return random_source(g, x->dtype, &shape, random_chance(g->random, 30));
}

static const struct step {
	struct bz_value *(*take)(struct generator *g, struct bz_value *x);
	int percent;
} steps[] = {
	{ step_attention, 3 },	    { step_elementwise, 11 }, { step_arithmetic, 7 },
	{ step_cast, 5 },	    { step_broadcast, 4 },    { step_reshape, 6 },
	{ step_transpose, 7 },	    { step_slice, 6 },	      { step_pad, 3 },
	{ step_concat, 4 },	    { step_take, 3 },	      { step_gather, 2 },
	{ step_reduce, 8 },	    { step_layer, 5 },	      { step_contract, 8 },
	{ step_restart, 2 },	    { step_window, 3 },	      { step_scatter, 2 },
	{ step_line, 2 },	    { step_stack, 2 },	      { step_convolution, 4 },
	{ step_block_contract, 3 },
};

static void grow(struct generator *g)
{
	size_t last = g->values.count - 1;
	size_t chosen = random_chance(g->random, 75) ? last : random_bits(g->random) % (last + 1);
	const struct step *step = steps;
	struct bz_value *value;

	for (int roll = random_between(g->random, 0, 99); roll >= step->percent; step++)
		roll -= step->percent;
	value = step->take(g, g->values.items[chosen]);
	if (value)
		bz_vec_push(g->arena, &g->values, value);
}

static void declare_symbols(struct generator *g)
{
	static const char *const names[RANDOM_SYMBOLS] = { "n", "m" };

	for (int i = 0; i < RANDOM_SYMBOLS; i++) {
		g->symbols[i] = bz_graph_symbol(g->builder->graph, names[i]);
		for (int run = 0; run < RANDOM_RUNS; run++)
			bz_bind(g->arena, &g->runs[run].bindings, bz_expr_atom(g->symbols[i]),
				random_extent(g));
		if (g->symbol_percent)
			new_input(g, BRAZE_INT8, &(struct bz_shape){ 1, { g->symbols[i] } });
	}
}

/* Every value that nothing reads, and a few that are read or are outputs already. */
static void declare_outputs(struct generator *g)
{
	struct bz_graph *graph = g->builder->graph;

	bz_vec_each(value, &g->values)
		while (!(*value)->uses || random_chance(g->random, 8))
			bz_graph_add_output(
				graph, bz_format(g->arena, "y%zu", graph->outputs.count), *value);
}

struct random_case random_case(struct bz_arena *arena, uint64_t seed)
{
	struct random_case result = { .graph = bz_graph_new(arena) };
	struct bz_builder builder = bz_builder_at_end(result.graph);
	struct random random = { seed };
	struct generator g = {
		.arena = arena, .random = &random, .builder = &builder, .runs = result.runs
	};
	struct bz_shape shape;

	g.most_elements = random_chance(&random, 6) ? RANDOM_LARGE : RANDOM_SMALL;
	g.symbol_percent = random_chance(&random, 50) ? 35 : 0;
	declare_symbols(&g);
	shape = random_shape(&g);
	bz_vec_push(arena, &g.values, new_input(&g, random_dtype(&g, BZ_CLASS_ANY), &shape));
	for (int count = random_between(&random, 1, MOST_STEPS); count > 0; count--)
		grow(&g);
	declare_outputs(&g);
	random_inputs(&g);
	return result;
}
