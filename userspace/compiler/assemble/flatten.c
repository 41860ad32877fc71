// SPDX-License-Identifier: MIT
#include "compiler/assemble/flatten.h"

#include "base/error.h"

static const enum bz_step_op atom_steps[] = {
	[BZ_ATOM_FLOOR_DIV] = BZ_STEP_FLOOR_DIV,
	[BZ_ATOM_MIN] = BZ_STEP_MIN,
	[BZ_ATOM_MAX] = BZ_STEP_MAX,
	[BZ_ATOM_ROUND_BITS] = BZ_STEP_ROUND_BITS,
	[BZ_ATOM_BROADCAST] = BZ_STEP_BROADCAST,
};

static uint32_t append(struct bz_flattener *f, struct bz_step step)
{
	bz_vec_push(f->arena, &f->steps, step);
	return (uint32_t)f->steps.count - 1;
}

static uint32_t remember(struct bz_flattener *f, void **slot, uint32_t parameter)
{
	*slot = bz_memdup(f->arena, &parameter, sizeof(parameter));
	return parameter;
}

static uint32_t intern(struct bz_flattener *f, struct bz_step step)
{
	void **slot = bz_map_slot(f->arena, &f->by_step, &step, sizeof(step));

	return *slot ? *(uint32_t *)*slot : remember(f, slot, append(f, step));
}

static uint32_t combine(struct bz_flattener *f, enum bz_step_op op, uint32_t left, uint32_t right)
{
	return intern(f, (struct bz_step){ .op = op, .left = left, .right = right });
}

static void **slot_of(struct bz_flattener *f, const struct bz_expr *e)
{
	uintptr_t key = (uintptr_t)e;

	return bz_map_slot(f->arena, &f->by_expr, &key, sizeof(key));
}

static uint32_t flatten_atom(struct bz_flattener *f, const struct bz_atom *atom)
{
	uint32_t left;

	if (atom->kind == BZ_ATOM_SYMBOL)
		bz_raise(BRAZE_ERROR_MODEL, "no input gives the size %s", atom->name);
	left = bz_flatten(f, atom->left);
	return combine(f, atom_steps[atom->kind], left, bz_flatten(f, atom->right));
}

/* The coefficient comes last, so that terms with the same factors share their product. */
static uint32_t flatten_term(struct bz_flattener *f, struct bz_exprs *pool,
			     const struct bz_term *term)
{
	uint32_t product = 0;

	if (!term->degree)
		return bz_flatten_constant(f, term->coefficient);
	for (int64_t i = 0; i < term->degree; i++) {
		uint32_t factor = bz_flatten(f, bz_expr_of_atom(pool, term->factors[i]));

		product = i ? combine(f, BZ_STEP_MUL, product, factor) : factor;
	}
	if (term->coefficient == 1)
		return product;
	return combine(f, BZ_STEP_MUL, product, bz_flatten_constant(f, term->coefficient));
}

static uint32_t flatten_sum(struct bz_flattener *f, const struct bz_expr *e)
{
	uint32_t sum;

	if (!e->term_count)
		return bz_flatten_constant(f, 0);
	sum = flatten_term(f, e->pool, &e->terms[0]);
	for (size_t i = 1; i < e->term_count; i++)
		sum = combine(f, BZ_STEP_ADD, sum, flatten_term(f, e->pool, &e->terms[i]));
	return sum;
}

void bz_flatten_symbol(struct bz_flattener *f, const struct bz_expr *symbol)
{
	void **slot = slot_of(f, symbol);

	if (!*slot)
		remember(f, slot, append(f, (struct bz_step){ .op = BZ_STEP_SYMBOL }));
}

uint32_t bz_flatten_constant(struct bz_flattener *f, int64_t value)
{
	return intern(f, (struct bz_step){ .op = BZ_STEP_CONSTANT, .value = value });
}

uint32_t bz_flatten(struct bz_flattener *f, const struct bz_expr *e)
{
	const struct bz_atom *atom = bz_expr_atom(e);
	void **slot = slot_of(f, e);

	if (*slot)
		return *(uint32_t *)*slot;
	return remember(f, slot, atom ? flatten_atom(f, atom) : flatten_sum(f, e));
}

static void bound(struct bz_flattener *f, uint32_t parameter, int64_t factor)
{
	combine(f, BZ_STEP_MUL, parameter,
		bz_flatten_constant(f, factor * (INT64_MAX / BZ_MAX_SIZE + 1)));
}

void bz_flatten_bound(struct bz_flattener *f, const struct bz_expr *e)
{
	struct bz_range range = bz_expr_range(e);

	if (range.low <= -BZ_MAX_SIZE || range.high >= BZ_MAX_SIZE)
		bound(f, bz_flatten(f, e), 1);
}

void bz_flatten_product_bound(struct bz_flattener *f, int64_t factor,
			      const struct bz_expr *const *sizes, size_t count)
{
	uint32_t one = bz_flatten_constant(f, 1), product = one;
	int64_t size;

	for (size_t i = 0; i < count; i++) {
		if (bz_expr_constant(sizes[i], &size)) {
			factor *= BZ_MAX(size, 1);
		} else {
			uint32_t at_least_one =
				combine(f, BZ_STEP_MAX, bz_flatten(f, sizes[i]), one);

			product = product == one ? at_least_one :
						   combine(f, BZ_STEP_MUL, product, at_least_one);
		}
	}
	if (product != one)
		bound(f, product, factor);
}

uint32_t bz_flatten_list(struct bz_flattener *f, const struct bz_expr *const *list, size_t count)
{
	uint32_t *sources = bz_new_array(f->arena, uint32_t, count), first;
	void **slot;

	for (size_t i = 0; i < count; i++)
		sources[i] = bz_flatten(f, list[i]);
	if (count <= 1)
		return count ? sources[0] : 0;

	slot = bz_map_slot(f->arena, &f->by_list, sources, count * sizeof(*sources));
	if (*slot)
		return *(uint32_t *)*slot;
	first = (uint32_t)f->steps.count;
	for (size_t i = 0; i < count; i++)
		append(f, (struct bz_step){ .op = BZ_STEP_COPY, .left = sources[i] });
	return remember(f, slot, first);
}
