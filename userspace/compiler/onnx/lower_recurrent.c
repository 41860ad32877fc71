// SPDX-License-Identifier: MIT
/* RNN, GRU and LSTM: one matmul for the inputs of all time steps, then a loop over the steps. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "compiler/compose/index.h"
#include "compiler/compose/loop.h"
#include "compiler/compose/quantised.h"
#include "compiler/onnx/operators.h"

enum cell {
	RNN,
	GRU,
	LSTM,
	QUANTISED_LSTM,
};

/*
 * These are the inputs. The quantised LSTM has a scale and a zero point for each of the two
 * weights.
 */
enum {
	IN_X,
	IN_WEIGHTS,
	IN_RECURRENCE,
	IN_BIAS,
	IN_LENGTHS,
	IN_HIDDEN,
	IN_CELL,
	IN_PEEPHOLES,
	IN_SCALES,
};

#define MOST_ACTIVATIONS 3

static const struct {
	int gates, states, activations;
	const char *defaults[MOST_ACTIVATIONS];
} cells[] = {
	[RNN] = { 1, 1, 1, { "Tanh" } },
	[GRU] = { 3, 1, 2, { "Sigmoid", "Tanh" } },
	[LSTM] = { 4, 2, 3, { "Sigmoid", "Tanh", "Tanh" } },
	[QUANTISED_LSTM] = { 4, 2, 3, { "Sigmoid", "Tanh", "Tanh" } },
};

/* An activation is the operator of its name, and takes the next of the alphas and betas. */
static const struct {
	const char *name;
	int parameters;
} activations[] = {
	{ "Relu", 0 },	      { "Tanh", 0 },	  { "Sigmoid", 0 },	    { "Softsign", 0 },
	{ "Softplus", 0 },    { "LeakyRelu", 1 }, { "ThresholdedRelu", 1 }, { "Elu", 1 },
	{ "HardSigmoid", 2 },
};

/* It describes one direction of a layer. */
struct layer {
	struct bz_onnx_call *call;
	struct bz_builder *b;
	int direction;
	const struct bz_expr *width; /* This is the hidden size. */
	struct bz_onnx_node activations[MOST_ACTIVATIONS];
	size_t used[2]; /* So many of the alphas and of the betas have been taken. */
};

static void take_parameter(struct layer *l, struct bz_onnx_node *node, int which)
{
	const struct bz_onnx_attribute *list = bz_onnx_attribute(
		l->call, which ? "activation_beta" : "activation_alpha", BZ_ONNX_FLOATS);

	if (list && l->used[which] < list->reals.count)
		bz_vec_push(
			l->b->graph->arena, &node->attributes,
			(struct bz_onnx_attribute){ which ? "beta" : "alpha", .type = BZ_ONNX_FLOAT,
						    .real = list->reals.items[l->used[which]++] });
}

static struct bz_onnx_node activation_named(struct layer *l, struct bz_span name)
{
	for (size_t i = 0; i < BZ_COUNT_OF(activations); i++) {
		struct bz_onnx_node node = { .op_type = activations[i].name, .domain = "" };

		if (name.size != strlen(node.op_type) ||
		    strncasecmp(name.data, node.op_type, name.size) != 0)
			continue;
		for (int which = 0; which < activations[i].parameters; which++)
			take_parameter(l, &node, which);
		return node;
	}
	bz_raise(BRAZE_ERROR_UNSUPPORTED, "attribute activations names one that is not supported");
}

static void read_activations(struct layer *l)
{
	const struct bz_onnx_attribute *names =
		bz_onnx_attribute(l->call, "activations", BZ_ONNX_STRINGS);
	size_t count = cells[l->call->selector].activations, first = count * l->direction;

	if (names && names->strings.count < first + count)
		bz_raise(BRAZE_ERROR_MODEL, "attribute activations is too short");
	for (size_t i = 0; i < count; i++) {
		const char *default_value = cells[l->call->selector].defaults[i];

		l->activations[i] = activation_named(
			l, names ? names->strings.items[first + i] :
				   (struct bz_span){ default_value, strlen(default_value) });
	}
}

static struct bz_value *activate(struct layer *l, int which, struct bz_value *x)
{
	const struct bz_onnx_operator *entry = bz_onnx_find_operator(&l->activations[which]);
	struct bz_onnx_call call = { l->b, .node = &l->activations[which],
				     .selector = entry->selector, .inputs = &x, .input_count = 1 };

	return entry->lower(&call);
}

static struct bz_value *gate(struct layer *l, int which, struct bz_value *x)
{
	double limit = bz_onnx_float(l->call, "clip", INFINITY);

	return activate(l, which,
			isinf(limit) ? x :
				       bz_min_number(l->b, bz_max_number(l->b, x, -limit), limit));
}

/* Returns this direction's part of an input of @rank axes, or NULL. */
static struct bz_value *own(struct layer *l, size_t input, int rank)
{
	struct bz_value *x = bz_onnx_input(l->call, input, rank);

	return x ? bz_compose_pick(l->b, x, 0, l->direction) : NULL;
}

/* Returns a slice of the last axis that is @count times the hidden size. */
static struct bz_value *part(struct layer *l, struct bz_value *x, int first, int count)
{
	return bz_compose_narrow(l->b, x, x->shape.rank - 1, bz_expr_scale(l->width, first),
				 bz_expr_scale(l->width, count));
}

static struct bz_value *quantised_product(struct layer *l, struct bz_value *x, size_t weights)
{
	size_t scale = IN_SCALES + 2 * (weights - IN_WEIGHTS);
	struct bz_quantised left = bz_compose_quantise_to_fit(l->b, x),
			    right = { .value = own(l, weights, 3) };
	struct bz_value **inputs = l->call->inputs;

	if (!inputs[scale] || !inputs[scale + 1])
		bz_raise(BRAZE_ERROR_MODEL, "the scale or the zero point of input %zu is missing",
			 weights);
	right.scale = own(l, scale, BZ_MAX(inputs[scale]->shape.rank, 1));
	right.zero = own(l, scale + 1, right.scale->shape.rank + 1);
	return bz_compose_quantised_matmul(l->b, &left, &right);
}

/* Multiplies @x by some gates of one of the two weight matrices, and adds their bias. */
static struct bz_value *project(struct layer *l, struct bz_value *x, size_t weights, int first,
				int count)
{
	struct bz_value *bias = own(l, IN_BIAS, 2), *y;

	if (l->call->selector == QUANTISED_LSTM)
		y = quantised_product(l, x, weights);
	else
		y = bz_build_contract(l->b, x,
				      part(l, bz_compose_transpose_matrix(l->b, own(l, weights, 3)),
					   first, count));
	if (weights == IN_RECURRENCE)
		first += cells[l->call->selector].gates;
	return bias ? bz_add(l->b, y, part(l, bias, first, count)) : y;
}

/* The gates are update, reset and candidate. */
static void step_gru(struct layer *l, struct bz_value *x, struct bz_value **states)
{
	struct bz_builder *b = l->b;
	struct bz_value *h = states[0], *update, *reset, *candidate;
	struct bz_value *gates =
		gate(l, 0, bz_add(b, project(l, h, IN_RECURRENCE, 0, 2), part(l, x, 0, 2)));

	update = part(l, gates, 0, 1);
	reset = part(l, gates, 1, 1);
	if (bz_onnx_int(l->call, "linear_before_reset", 0))
		candidate = bz_mul(b, reset, project(l, h, IN_RECURRENCE, 2, 1));
	else
		candidate = project(l, bz_mul(b, reset, h), IN_RECURRENCE, 2, 1);
	candidate = gate(l, 1, bz_add(b, candidate, part(l, x, 2, 1)));
	candidate = bz_mul(b, bz_number_sub(b, 1, update), candidate);
	states[0] = bz_add(b, candidate, bz_mul(b, update, h));
}

static struct bz_value *lstm_gate(struct layer *l, struct bz_value *gates, int number,
				  struct bz_value *cell)
{
	struct bz_value *x = part(l, gates, number, 1), *peepholes = own(l, IN_PEEPHOLES, 2);

	return gate(l, 0,
		    peepholes ? bz_add(l->b, x, bz_mul(l->b, part(l, peepholes, number, 1), cell)) :
				x);
}

/* The gates are input, output, forget and candidate. */
static void step_lstm(struct layer *l, struct bz_value *x, struct bz_value **states)
{
	struct bz_builder *b = l->b;
	struct bz_value *gates = bz_add(b, project(l, states[0], IN_RECURRENCE, 0, 4), x);
	struct bz_value *input = lstm_gate(l, gates, 0, states[1]), *forget, *output;

	forget = bz_onnx_int(l->call, "input_forget", 0) ? bz_number_sub(b, 1, input) :
							   lstm_gate(l, gates, 2, states[1]);
	input = bz_mul(b, input, gate(l, 1, part(l, gates, 3, 1)));
	states[1] = bz_add(b, bz_mul(b, forget, states[1]), input);
	output = lstm_gate(l, gates, 1, states[1]);
	states[0] = bz_mul(b, output, activate(l, 2, states[1]));
}

/* Returns the step's row. Past its length, an entry of the batch keeps its states and gives 0. */
static struct bz_value *step(struct layer *l, struct bz_loop_draft *loop,
			     struct bz_value *projected, struct bz_value *time)
{
	struct bz_builder *b = l->b;
	struct bz_value *x = bz_compose_take(b, projected, time, 0),
			*lengths = bz_onnx_input(l->call, IN_LENGTHS, 1), *live;
	struct bz_value *before[] = { loop->carried[0], loop->carried[loop->count - 1] };

	if (l->call->selector == RNN)
		loop->carried[0] =
			gate(l, 0, bz_add(b, project(l, before[0], IN_RECURRENCE, 0, 1), x));
	else
		(l->call->selector == GRU ? step_gru : step_lstm)(l, x, loop->carried);
	if (!lengths)
		return loop->carried[0];
	lengths = bz_compose_lengths(b, lengths, projected->shape.dims[0]);
	live = bz_lt(b, time, bz_compose_unsqueeze(b, lengths, 1));
	for (size_t i = 0; i < BZ_MIN(loop->count, BZ_COUNT_OF(before)); i++)
		loop->carried[i] = bz_compose_select(b, live, loop->carried[i], before[i]);
	return bz_where(b, live, loop->carried[0], 0);
}

/* Stores the sequence and the last states in @results. */
static void run_direction(struct layer *l, bool backwards, struct bz_value **results)
{
	struct bz_builder *outside = l->b;
	struct bz_value *x = l->call->inputs[IN_X], *first[2], *time, *row, *last;
	struct bz_shape shape = { 2, { x->shape.dims[1], l->width } };
	int states = cells[l->call->selector].states;
	struct bz_loop_draft loop;

	read_activations(l);
	for (int i = 0; i < states; i++)
		first[i] = bz_compose_reshape(
			outside, own(l, IN_HIDDEN + i, 3) ?: bz_zeros(outside, x->dtype, &shape),
			&shape);
	x = project(l, x, IN_WEIGHTS, 0, cells[l->call->selector].gates);
	loop = bz_loop_begin(outside, x->shape.dims[0], first, states);
	l->b = &loop.body;
	time = backwards ? bz_sub(l->b, bz_compose_size(l->b, bz_expr_offset(x->shape.dims[0], -1)),
				  loop.trip) :
			   loop.trip;
	row = step(l, &loop, x, time);
	l->b = outside;

	last = bz_loop_end(&loop, &row, 1);
	results[0] = bz_compose_reverse(outside, &last[states], backwards);
	for (int i = 0; i < states; i++)
		results[1 + i] = &last[i];
}

static struct bz_value *lower_recurrent(struct bz_onnx_call *call)
{
	int way = bz_onnx_choice(call, "direction",
				 (const char *[]){ "forward", "reverse", "bidirectional", NULL });
	bool batch_first = bz_onnx_int(call, "layout", 0);
	int directions = way == 2 ? 2 : 1;
	struct bz_value *results[2][3] = { 0 };
	struct layer l = { .call = call, .b = call->builder };

	l.width = bz_onnx_input(call, IN_RECURRENCE, 3)
			  ->shape.dims[call->selector == QUANTISED_LSTM ? 1 : 2];
	for (size_t i = IN_X; i <= IN_CELL; i++)
		if ((i == IN_X || i >= IN_HIDDEN) && bz_onnx_input(call, i, 3) && batch_first)
			call->inputs[i] = bz_compose_move_axis(l.b, call->inputs[i], 0, 1);
	for (; l.direction < directions; l.direction++)
		run_direction(&l, way == 1 || l.direction, results[l.direction]);

	for (int i = 0; i <= cells[call->selector].states; i++) {
		struct bz_value *both[] = { results[0][i], results[1][i] };
		struct bz_value *y = bz_compose_stack(l.b, both, directions, i ? 0 : 1);

		call->outputs[i] =
			batch_first ? bz_compose_move_axis(l.b, y, y->shape.rank - 2, 0) : y;
	}
	return call->outputs[0];
}

const struct bz_onnx_operator bz_onnx_recurrent[] = {
	{ "GRU", 3, 6, lower_recurrent, GRU, BZ_ONNX_ALL_WIDENED },
	{ "LSTM", 3, 8, lower_recurrent, LSTM, BZ_ONNX_ALL_WIDENED },
	{ "RNN", 3, 6, lower_recurrent, RNN, BZ_ONNX_ALL_WIDENED },
	{ "com.microsoft.DynamicQuantizeLSTM", 3, 12, lower_recurrent, QUANTISED_LSTM,
	  BZ_ONNX_AS_GIVEN },
	{ 0 },
};
