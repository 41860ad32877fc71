// SPDX-License-Identifier: MIT
#include "compiler/compose/einsum.h"

#include <string.h>

#include "base/error.h"

/* A label is a position in LETTERS. Those after them name the axes of an ellipsis, up to its last.
 */
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define LETTER_COUNT ((int)sizeof(LETTERS) - 1)
#define LABEL_COUNT (LETTER_COUNT + BRAZE_MAX_RANK)

/* It has a bit for each label. */
typedef uint64_t label_set;

_Static_assert(LABEL_COUNT <= 64, "a set of labels is one word");

struct term {
	struct bz_value *value;
	int rank;
	int labels[BRAZE_MAX_RANK];
};

static label_set labels_of(const struct term *term)
{
	label_set set = 0;

	for (int i = 0; i < term->rank; i++)
		set |= (label_set)1 << term->labels[i];
	return set;
}

/* Returns -1 if @term lacks @label. */
static int axis_of(const struct term *term, int label)
{
	for (int i = 0; i < term->rank; i++)
		if (term->labels[i] == label)
			return i;
	return -1;
}

static void add_label(struct term *term, int label)
{
	if (term->rank == BRAZE_MAX_RANK)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "a tensor has more than %d axes", BRAZE_MAX_RANK);
	term->labels[term->rank++] = label;
}

static void add_labels(struct term *term, label_set set)
{
	for (; set; set &= set - 1)
		add_label(term, __builtin_ctzll(set));
}

/* Reads one term, whose ellipsis stands for @open axes, up to a comma, an arrow or the end. */
static struct term parse_term(const char **text, int open)
{
	struct term term = { 0 };

	for (; **text && **text != ',' && **text != '-'; ++*text) {
		const char *letter = strchr(LETTERS, **text);

		if (letter) {
			add_label(&term, LETTER_COUNT - (int)strlen(letter));
		} else if (!strncmp(*text, "...", 3)) {
			for (int label = LABEL_COUNT - open; label < LABEL_COUNT; label++)
				add_label(&term, label);
			*text += 2;
		} else if (**text != ' ') {
			bz_raise(BRAZE_ERROR_MODEL,
				 "the equation holds a character that is no label");
		}
	}
	return term;
}

static struct term parse_operand(const char **text, struct bz_value *value)
{
	const char *probe = *text;
	int open = value->shape.rank - parse_term(&probe, 0).rank;
	struct term term = parse_term(text, BZ_MAX(open, 0));

	if (term.rank != value->shape.rank)
		bz_raise(BRAZE_ERROR_MODEL, "the equation gives %d labels to an operand of %d axes",
			 term.rank, value->shape.rank);
	term.value = value;
	return term;
}

/* Takes the diagonal of axes that share a label, and drops those of size 1, which broadcast. */
static struct term make_distinct(struct bz_builder *b, struct term term)
{
	struct bz_value *operands[1 + BRAZE_MAX_RANK] = { term.value };
	int axes[BRAZE_MAX_RANK] = { 0 };
	struct bz_shape shape = { 0 };
	struct term result = { 0 };
	size_t count = 1;
	bool repeats = false;

	for (int i = 0; i < term.rank; i++) {
		axes[i] = BZ_INDEXED;
		if (bz_expr_is(term.value->shape.dims[i], 1))
			continue;
		if (axis_of(&result, term.labels[i]) >= 0) {
			repeats = true;
			continue;
		}
		axes[i] = result.rank;
		add_label(&result, term.labels[i]);
		bz_shape_append(&shape, term.value->shape.dims[i]);
	}
	for (int i = 0; repeats && i < term.rank; i++) {
		int axis = axis_of(&result, term.labels[i]);

		if (axes[i] == BZ_INDEXED)
			operands[count++] = axis >= 0 ? bz_build_iota(b, &shape, axis) :
							bz_compose_splat(b, BRAZE_INT64, &shape,
									 (union bz_scalar){ 0 });
	}
	result.value = repeats ? bz_build_gather(b, operands, count, axes) :
				 bz_compose_reshape(b, term.value, &shape);
	return result;
}

/* Sums over the labels that @order lacks, and puts the rest in its order, with size 1 if new. */
static struct bz_value *arrange(struct bz_builder *b, const struct term *term,
				const struct term *order)
{
	struct term kept = { 0 };
	struct bz_shape shape = { 0 };
	int axes[BRAZE_MAX_RANK] = { 0 }, count = 0;
	uint32_t summed = 0;

	for (int i = 0; i < term->rank; i++) {
		if (axis_of(order, term->labels[i]) < 0)
			summed |= 1u << i;
		else
			add_label(&kept, term->labels[i]);
	}
	kept.value = bz_compose_reduce(b, BZ_OP_ADD, term->value, summed, false);
	for (int i = 0; i < order->rank; i++) {
		int axis = axis_of(&kept, order->labels[i]);

		bz_shape_append(&shape, axis < 0 ? bz_expr_int(&b->graph->exprs, 1) :
						   kept.value->shape.dims[axis]);
		if (axis >= 0)
			axes[count++] = axis;
	}
	return bz_compose_reshape(b, bz_build_transpose(b, kept.value, axes), &shape);
}

static struct term in_order(label_set first, label_set second, label_set third)
{
	struct term term = { 0 };

	add_labels(&term, first);
	add_labels(&term, second);
	add_labels(&term, third);
	return term;
}

/* On each of the first @count axes, either operand's size may turn out to be 1. */
static void broadcast_batches(struct bz_builder *b, struct bz_value **x, struct bz_value **y,
			      int count)
{
	struct bz_shape left = (*x)->shape, right = (*y)->shape;

	for (int i = 0; i < count; i++)
		if (!bz_graph_requires_equal(b->graph, b->block, left.dims[i], right.dims[i]))
			left.dims[i] = right.dims[i] =
				bz_expr_broadcast(left.dims[i], right.dims[i]);
	*x = bz_compose_broadcast_symbolic(b, *x, &left);
	*y = bz_compose_broadcast_symbolic(b, *y, &right);
}

/* Contracts two terms, and keeps only the labels that are still @needed. */
static struct term multiply(struct bz_builder *b, const struct term *x, const struct term *y,
			    label_set needed)
{
	label_set shared = labels_of(x) & labels_of(y), batch = shared & needed,
		  inner = shared & ~needed;
	label_set rows = labels_of(x) & ~shared & needed, columns = labels_of(y) & ~shared & needed;
	struct term left = in_order(batch, rows, inner), right = in_order(batch, inner, columns);
	struct term product = in_order(batch, rows, columns);
	int batches = __builtin_popcountll(batch), depth = __builtin_popcountll(inner);
	struct bz_shape shape = { 0 };

	left.value = arrange(b, x, &left);
	right.value = arrange(b, y, &right);
	broadcast_batches(b, &left.value, &right.value, batches);
	for (int i = 0; i < left.rank - depth; i++)
		bz_shape_append(&shape, left.value->shape.dims[i]);
	for (int i = batches + depth; i < right.rank; i++)
		bz_shape_append(&shape, right.value->shape.dims[i]);

	left.value = bz_compose_merge_axes(b, left.value, left.rank - depth, depth);
	right.value = bz_compose_merge_axes(b, right.value, batches + depth,
					    right.rank - batches - depth);
	right.value = bz_compose_merge_axes(b, right.value, batches, depth);
	product.value =
		bz_compose_reshape(b, bz_build_contract(b, left.value, right.value), &shape);
	return product;
}

/* Without an arrow it is the ellipsis, then the letters that occur once, in their order. */
static struct term parse_result(const char *text, label_set all, label_set repeated)
{
	label_set ellipsis = all >> LETTER_COUNT << LETTER_COUNT;
	struct term result;

	if (!*text)
		return in_order(ellipsis, all & ~ellipsis & ~repeated, 0);
	if (strncmp(text, "->", 2) != 0)
		bz_raise(BRAZE_ERROR_MODEL, "the equation has more terms than there are operands");
	text += 2;
	result = parse_term(&text, __builtin_popcountll(ellipsis));
	if (*text || labels_of(&result) & ~all ||
	    __builtin_popcountll(labels_of(&result)) != result.rank)
		bz_raise(BRAZE_ERROR_MODEL,
			 "the equation's result must have distinct labels of its operands");
	return result;
}

struct bz_value *bz_compose_einsum(struct bz_builder *b, const char *equation,
				   struct bz_value *const *operands, size_t count)
{
	struct term *terms = bz_new_array(b->graph->arena, struct term, count), result, product;
	label_set *later = bz_new_array(b->graph->arena, label_set, count), all = 0, repeated = 0;

	for (size_t i = 0; i < count; i++) {
		if (i && *equation++ != ',')
			bz_raise(BRAZE_ERROR_MODEL,
				 "the equation has fewer terms than there are operands");
		terms[i] = parse_operand(&equation, operands[i]);
		for (int axis = 0; axis < terms[i].rank; axis++) {
			repeated |= all & (label_set)1 << terms[i].labels[axis];
			all |= (label_set)1 << terms[i].labels[axis];
		}
		terms[i] = make_distinct(b, terms[i]);
	}
	result = parse_result(equation, all, repeated);
	for (size_t i = count; i-- > 0;)
		later[i] = i + 1 < count ? later[i + 1] | labels_of(&terms[i + 1]) :
					   labels_of(&result);

	product = terms[0];
	for (size_t i = 1; i < count; i++)
		product = multiply(b, &product, &terms[i], later[i]);
	return arrange(b, &product, &result);
}
