// SPDX-License-Identifier: MIT
/* Operators that draw random numbers. They are a function of the model's input BZ_ONNX_SEED. */
#include <string.h>

#include "compiler/compose/index.h"
#include "compiler/compose/random.h"
#include "compiler/eval/known.h"
#include "compiler/onnx/operators.h"

static struct bz_value *seed_input(struct bz_onnx_call *call)
{
	struct bz_onnx_importer *importer = call->scope->importer;
	struct bz_graph *graph = call->builder->graph;

	if (!importer->seed) {
		importer->seed = bz_graph_add_input(graph, BZ_ONNX_SEED, BRAZE_INT64,
						    &(struct bz_shape){ 0 });
		bz_graph_make_seed(graph);
	}
	return importer->seed;
}

static struct bz_value *mix_in(struct bz_builder *b, struct bz_value *seed, struct bz_value *more)
{
	seed = bz_compose_random_bits(b, seed, &seed->shape);
	return bz_add(b, seed, bz_compose_cast(b, more, BRAZE_UINT64));
}

/*
 * Each node, and each trip of the loops around it, has its own stream, unless nodes name one. A
 * node that has a seed must repeat itself, so it ignores the negative seeds that runs draw.
 */
static struct bz_value *seed_of(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	union bz_scalar stream = { .natural = ~call->scope->importer->lowered_nodes };
	struct bz_value *seed = seed_input(call);

	bz_vec_each(attribute, &call->node->attributes) {
		if (strcmp(attribute->name, "seed") != 0)
			continue;
		stream.real = attribute->type == BZ_ONNX_INT ? (double)attribute->integer :
							       attribute->real;
		seed = bz_compose_with(b, BZ_OP_MAX, seed, 0);
	}
	seed = mix_in(b, seed, bz_compose_splat(b, BRAZE_UINT64, &seed->shape, stream));
	for (const struct bz_onnx_scope *scope = call->scope; scope; scope = scope->outer)
		if (scope->trip)
			seed = mix_in(b, seed, scope->trip);
	return seed;
}

static struct bz_type drawn_type(struct bz_onnx_call *call)
{
	const struct bz_value *like = call->inputs[0];

	if (like)
		return (struct bz_type){ bz_onnx_type(call, "dtype", like->dtype), like->shape };
	return (struct bz_type){
		bz_onnx_type(call, "dtype", BRAZE_FLOAT32),
		bz_onnx_shape(call, bz_onnx_present(bz_onnx_sizes(call, "shape", BZ_ONNX_ATTRIBUTE),
						    "shape"))
	};
}

static struct bz_value *lower_normal(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_type type = drawn_type(call);
	struct bz_value *x = bz_compose_normal(b, seed_of(call), type.dtype, &type.shape);

	return bz_add_number(b, bz_mul_number(b, x, bz_onnx_float(call, "scale", 1)),
			     bz_onnx_float(call, "mean", 0));
}

static struct bz_value *lower_uniform(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_type type = drawn_type(call);
	struct bz_value *x = bz_compose_uniform(b, seed_of(call), type.dtype, &type.shape);
	double low = bz_onnx_float(call, "low", 0);

	return bz_add_number(b, bz_mul_number(b, x, bz_onnx_float(call, "high", 1) - low), low);
}

static struct bz_value *lower_bernoulli(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *p = bz_compose_widen(b, call->inputs[0]);
	struct bz_value *x = bz_compose_uniform(b, seed_of(call), p->dtype, &p->shape);

	return bz_compose_cast(b, bz_lt(b, x, p), drawn_type(call).dtype);
}

/* A sample is the number of cumulative probabilities that a uniform number has reached. */
static struct bz_value *lower_multinomial(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *logits = bz_compose_cast(b, bz_onnx_input(call, 0, 2), BRAZE_FLOAT64);
	struct bz_value *sums = bz_build_scan(b, BZ_OP_ADD, bz_compose_softmax(b, logits, 2), 1),
			*x;
	struct bz_shape shape = { 3,
				  { logits->shape.dims[0],
				    bz_onnx_number(call, bz_onnx_count(call, "sample_size", 1)),
				    bz_onnx_number(call, 1) } };

	sums = bz_compose_unsqueeze(b, sums, 1);
	x = bz_compose_uniform(b, seed_of(call), BRAZE_FLOAT64, &shape);
	x = bz_le(b, sums, bz_mul(b, x, bz_compose_reduce(b, BZ_OP_MAX, sums, 4, true)));
	return bz_build_reduce(b, BZ_OP_ADD,
			       bz_build_cast(b, x, bz_onnx_type(call, "dtype", BRAZE_INT32)), 4);
}

static struct bz_value *lower_dropout(struct bz_onnx_call *call)
{
	struct bz_builder *b = call->builder;
	struct bz_value *x = call->inputs[0], *ratio = call->inputs[1], *training = call->inputs[2],
			*wide;
	enum braze_dtype mask = call->opset < 10 ? x->dtype : BRAZE_BOOL;

	if (!training || bz_splat_is(training, 0) || (ratio && bz_splat_is(ratio, 0))) {
		call->outputs[1] =
			bz_compose_splat(b, mask, &x->shape, bz_scalar_identity(BZ_OP_MUL, mask));
		return x;
	}
	wide = bz_compose_widen(b, x);
	ratio = ratio ? bz_compose_cast(b, bz_onnx_scalar(call, ratio), wide->dtype) :
			bz_compose_like(b, wide, 0.5);
	ratio = bz_where(b, bz_onnx_scalar(call, training), ratio, 0);
	ratio = bz_compose_checked(
		b, ratio,
		bz_and(b, bz_le(b, bz_compose_like(b, ratio, 0), ratio), bz_lt_number(b, ratio, 1)),
		"ratio must be at least 0 and below 1");
	call->outputs[1] =
		bz_le(b, ratio, bz_compose_uniform(b, seed_of(call), wide->dtype, &x->shape));
	wide = bz_div(b, wide, bz_number_sub(b, 1, ratio));
	return bz_compose_cast(b, bz_where(b, call->outputs[1], wide, 0), x->dtype);
}

const struct bz_onnx_operator bz_onnx_random[] = {
	{ "Bernoulli", 1, 1, lower_bernoulli, 0, BZ_ONNX_AS_GIVEN },
	{ "Dropout", 1, 3, lower_dropout, 0, BZ_ONNX_AS_GIVEN },
	{ "Multinomial", 1, 1, lower_multinomial, 0, BZ_ONNX_AS_GIVEN },
	{ "RandomNormal", 0, 0, lower_normal, 0, BZ_ONNX_AS_GIVEN },
	{ "RandomNormalLike", 1, 1, lower_normal, 0, BZ_ONNX_AS_GIVEN },
	{ "RandomUniform", 0, 0, lower_uniform, 0, BZ_ONNX_AS_GIVEN },
	{ "RandomUniformLike", 1, 1, lower_uniform, 0, BZ_ONNX_AS_GIVEN },
	{ 0 },
};
