// SPDX-License-Identifier: MIT
#include "error_bound.h"

#include <float.h>
#include <math.h>

#include "compiler/ir/block_contract.h"
#include "compiler/ir/scalar.h"

/* In units of the type's epsilon, times the result. */
#define APPROXIMATION_ERROR 4
#define RECIPROCAL_ERROR 1.5
#define CONTRACTION_ERROR 0.5

/* The radius of a zero whose sign is open. */
#define EITHER_ZERO DBL_MIN

static const struct precision {
	double epsilon, least, least_normal, greatest;
} precisions[BZ_DTYPE_COUNT] = {
	[BRAZE_FLOAT16] = { 0x1p-10, 0x1p-24, 0x1p-14, 0x1.ffcp15 },
	[BRAZE_BFLOAT16] = { 0x1p-7, 0x1p-133, 0x1p-126, 0x1.fep127 },
	[BRAZE_FLOAT32] = { FLT_EPSILON, FLT_TRUE_MIN, FLT_MIN, FLT_MAX },
	[BRAZE_FLOAT64] = { DBL_EPSILON, DBL_TRUE_MIN, DBL_MIN, DBL_MAX },
};

struct analysis {
	struct bz_arena *arena;
	struct bz_bindings *bindings;
	const struct bz_node *node;
	const struct bounded *operands;
	struct bz_tensor result;
	size_t count;
};

/* One element. */
struct ball {
	double centre, radius;
};

static bool is_float(enum braze_dtype dtype)
{
	return bz_dtype_is(dtype, BZ_CLASS_FLOAT);
}

static enum braze_dtype working_type(enum braze_dtype dtype)
{
	return bz_dtype_is_half(dtype) ? BRAZE_FLOAT32 : dtype;
}

static union bz_scalar element(const struct bz_tensor *tensor, size_t index)
{
	return bz_scalar_load(tensor->dtype, tensor->data, index);
}

static union bz_scalar cast_real(enum braze_dtype dtype, double value)
{
	return bz_scalar_cast(dtype, BRAZE_FLOAT64, (union bz_scalar){ .real = value });
}

static double distance(double a, double b)
{
	if (a == b || (isnan(a) && isnan(b)))
		return 0;
	return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

/* The upper or lower end, rounded outwards. */
static double end_of(struct ball x, bool upper)
{
	if (x.radius == 0)
		return x.centre;
	return upper ? nextafter(x.centre + x.radius, INFINITY) :
		       nextafter(x.centre - x.radius, -INFINITY);
}

static bool may_be_zero(struct ball x)
{
	return x.radius > 0 && fabs(x.centre) <= x.radius;
}

/* Whether @op takes its extremes at the ends of its operands' ranges. */
static bool is_monotonic(enum bz_op op, struct ball x, struct ball y)
{
	if (op == BZ_OP_DIV)
		return !may_be_zero(y);
	if (op == BZ_OP_POW)
		return y.radius == 0 ? !may_be_zero(x) : x.centre > x.radius;
	return op != BZ_OP_REM || (x.radius == 0 && y.radius == 0);
}

/* The error that @op may add of its own, relative to its result. */
static double liberty(enum bz_op op, enum braze_dtype dtype)
{
	switch (op) {
	case BZ_OP_EXP:
	case BZ_OP_LOG:
	case BZ_OP_TANH:
	case BZ_OP_ERF:
	case BZ_OP_SIN:
	case BZ_OP_COS:
	case BZ_OP_POW:
		return APPROXIMATION_ERROR;
	case BZ_OP_DIV:
		return RECIPROCAL_ERROR;
	case BZ_OP_MUL:
		return bz_dtype_is_half(dtype) ? 0 : CONTRACTION_ERROR;
	default:
		return 0;
	}
}

static double arithmetic_radius(enum bz_op op, enum braze_dtype dtype, struct ball x, struct ball y,
				double result)
{
	const struct precision *precision = &precisions[working_type(dtype)];
	bool slope_at_most_one = op == BZ_OP_ABS || op == BZ_OP_SIN || op == BZ_OP_COS;
	double radius = 0;

	if (!is_monotonic(op, x, y))
		return INFINITY;
	/* A contracted product does not overflow. */
	if (op == BZ_OP_MUL && isinf(result) && isfinite(x.centre) && isfinite(y.centre))
		return INFINITY;
	for (int corner = 0; corner < 4; corner++) {
		union bz_scalar at[] = { { slope_at_most_one ? x.centre : end_of(x, corner & 1) },
					 { end_of(y, corner & 2) } };
		struct ball value = { bz_scalar_apply(op, working_type(dtype), at).real,
				      slope_at_most_one ? x.radius : 0 };

		if (isfinite(value.centre) && at[0].real != 0)
			value.radius +=
				liberty(op, dtype) * precision->epsilon * fabs(value.centre) +
				ceil(liberty(op, dtype)) * precision->least;
		for (int upper = 0; upper < 2; upper++) {
			double end = end_of(value, upper);

			if (bz_dtype_is_half(dtype) || fabs(end) > precision->greatest)
				end = cast_real(dtype, end).real;
			radius = fmax(radius, distance(end, result));
		}
	}
	return radius;
}

static double cast_radius(enum braze_dtype to, struct ball x, union bz_scalar result)
{
	union bz_scalar low = cast_real(to, end_of(x, false)),
			high = cast_real(to, end_of(x, true));

	if (is_float(to))
		return fmax(distance(low.real, result.real), distance(high.real, result.real));
	return low.natural == high.natural && !(to == BRAZE_BOOL && may_be_zero(x)) ? 0 : INFINITY;
}

static struct ball ball_at(const struct bounded *x, size_t index)
{
	return (struct ball){ element(&x->tensor, index).real, x->radii[index] };
}

static bool is_surely_nan(struct ball x)
{
	return x.radius == 0 && isnan(x.centre);
}

static double elementwise_radius(const struct analysis *a, size_t index)
{
	const struct bounded *first = a->operands, *last = first + a->node->operand_count - 1;
	struct ball x = ball_at(first, index), y = ball_at(last, index);
	union bz_scalar result = element(&a->result, index);
	enum bz_op op = a->node->op;
	bool exact = x.radius == 0 && y.radius == 0;
	double radius;

	if (op == BZ_OP_SELECT)
		return x.radius +
		       first[element(&first->tensor, index).natural ? 1 : 2].radii[index];
	/* A NaN decides, whatever the other operand is. */
	if (a->node->operand_count == 2 && op != BZ_OP_POW && is_float(first->tensor.dtype) &&
	    (is_surely_nan(x) || is_surely_nan(y)))
		return 0;
	if (isinf(x.radius) || isinf(y.radius))
		return INFINITY;
	/* The sign and payload of a NaN are open. */
	if (op == BZ_OP_BITCAST)
		return exact && !(is_float(first->tensor.dtype) && isnan(x.centre)) ? 0 : INFINITY;
	if (op == BZ_OP_COPY || !is_float(first->tensor.dtype) || (exact && op == BZ_OP_CAST))
		return x.radius;
	if (bz_op_compares(op))
		return exact || !(fabs(x.centre - y.centre) <= x.radius + y.radius) ? 0 : INFINITY;

	radius = op == BZ_OP_CAST ? cast_radius(a->result.dtype, x, result) :
				    arithmetic_radius(op, a->result.dtype, x, y, result.real);
	if (!exact && is_float(a->result.dtype) && result.real == 0)
		return fmax(radius, EITHER_ZERO);
	return radius;
}

static struct bz_tensor doubles_like(const struct bz_tensor *like, const double *elements)
{
	struct bz_tensor tensor = *like;

	tensor.dtype = BRAZE_FLOAT64;
	tensor.data = elements;
	return tensor;
}

/* Evaluates the node on other @operands, in double. A reduction uses @combiner. */
static double *evaluate_on(const struct analysis *a, enum bz_op combiner,
			   const struct bz_tensor *operands)
{
	struct bz_value result = *a->node->results;
	struct bz_node node = *a->node;

	result.dtype = BRAZE_FLOAT64;
	node.results = &result;
	node.attributes.combiner = combiner;
	return bz_memdup(a->arena, bz_node_evaluate(a->arena, a->bindings, &node, operands).data,
			 a->count * sizeof(double));
}

/* A tensor that holds a @measure of each element of @x. */
static struct bz_tensor measured(const struct analysis *a, const struct bounded *x,
				 double (*measure)(struct ball x))
{
	size_t count = bz_tensor_elements(&x->tensor);
	double *measures = bz_new_array(a->arena, double, count);

	for (size_t i = 0; i < count; i++) {
		struct ball ball = ball_at(x, i);

		/* What is not a finite float only has to let radii through. */
		if (!is_float(x->tensor.dtype) || !isfinite(ball.centre))
			ball.centre = 1;
		measures[i] = measure(ball);
	}
	return doubles_like(&x->tensor, measures);
}

static double radius_of(struct ball x)
{
	return x.radius;
}

static double magnitude(struct ball x)
{
	return fabs(x.centre) + x.radius;
}

static double growth(struct ball x)
{
	return fmax(magnitude(x), 1);
}

static double shrinkage(struct ball x)
{
	return x.centre == 0 && x.radius == 0 ? 1 : fmin(fmax(fabs(x.centre) - x.radius, 0), 1);
}

static double relative_growth(struct ball x)
{
	return x.radius == 0 ? 1 : 1 + x.radius / fabs(x.centre);
}

static double *reduce_by(const struct analysis *a, enum bz_op combiner,
			 double (*measure)(struct ball x))
{
	struct bz_tensor operands[2 + BRAZE_MAX_RANK];

	for (size_t i = 0; i < a->node->operand_count; i++)
		operands[i] = i < bz_first_index(a->node->op) ?
				      measured(a, &a->operands[i], measure) :
				      a->operands[i].tensor;
	return evaluate_on(a, combiner, operands);
}

static double *contract_by(const struct analysis *a, double (*left)(struct ball x),
			   double (*right)(struct ball x))
{
	struct bz_tensor operands[] = { measured(a, &a->operands[0], left),
					measured(a, &a->operands[1], right) };

	return evaluate_on(a, BZ_OP_ADD, operands);
}

/*
 * The radius of an accumulation of @terms in any order, whose operands' radii come to @inherited
 * and whose steps each round a value of at most @scale. The evaluator's own steps count as well.
 */
static double accumulated_radius(const struct analysis *a, size_t index, double inherited,
				 double scale, size_t terms)
{
	const struct precision *own = &precisions[a->result.dtype];
	const struct precision *working = &precisions[working_type(a->result.dtype)];
	bool only_adds = !bz_op_contracts(a->node->op) && a->node->attributes.combiner == BZ_OP_ADD;
	double result = element(&a->result, index).real, radius;

	if (!is_float(a->result.dtype))
		return inherited == 0 ? 0 : INFINITY;
	if (!(scale + inherited < own->greatest / 2))
		return INFINITY;
	/* No finite term changes such a sum, but the sign of a factor changes a product. */
	if (!isfinite(result))
		return inherited == 0 || only_adds ? 0 : INFINITY;
	radius = inherited + terms * (working->epsilon * scale + working->least);
	return radius + own->epsilon * (fabs(result) + radius) + own->least;
}

static double *product_radii(const struct analysis *a, size_t terms)
{
	const struct precision *working = &precisions[working_type(a->result.dtype)];
	double *radii = reduce_by(a, BZ_OP_MUL, relative_growth);
	const double *scales = reduce_by(a, BZ_OP_MUL, magnitude);
	const double *highs = reduce_by(a, BZ_OP_MUL, growth);
	const double *lows = reduce_by(a, BZ_OP_MUL, shrinkage);

	for (size_t i = 0; i < a->count; i++) {
		bool in_range = highs[i] < working->greatest / 2 && lows[i] > working->least_normal;

		radii[i] = in_range ? accumulated_radius(a, i, (radii[i] - 1) * scales[i],
							 scales[i], 2 * terms) :
				      INFINITY;
	}
	return radii;
}

static double one(struct ball x __attribute__((unused)))
{
	return 1;
}

/* The most elements that a reduction, scan or scatter combines into one. */
static size_t most_terms(const struct analysis *a)
{
	const double *counts = reduce_by(a, BZ_OP_ADD, one);
	double most = 0;

	for (size_t i = 0; i < a->count; i++)
		most = fmax(most, counts[i]);
	return (size_t)most;
}

static double *reduce_radii(const struct analysis *a)
{
	size_t terms = most_terms(a);
	enum bz_op combiner = a->node->attributes.combiner;
	const double *scales;
	double *radii;

	if (!is_float(a->result.dtype) || !terms)
		return reduce_by(a, BZ_OP_ADD, radius_of);
	if (combiner == BZ_OP_MUL)
		return product_radii(a, terms);
	if (combiner == BZ_OP_ADD) {
		radii = reduce_by(a, BZ_OP_ADD, radius_of);
		scales = reduce_by(a, BZ_OP_ADD, magnitude);
		for (size_t i = 0; i < a->count; i++)
			radii[i] = accumulated_radius(a, i, radii[i], scales[i], terms);
		return radii;
	}
	radii = reduce_by(a, BZ_OP_MAX, radius_of);
	for (size_t i = 0; i < a->count; i++) {
		double result = element(&a->result, i).real;

		if (result == 0)
			radii[i] = fmax(radii[i], EITHER_ZERO);
		else if (!isfinite(result) && isfinite(radii[i]))
			radii[i] = 0;
	}
	return radii;
}

static bool holds_bfloat16(const struct bounded *x)
{
	for (size_t i = 0; is_float(x->tensor.dtype) && i < bz_tensor_elements(&x->tensor); i++) {
		double value = ball_at(x, i).centre;

		if (distance(cast_real(BRAZE_BFLOAT16, value).real, value) != 0)
			return false;
	}
	return x->tensor.dtype == BRAZE_BFLOAT16 || x->tensor.dtype == BRAZE_FLOAT32;
}

static double radius_if_flushed(struct ball x)
{
	return x.radius + (fabs(x.centre) - x.radius < FLT_MIN ? fmin(magnitude(x), FLT_MIN) : 0);
}

static double *contract_radii(const struct analysis *a)
{
	const struct bz_tensor *x = &a->operands->tensor;
	bool flushes = holds_bfloat16(&a->operands[0]) && holds_bfloat16(&a->operands[1]);
	double *radii = contract_by(a, flushes ? radius_if_flushed : radius_of, magnitude);
	const double *from_right =
		contract_by(a, magnitude, flushes ? radius_if_flushed : radius_of);
	const double *scales = contract_by(a, magnitude, magnitude);
	size_t terms = x->dims[x->rank - 1];

	for (size_t i = 0; i < a->count; i++)
		radii[i] = accumulated_radius(a, i, radii[i] + from_right[i], scales[i], terms) +
			   (flushes ? (double)terms * FLT_MIN : 0);
	return radii;
}

static double size_at(const struct bounded *x, size_t index)
{
	union bz_scalar value = element(&x->tensor, index);

	return x->radii[index] != 0 ?
		       INFINITY :
		       fabs(bz_scalar_cast(BRAZE_FLOAT64, x->tensor.dtype, value).real);
}

/* Returns the largest magnitude and the largest radius in a block of x. */
static struct ball envelope(const struct bounded *x, size_t first, size_t count)
{
	struct ball most = { 0 };

	for (size_t i = first; i < first + count; i++) {
		struct ball ball = ball_at(x, i);

		most.centre = isnan(ball.centre) ? INFINITY : fmax(most.centre, magnitude(ball));
		most.radius = fmax(most.radius, ball.radius);
	}
	return most;
}

/*
 * A tile scales whole blocks and takes the zero off afterwards, so its steps may round anything up
 * to the largest field times the largest element. If x is rounded, any doubt about it may flip
 * that.
 */
static double block_radius(const struct analysis *a, size_t index)
{
	const struct bounded *scales = &a->operands[BZ_BLOCK_SCALES];
	const struct bounded *zeros = &a->operands[BZ_BLOCK_ZEROS];
	struct bz_block_layout layout = bz_block_layout_of(a->node);
	size_t columns = scales->tensor.dims[0], column = index % columns;
	size_t blocks = layout.blocks, block = layout.block;
	double inherited = 0, scale = 0;

	for (size_t i = 0; i < blocks; i++) {
		struct ball x =
			envelope(a->operands, (index / columns * blocks + i) * block, block);
		double step = size_at(scales, column * blocks + i);
		double field =
			(1 << layout.bits) + size_at(zeros, column * zeros->tensor.dims[1] + i);

		if (a->node->op == BZ_OP_BLOCK_CONTRACT_INT8 && x.radius > 0)
			x.radius = 2 * (x.radius + x.centre / INT8_MAX);
		/* The factors meet in any order, and no two of them may leave the normal range. */
		if (!(fmax(x.centre, INT8_MAX) * fmax(step, 1) * field * (double)block < FLT_MAX))
			return INFINITY;
		inherited += (double)block * field *
			     (x.radius * step + FLT_TRUE_MIN * (INT8_MAX + x.centre));
		scale += (double)block * field * x.centre * step;
	}
	return accumulated_radius(a, index, inherited, scale, blocks * block);
}

static double *index_map_radii(const struct analysis *a)
{
	size_t count = a->node->operand_count, data = a->node->op == BZ_OP_GATHER ? 1 : count;
	struct bz_tensor *operands = bz_new_array(a->arena, struct bz_tensor, count);
	double *radii;

	for (size_t j = 0; j < count; j++)
		operands[j] = j < data ?
				      doubles_like(&a->operands[j].tensor, a->operands[j].radii) :
				      a->operands[j].tensor;
	radii = evaluate_on(a, BZ_OP_ADD, operands);
	for (size_t j = data; j < count; j++)
		for (size_t i = 0; i < a->count; i++)
			radii[i] += a->operands[j].radii[i];
	return radii;
}

static bool is_exact(const struct bounded *x)
{
	for (size_t i = 0; i < bz_tensor_elements(&x->tensor); i++)
		if (x->radii[i] != 0)
			return false;
	return true;
}

/* One uncertain key or index can move any element. */
static double *serial_radii(const struct analysis *a)
{
	bool sorts = a->node->op == BZ_OP_ARGSORT, certain = true;
	double *radii = bz_new_array(a->arena, double, a->count);

	for (size_t j = sorts ? 0 : bz_first_index(a->node->op); j < a->node->operand_count; j++)
		certain &= is_exact(&a->operands[j]);
	for (size_t i = 0; !certain && i < a->count; i++)
		radii[i] = INFINITY;
	if (sorts || !certain)
		return radii;
	return a->node->attributes.combiner == BZ_OP_COPY ? reduce_by(a, BZ_OP_COPY, radius_of) :
							    reduce_radii(a);
}

/* One NaN decides a reduction or a product of matrices, whatever the other terms are. */
static double *settle_nans(const struct analysis *a, double *radii)
{
	struct bz_tensor operands[2];
	const double *sums;

	if (!is_float(a->result.dtype))
		return radii;
	for (size_t j = 0; j < a->node->operand_count; j++) {
		const struct bounded *x = &a->operands[j];
		size_t count = bz_tensor_elements(&x->tensor);
		double *marks = bz_new_array(a->arena, double, count);

		for (size_t i = 0; i < count; i++)
			marks[i] = is_surely_nan(ball_at(x, i)) ? NAN : 0;
		operands[j] = doubles_like(&x->tensor, marks);
	}
	sums = evaluate_on(a, BZ_OP_ADD, operands);
	for (size_t i = 0; i < a->count; i++)
		if (isnan(sums[i]))
			radii[i] = 0;
	return radii;
}

static double *radii_of(const struct analysis *a)
{
	enum bz_op_kind kind = bz_ops[a->node->op].kind;
	double *radii;

	if (kind == BZ_KIND_INDEX_MAP)
		return index_map_radii(a);
	if (kind == BZ_KIND_REDUCTION)
		return settle_nans(a, reduce_radii(a));
	if (kind == BZ_KIND_SERIAL)
		return serial_radii(a);
	if (a->node->op == BZ_OP_CONTRACT)
		return settle_nans(a, contract_radii(a));
	radii = bz_new_array(a->arena, double, a->count);
	for (size_t i = 0; kind == BZ_KIND_CONTRACTION && i < a->count; i++)
		radii[i] = block_radius(a, i);
	for (size_t i = 0; kind == BZ_KIND_ELEMENTWISE && i < a->count; i++)
		radii[i] = elementwise_radius(a, i);
	return radii;
}

static struct bounded analyse(struct bz_arena *arena, struct bz_bindings *bindings,
			      const struct bz_node *node, const struct bounded *values)
{
	struct bounded *operands = bz_new_array(arena, struct bounded, node->operand_count);
	struct bz_tensor *tensors = bz_new_array(arena, struct bz_tensor, node->operand_count);
	struct analysis a = { arena, bindings, node, operands, { 0 }, 0 };

	for (size_t i = 0; i < node->operand_count; i++) {
		operands[i] = values[bz_operand(node, i)->id];
		tensors[i] = operands[i].tensor;
	}
	a.result = bz_node_evaluate(arena, bindings, node, tensors);
	a.count = bz_tensor_elements(&a.result);
	return (struct bounded){ a.result, radii_of(&a) };
}

struct bounded *evaluate_bounded(struct bz_arena *arena, struct bz_graph *graph,
				 struct bz_bindings *bindings, const struct bz_tensor *inputs)
{
	struct bounded *values = bz_new_array(arena, struct bounded, graph->value_count);
	struct bounded *outputs = bz_new_array(arena, struct bounded, graph->outputs.count);

	for (size_t i = 0; i < graph->inputs.count; i++)
		values[graph->body.parameters.items[i]->id] =
			(struct bounded){ inputs[i], bz_new_array(arena, double,
								  bz_tensor_elements(&inputs[i])) };
	bz_each_node(node, &graph->body)
		values[node->results->id] = analyse(arena, bindings, node, values);
	for (size_t i = 0; i < graph->outputs.count; i++)
		outputs[i] = values[graph->body.results.items[i]->value->id];
	return outputs;
}

bool bounded_admits(const struct bounded *expected, const void *elements, size_t index)
{
	union bz_scalar wanted = element(&expected->tensor, index);
	union bz_scalar actual = bz_scalar_load(expected->tensor.dtype, elements, index);
	double radius = expected->radii[index];

	if (isinf(radius) || actual.natural == wanted.natural)
		return true;
	if (!is_float(expected->tensor.dtype))
		return false;
	if (isnan(wanted.real))
		return isnan(actual.real);
	return radius > 0 && distance(actual.real, wanted.real) <= radius;
}
