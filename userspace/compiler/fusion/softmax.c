// SPDX-License-Identifier: MIT
#include "compiler/fusion/softmax.h"

#include "compiler/eval/known.h"
#include "compiler/fusion/rules.h"

static bool is(const struct bz_member *member, enum bz_op op)
{
	return member && member->node->op == op;
}

static bool only_rounds(const struct bz_member *member)
{
	return is(member, BZ_OP_CAST) &&
	       bz_dtype_is(member->node->results->dtype, BZ_CLASS_FLOAT) &&
	       bz_dtype_is(member->reads[0].value->dtype, BZ_CLASS_FLOAT);
}

/* What computes @member, past views and changes of precision. NULL if that is memory. */
static const struct bz_member *core_of(const struct bz_member *member)
{
	while (member && (bz_is_view(member->node) || only_rounds(member)))
		member = member->reads[0].source;
	return member;
}

static const struct bz_member *operand(const struct bz_member *member, size_t number)
{
	return core_of(member->reads[number].source);
}

static const struct bz_read *past_views(const struct bz_read *read)
{
	while (read->source && bz_is_view(read->source->node))
		read = &read->source->reads[0];
	return read;
}

static bool read_alike(const struct bz_read *a, const struct bz_read *b)
{
	a = past_views(a);
	b = past_views(b);
	return a->value == b->value && a->source == b->source &&
	       bz_access_equal(&a->reader->group->space, &a->access, &b->access);
}

static bool folds(const struct bz_member *member, enum bz_op combiner, const struct bz_loop *row)
{
	return is(member, BZ_OP_REDUCE) && member->node->attributes.combiner == combiner &&
	       member->loop == row;
}

static struct bz_softmax match_quotient(const struct bz_member *quotient, const struct bz_loop *row)
{
	const struct bz_member *power = is(quotient, BZ_OP_DIV) ? operand(quotient, 0) : NULL;
	const struct bz_member *gap = is(power, BZ_OP_EXP) ? operand(power, 0) : NULL;
	struct bz_softmax softmax = { 0 };

	if (is(gap, BZ_OP_SUB))
		softmax = (struct bz_softmax){ past_views(&gap->reads[1])->source,
					       operand(quotient, 1) };
	if (folds(softmax.row_max, BZ_OP_MAX, row) && folds(softmax.row_sum, BZ_OP_ADD, row) &&
	    operand(softmax.row_sum, 0) == power && read_alike(gap->reads, softmax.row_max->reads))
		return softmax;
	return (struct bz_softmax){ 0 };
}

/* Returns whether @test is the same all along a row: it asks for a NaN, or compares the row max. */
static bool tests_whole_row(const struct bz_member *test, const struct bz_member *quotient,
			    const struct bz_member *row_max)
{
	while (is(test, BZ_OP_NOT))
		test = operand(test, 0);
	if (!is(test, BZ_OP_NE) && !is(test, BZ_OP_EQ))
		return false;
	return (operand(test, 0) == quotient && operand(test, 1) == quotient) ||
	       (operand(test, 0) == row_max && bz_splat_element(test->reads[1].value));
}

static size_t count_reductions(const struct bz_group *group)
{
	size_t count = 0;

	bz_vec_each(member, &group->members)
		count += is(*member, BZ_OP_REDUCE);
	return count;
}

struct bz_softmax bz_match_softmax(const struct bz_group *group, const struct bz_loop *row)
{
	const struct bz_member *result = core_of(group->members.items[0]);

	/* A further reduction would need whole rows. */
	if (row->axes.count != 1 || count_reductions(group) != 2)
		return (struct bz_softmax){ 0 };
	for (size_t arm = 1; is(result, BZ_OP_SELECT) && arm <= 2; arm++) {
		const struct bz_member *quotient = operand(result, arm);
		struct bz_softmax softmax = match_quotient(quotient, row);

		if (softmax.row_max && bz_splat_is(bz_operand(result->node, 3 - arm), 0) &&
		    tests_whole_row(operand(result, 0), quotient, softmax.row_max))
			return softmax;
	}
	return match_quotient(result, row);
}
