// SPDX-License-Identifier: MIT
/* From a group's members to formulas. */
#include "compiler/codegen/formula.h"

#include "base/error.h"
#include "compiler/fusion/cost.h"

/* Two requantisations and a residual have about this many scales and zero points. */
#define MOST_LOADED_SCALARS 12

struct lowering {
	struct bz_arena *arena;
	struct bz_space *space;
	struct bz_body *body;
	struct bz_map interned;
	struct bz_formula **results; /* by member */
	int scalars_to_load; /* This many more float32 constants are loads, and not literals. */
};

static bool is_constant(const struct bz_expr *e)
{
	return bz_expr_constant(e, &(int64_t){ 0 });
}

static void derive(struct bz_formula *f)
{
	f->fixed = !f->loop && f->kind != BZ_FORMULA_POSITION && f->kind != BZ_FORMULA_CHECK &&
		   (!f->memory || bz_made_by(f->memory, BZ_OP_CONSTANT));
	for (int i = 0; i < BZ_FORMULA_OPERANDS; i++) {
		if (f->operands[i]) {
			f->axes |= f->operands[i]->axes;
			f->fixed &= f->operands[i]->fixed;
		}
	}
	if (f->loop)
		f->axes = bz_loop_scope(f->loop->parent);
	if (f->index) {
		struct bz_linear linear;

		bz_index_linear(f->index, &linear);
		f->fixed &= is_constant(linear.base);
		for (size_t i = 0; i < linear.count; i++) {
			f->axes |= bz_axis_bit(linear.strides[i].axis);
			f->fixed &= is_constant(linear.strides[i].step);
		}
	}
}

static struct bz_formula *intern(struct lowering *l, struct bz_formula f)
{
	const uint64_t key[] = {
		f.kind,
		f.dtype,
		f.op,
		f.likely,
		f.literal.natural,
		(uintptr_t)f.operands[0],
		(uintptr_t)f.operands[1],
		(uintptr_t)f.operands[2],
		(uintptr_t)f.operands[3],
		(uintptr_t)f.index,
		(uintptr_t)f.memory,
		(uintptr_t)f.loop,
	};
	void **slot = bz_map_slot(l->arena, &l->interned, key, sizeof(key));

	if (!*slot) {
		f.id = l->body->formulas.count;
		derive(&f);
		*slot = bz_memdup(l->arena, &f, sizeof(f));
		bz_vec_push(l->arena, &l->body->formulas, *slot);
	}
	return *slot;
}

static struct bz_formula *literal(struct lowering *l, enum braze_dtype dtype, union bz_scalar value)
{
	return intern(l, (struct bz_formula){ BZ_FORMULA_LITERAL, dtype, .literal = value });
}

static struct bz_formula *apply(struct lowering *l, enum bz_op op, enum braze_dtype dtype,
				struct bz_formula *a, struct bz_formula *b, struct bz_formula *c)
{
	return intern(l,
		      (struct bz_formula){ BZ_FORMULA_APPLY, dtype, op, .operands = { a, b, c } });
}

static struct bz_formula *linear_index(struct lowering *l, const struct bz_expr *index)
{
	return intern(l, (struct bz_formula){ BZ_FORMULA_INDEX, BRAZE_INT64, .index = index });
}

static struct bz_formula *result_of(struct lowering *l, const struct bz_member *member);
static struct bz_formula *position_of(struct lowering *l, const struct bz_axis *axis);

/* Takes the gathers' positions out of *@index, and returns what they add up to, or NULL. */
static struct bz_formula *take_shift(struct lowering *l, const struct bz_expr **index)
{
	struct bz_formula *shift = NULL;
	struct bz_linear linear;

	*index = bz_index_update(*index);
	bz_index_linear(*index, &linear);
	for (const struct bz_stride *s = linear.strides; s < linear.strides + linear.count; s++) {
		struct bz_formula *part;

		if (!s->axis->source)
			continue;
		*index = bz_expr_sub(*index, bz_expr_mul(s->step, s->axis->symbol));
		part = position_of(l, s->axis);
		if (!bz_expr_is(s->step, 1))
			part = apply(l, BZ_OP_MUL, BRAZE_INT64, part, linear_index(l, s->step),
				     NULL);
		shift = shift ? apply(l, BZ_OP_ADD, BRAZE_INT64, shift, part, NULL) : part;
	}
	return shift;
}

static struct bz_formula *index_value(struct lowering *l, const struct bz_expr *index)
{
	struct bz_formula *shift = take_shift(l, &index), *linear = linear_index(l, index);

	return shift ? apply(l, BZ_OP_ADD, BRAZE_INT64, linear, shift, NULL) : linear;
}

static struct bz_formula *guard_of(struct lowering *l, const struct bz_condition *condition)
{
	struct bz_formula f = { BZ_FORMULA_CONDITION, .dtype = BRAZE_BOOL };
	struct bz_formula *outer;

	if (!condition)
		return NULL;
	outer = f.operands[BZ_GUARD] = guard_of(l, condition->outer);
	f.index = condition->slack;
	f.operands[BZ_SHIFT] = take_shift(l, &f.index);
	f.likely = condition->likely && !f.operands[BZ_SHIFT] && (!outer || outer->likely);
	return intern(l, f);
}

static struct bz_formula *load(struct lowering *l, const struct bz_read *read)
{
	struct bz_value *value = read->value;
	const struct bz_expr *elements = bz_shape_elements(l->space->exprs, &value->shape);
	struct bz_formula f = { BZ_FORMULA_LOAD, value->dtype, .memory = value };
	bool safe;
	int64_t offset;

	f.index = bz_access_offset(l->space, &read->access);
	safe = bz_index_below(f.index, elements);
	if (safe && bz_made_by(value, BZ_OP_CONSTANT) && bz_expr_constant(f.index, &offset)) {
		if (value->dtype != BRAZE_FLOAT32 || read->part != BZ_IN_BODY ||
		    !l->scalars_to_load)
			return literal(l, value->dtype,
				       bz_scalar_load(value->dtype, value->node->attributes.data,
						      (size_t)offset));
		l->scalars_to_load--;
	}
	f.operands[BZ_SHIFT] = take_shift(l, &f.index);
	/* A position is only checked where the guard holds. */
	if (!safe || f.operands[BZ_SHIFT])
		f.operands[BZ_GUARD] = guard_of(l, read->access.condition);
	return intern(l, f);
}

static struct bz_formula *operand(struct lowering *l, const struct bz_read *read)
{
	return read->source ? result_of(l, read->source) : load(l, read);
}

/* Completes @f, which tests what @read gives. The guard keeps padding from failing that test. */
static struct bz_formula *test_of(struct lowering *l, const struct bz_read *read,
				  struct bz_formula f)
{
	const struct bz_node *node = read->reader->node;

	f.operands[0] = operand(l, read);
	f.operands[BZ_GUARD] = guard_of(l, read->access.condition);
	f.origin = node->origin ? node->origin : bz_ops[node->op].name;
	return intern(l, f);
}

static struct bz_formula *position_of(struct lowering *l, const struct bz_axis *axis)
{
	return test_of(
		l, axis->source,
		(struct bz_formula){ BZ_FORMULA_POSITION, BRAZE_INT64, .index = axis->extent });
}

/* Where the member itself is out of range, any operand will do, so one needs no test. */
static struct bz_formula *first_that_applies(struct lowering *l, const struct bz_member *member)
{
	enum braze_dtype dtype = member->node->results->dtype;
	struct bz_formula *result = NULL;

	for (size_t i = member->node->operand_count; i-- > 0;) {
		const struct bz_read *read = &member->reads[i];

		if (!read->value)
			continue;
		if (!result || read->applies == member->access.condition)
			result = operand(l, read);
		else
			result = apply(l, BZ_OP_SELECT, dtype, guard_of(l, read->applies),
				       operand(l, read), result);
	}
	return result ? result : literal(l, dtype, (union bz_scalar){ 0 });
}

static struct bz_formula *size_at(struct lowering *l, const struct bz_member *member)
{
	const struct bz_expr *const *sizes = member->node->attributes.sizes;
	const struct bz_expr *offset = bz_access_offset(l->space, &member->access);
	struct bz_formula *result = literal(l, BRAZE_INT64, (union bz_scalar){ 0 });
	int64_t count = 0;

	bz_expr_constant(bz_shape_elements(l->space->exprs, member->access.shape), &count);
	for (int64_t i = 0; i < count; i++) {
		struct bz_formula *here;

		if (bz_expr_is(offset, i))
			return linear_index(l, sizes[i]);
		if (is_constant(offset))
			continue;
		here = apply(l, BZ_OP_EQ, BRAZE_BOOL, index_value(l, offset),
			     literal(l, BRAZE_INT64, (union bz_scalar){ .integer = i }), NULL);
		result = apply(l, BZ_OP_SELECT, BRAZE_INT64, here, linear_index(l, sizes[i]),
			       result);
	}
	return result;
}

/*
 * Only a product that nothing else reads is contracted. Otherwise softmax would subtract the
 * maximum of rounded scores from unrounded ones, and a large score would overflow. A 16-bit
 * product must be rounded.
 */
static bool contracts(struct lowering *l, const struct bz_read *read)
{
	const struct bz_member *source = read->source;

	return source && source->node->op == BZ_OP_MUL && !read->value->uses->next &&
	       bz_dtype_is(read->value->dtype, BZ_CLASS_FLOAT) &&
	       !bz_dtype_is_half(read->value->dtype) && operand(l, read)->axes;
}

static struct bz_formula *elementwise(struct lowering *l, const struct bz_member *member)
{
	struct bz_formula f = { BZ_FORMULA_APPLY, member->node->results->dtype,
				.op = member->node->op };

	for (size_t i = 0; i < member->node->operand_count; i++)
		f.operands[i] = operand(l, &member->reads[i]);
	for (int i = 0; i < 2 && (f.op == BZ_OP_ADD || f.op == BZ_OP_SUB); i++) {
		struct bz_formula *product = f.operands[i], *addend = f.operands[!i];
		struct bz_formula sum = { BZ_FORMULA_MULADD, .dtype = f.dtype };

		bz_assert(product && addend);
		/* A product over fewer axes is better hoisted. */
		if (!contracts(l, &member->reads[i]) || addend->axes & ~product->axes)
			continue;
		sum.operands[0] = product->operands[0];
		sum.operands[1] = product->operands[1];
		sum.operands[2] = addend;
		if (f.op == BZ_OP_SUB) {
			struct bz_formula **negated = &sum.operands[i ? 0 : 2];

			*negated = apply(l, BZ_OP_NEG, f.dtype, *negated, NULL, NULL);
		}
		return intern(l, sum);
	}
	return intern(l, f);
}

static struct bz_formula *fold(struct lowering *l, const struct bz_member *member,
			       enum bz_formula_kind kind)
{
	const struct bz_node *node = member->node;
	struct bz_formula f = { kind, node->results->dtype, node->attributes.combiner,
				.loop = member->loop };

	for (size_t i = 0; i < node->operand_count; i++)
		f.operands[i] = operand(l, &member->reads[i]);
	return intern(l, f);
}

/* The operand before the indices. It may not depend on a position, but each must be checked. */
static struct bz_formula *checked(struct lowering *l, const struct bz_member *member)
{
	size_t first = bz_first_index(member->node->op);
	struct bz_formula *result = operand(l, &member->reads[first - 1]);

	for (size_t i = first; i < member->node->operand_count; i++)
		result = intern(
			l, (struct bz_formula){
				   BZ_FORMULA_CHECKED, result->dtype,
				   .operands = { result,
						 position_of(l, member->reads[i].position) } });
	return result;
}

static void add_update(struct lowering *l, const struct bz_member *scatter)
{
	struct bz_body *body = l->body;

	body->update = (struct bz_store){
		.memory = scatter->node->results,
		.index = bz_access_offset(l->space, &body->group->destination),
		.value = checked(l, scatter),
		.loop = scatter->loop,
	};
	body->update_shift = take_shift(l, &body->update.index);
}

static struct bz_formula *lower_member(struct lowering *l, const struct bz_member *member)
{
	switch (member->node->op) {
	case BZ_OP_IOTA:
		return index_value(l, member->access.index[member->node->attributes.axis]);
	case BZ_OP_SIZES:
		return size_at(l, member);
	case BZ_OP_PAD:
	case BZ_OP_CONCAT:
		return first_that_applies(l, member);
	case BZ_OP_GATHER:
		return checked(l, member);
	case BZ_OP_CHECK:
	case BZ_OP_CHECK_DIVISOR:
	case BZ_OP_CHECK_INDEX:
		return test_of(l, member->reads,
			       (struct bz_formula){ BZ_FORMULA_CHECK, member->node->results->dtype,
						    .op = member->node->op });
	case BZ_OP_SCATTER:
		add_update(l, member);
		return operand(l, &member->reads[0]);
	case BZ_OP_STORE:
		return operand(l, &member->reads[1]);
	case BZ_OP_REDUCE:
		return fold(l, member, BZ_FORMULA_REDUCE);
	case BZ_OP_CONTRACT:
	case BZ_OP_BLOCK_CONTRACT:
	case BZ_OP_BLOCK_CONTRACT_INT8:
		l->body->matmul = fold(l, member, BZ_FORMULA_MATMUL);
		return l->body->matmul;
	case BZ_OP_COPY:
	case BZ_OP_BROADCAST:
	case BZ_OP_DYNAMIC_BROADCAST:
	case BZ_OP_RESHAPE:
	case BZ_OP_TRANSPOSE:
	case BZ_OP_SLICE:
	case BZ_OP_WINDOW:
	case BZ_OP_SCAN:
	case BZ_OP_ARGSORT:
		return operand(l, &member->reads[0]);
	default:
		return elementwise(l, member);
	}
}

/* Where in its memory a stored member goes. */
static const struct bz_access *destination(const struct bz_member *member)
{
	return member->node->op == BZ_OP_STORE ? &member->reads[0].access : &member->access;
}

/* Merges axes as far as every index that will appear in a formula or a store allows. */
static void coalesce(struct lowering *l, struct bz_group *group)
{
	BZ_VEC(const struct bz_expr *) indices = { 0 };

	bz_vec_each(at, &group->members) {
		const struct bz_member *member = *at;
		const struct bz_node *node = member->node;

		if (member->stored || node->op == BZ_OP_SIZES)
			bz_vec_push(l->arena, &indices,
				    bz_access_offset(l->space, destination(member)));
		if (node->op == BZ_OP_IOTA)
			bz_vec_push(l->arena, &indices,
				    member->access.index[node->attributes.axis]);
		for (size_t i = 0; i < node->operand_count; i++) {
			const struct bz_access *access = &member->reads[i].access;

			if (!member->reads[i].value)
				continue;
			if (!member->reads[i].source)
				bz_vec_push(l->arena, &indices, bz_access_offset(l->space, access));
			for (const struct bz_condition *c = member->reads[i].applies; c;
			     c = c->outer)
				bz_vec_push(l->arena, &indices, c->slack);
		}
	}
	bz_space_coalesce(l->space, indices.items, indices.count);
}

static void add_store(struct lowering *l, const struct bz_member *member)
{
	struct bz_store store = {
		.memory = member->node->op == BZ_OP_STORE ? bz_operand(member->node, 0) :
							    member->node->results,
		.index = bz_access_offset(l->space, destination(member)),
		.value = l->results[member->number],
		.loop = bz_space_home(l->space, bz_access_dependence(&member->access).axes),
	};

	bz_vec_push(l->arena, &l->body->stores, store);
}

/* A gather's data needs its positions, so its index operands are lowered on demand, before it. */
static struct bz_formula *result_of(struct lowering *l, const struct bz_member *member)
{
	if (!l->results[member->number])
		l->results[member->number] = lower_member(l, member);
	return l->results[member->number];
}

/* Each layer of a quantised network has its own scales, so literals would make all kernels differ.
 */
static bool is_quantised_layer(const struct bz_group *group)
{
	if (group->matmul && bz_multiplies_bytes(group->matmul))
		bz_vec_each(member, &group->members)
			if (bz_quantises((*member)->node))
				return true;
	return false;
}

struct bz_body *bz_body_of(struct bz_group *group)
{
	struct bz_arena *arena = group->space.exprs->arena;
	struct lowering l = {
		.arena = arena,
		.space = &group->space,
		.body = bz_new(arena, struct bz_body),
		.results = bz_new_array(arena, struct bz_formula *, group->members.count),
		.scalars_to_load = is_quantised_layer(group) ? MOST_LOADED_SCALARS : 0,
	};

	l.body->group = group;
	if (group->feeder)
		l.body->feeder = bz_body_of(group->feeder);
	coalesce(&l, group);
	for (size_t i = group->members.count; i-- > 0;) {
		result_of(&l, group->members.items[i]);
		if (group->members.items[i]->stored)
			add_store(&l, group->members.items[i]);
	}
	if (group->softmax.row_max) {
		l.body->row_max = l.results[group->softmax.row_max->number];
		l.body->row_sum = l.results[group->softmax.row_sum->number];
	}
	return l.body;
}
