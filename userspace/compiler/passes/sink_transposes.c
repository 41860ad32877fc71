// SPDX-License-Identifier: MIT
/*
 * A convolution works with its channels last, between two transposes. This moves the second one
 * down through the work that follows, until the first of the next convolution cancels it:
 *
 *	transpose(max(transpose(y), 0))		->	max(y, 0)
 *
 * A transpose is only a view. What changes is the layout of the values that reach memory.
 */
#include "compiler/compose/compose.h"
#include "compiler/eval/known.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

/* By value: whether its last axis is the channels of a convolution. */
typedef BZ_VEC(bool) marks;

/* A node's operand, which is a transpose that moves the channels. */
struct sinking {
	struct bz_builder *b;
	const struct bz_node *node;
	struct bz_value *source;
	const int *axes; /* of the transpose */
	int rank;
};

/* A value in the source's layout, and for each axis of the node's result, where it is there. */
struct sunk {
	struct bz_value *value;
	int axes[BRAZE_MAX_RANK];
};

static bool is_marked(const marks *m, const struct bz_value *value)
{
	return value->id < m->count && m->items[value->id];
}

static void mark(struct bz_graph *graph, marks *m, const struct bz_value *value)
{
	while (m->count <= value->id)
		bz_vec_push(graph->arena, m, false);
	m->items[value->id] = true;
}

static bool keeps_last_axis(const struct bz_node *node)
{
	int last = node->results->shape.rank - 1;

	return last >= 0 && node->attributes.axes[last] == bz_operand(node, 0)->shape.rank - 1;
}

static bool slides_along_last_axis(const struct bz_node *window)
{
	const int *axes = window->attributes.axes;
	int last = window->results->shape.rank - 1;

	for (int i = 0; i < last; i++)
		if (axes[i] == axes[last])
			return true;
	return false;
}

static bool has_channels_last(const marks *m, const struct bz_node *node)
{
	if (node->op == BZ_OP_WINDOW)
		return keeps_last_axis(node) && !slides_along_last_axis(node);
	if (node->op == BZ_OP_CONTRACT)
		return bz_views_windows(bz_operand(node, 0));
	if (bz_ops[node->op].kind > BZ_KIND_REDUCTION ||
	    (node->op == BZ_OP_TRANSPOSE && !keeps_last_axis(node)))
		return false;
	for (size_t i = 0; i < node->operand_count; i++)
		if (is_marked(m, bz_operand(node, i)))
			return true;
	return false;
}

/* @x, which is laid out as the transpose's result, in the source's layout. */
static struct bz_value *lift(const struct sinking *s, struct bz_value *x)
{
	int inverse[BRAZE_MAX_RANK] = { 0 };

	for (int i = 0; i < s->rank; i++)
		inverse[s->axes[i]] = i;
	return bz_compose_transpose(s->b, x, inverse);
}

/* For the nodes whose result has the operand's axes. */
static struct sunk sink_aligned(const struct sinking *s)
{
	const struct bz_node *node = s->node;
	const struct bz_attributes *old = &node->attributes;
	struct bz_value **operands =
		bz_new_array(s->b->graph->arena, struct bz_value *, node->operand_count);
	struct bz_attributes attributes = *old;
	struct bz_shape shape = { .rank = s->rank };
	struct sunk sunk = { 0 };

	for (size_t i = 0; i < node->operand_count; i++)
		operands[i] = node->op == BZ_OP_PAD && i ? bz_operand(node, i) :
							   lift(s, bz_operand(node, i));
	for (int i = 0; i < s->rank; i++) {
		int to = sunk.axes[i] = s->axes[i];

		shape.dims[to] = node->results->shape.dims[i];
		attributes.starts[to] = old->starts[i];
		attributes.steps[to] = old->steps[i];
	}
	if (node->op == BZ_OP_CONCAT)
		attributes.axis = s->axes[old->axis];
	sunk.value = bz_build(s->b, node->op, operands, node->operand_count, &attributes,
			      node->results->dtype, &shape);
	return sunk;
}

/* Numbers the result's axes in the order of their @keys, and returns its shape in that order. */
static struct bz_shape sort_axes(const struct sinking *s, const int *keys, struct sunk *sunk)
{
	const struct bz_shape *old = &s->node->results->shape;
	struct bz_shape shape = { .rank = old->rank };

	for (int i = 0; i < old->rank; i++) {
		for (int j = 0; j < old->rank; j++)
			sunk->axes[i] += keys[j] < keys[i] || (keys[j] == keys[i] && j < i);
		shape.dims[sunk->axes[i]] = old->dims[i];
	}
	return shape;
}

static struct sunk sink_reduce(const struct sinking *s)
{
	int keys[BRAZE_MAX_RANK] = { 0 }, count = 0;
	struct sunk sunk = { 0 };
	uint32_t reduced = 0;

	for (int i = 0; i < s->rank; i++) {
		if (s->node->attributes.reduced >> i & 1)
			reduced |= 1u << s->axes[i];
		else
			keys[count++] = s->axes[i];
	}
	sort_axes(s, keys, &sunk);
	sunk.value = bz_build_reduce(s->b, s->node->attributes.combiner, s->source, reduced);
	return sunk;
}

static struct sunk sink_window(const struct sinking *s)
{
	int keys[BRAZE_MAX_RANK] = { 0 }, axes[BRAZE_MAX_RANK] = { 0 };
	int rank = s->node->results->shape.rank;
	int64_t steps[BRAZE_MAX_RANK] = { 0 };
	struct sunk sunk = { 0 };
	struct bz_shape shape;

	for (int i = 0; i < rank; i++)
		keys[i] = s->axes[s->node->attributes.axes[i]];
	shape = sort_axes(s, keys, &sunk);
	for (int i = 0; i < rank; i++) {
		axes[sunk.axes[i]] = keys[i];
		steps[sunk.axes[i]] = s->node->attributes.steps[i];
	}
	sunk.value = bz_build_window(s->b, s->source, &shape, axes, steps);
	return sunk;
}

/* The first @count sizes of @shape, multiplied. */
static const struct bz_expr *leading_elements(const struct sinking *s, struct bz_shape shape,
					      int count)
{
	shape.rank = count;
	return bz_shape_elements(&s->b->graph->exprs, &shape);
}

/* Whether no axis of the source but those of size 1 lies between @first and @second. */
static bool are_neighbours(const struct sinking *s, int first, int second)
{
	for (int i = first + 1; i < second; i++)
		if (!bz_expr_is(s->source->shape.dims[i], 1))
			return false;
	return first < second;
}

/* A reshape regroups runs of axes. Each run must also be one in the source. */
static struct sunk sink_reshape(const struct sinking *s)
{
	const struct bz_shape *from = &bz_operand(s->node, 0)->shape,
			      *to = &s->node->results->shape;
	int keys[BRAZE_MAX_RANK] = { 0 }, previous = -1;
	struct sunk sunk = { 0 };
	struct bz_shape shape;

	if (bz_expr_is(leading_elements(s, *from, from->rank), 0))
		return sunk;
	for (int i = 0; i < s->rank; i++) {
		const struct bz_expr *before = leading_elements(s, *from, i);
		int start = to->rank - 1;

		if (bz_expr_is(from->dims[i], 1))
			continue;
		while (start >= 0 && leading_elements(s, *to, start) != before)
			start--;
		if (start < 0 && !are_neighbours(s, previous, s->axes[i]))
			return sunk;
		previous = s->axes[i];
		for (; start >= 0 && start < to->rank; start++)
			keys[start] = previous;
	}
	/* An axis of size 1 is mostly there to be stretched, and belongs outside the channels. */
	for (int i = 1; i < to->rank; i++)
		if (bz_expr_is(to->dims[i], 1) && keys[i] == s->rank - 1)
			keys[i]--;
	shape = sort_axes(s, keys, &sunk);
	sunk.value = bz_compose_reshape(s->b, s->source, &shape);
	return sunk;
}

/* With one index. The axes that only it has take the place of the one that it drives. */
static struct sunk sink_gather(const struct sinking *s)
{
	int keys[BRAZE_MAX_RANK] = { 0 }, axes[BRAZE_MAX_RANK] = { 0 },
	    order[BRAZE_MAX_RANK] = { 0 };
	const int *old = s->node->attributes.axes;
	int rank = s->node->results->shape.rank, driven = 0;
	struct sunk sunk = { 0 };

	while (old[driven] != BZ_INDEXED)
		driven++;
	for (int i = 0; i < rank; i++)
		keys[i] = s->axes[driven];
	for (int i = 0; i < s->rank; i++)
		if (i != driven)
			keys[old[i]] = s->axes[i];
	sort_axes(s, keys, &sunk);
	for (int i = 0; i < s->rank; i++)
		axes[s->axes[i]] = i == driven ? BZ_INDEXED : sunk.axes[old[i]];
	for (int i = 0; i < rank; i++)
		order[sunk.axes[i]] = i;
	sunk.value = bz_build_gather(
		s->b,
		(struct bz_value *[]){ s->source,
				       bz_compose_transpose(s->b, bz_operand(s->node, 1), order) },
		2, axes);
	return sunk;
}

static struct sunk sink(const struct sinking *s)
{
	const struct bz_node *node = s->node;

	switch (node->op) {
	case BZ_OP_REDUCE:
		return sink_reduce(s);
	case BZ_OP_WINDOW:
		return sink_window(s);
	case BZ_OP_RESHAPE:
		return sink_reshape(s);
	case BZ_OP_GATHER:
		return node->operand_count == 2 ? sink_gather(s) : (struct sunk){ 0 };
	default:
		return node->op != BZ_OP_COPY && node->results->shape.rank == s->rank ?
			       sink_aligned(s) :
			       (struct sunk){ 0 };
	}
}

static const struct bz_node *find_transpose(const marks *m, const struct bz_node *node)
{
	for (size_t i = 0; i < BZ_MIN(node->operand_count, bz_first_index(node->op)); i++) {
		const struct bz_node *transpose =
			bz_look_through(bz_operand(node, i), BZ_OP_TRANSPOSE);

		if (transpose && !keeps_last_axis(transpose) &&
		    is_marked(m, bz_operand(transpose, 0)))
			return transpose;
	}
	return NULL;
}

/* Returns the value that @node only reshapes back, or NULL. The first reshape may stop a transpose.
 */
static struct bz_value *undoes_reshape(const struct bz_node *node)
{
	const struct bz_node *first = node->op == BZ_OP_RESHAPE ?
					      bz_look_through(bz_operand(node, 0), BZ_OP_RESHAPE) :
					      NULL;

	return first && bz_shape_equal(&bz_operand(first, 0)->shape, &node->results->shape) ?
		       bz_operand(first, 0) :
		       NULL;
}

static struct bz_value *visit(struct bz_builder *b, const struct bz_node *node, const void *context)
{
	marks *m = *(marks *const *)context;
	const struct bz_node *transpose = find_transpose(m, node);
	struct bz_value *restored = undoes_reshape(node);
	struct bz_value *result = NULL;
	struct sunk sunk = { 0 };

	if (restored)
		return restored;
	if (has_channels_last(m, node))
		mark(b->graph, m, node->results);
	if (!transpose || bz_ops[node->op].kind > BZ_KIND_REDUCTION)
		return NULL;
	if (node->op == BZ_OP_TRANSPOSE) {
		result = bz_compose_transpose(b, transpose->results, node->attributes.axes);
	} else {
		sunk = sink(&(struct sinking){ b, node, bz_operand(transpose, 0),
					       transpose->attributes.axes,
					       transpose->results->shape.rank });
		if (!sunk.value)
			return NULL;
		mark(b->graph, m, sunk.value);
		result = bz_compose_transpose(b, sunk.value, sunk.axes);
	}
	if (result->node && has_channels_last(m, result->node))
		mark(b->graph, m, result);
	return result;
}

bool bz_pass_sink_transposes(struct bz_graph *graph)
{
	marks *m = &(marks){ 0 };

	return bz_rewrite_with(graph, visit, (const void *)&m);
}
