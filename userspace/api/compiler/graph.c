// SPDX-License-Identifier: MIT
/* The public builder. Each call packs its arguments, so that one trap can serve them all. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/load.h"
#include "compiler/compose/compose.h"
#include "compiler/shape/name.h"
#include "compiler/text/syntax.h"

#define refuse(...) bz_raise(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

struct braze_graph {
	struct bz_arena arena;
	struct bz_builder builder;
	struct braze_error *error;
	size_t calls;
};

struct braze_value {
	const struct braze_graph *owner;
	struct bz_value *value;
};

struct call {
	const char *function;
	struct bz_value *(*body)(struct bz_builder *b, const struct call *call);

	struct braze_value *const *operands;
	int operand_count;
	const char *name;
	enum braze_dtype dtype;
	int rank, axis;
	const struct braze_dim *dims;
	const int64_t *shape;
	const int *axes;
	const void *data;
	int64_t start, count;
	double number;
	bool keep;

	struct braze_graph *graph;
	struct braze_value *result;
};

static void check_arguments(const struct call *call)
{
	if ((unsigned int)call->dtype >= BZ_DTYPE_COUNT)
		refuse("there is no element type %d", (int)call->dtype);
	if (call->rank < 0 || call->rank > BRAZE_MAX_RANK)
		refuse("the rank must be from 0 to %d, not %d", BRAZE_MAX_RANK, call->rank);
	for (int i = 0; i < call->operand_count; i++)
		if (!call->operands[i] || call->operands[i]->owner != call->graph)
			refuse("operand %d is not a value of this graph", i);
}

static void run_call(void *context)
{
	struct call *call = context;
	struct braze_graph *graph = call->graph;
	struct braze_value *result = bz_new(&graph->arena, struct braze_value);

	if (!graph->builder.graph)
		graph->builder = bz_builder_at_end(bz_graph_new(&graph->arena));
	graph->builder.origin = bz_format(&graph->arena, "%s#%zu", call->function, graph->calls);
	check_arguments(call);
	*result = (struct braze_value){ graph, call->body(&graph->builder, call) };
	graph->builder.graph->source_node_count += call->operand_count && result->value;
	call->result = result;
}

static struct braze_value *perform(struct braze_graph *graph, struct call call)
{
	if (!graph || graph->error)
		return NULL;
	graph->calls++;
	call.graph = graph;
	graph->error =
		bz_error_wrap(bz_try(run_call, &call), "%s#%zu", call.function, graph->calls);
	return call.result;
}

/* Runs NAME_body(), with the fields of struct call that follow. */
#define PERFORM(graph, name, ...) \
	perform(graph, (struct call){ .function = #name, .body = name##_body, __VA_ARGS__ })
#define OPERANDS(...)                                        \
	.operands = (struct braze_value *[]){ __VA_ARGS__ }, \
	.operand_count = BZ_COUNT_OF(((struct braze_value *[]){ __VA_ARGS__ }))

static struct bz_value *operand(const struct call *call, int index)
{
	return call->operands[index]->value;
}

static int axis_of(const struct call *call)
{
	return bz_normalise_axis(call->axis, operand(call, 0)->shape.rank);
}

static const char *name_of(const struct call *call)
{
	if (!call->name || !*call->name)
		refuse("the name is missing");
	return bz_check_name(call->name);
}

static enum bz_op elementwise_op(const struct call *call)
{
	for (enum bz_op op = 0; op < BZ_OP_COUNT; op++)
		if (bz_ops[op].kind == BZ_KIND_ELEMENTWISE && !bz_op_converts(op) &&
		    !strcmp(bz_ops[op].name, name_of(call)))
			return op;
	refuse("there is no elementwise operation called %s", call->name);
}

static enum bz_op op_for_operands(const struct call *call)
{
	enum bz_op op = elementwise_op(call);

	if (bz_ops[op].operands != call->operand_count)
		refuse("%s takes %d operands", call->name, bz_ops[op].operands);
	return op;
}

static const struct bz_expr *size_of(struct bz_builder *b, int64_t size)
{
	if (size < 0 || size > BZ_MAX_SIZE)
		refuse("%" PRId64 " is not a valid size", size);
	return bz_expr_int(&b->graph->exprs, size);
}

static const struct bz_expr *dim_of(struct bz_builder *b, struct braze_dim dim)
{
	return dim.name ? bz_graph_symbol(b->graph, bz_check_name(dim.name)) : size_of(b, dim.size);
}

struct braze_graph *braze_graph_new(void)
{
	return calloc(1, sizeof(struct braze_graph));
}

void braze_graph_free(struct braze_graph *graph)
{
	if (!graph)
		return;
	braze_error_free(graph->error);
	bz_arena_release(&graph->arena);
	free(graph);
}

struct braze_error *braze_graph_compile(struct braze_graph *graph,
					const struct braze_options *options,
					struct braze_model **model)
{
	struct braze_error *error;

	*model = NULL;
	if (!graph)
		return bz_error_no_memory();
	if (graph->error)
		error = graph->error;
	else if (!graph->builder.graph ||
		 (!graph->builder.graph->outputs.count && !bz_graph_writes(graph->builder.graph)))
		error = bz_error_new(BRAZE_ERROR_ARGUMENT, "the graph has no outputs");
	else
		error = bz_model_from_graph(graph->builder.graph, options, model);
	graph->error = NULL;
	braze_graph_free(graph);
	return error;
}

static struct bz_value *input_body(struct bz_builder *b, const struct call *call)
{
	struct bz_shape shape = { 0 };

	for (int axis = 0; axis < call->rank; axis++)
		bz_shape_append(&shape, dim_of(b, call->dims[axis]));
	return bz_graph_add_input(b->graph, name_of(call), call->dtype, &shape);
}

struct braze_value *braze_graph_input(struct braze_graph *graph, const char *name,
				      enum braze_dtype dtype, int rank,
				      const struct braze_dim *dims)
{
	return PERFORM(graph, input, .name = name, .dtype = dtype, .rank = rank, .dims = dims);
}

static struct bz_value *output_body(struct bz_builder *b, const struct call *call)
{
	bz_graph_add_output(b->graph, name_of(call), operand(call, 0));
	return NULL;
}

void braze_graph_output(struct braze_graph *graph, const char *name, struct braze_value *x)
{
	PERFORM(graph, output, OPERANDS(x), .name = name);
}

static struct bz_value *constant_body(struct bz_builder *b, const struct call *call)
{
	size_t bytes = bz_dtypes[call->dtype].size;
	struct bz_shape shape = { 0 };

	for (int axis = 0; axis < call->rank; axis++) {
		bz_shape_append(&shape, size_of(b, call->shape[axis]));
		if (__builtin_mul_overflow(bytes, call->shape[axis], &bytes))
			refuse("the constant is too large");
	}
	if (bytes && !call->data)
		refuse("the data is missing");
	return bz_build_constant(b, call->dtype, &shape,
				 bz_memdup(b->graph->arena, call->data, bytes));
}

struct braze_value *braze_graph_constant(struct braze_graph *graph, enum braze_dtype dtype,
					 int rank, const int64_t *shape, const void *data)
{
	return PERFORM(graph, constant, .dtype = dtype, .rank = rank, .shape = shape, .data = data);
}

static struct bz_value *scalar_body(struct bz_builder *b, const struct call *call)
{
	union bz_scalar value = { .real = call->number };

	return bz_compose_splat(b, call->dtype, &(struct bz_shape){ 0 },
				bz_scalar_cast(call->dtype, BRAZE_FLOAT64, value));
}

struct braze_value *braze_graph_scalar(struct braze_graph *graph, enum braze_dtype dtype,
				       double value)
{
	return PERFORM(graph, scalar, .dtype = dtype, .number = value);
}

static struct bz_value *unary_body(struct bz_builder *b, const struct call *call)
{
	return bz_build_unary(b, op_for_operands(call), operand(call, 0));
}

struct braze_value *braze_graph_unary(struct braze_graph *graph, const char *op,
				      struct braze_value *x)
{
	return PERFORM(graph, unary, OPERANDS(x), .name = op);
}

static struct bz_value *binary_body(struct bz_builder *b, const struct call *call)
{
	return bz_compose_binary(b, op_for_operands(call), operand(call, 0), operand(call, 1));
}

struct braze_value *braze_graph_binary(struct braze_graph *graph, const char *op,
				       struct braze_value *x, struct braze_value *y)
{
	return PERFORM(graph, binary, OPERANDS(x, y), .name = op);
}

static struct bz_value *select_body(struct bz_builder *b, const struct call *call)
{
	return bz_compose_select(b, operand(call, 0), operand(call, 1), operand(call, 2));
}

struct braze_value *braze_graph_select(struct braze_graph *graph, struct braze_value *condition,
				       struct braze_value *x, struct braze_value *y)
{
	return PERFORM(graph, select, OPERANDS(condition, x, y));
}

static struct bz_value *cast_body(struct bz_builder *b, const struct call *call)
{
	return bz_build_cast(b, operand(call, 0), call->dtype);
}

struct braze_value *braze_graph_cast(struct braze_graph *graph, struct braze_value *x,
				     enum braze_dtype dtype)
{
	return PERFORM(graph, cast, OPERANDS(x), .dtype = dtype);
}

static struct bz_value *reshape_body(struct bz_builder *b, const struct call *call)
{
	struct bz_exprs *pool = &b->graph->exprs;
	struct bz_value *x = operand(call, 0);
	struct bz_shape shape = { 0 };
	int inferred = -1;

	for (int axis = 0; axis < call->rank; axis++) {
		struct braze_dim dim = call->dims[axis];

		if (!dim.name && dim.size == -1 && inferred < 0) {
			inferred = axis;
			dim.size = 1;
		}
		bz_shape_append(&shape, dim_of(b, dim));
	}
	if (inferred >= 0)
		shape.dims[inferred] = bz_expr_floor_div(bz_shape_elements(pool, &x->shape),
							 bz_shape_elements(pool, &shape));
	return bz_compose_reshape(b, x, &shape);
}

struct braze_value *braze_graph_reshape(struct braze_graph *graph, struct braze_value *x, int rank,
					const struct braze_dim *dims)
{
	return PERFORM(graph, reshape, OPERANDS(x), .rank = rank, .dims = dims);
}

static struct bz_value *transpose_body(struct bz_builder *b, const struct call *call)
{
	struct bz_value *x = operand(call, 0);
	int axes[BRAZE_MAX_RANK] = { 0 };

	if (call->rank != x->shape.rank)
		refuse("the operand has %d axes, not %d", x->shape.rank, call->rank);
	for (int axis = 0; axis < call->rank; axis++)
		axes[axis] = bz_normalise_axis(call->axes[axis], call->rank);
	return bz_build_transpose(b, x, axes);
}

struct braze_value *braze_graph_transpose(struct braze_graph *graph, struct braze_value *x,
					  int rank, const int *axes)
{
	return PERFORM(graph, transpose, OPERANDS(x), .rank = rank, .axes = axes);
}

static struct bz_value *slice_body(struct bz_builder *b, const struct call *call)
{
	return bz_compose_narrow(b, operand(call, 0), axis_of(call), size_of(b, call->start),
				 size_of(b, call->count));
}

struct braze_value *braze_graph_slice(struct braze_graph *graph, struct braze_value *x, int axis,
				      int64_t start, int64_t count)
{
	return PERFORM(graph, slice, OPERANDS(x), .axis = axis, .start = start, .count = count);
}

static struct bz_value *concat_body(struct bz_builder *b, const struct call *call)
{
	struct bz_value **parts;

	if (call->operand_count < 1)
		refuse("there is nothing to join");
	parts = bz_new_array(b->graph->arena, struct bz_value *, call->operand_count);
	for (int i = 0; i < call->operand_count; i++)
		parts[i] = operand(call, i);
	return bz_build_concat(b, parts, call->operand_count, axis_of(call));
}

struct braze_value *braze_graph_concat(struct braze_graph *graph, struct braze_value *const *parts,
				       int count, int axis)
{
	return PERFORM(graph, concat, .operands = parts, .operand_count = count, .axis = axis);
}

static struct bz_value *take_body(struct bz_builder *b, const struct call *call)
{
	return bz_compose_take(b, operand(call, 0), operand(call, 1), axis_of(call));
}

struct braze_value *braze_graph_take(struct braze_graph *graph, struct braze_value *x,
				     struct braze_value *indices, int axis)
{
	return PERFORM(graph, take, OPERANDS(x, indices), .axis = axis);
}

static struct bz_value *reduce_body(struct bz_builder *b, const struct call *call)
{
	return bz_compose_reduce(b, elementwise_op(call), operand(call, 0), 1U << axis_of(call),
				 call->keep);
}

struct braze_value *braze_graph_reduce(struct braze_graph *graph, const char *combiner,
				       struct braze_value *x, int axis, bool keep)
{
	return PERFORM(graph, reduce, OPERANDS(x), .name = combiner, .axis = axis, .keep = keep);
}

static struct bz_value *matmul_body(struct bz_builder *b, const struct call *call)
{
	return bz_compose_matmul(b, operand(call, 0), operand(call, 1));
}

struct braze_value *braze_graph_matmul(struct braze_graph *graph, struct braze_value *x,
				       struct braze_value *y)
{
	return PERFORM(graph, matmul, OPERANDS(x, y));
}

static struct bz_value *write_body(struct bz_builder *b, const struct call *call)
{
	return bz_build_write(b, operand(call, 0),
			      bz_compose_broadcast(b, operand(call, 1), &operand(call, 0)->shape));
}

struct braze_value *braze_graph_write(struct braze_graph *graph, struct braze_value *target,
				      struct braze_value *source)
{
	return PERFORM(graph, write, OPERANDS(target, source));
}

static struct bz_value *profile_body(struct bz_builder *b, const struct call *call)
{
	b->origin = bz_strdup(b->graph->arena, name_of(call));
	return bz_build_profile(b, operand(call, 0));
}

struct braze_value *braze_graph_profile(struct braze_graph *graph, const char *name,
					struct braze_value *x)
{
	return PERFORM(graph, profile, OPERANDS(x), .name = name);
}

static struct bz_value *place_body(struct bz_builder *b __attribute__((unused)),
				   const struct call *call)
{
	operand(call, 0)->placement = bz_placement_named(name_of(call));
	return NULL;
}

void braze_graph_place(struct braze_graph *graph, struct braze_value *x, const char *device)
{
	PERFORM(graph, place, OPERANDS(x), .name = device);
}

static struct bz_value *after_body(struct bz_builder *b, const struct call *call)
{
	struct bz_value *later = operand(call, 0), *earlier = operand(call, 1);

	if (!later->node || !earlier->node)
		refuse("an input is not computed, so it has no place in the order");
	if (later->id <= earlier->id)
		refuse("a value can only be after one that was made before it");
	bz_vec_push(b->graph->arena, &later->node->after, earlier->node);
	return NULL;
}

void braze_graph_after(struct braze_graph *graph, struct braze_value *later,
		       struct braze_value *earlier)
{
	PERFORM(graph, after, OPERANDS(later, earlier));
}
