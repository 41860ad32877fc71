// SPDX-License-Identifier: MIT
#include "compiler/text/composite.h"

#include "base/error.h"
#include "compiler/compose/index.h"
#include "compiler/compose/random.h"
#include "compiler/compose/update.h"
#include "compiler/compose/window.h"

#define MAX_RESULTS 3

/* The parameters are written in this order. */
enum parameter {
	AXIS,
	AXES,
	COMBINER,
	EPSILON,
	DESCENDING,
	STARTS,
	STEPS,
	GROUPS,
	TAPS,
	STRIDES,
	DILATIONS,
	PADDING,
	COUNTED,
	PARAMETER_COUNT
};

static const char *const parameter_names[PARAMETER_COUNT] = {
	[AXIS] = "axis",
	[AXES] = "axes",
	[COMBINER] = "combiner",
	[EPSILON] = "epsilon",
	[DESCENDING] = "descending",
	[STARTS] = "starts",
	[STEPS] = "steps",
	[GROUPS] = "groups",
	[TAPS] = "taps",
	[STRIDES] = "strides",
	[DILATIONS] = "dilations",
	[PADDING] = "padding",
	[COUNTED] = "counted",
};

#define HAS(parameter) (1u << (parameter))
#define SLIDING (HAS(STRIDES) | HAS(DILATIONS) | HAS(PADDING))

struct composite {
	const char *name;
	size_t least_operands, most_operands, result_count;
	unsigned int parameters;
	/* It returns the first result. */
	struct bz_value *(*build)(struct bz_composite_call *call);
	/* A unary composite has this instead. */
	struct bz_value *(*function)(struct bz_builder *b, struct bz_value *x);
};

struct bz_composite_call {
	const struct composite *composite;
	BZ_VEC(const struct bz_expr *) lists[PARAMETER_COUNT];
	int axis;
	enum bz_op combiner;
	double epsilon;
	bool descending;
	int64_t groups;

	struct bz_builder *b;
	const struct bz_blueprint *plan;
	struct bz_value *const *x;
	struct bz_value *results[MAX_RESULTS];
};

static const struct bz_expr *const *list_of(const struct bz_composite_call *call,
					    enum parameter parameter, size_t length)
{
	if (call->lists[parameter].count != length)
		bz_raise(BRAZE_ERROR_MODEL, "expected %zu entries in %s, but found %zu", length,
			 parameter_names[parameter], call->lists[parameter].count);
	return call->lists[parameter].items;
}

static int64_t number_in(const struct bz_expr *entry, enum parameter parameter, int64_t least)
{
	int64_t number;

	if (!bz_expr_constant(entry, &number) || number < least || number > BZ_MAX_SIZE)
		bz_raise(BRAZE_ERROR_MODEL, "%s cannot hold %s", parameter_names[parameter],
			 bz_expr_string(entry));
	return number;
}

static int axis_of(const struct bz_composite_call *call)
{
	return bz_normalise_axis(call->axis, call->x[0]->shape.rank);
}

static uint32_t axes_of(const struct bz_composite_call *call)
{
	uint32_t axes = 0;

	bz_vec_each(axis, &call->lists[AXES])
		axes |= 1u << bz_normalise_axis(number_in(*axis, AXES, 0), call->x[0]->shape.rank);
	return axes;
}

/* Returns the windows with @padding, which lists what goes before each axis and then after. */
static struct bz_windows windows_of(const struct bz_composite_call *call, enum parameter padding)
{
	size_t rank = call->lists[STRIDES].count;
	struct bz_windows windows = { .rank = (int)rank };

	if (rank < 1 || rank > BZ_MAX_SPATIAL)
		bz_raise(BRAZE_ERROR_MODEL, "windows move along 1 to %d axes, not %zu",
			 BZ_MAX_SPATIAL, rank);
	for (size_t i = 0; i < rank; i++) {
		windows.slides[i] = (struct bz_slide){
			.before = list_of(call, padding, 2 * rank)[i],
			.after = list_of(call, padding, 2 * rank)[rank + i],
			.stride = number_in(list_of(call, STRIDES, rank)[i], STRIDES, 1),
			.dilation = number_in(list_of(call, DILATIONS, rank)[i], DILATIONS, 1),
		};
		if (call->composite->parameters & HAS(TAPS))
			windows.slides[i].taps = list_of(call, TAPS, rank)[i];
	}
	return windows;
}

static struct bz_value *leaky_relu(struct bz_composite_call *call)
{
	return bz_compose_leaky_relu(call->b, BZ_OP_LE, call->x[0], call->x[1]);
}

static struct bz_value *elu(struct bz_composite_call *call)
{
	return bz_compose_elu(call->b, call->x[0], call->x[1], call->x[2]);
}

static struct bz_value *softmax(struct bz_composite_call *call)
{
	return bz_compose_softmax(call->b, call->x[0], axes_of(call));
}

static struct bz_value *log_softmax(struct bz_composite_call *call)
{
	return bz_compose_log_softmax(call->b, call->x[0], axes_of(call));
}

static struct bz_value *mean(struct bz_composite_call *call)
{
	return bz_compose_mean(call->b, call->x[0], axes_of(call), false);
}

static struct bz_value *normalise(struct bz_composite_call *call)
{
	struct bz_normalised parts =
		bz_compose_normalise(call->b, call->x[0], axes_of(call), call->epsilon);

	call->results[1] = parts.mean;
	call->results[2] = parts.inverse_deviation;
	return parts.value;
}

static struct bz_value *take(struct bz_composite_call *call)
{
	return bz_compose_take(call->b, call->x[0], call->x[1], axis_of(call));
}

static struct bz_value *put_along(struct bz_composite_call *call)
{
	return bz_compose_put_along(call->b, call->combiner, call->x[0], call->x[1], call->x[2],
				    axis_of(call));
}

static struct bz_value *order(struct bz_composite_call *call)
{
	return bz_compose_argsort(call->b, call->x[0], axis_of(call), call->descending);
}

static struct bz_value *update(struct bz_composite_call *call)
{
	struct bz_value *whole = call->x[0], *part = call->x[1];
	struct bz_attributes slice = { 0 };
	int rank = whole->shape.rank;

	for (int i = 0; i < rank; i++) {
		slice.starts[i] = list_of(call, STARTS, rank)[i];
		slice.steps[i] = number_in(list_of(call, STEPS, rank)[i], STEPS, 1);
	}
	/* Nothing reads this slice, but making it checks that the part fits. */
	bz_build(call->b, BZ_OP_SLICE, &whole, 1, &slice, part->dtype, &part->shape);
	return bz_compose_update(call->b, whole, part, &slice);
}

static struct bz_value *uniform(struct bz_composite_call *call)
{
	const struct bz_type *type = call->plan->results;

	return bz_compose_uniform(call->b, call->x[0], type->dtype, &type->shape);
}

static struct bz_value *normal(struct bz_composite_call *call)
{
	const struct bz_type *type = call->plan->results;

	return bz_compose_normal(call->b, call->x[0], type->dtype, &type->shape);
}

static struct bz_value *taps(struct bz_composite_call *call)
{
	struct bz_windows windows = windows_of(call, PADDING);

	return bz_compose_windows(call->b, call->x[0], &windows, (union bz_scalar){ 0 });
}

static struct bz_value *max_pool(struct bz_composite_call *call)
{
	struct bz_windows windows = windows_of(call, PADDING);

	return bz_compose_pool(call->b, BZ_OP_MAX, call->x[0], &windows);
}

static struct bz_value *max_pool_labels(struct bz_composite_call *call)
{
	struct bz_windows windows = windows_of(call, PADDING);

	return bz_compose_max_pool_labels(call->b, call->x[0], call->x[1], &windows);
}

static struct bz_value *average_pool(struct bz_composite_call *call)
{
	struct bz_windows windows = windows_of(call, PADDING), counted = windows_of(call, COUNTED);

	return bz_compose_average_pool(call->b, call->x[0], &windows, &counted);
}

static struct bz_convolution convolution_of(const struct bz_composite_call *call)
{
	return (struct bz_convolution){ windows_of(call, PADDING), call->groups, call->x[1],
					call->plan->operand_count > 2 ? call->x[2] : NULL };
}

static struct bz_value *convolution(struct bz_composite_call *call)
{
	struct bz_convolution c = convolution_of(call);

	return bz_compose_convolution(call->b, call->x[0], &c);
}

static struct bz_value *transposed_convolution(struct bz_composite_call *call)
{
	struct bz_convolution c = convolution_of(call);

	return bz_compose_transposed_convolution(call->b, call->x[0], &c);
}

static const struct composite composites[] = {
	{ "log1p", 1, 1, 1, .function = bz_compose_log1p },
	{ "expm1", 1, 1, 1, .function = bz_compose_expm1 },
	{ "relu", 1, 1, 1, .function = bz_compose_relu },
	{ "sigmoid", 1, 1, 1, .function = bz_compose_sigmoid },
	{ "gelu", 1, 1, 1, .function = bz_compose_gelu },
	{ "tanh_gelu", 1, 1, 1, .function = bz_compose_tanh_gelu },
	{ "leaky_relu", 2, 2, 1, .build = leaky_relu },
	{ "elu", 3, 3, 1, .build = elu },
	{ "softmax", 1, 1, 1, HAS(AXES), .build = softmax },
	{ "log_softmax", 1, 1, 1, HAS(AXES), .build = log_softmax },
	{ "mean", 1, 1, 1, HAS(AXES), .build = mean },
	{ "normalise", 1, 1, 3, HAS(AXES) | HAS(EPSILON), .build = normalise },
	{ "take", 2, 2, 1, HAS(AXIS), .build = take },
	{ "put_along", 3, 3, 1, HAS(AXIS) | HAS(COMBINER), .build = put_along },
	{ "order", 1, 1, 1, HAS(AXIS) | HAS(DESCENDING), .build = order },
	{ "update", 2, 2, 1, HAS(STARTS) | HAS(STEPS), .build = update },
	{ "uniform", 1, 1, 1, .build = uniform },
	{ "normal", 1, 1, 1, .build = normal },
	{ "windows", 1, 1, 1, HAS(TAPS) | SLIDING, .build = taps },
	{ "max_pool", 1, 1, 1, HAS(TAPS) | SLIDING, .build = max_pool },
	{ "max_pool_labels", 2, 2, 1, HAS(TAPS) | SLIDING, .build = max_pool_labels },
	{ "average_pool", 1, 1, 1, HAS(TAPS) | SLIDING | HAS(COUNTED), .build = average_pool },
	{ "convolution", 2, 3, 1, HAS(GROUPS) | SLIDING, .build = convolution },
	{ "transposed_convolution", 2, 3, 1, HAS(GROUPS) | SLIDING,
	  .build = transposed_convolution },
};

struct bz_composite_call *bz_composite_scan(struct bz_scanner *s)
{
	struct bz_composite_call *call = bz_new(s->graph->arena, struct bz_composite_call);

	for (size_t i = 0; i < BZ_COUNT_OF(composites); i++) {
		call->composite = &composites[i];
		if (bz_scan_accept(s, composites[i].name))
			return call;
	}
	bz_scan_fail(s, "a composite");
}

static void scan_parameter(struct bz_scanner *s, struct bz_composite_call *call,
			   enum parameter parameter)
{
	switch (parameter) {
	case AXIS:
		call->axis = bz_scan_integer(s, 0, BRAZE_MAX_RANK - 1);
		break;
	case COMBINER:
		call->combiner = bz_scan_op(s);
		break;
	case EPSILON:
		bz_scan_element(s, BRAZE_FLOAT64, &call->epsilon);
		break;
	case DESCENDING:
		bz_scan_element(s, BRAZE_BOOL, &call->descending);
		break;
	case GROUPS:
		call->groups = bz_scan_integer(s, 1, BZ_MAX_SIZE);
		break;
	default:
		while (bz_scan_list(s, call->lists[parameter].count))
			bz_vec_push(s->graph->arena, &call->lists[parameter],
				    bz_scan_expr(s, false));
	}
}

void bz_composite_scan_parameters(struct bz_scanner *s, struct bz_composite_call *call)
{
	for (int parameter = 0; parameter < PARAMETER_COUNT; parameter++) {
		if (!(call->composite->parameters & HAS(parameter)))
			continue;
		bz_scan_expect(s, parameter_names[parameter]);
		bz_scan_expect(s, "=");
		scan_parameter(s, call, parameter);
	}
}

static struct bz_value *as_declared(struct bz_builder *b, const char *name, struct bz_value *x,
				    const struct bz_type *type)
{
	if (x->dtype != type->dtype || x->shape.rank != type->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "%s gives %s%s", name, bz_dtypes[x->dtype].name,
			 bz_shape_string(b->graph->arena, &x->shape));
	for (int axis = 0; axis < x->shape.rank; axis++) {
		const struct bz_expr *size = type->shape.dims[axis];

		if (size == x->shape.dims[axis])
			continue;
		bz_graph_require(
			b->graph, b->block,
			(struct bz_guard){ size, BZ_EQUAL, x->shape.dims[axis], b->origin });
		x = bz_compose_narrow(b, x, axis, bz_expr_int(size->pool, 0), size);
	}
	return x;
}

struct bz_value **bz_composite_build(struct bz_builder *b, struct bz_composite_call *call,
				     const struct bz_blueprint *plan)
{
	const struct composite *composite = call->composite;

	if (plan->operand_count < composite->least_operands ||
	    plan->operand_count > composite->most_operands)
		bz_raise(BRAZE_ERROR_MODEL, "%s cannot take %zu operands", composite->name,
			 plan->operand_count);
	if (plan->result_count != composite->result_count)
		bz_raise(BRAZE_ERROR_MODEL, "%s cannot give %zu results", composite->name,
			 plan->result_count);
	call->b = b;
	call->plan = plan;
	call->x = plan->operands;
	call->results[0] =
		composite->build ? composite->build(call) : composite->function(b, call->x[0]);
	/* A composition may end in a view, or do nothing, and a write must not reach through. */
	for (size_t i = 0; i < plan->result_count; i++)
		call->results[i] = bz_build_unary(
			b, BZ_OP_COPY,
			as_declared(b, composite->name, call->results[i], &plan->results[i]));
	return call->results;
}
