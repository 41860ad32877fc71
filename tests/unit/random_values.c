// SPDX-License-Identifier: MIT
#include "random_values.h"

const struct bz_expr *fixed_size(struct generator *g, int64_t size)
{
	return bz_expr_int(&g->builder->graph->exprs, size);
}

bool always_reaches(struct generator *g, const struct bz_expr *size, int64_t least)
{
	for (int run = 0; run < RANDOM_RUNS; run++)
		if (bz_expr_evaluate(g->arena, &g->runs[run].bindings, size) < least)
			return false;
	return true;
}

/* An empty axis counts as 1, since a reduction can take it away. */
bool fits(struct generator *g, const struct bz_shape *shape)
{
	for (int run = 0; run < RANDOM_RUNS; run++) {
		double count = 1;

		for (int i = 0; i < shape->rank; i++) {
			int64_t size =
				bz_expr_evaluate(g->arena, &g->runs[run].bindings, shape->dims[i]);

			count *= BZ_MAX(size, 1);
		}
		if (count > g->most_elements)
			return false;
	}
	return shape->rank <= RANDOM_MAX_RANK;
}

int64_t random_extent(struct generator *g)
{
	static const int small[] = { 1, 1, 2, 2, 3, 3, 4, 5, 6, 7 };
	static const int around_vectors[] = { 8,  9,  12, 15, 16, 17, 24, 31,  32,
					      33, 48, 63, 64, 65, 70, 97, 130, 257 };
	static const int past_blocks[] = { 300, 515, 1030, 4099, 20011 };

	if (random_chance(g->random, 3))
		return 0;
	if (g->most_elements == RANDOM_LARGE && random_chance(g->random, 30))
		return random_item(g->random, past_blocks);
	return random_chance(g->random, 50) ? random_item(g->random, small) :
					      random_item(g->random, around_vectors);
}

const struct bz_expr *random_size(struct generator *g)
{
	return random_chance(g->random, g->symbol_percent) ? random_item(g->random, g->symbols) :
							     fixed_size(g, random_extent(g));
}

struct bz_shape random_shape(struct generator *g)
{
	static const int ranks[] = { 0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 4 };
	struct bz_shape shape;

	do {
		shape = (struct bz_shape){ 0 };
		for (int rank = random_item(g->random, ranks); rank > 0; rank--)
			bz_shape_append(&shape, random_size(g));
	} while (!fits(g, &shape));
	return shape;
}

enum braze_dtype random_dtype(struct generator *g, enum bz_dtype_class classes)
{
	enum braze_dtype dtype;

	do {
		dtype = random_chance(g->random, 35) ?
				BRAZE_FLOAT32 :
				random_between(g->random, 0, BZ_DTYPE_COUNT - 1);
	} while (!bz_dtype_is(dtype, classes));
	return dtype;
}

struct bz_value *new_input(struct generator *g, enum braze_dtype dtype,
			   const struct bz_shape *shape)
{
	struct bz_graph *graph = g->builder->graph;

	return bz_graph_add_input(graph, bz_format(g->arena, "x%zu", graph->inputs.count), dtype,
				  shape);
}

static bool can_declare(const struct bz_expr *size, bool constant)
{
	const struct bz_atom *atom = bz_expr_atom(size);
	int64_t fixed;

	return bz_expr_constant(size, &fixed) ||
	       (!constant && atom && atom->kind == BZ_ATOM_SYMBOL);
}

/* A source that is broadcast along the axes in @spread, and those that it cannot have. */
static struct bz_value *spread_source(struct generator *g, enum braze_dtype dtype,
				      const struct bz_shape *shape, bool constant, uint32_t spread)
{
	struct bz_shape own = { 0 };
	int axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_value *source;
	int64_t count;

	for (int i = 0; i < shape->rank; i++) {
		bool kept = !(spread >> i & 1) && can_declare(shape->dims[i], constant);

		axes[own.rank] = i;
		if (kept || random_chance(g->random, 30))
			bz_shape_append(&own, kept ? shape->dims[i] : fixed_size(g, 1));
	}
	if (constant &&
	    bz_expr_constant(bz_shape_elements(&g->builder->graph->exprs, &own), &count))
		source = bz_build_constant(g->builder, dtype, &own,
					   random_elements(g->arena, g->random, dtype, count));
	else
		source = new_input(g, dtype, &own);
	return bz_shape_equal(&own, shape) ? source :
					     bz_build_broadcast(g->builder, source, shape, axes);
}

struct bz_value *random_source(struct generator *g, enum braze_dtype dtype,
			       const struct bz_shape *shape, bool constant)
{
	return spread_source(g, dtype, shape, constant, 0);
}

/* Whether the axes of @value are, in order, some of those of @shape; if so which. */
static bool embeds(const struct bz_value *value, const struct bz_shape *shape, int *axes)
{
	int next = shape->rank - 1;

	for (int i = value->shape.rank - 1; i >= 0; i--) {
		while (next >= 0 && shape->dims[next] != value->shape.dims[i] &&
		       !bz_expr_is(value->shape.dims[i], 1))
			next--;
		if (next < 0)
			return false;
		axes[i] = next--;
	}
	return true;
}

static struct bz_value *earlier_value(struct generator *g, const struct bz_shape *shape)
{
	size_t first = random_bits(g->random) % g->values.count;
	int axes[BRAZE_MAX_RANK] = { 0 };

	for (size_t i = 0; i < g->values.count; i++) {
		struct bz_value *value = g->values.items[(first + i) % g->values.count];

		if (bz_shape_equal(&value->shape, shape))
			return value;
		if (embeds(value, shape, axes))
			return bz_build_broadcast(g->builder, value, shape, axes);
	}
	return NULL;
}

static struct bz_value *counting_value(struct generator *g, const struct bz_shape *shape)
{
	const struct bz_expr **size = bz_new(g->arena, const struct bz_expr *);

	if (shape->rank && random_chance(g->random, 60))
		return bz_build_iota(g->builder, shape,
				     random_between(g->random, 0, shape->rank - 1));
	*size = random_size(g);
	return bz_compose_broadcast(
		g->builder, bz_build_sizes(g->builder, &(struct bz_shape){ 0 }, size), shape);
}

struct bz_value *random_operand(struct generator *g, enum braze_dtype dtype,
				const struct bz_shape *shape)
{
	/* What simplifications look for, rightly or wrongly. */
	static const double notable[] = { 0.0, -0.0, 1, 1, -1, 2, 3, 0.5 };
	struct bz_value *value = random_chance(g->random, 40) ? earlier_value(g, shape) : NULL;
	bool constant = random_chance(g->random, 35);

	if (!value && random_chance(g->random, 10))
		value = counting_value(g, shape);
	if (value)
		return bz_compose_cast(g->builder, value, dtype);
	if (random_chance(g->random, 20))
		return bz_compose_like(g->builder,
				       &(struct bz_value){ .dtype = dtype, .shape = *shape },
				       random_item(g->random, notable));
	return spread_source(g, dtype, shape, constant,
			     random_chance(g->random, 50) ? random_bits(g->random) : 0);
}

static void fill_inputs(struct generator *g, struct random_run *run)
{
	const struct bz_graph *graph = g->builder->graph;

	run->inputs = bz_new_array(g->arena, struct bz_tensor, graph->inputs.count);
	for (size_t i = 0; i < graph->inputs.count; i++) {
		const struct bz_value *parameter = graph->body.parameters.items[i];
		struct bz_tensor *input = &run->inputs[i];

		input->dtype = parameter->dtype;
		input->rank = parameter->shape.rank;
		for (int axis = 0; axis < input->rank; axis++)
			input->dims[axis] = bz_expr_evaluate(g->arena, &run->bindings,
							     parameter->shape.dims[axis]);
		input->data = random_elements(g->arena, g->random, input->dtype,
					      bz_tensor_elements(input));
	}
}

void random_inputs(struct generator *g)
{
	for (int run = 0; run < RANDOM_RUNS; run++)
		fill_inputs(g, &g->runs[run]);
}
