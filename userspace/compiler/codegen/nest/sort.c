// SPDX-License-Identifier: MIT
/*
 * Argsort, in no memory but its result's. A GPU's threads share a bitonic network. A CPU's thread
 * uses a heap, which for a TopK holds only k elements, so that the rest cost one comparison each.
 */
#include "compiler/codegen/nest/sort.h"

/* No line is longer than two to this power. */
#define MAX_LENGTH_BITS 62

#define FLOAT64_MANTISSA_BITS 52
#define FLOAT64_BIAS 1023

struct sort {
	struct bz_nest *nest;
	struct bz_kir *k;
	const struct bz_store *line;
	const struct bz_axis *axis;
};

struct element {
	bz_kir_ref position, key;
};

static struct bz_place slot(const struct sort *s, bz_kir_ref number)
{
	struct bz_scope outside = bz_nest_bind(s->nest, s->axis, number);
	struct bz_place place =
		bz_nest_place(s->nest, bz_kir_buffer(s->k, s->line->memory, true), s->line->index);

	s->nest->scope = outside;
	return place;
}

static struct element element_at(const struct sort *s, bz_kir_ref position)
{
	struct bz_scope outside = bz_nest_bind(s->nest, s->axis, position);
	struct element element = { position, bz_nest_value(s->nest, s->line->value) };

	s->nest->scope = outside;
	return element;
}

static struct element element_in(const struct sort *s, bz_kir_ref number)
{
	return element_at(s, bz_lower_load(s->k, BRAZE_INT64, slot(s, number)));
}

static void put(const struct sort *s, bz_kir_ref number, bz_kir_ref position)
{
	bz_lower_store(s->k, slot(s, number), position);
}

/* Positions break ties, which makes the sort stable. */
static bz_kir_ref precedes(struct bz_kir *k, struct element a, struct element b)
{
	return bz_kir_select(k, bz_kir_binary(k, BZ_OP_EQ, a.key, b.key),
			     bz_kir_binary(k, BZ_OP_LT, a.position, b.position),
			     bz_kir_binary(k, BZ_OP_LT, a.key, b.key));
}

/* The bitonic network */

/* Opens a loop over [0, @end) that the task's threads share. */
static bz_kir_ref begin_shared(struct bz_kir *k, bz_kir_ref end)
{
	struct bz_kir_value thread = { BZ_KIR_THREAD, .type = { BRAZE_UINT32, 1 } };

	return bz_kir_loop(k, bz_kir_convert(k, bz_kir_add(k, thread), BRAZE_INT64), end,
			   k->threads);
}

static void end_shared(struct bz_kir *k)
{
	bz_kir_end(k);
	bz_kir_barrier(k);
}

static void order_slots(const struct sort *s, bz_kir_ref low, bz_kir_ref high)
{
	struct element a = element_in(s, low), b = element_in(s, high);
	bz_kir_ref swap = precedes(s->k, b, a);

	put(s, low, bz_kir_select(s->k, swap, b.position, a.position));
	put(s, high, bz_kir_select(s->k, swap, a.position, b.position));
}

/* Orders each slot that lacks the bit @span with the one that differs from it by the bits @flip. */
static void sort_round(const struct sort *s, bz_kir_ref length, bz_kir_ref span, bz_kir_ref flip)
{
	struct bz_kir *k = s->k;
	bz_kir_ref pairs = bz_kir_with(k, BZ_OP_SHR, bz_kir_binary(k, BZ_OP_ADD, length, span), 1);
	bz_kir_ref pair = begin_shared(k, pairs);
	bz_kir_ref above = bz_kir_binary(k, BZ_OP_AND, pair, bz_kir_unary(k, BZ_OP_NEG, span));
	bz_kir_ref low = bz_kir_binary(k, BZ_OP_ADD, pair, above);
	bz_kir_ref high = bz_kir_binary(k, BZ_OP_XOR, low, flip);

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, high, length));
	order_slots(s, low, high);
	bz_kir_end(k);
	end_shared(k);
}

/*
 * Each merge begins by mirroring, so all comparisons point the same way and slots beyond the line
 * can be left out.
 */
static void sort_by_network(const struct sort *s)
{
	struct bz_kir *k = s->k;
	bz_kir_ref length = bz_kir_size(k, s->axis->extent);
	bz_kir_ref zero = bz_kir_index(k, 0), number = begin_shared(k, length), stage, run, step,
		   span;

	put(s, number, number);
	end_shared(k);

	stage = bz_kir_loop(k, zero, bz_kir_index(k, MAX_LENGTH_BITS), 1);
	run = bz_kir_binary(k, BZ_OP_SHL, bz_kir_index(k, 1), stage);
	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, run, length));
	step = bz_kir_loop(k, zero, bz_kir_offset(k, stage, 1), 1);
	span = bz_kir_binary(k, BZ_OP_SHR, run, step);
	sort_round(s, length, span,
		   bz_kir_select(k, bz_kir_binary(k, BZ_OP_EQ, step, zero),
				 bz_kir_offset(k, bz_kir_with(k, BZ_OP_MUL, run, 2), -1), span));
	bz_kir_end(k);
	bz_kir_end(k);
	bz_kir_end(k);
}

/* The heap, whose root is its last element in order */

static bz_kir_ref floor_log2(struct bz_kir *k, bz_kir_ref x)
{
	bz_kir_ref bits = bz_kir_bitcast(k, bz_kir_convert(k, x, BRAZE_FLOAT64), BRAZE_INT64);

	return bz_kir_offset(k, bz_kir_with(k, BZ_OP_SHR, bits, FLOAT64_MANTISSA_BITS),
			     -FLOAT64_BIAS);
}

/* Puts @item at or below slot @top of a heap of @size, and moves up what comes after it. */
static void sift_down(const struct sort *s, struct element item, bz_kir_ref top, bz_kir_ref size)
{
	struct bz_kir *k = s->k;
	bz_kir_ref zero = bz_kir_index(k, 0), hole = bz_kir_variable(k, top);
	/* Kernel IR has no `break`, so this becomes zero once the item's place is found. */
	bz_kir_ref end = bz_kir_variable(k, size), left, right, takes_right;
	struct element a, b, child;

	bz_kir_loop(k, zero, floor_log2(k, size), 1);
	left = bz_kir_offset(k, bz_kir_with(k, BZ_OP_MUL, bz_kir_get(k, hole), 2), 1);
	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, left, bz_kir_get(k, end)));
	right = bz_kir_min(k, bz_kir_offset(k, left, 1), bz_kir_offset(k, size, -1));
	a = element_in(s, left);
	b = element_in(s, right);
	takes_right = precedes(k, a, b);
	child = (struct element){ bz_kir_select(k, takes_right, b.position, a.position),
				  bz_kir_select(k, takes_right, b.key, a.key) };
	bz_kir_if(k, precedes(k, item, child));
	put(s, bz_kir_get(k, hole), child.position);
	bz_kir_set(k, hole, bz_kir_select(k, takes_right, right, left));
	bz_kir_else(k);
	bz_kir_set(k, end, zero);
	bz_kir_end(k);
	bz_kir_end(k);
	bz_kir_end(k);
	put(s, bz_kir_get(k, hole), item.position);
}

/* Returns how many of each line's first positions anything reads. */
static const struct bz_expr *count_needed(const struct sort *s)
{
	const struct bz_value *order = s->line->memory;
	const struct bz_expr *needed = bz_expr_int(s->k->exprs, 0);
	int axis = order->node->attributes.axis;

	bz_each_use(use, order) {
		const struct bz_node *slice = use->node;

		if (!slice || slice->op != BZ_OP_SLICE || slice->attributes.steps[axis] != 1)
			return s->axis->extent;
		needed = bz_expr_max(needed, bz_expr_add(slice->attributes.starts[axis],
							 slice->results->shape.dims[axis]));
	}
	return bz_expr_min(needed, s->axis->extent);
}

/* An element after the first @size takes the root's place if it comes before that in order. */
static void admit_the_rest(const struct sort *s, bz_kir_ref size)
{
	struct bz_kir *k = s->k;
	bz_kir_ref zero = bz_kir_index(k, 0), bar = bz_kir_variable(k, element_in(s, zero).key);
	struct element next =
		element_at(s, bz_kir_loop(k, size, bz_kir_size(k, s->axis->extent), 1));

	bz_kir_if_likely(k, bz_kir_binary(k, BZ_OP_LE, bz_kir_get(k, bar), next.key));
	bz_kir_else(k);
	sift_down(s, next, zero, size);
	bz_kir_set(k, bar, element_in(s, zero).key);
	bz_kir_end(k);
	bz_kir_end(k);
}

static void sort_by_heap(const struct sort *s)
{
	const struct bz_expr *needed = count_needed(s);
	struct bz_kir *k = s->k;
	bz_kir_ref zero = bz_kir_index(k, 0), size = bz_kir_size(k, needed);
	bz_kir_ref last = bz_kir_offset(k, size, -1), at;
	struct element item;

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, zero, size));
	at = bz_kir_binary(k, BZ_OP_SUB, last, bz_kir_loop(k, zero, size, 1));
	sift_down(s, element_at(s, at), at, size);
	bz_kir_end(k);
	if (needed != s->axis->extent)
		admit_the_rest(s, size);
	at = bz_kir_binary(k, BZ_OP_SUB, last, bz_kir_loop(k, zero, last, 1));
	item = element_in(s, at);
	put(s, at, element_in(s, zero).position);
	sift_down(s, item, zero, at);
	bz_kir_end(k);
	bz_kir_end(k);
}

void bz_sort_line(struct bz_nest *nest, const struct bz_store *line, const struct bz_axis *axis)
{
	struct sort s = { nest, nest->kir, line, axis };

	(s.k->threads ? sort_by_network : sort_by_heap)(&s);
}
