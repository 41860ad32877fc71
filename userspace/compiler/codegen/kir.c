// SPDX-License-Identifier: MIT
#include "compiler/codegen/kir.h"

#include "base/error.h"

#define MAX_EVEN_FACTOR 256

static const struct bz_kir_type index_type = { BRAZE_INT64, 1 };

static const bool is_pure[] = {
#define X(enumerator, name, pure) [BZ_KIR_##enumerator] = (pure),
	BZ_KIR_KINDS(X)
#undef X
};

bool bz_kir_is_pure(const struct bz_kir_value *value)
{
	return is_pure[value->kind];
}

struct bz_kir *bz_kir_new(struct bz_exprs *exprs)
{
	struct bz_kir *k = bz_new(exprs->arena, struct bz_kir);

	k->exprs = exprs;
	k->arena = exprs->arena;
	k->current = &k->top;
	k->scratch_bytes = bz_expr_int(exprs, 0);
	return k;
}

static bz_kir_ref create(struct bz_kir *k, struct bz_kir_value model, struct bz_kir_region *region)
{
	model.id = k->value_count++;
	model.region = region;
	return bz_memdup(k->arena, &model, sizeof(model));
}

/* An open loop or branch is added when it closes, so whatever is hoisted comes before it. */
static bz_kir_ref append(struct bz_kir *k, struct bz_kir_value model, struct bz_kir_region *region)
{
	bz_kir_ref value = create(k, model, region);

	bz_vec_push(k->arena, &region->instructions, value);
	return value;
}

/* Out of every loop that the operands allow, but not out of a branch for nothing. */
static struct bz_kir_region *hoisted(struct bz_kir *k, const struct bz_kir_value *model)
{
	struct bz_kir_region *best = k->current;
	int depth = 0;

	if (!model->operands[0])
		return &k->top;
	for (int i = 0; i < BZ_KIR_OPERANDS; i++)
		if (model->operands[i])
			depth = BZ_MAX(depth, model->operands[i]->region->depth);
	for (struct bz_kir_region *region = best; region->depth > depth; region = region->parent)
		if (region->owner->kind == BZ_KIR_LOOP)
			best = region->parent;
	return best;
}

bz_kir_ref bz_kir_add(struct bz_kir *k, struct bz_kir_value model)
{
	const uint64_t key[] = {
		model.kind,
		model.type.dtype,
		(uint64_t)model.type.lanes,
		model.op,
		(uint64_t)model.number,
		model.literal.natural,
		(uintptr_t)model.pattern,
		(uintptr_t)model.operands[0],
		(uintptr_t)model.operands[1],
		(uintptr_t)model.operands[2],
	};
	bz_kir_ref known;
	void **slot;

	for (int i = 0; i < BZ_KIR_OPERANDS; i++)
		bz_assert(!model.operands[i] || !model.operands[i]->region->closed);
	if (!is_pure[model.kind])
		return append(k, model, k->current);
	slot = bz_map_slot(k->arena, &k->known, key, sizeof(key));
	known = *slot;
	if (!known || known->region->closed)
		*slot = append(k, model, hoisted(k, &model));
	return *slot;
}

static int64_t buffer_number(struct bz_kir *k, struct bz_kir_buffer wanted)
{
	bz_vec_each(buffer, &k->buffers) {
		if (buffer->value == wanted.value && buffer->preparation == wanted.preparation) {
			bz_assert(buffer->written == wanted.written);
			return buffer - k->buffers.items;
		}
	}
	bz_vec_push(k->arena, &k->buffers, wanted);
	return (int64_t)k->buffers.count - 1;
}

int64_t bz_kir_buffer(struct bz_kir *k, struct bz_value *value, bool written)
{
	return buffer_number(k, (struct bz_kir_buffer){ value, .written = written });
}

int64_t bz_kir_prepacked(struct bz_kir *k, size_t preparation, bool written)
{
	return buffer_number(k, (struct bz_kir_buffer){ NULL, preparation, written });
}

const struct bz_expr *bz_kir_reserve(struct bz_kir *k, enum braze_dtype dtype,
				     const struct bz_expr *elements)
{
	int64_t size = (int64_t)bz_dtypes[dtype].size;
	const struct bz_expr *start =
		bz_expr_floor_div(k->scratch_bytes, bz_expr_int(k->exprs, size));
	const struct bz_expr *lines =
		bz_expr_ceil_div(elements, bz_expr_int(k->exprs, BZ_CACHE_LINE / size));

	k->scratch_bytes = bz_expr_add(k->scratch_bytes, bz_expr_scale(lines, BZ_CACHE_LINE));
	return start;
}

bz_kir_ref bz_kir_literal(struct bz_kir *k, struct bz_kir_type type, union bz_scalar value)
{
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_LITERAL, type, .literal = value });
}

bz_kir_ref bz_kir_index(struct bz_kir *k, int64_t value)
{
	return bz_kir_literal(k, index_type, (union bz_scalar){ .integer = value });
}

int64_t bz_kir_argument(struct bz_kir *k, const struct bz_expr *size)
{
	bz_vec_each(known, &k->sizes)
		if (*known == size)
			return known - k->sizes.items;
	bz_vec_push(k->arena, &k->sizes, size);
	return (int64_t)k->sizes.count - 1;
}

/* The greatest power of two that divides every term. */
static int64_t even_factor(const struct bz_expr *size)
{
	uint64_t bits = MAX_EVEN_FACTOR;

	for (size_t i = 0; i < size->term_count; i++)
		bits |= (uint64_t)size->terms[i].coefficient;
	return (int64_t)(bits & -bits);
}

bz_kir_ref bz_kir_size(struct bz_kir *k, const struct bz_expr *size)
{
	int64_t number = 0, factor = k->threads ? even_factor(size) : 1;

	if (bz_expr_constant(size, &number))
		return bz_kir_index(k, number);
	/* A GPU's wide accesses must be aligned, so what is known of that stays in sight. */
	if (factor > 1)
		return bz_kir_binary(
			k, BZ_OP_MUL,
			bz_kir_size(k, bz_expr_floor_div(size, bz_expr_int(k->exprs, factor))),
			bz_kir_index(k, factor));
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_SIZE, index_type,
						    .number = bz_kir_argument(k, size) });
}

bz_kir_ref bz_kir_like(struct bz_kir *k, bz_kir_ref like, double value)
{
	enum braze_dtype dtype = like->type.dtype;

	return bz_kir_literal(k, (struct bz_kir_type){ dtype, 1 },
			      bz_scalar_cast(dtype, BRAZE_FLOAT64, (union bz_scalar){ value }));
}

bool bz_kir_known(const struct bz_kir_value *x, int64_t *value)
{
	if (x->kind != BZ_KIR_LITERAL || bz_dtype_is(x->type.dtype, BZ_CLASS_FLOAT))
		return false;
	*value = x->literal.integer;
	return true;
}

static bool is_integer(const struct bz_kir_value *x, int64_t wanted)
{
	int64_t value;

	return bz_kir_known(x, &value) && value == wanted;
}

bz_kir_ref bz_kir_splat(struct bz_kir *k, bz_kir_ref x, int lanes)
{
	struct bz_kir_type type = { x->type.dtype, lanes };

	if (x->type.lanes == lanes)
		return x;
	bz_assert(x->type.lanes == 1);
	if (x->kind == BZ_KIR_LITERAL)
		return bz_kir_literal(k, type, x->literal);
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_SPLAT, type, .operands = { x } });
}

bz_kir_ref bz_kir_lanes(struct bz_kir *k, struct bz_kir_type type)
{
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_LANES, .type = type });
}

bz_kir_ref bz_kir_extract(struct bz_kir *k, bz_kir_ref x, int lane)
{
	struct bz_kir_value model = {
		BZ_KIR_EXTRACT, { x->type.dtype, 1 }, .number = lane, .operands = { x }
	};

	return x->type.lanes == 1 ? x : bz_kir_add(k, model);
}

bz_kir_ref bz_kir_insert(struct bz_kir *k, bz_kir_ref x, int lane, bz_kir_ref element)
{
	struct bz_kir_value model = { BZ_KIR_INSERT, x->type, .number = lane,
				      .operands = { x, element } };

	return x->type.lanes == 1 ? element : bz_kir_add(k, model);
}

bz_kir_ref bz_kir_shuffle(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b, const int *pattern,
			  int lanes)
{
	struct bz_kir_value model = { BZ_KIR_SHUFFLE,
				      { a->type.dtype, lanes },
				      .operands = { a, b } };

	model.pattern = bz_memdup(k->arena, pattern, (size_t)lanes * sizeof(*pattern));
	return bz_kir_add(k, model);
}

bz_kir_ref bz_kir_any(struct bz_kir *k, bz_kir_ref predicate)
{
	struct bz_kir_value model = { BZ_KIR_ANY, { BRAZE_BOOL, 1 }, .operands = { predicate } };

	return predicate->type.lanes == 1 ? predicate : bz_kir_add(k, model);
}

/* Adds @model with all its operands, and its result, as wide as the widest. */
static bz_kir_ref add_lanewise(struct bz_kir *k, struct bz_kir_value model)
{
	for (int i = 0; i < BZ_KIR_OPERANDS && model.operands[i]; i++)
		model.type.lanes = BZ_MAX(model.type.lanes, model.operands[i]->type.lanes);
	for (int i = 0; i < BZ_KIR_OPERANDS && model.operands[i]; i++)
		model.operands[i] = bz_kir_splat(k, model.operands[i], model.type.lanes);
	return bz_kir_add(k, model);
}

bz_kir_ref bz_kir_unary(struct bz_kir *k, enum bz_op op, bz_kir_ref x)
{
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_APPLY, x->type, op, .operands = { x } });
}

bz_kir_ref bz_kir_binary(struct bz_kir *k, enum bz_op op, bz_kir_ref a, bz_kir_ref b)
{
	struct bz_kir_type type = { bz_op_compares(op) ? BRAZE_BOOL : a->type.dtype,
				    BZ_MAX(a->type.lanes, b->type.lanes) };
	bool commutes = op == BZ_OP_ADD || op == BZ_OP_MUL;
	int64_t neutral = op == BZ_OP_MUL || op == BZ_OP_DIV;

	bz_assert(a->type.dtype == b->type.dtype);
	if (a->kind == BZ_KIR_LITERAL && b->kind == BZ_KIR_LITERAL)
		return bz_kir_literal(
			k, type,
			bz_scalar_apply(op, a->type.dtype,
					(union bz_scalar[]){ a->literal, b->literal }));
	if ((commutes || op == BZ_OP_SUB || op == BZ_OP_DIV) && is_integer(b, neutral))
		return bz_kir_splat(k, a, type.lanes);
	if (commutes && is_integer(a, neutral))
		return bz_kir_splat(k, b, type.lanes);
	return add_lanewise(k,
			    (struct bz_kir_value){ BZ_KIR_APPLY, type, op, .operands = { a, b } });
}

bz_kir_ref bz_kir_with(struct bz_kir *k, enum bz_op op, bz_kir_ref a, double b)
{
	return bz_kir_binary(k, op, a, bz_kir_like(k, a, b));
}

bz_kir_ref bz_kir_select(struct bz_kir *k, bz_kir_ref condition, bz_kir_ref a, bz_kir_ref b)
{
	int lanes = BZ_MAX(condition->type.lanes, BZ_MAX(a->type.lanes, b->type.lanes));
	int64_t holds;

	bz_assert(a->type.dtype == b->type.dtype);
	if (bz_kir_known(condition, &holds))
		return bz_kir_splat(k, holds ? a : b, lanes);
	return add_lanewise(k, (struct bz_kir_value){ BZ_KIR_APPLY, a->type, BZ_OP_SELECT,
						      .operands = { condition, a, b } });
}

bz_kir_ref bz_kir_muladd(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b, bz_kir_ref c)
{
	return add_lanewise(
		k, (struct bz_kir_value){ BZ_KIR_MULADD, a->type, .operands = { a, b, c } });
}

bz_kir_ref bz_kir_min(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b)
{
	return bz_kir_select(k, bz_kir_binary(k, BZ_OP_LT, b, a), b, a);
}

bz_kir_ref bz_kir_max(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b)
{
	return bz_kir_select(k, bz_kir_binary(k, BZ_OP_LT, a, b), b, a);
}

bz_kir_ref bz_kir_both(struct bz_kir *k, bz_kir_ref a, bz_kir_ref b)
{
	if (a && is_integer(a, true))
		a = NULL;
	if (b && is_integer(b, true))
		b = NULL;
	if (!a || !b)
		return a ? a : b;
	return bz_kir_binary(k, BZ_OP_AND, a, b);
}

bz_kir_ref bz_kir_and(struct bz_kir *k, bz_kir_ref condition, bz_kir_ref mask)
{
	return bz_kir_both(k, condition, mask) ?: condition;
}

bz_kir_ref bz_kir_advance(struct bz_kir *k, bz_kir_ref base, bz_kir_ref index, bz_kir_ref step)
{
	return bz_kir_binary(k, BZ_OP_ADD, base, bz_kir_binary(k, BZ_OP_MUL, index, step));
}

bz_kir_ref bz_kir_offset(struct bz_kir *k, bz_kir_ref base, int64_t addend)
{
	return bz_kir_binary(k, BZ_OP_ADD, base, bz_kir_index(k, addend));
}

static bz_kir_ref retype(struct bz_kir *k, enum bz_kir_kind kind, bz_kir_ref x,
			 enum braze_dtype dtype)
{
	struct bz_kir_value model = { kind, { dtype, x->type.lanes }, .operands = { x } };

	return x->type.dtype == dtype ? x : bz_kir_add(k, model);
}

bz_kir_ref bz_kir_convert(struct bz_kir *k, bz_kir_ref x, enum braze_dtype dtype)
{
	if (x->kind == BZ_KIR_LITERAL && bz_dtype_is(x->type.dtype, BZ_CLASS_INTEGER) &&
	    bz_dtype_is(dtype, BZ_CLASS_INTEGER))
		return bz_kir_literal(k, (struct bz_kir_type){ dtype, x->type.lanes },
				      bz_scalar_cast(dtype, x->type.dtype, x->literal));
	return retype(k, BZ_KIR_CONVERT, x, dtype);
}

bz_kir_ref bz_kir_bitcast(struct bz_kir *k, bz_kir_ref x, enum braze_dtype dtype)
{
	return retype(k, BZ_KIR_BITCAST, x, dtype);
}

bz_kir_ref bz_kir_reinterpret(struct bz_kir *k, bz_kir_ref x, enum braze_dtype dtype)
{
	size_t bytes = (size_t)x->type.lanes * bz_dtypes[x->type.dtype].size;
	struct bz_kir_type type = { dtype, (int)(bytes / bz_dtypes[dtype].size) };

	if (x->type.dtype == dtype)
		return x;
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_BITCAST, type, .operands = { x } });
}

bz_kir_ref bz_kir_load(struct bz_kir *k, int64_t buffer, struct bz_kir_type type, bz_kir_ref offset,
		       bz_kir_ref mask)
{
	return bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_LOAD, type, .number = buffer,
						    .operands = { offset, mask } });
}

void bz_kir_store(struct bz_kir *k, int64_t buffer, bz_kir_ref offset, bz_kir_ref mask,
		  bz_kir_ref value)
{
	bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_STORE, value->type, .number = buffer,
					     .operands = { offset, mask, value } });
}

void bz_kir_prefetch(struct bz_kir *k, int64_t buffer, enum braze_dtype dtype, bz_kir_ref offset)
{
	bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_PREFETCH,
					     { dtype, 1 },
					     .number = buffer,
					     .operands = { offset } });
}

bz_kir_ref bz_kir_variable(struct bz_kir *k, bz_kir_ref first)
{
	return bz_kir_add(
		k, (struct bz_kir_value){ BZ_KIR_VARIABLE, first->type, .operands = { first } });
}

bz_kir_ref bz_kir_get(struct bz_kir *k, bz_kir_ref variable)
{
	return bz_kir_add(
		k, (struct bz_kir_value){ BZ_KIR_GET, variable->type, .operands = { variable } });
}

static void note_assignment(struct bz_kir *k, bz_kir_ref owner, bz_kir_ref variable)
{
	bz_vec_each(assigned, &owner->assigned)
		if (*assigned == variable)
			return;
	bz_vec_push(k->arena, &owner->assigned, variable);
}

void bz_kir_set(struct bz_kir *k, bz_kir_ref variable, bz_kir_ref value)
{
	value = bz_kir_splat(k, value, variable->type.lanes);
	bz_kir_add(k, (struct bz_kir_value){ BZ_KIR_SET, variable->type,
					     .operands = { variable, value } });
	for (struct bz_kir_region *r = k->current; r != variable->region; r = r->parent)
		note_assignment(k, r->owner, variable);
}

static struct bz_kir_region *open_region(struct bz_kir *k, bz_kir_ref owner)
{
	struct bz_kir_region *region = bz_new(k->arena, struct bz_kir_region);

	*region = (struct bz_kir_region){ k->current, owner, .depth = k->current->depth + 1 };
	k->current = region;
	return region;
}

static struct bz_range range_of(const struct bz_kir *k, const struct bz_kir_value *x)
{
	int64_t value;

	if (bz_kir_known(x, &value))
		return (struct bz_range){ value, value };
	if (x->kind == BZ_KIR_SIZE)
		return bz_expr_range(k->sizes.items[x->number]);
	return (struct bz_range){ INT64_MIN, INT64_MAX };
}

bz_kir_ref bz_kir_loop(struct bz_kir *k, bz_kir_ref start, bz_kir_ref end, int64_t step)
{
	struct bz_kir_value model = { BZ_KIR_LOOP, index_type, .number = step,
				      .operands = { start, end } };
	bz_kir_ref loop = create(k, model, k->current);

	loop->region = loop->body = open_region(k, loop);
	loop->is_entered = range_of(k, start).high < range_of(k, end).low;
	return loop;
}

void bz_kir_if(struct bz_kir *k, bz_kir_ref condition)
{
	struct bz_kir_value model = { BZ_KIR_IF, condition->type, .operands = { condition } };
	bz_kir_ref branch = create(k, model, k->current);

	branch->body = open_region(k, branch);
}

static bz_kir_ref close_region(struct bz_kir *k)
{
	struct bz_kir_region *region = k->current;

	region->closed = true;
	k->current = region->parent;
	return region->owner;
}

void bz_kir_if_likely(struct bz_kir *k, bz_kir_ref condition)
{
	bz_kir_if(k, condition);
	k->current->owner->number = 1;
}

void bz_kir_else(struct bz_kir *k)
{
	bz_kir_ref branch = close_region(k);

	branch->otherwise = open_region(k, branch);
}

void bz_kir_end(struct bz_kir *k)
{
	bz_kir_ref owner = close_region(k);

	bz_vec_push(k->arena, &k->current->instructions, owner);
}
