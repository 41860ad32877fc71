// SPDX-License-Identifier: MIT
/* Canonical polynomials. Bounds and proofs are in expr_bounds.c, printing in expr_print.c. */
#include "compiler/shape/expr.h"

#include <string.h>

#include "base/error.h"

#define MAX_TERMS 128
#define MAX_DEPTH 32
#define MAX_NESTED 4096

/* It holds a polynomial during a sum, in graded lexicographic order, leading term first. */
struct draft {
	size_t count;
	struct bz_term terms[MAX_TERMS];
};

static _Noreturn void too_complex(void)
{
	bz_raise(BRAZE_ERROR_UNSUPPORTED, "a size expression is too complex");
}

static _Noreturn void overflow(void)
{
	bz_raise(BRAZE_ERROR_MODEL, "a size does not fit in 64 bits");
}

static int64_t checked_product(int64_t a, int64_t b)
{
	int64_t product;

	if (__builtin_mul_overflow(a, b, &product))
		overflow();
	return product;
}

static int compare_monomials(const struct bz_term *a, const struct bz_term *b)
{
	if (a->degree != b->degree)
		return a->degree > b->degree ? 1 : -1;
	for (int64_t i = 0; i < a->degree; i++)
		if (a->factors[i] != b->factors[i])
			return a->factors[i]->id > b->factors[i]->id ? 1 : -1;
	return 0;
}

static void accumulate(struct draft *sum, struct bz_term term)
{
	struct bz_term *at = sum->terms, *end = sum->terms + sum->count;

	if (!term.coefficient)
		return;
	while (at < end && compare_monomials(at, &term) > 0)
		at++;
	if (at < end && !compare_monomials(at, &term)) {
		if (__builtin_add_overflow(at->coefficient, term.coefficient, &at->coefficient))
			overflow();
		if (!at->coefficient) {
			memmove(at, at + 1, (size_t)(end - at - 1) * sizeof(*at));
			sum->count--;
		}
		return;
	}
	if (sum->count == MAX_TERMS)
		too_complex();
	memmove(at + 1, at, (size_t)(end - at) * sizeof(*at));
	*at = term;
	sum->count++;
}

/* Factor lists are interned too, so a term's bytes identify it. */
static struct bz_atom *const *intern_factors(struct bz_exprs *pool, struct bz_atom *const *factors,
					     int64_t degree)
{
	size_t size = (size_t)degree * sizeof(struct bz_atom *);
	void **slot;

	if (!degree)
		return NULL;
	slot = bz_map_slot(pool->arena, &pool->products, factors, size);
	if (!*slot)
		*slot = bz_memdup(pool->arena, factors, size);
	return *slot;
}

static const struct bz_expr *intern(struct bz_exprs *pool, const struct bz_term *terms,
				    size_t count)
{
	size_t size = count * sizeof(*terms);
	void **slot = bz_map_slot(pool->arena, &pool->sums, terms, size);

	if (!*slot) {
		struct bz_expr *e = bz_alloc(pool->arena, 1, sizeof(*e) + size);

		e->pool = pool;
		e->term_count = count;
		memcpy(e->terms, terms, size);
		*slot = e;
	}
	return *slot;
}

const struct bz_expr *bz_expr_of_term(struct bz_exprs *pool, const struct bz_term *term)
{
	return intern(pool, term, term->coefficient != 0);
}

const struct bz_expr *bz_expr_int(struct bz_exprs *pool, int64_t value)
{
	return bz_expr_of_term(pool, &(struct bz_term){ .coefficient = value });
}

const struct bz_expr *bz_expr_of_atom(struct bz_exprs *pool, struct bz_atom *atom)
{
	return bz_expr_of_term(pool, &(struct bz_term){ 1, 1, intern_factors(pool, &atom, 1) });
}

static struct bz_atom *new_atom(struct bz_exprs *pool, struct bz_atom model)
{
	model.id = pool->atom_count++;
	return bz_memdup(pool->arena, &model, sizeof(model));
}

const struct bz_expr *bz_expr_symbol(struct bz_exprs *pool, const char *name, struct bz_range range,
				     void *meaning)
{
	struct bz_atom symbol = { .range = range, .name = name, .meaning = meaning };

	return bz_expr_of_atom(pool, new_atom(pool, symbol));
}

/* Atoms are shared, so without a bound the written form could double at every level. */
static void measure(struct bz_atom *atom, const struct bz_expr *operand)
{
	for (size_t i = 0; i < operand->term_count; i++) {
		for (int64_t j = 0; j < operand->terms[i].degree; j++) {
			const struct bz_atom *inner = operand->terms[i].factors[j];

			atom->depth = BZ_MAX(atom->depth, 1 + inner->depth);
			atom->nested += 1 + inner->nested;
		}
	}
	if (atom->depth > MAX_DEPTH || atom->nested > MAX_NESTED)
		too_complex();
}

static const struct bz_expr *compound(enum bz_atom_kind kind, const struct bz_expr *left,
				      const struct bz_expr *right)
{
	const uintptr_t key[] = { kind, (uintptr_t)left, (uintptr_t)right };
	struct bz_exprs *pool = left->pool;
	void **slot = bz_map_slot(pool->arena, &pool->atoms, key, sizeof(key));

	if (!*slot) {
		struct bz_atom atom = { .kind = kind, .left = left, .right = right };

		measure(&atom, left);
		measure(&atom, right);
		atom.range = bz_atom_range(&atom);
		*slot = new_atom(pool, atom);
	}
	return bz_expr_of_atom(pool, *slot);
}

static const struct bz_expr *add_scaled(const struct bz_expr *a, const struct bz_expr *b,
					int64_t factor)
{
	struct draft sum;

	sum.count = a->term_count;
	memcpy(sum.terms, a->terms, a->term_count * sizeof(a->terms[0]));
	for (size_t i = 0; i < b->term_count; i++) {
		struct bz_term term = b->terms[i];

		term.coefficient = checked_product(term.coefficient, factor);
		accumulate(&sum, term);
	}
	return intern(a->pool, sum.terms, sum.count);
}

const struct bz_expr *bz_expr_add(const struct bz_expr *a, const struct bz_expr *b)
{
	return add_scaled(a, b, 1);
}

const struct bz_expr *bz_expr_sub(const struct bz_expr *a, const struct bz_expr *b)
{
	return add_scaled(a, b, -1);
}

const struct bz_expr *bz_expr_offset(const struct bz_expr *a, int64_t addend)
{
	return bz_expr_add(a, bz_expr_int(a->pool, addend));
}

const struct bz_expr *bz_expr_scale(const struct bz_expr *a, int64_t factor)
{
	return add_scaled(bz_expr_int(a->pool, 0), a, factor);
}

static struct bz_term multiply_terms(struct bz_exprs *pool, const struct bz_term *a,
				     const struct bz_term *b)
{
	struct bz_atom *factors[BZ_MAX_DEGREE];
	int64_t degree = a->degree + b->degree, i = 0, j = 0;

	if (degree > BZ_MAX_DEGREE)
		too_complex();
	for (int64_t k = 0; k < degree; k++) {
		bool from_a =
			j == b->degree || (i < a->degree && a->factors[i]->id > b->factors[j]->id);

		factors[k] = from_a ? a->factors[i++] : b->factors[j++];
	}
	return (struct bz_term){ checked_product(a->coefficient, b->coefficient), degree,
				 intern_factors(pool, factors, degree) };
}

const struct bz_expr *bz_expr_mul(const struct bz_expr *a, const struct bz_expr *b)
{
	struct draft sum;

	sum.count = 0;
	for (size_t i = 0; i < a->term_count; i++)
		for (size_t j = 0; j < b->term_count; j++)
			accumulate(&sum, multiply_terms(a->pool, &a->terms[i], &b->terms[j]));
	return intern(a->pool, sum.terms, sum.count);
}

/* Returns @a / @b, or NULL if that is no monomial. Two constants always divide, rounding down. */
static const struct bz_expr *divide_terms(struct bz_exprs *pool, const struct bz_term *a,
					  const struct bz_term *b)
{
	int64_t coefficient = bz_floor_div(a->coefficient, b->coefficient), degree = 0, j = 0;
	struct bz_atom *factors[BZ_MAX_DEGREE];

	if (a->degree && b->coefficient != -1 && a->coefficient % b->coefficient)
		return NULL;
	for (int64_t i = 0; i < a->degree; i++) {
		if (j < b->degree && a->factors[i] == b->factors[j])
			j++;
		else
			factors[degree++] = a->factors[i];
	}
	if (j < b->degree || !coefficient)
		return NULL;
	return bz_expr_of_term(pool, &(struct bz_term){ coefficient, degree,
							intern_factors(pool, factors, degree) });
}

const struct bz_expr *bz_expr_divide(const struct bz_expr *a, const struct bz_expr *b,
				     const struct bz_expr **remainder)
{
	const struct bz_expr *quotient = bz_expr_int(a->pool, 0);

	/* A step changes only the terms from @i on, since @b's other terms are smaller. */
	for (size_t i = 0; b->term_count && i < a->term_count;) {
		const struct bz_expr *step = divide_terms(a->pool, &a->terms[i], &b->terms[0]);

		if (!step) {
			i++;
			continue;
		}
		quotient = bz_expr_add(quotient, step);
		a = bz_expr_sub(a, bz_expr_mul(step, b));
	}
	*remainder = a;
	return quotient;
}

const struct bz_expr *bz_expr_floor_div(const struct bz_expr *a, const struct bz_expr *b)
{
	const struct bz_expr *rest, *quotient;
	int64_t divisor;

	if (!b->term_count)
		return b;
	quotient = bz_expr_divide(a, b, &rest);
	if (!rest->term_count)
		return quotient;
	if (!bz_expr_constant(b, &divisor))
		return compound(BZ_ATOM_FLOOR_DIV, a, b);
	if (rest->terms[0].degree == 0)
		return quotient;
	rest = compound(BZ_ATOM_FLOOR_DIV, rest, b);
	if (bz_expr_range(rest).low == bz_expr_range(rest).high)
		return bz_expr_offset(quotient, bz_expr_range(rest).low);
	return bz_expr_add(quotient, rest);
}

const struct bz_expr *bz_expr_ceil_div(const struct bz_expr *a, const struct bz_expr *b)
{
	return bz_expr_floor_div(bz_expr_add(a, bz_expr_offset(b, -1)), b);
}

static bool comes_first(const struct bz_expr *a, const struct bz_expr *b)
{
	for (size_t i = 0; i < a->term_count && i < b->term_count; i++) {
		int order = compare_monomials(&a->terms[i], &b->terms[i]);

		if (order)
			return order > 0;
		if (a->terms[i].coefficient != b->terms[i].coefficient)
			return a->terms[i].coefficient > b->terms[i].coefficient;
	}
	return a->term_count > b->term_count;
}

static const struct bz_expr *extreme(enum bz_atom_kind kind, const struct bz_expr *a,
				     const struct bz_expr *b)
{
	if (bz_expr_proves_le(a, b))
		return kind == BZ_ATOM_MIN ? a : b;
	if (bz_expr_proves_le(b, a))
		return kind == BZ_ATOM_MIN ? b : a;
	return comes_first(a, b) ? compound(kind, a, b) : compound(kind, b, a);
}

const struct bz_expr *bz_expr_min(const struct bz_expr *a, const struct bz_expr *b)
{
	return extreme(BZ_ATOM_MIN, a, b);
}

const struct bz_expr *bz_expr_max(const struct bz_expr *a, const struct bz_expr *b)
{
	return extreme(BZ_ATOM_MAX, a, b);
}

/* Returns whether @whole is a broadcast of @part, or of every size that @part broadcasts. */
static bool absorbs(const struct bz_expr *whole, const struct bz_expr *part)
{
	const struct bz_atom *outer = bz_expr_atom(whole), *inner = bz_expr_atom(part);

	if (whole == part || bz_expr_is(part, 1))
		return true;
	if (inner && inner->kind == BZ_ATOM_BROADCAST)
		return absorbs(whole, inner->left) && absorbs(whole, inner->right);
	return outer && outer->kind == BZ_ATOM_BROADCAST &&
	       (absorbs(outer->left, part) || absorbs(outer->right, part));
}

const struct bz_expr *bz_expr_broadcast(const struct bz_expr *a, const struct bz_expr *b)
{
	int64_t value;

	if (absorbs(a, b))
		return a;
	if (absorbs(b, a) || bz_expr_constant(b, &value))
		return b;
	if (bz_expr_constant(a, &value))
		return a;
	return comes_first(a, b) ? compound(BZ_ATOM_BROADCAST, b, a) :
				   compound(BZ_ATOM_BROADCAST, a, b);
}

const struct bz_expr *bz_expr_round_bits(const struct bz_expr *a, const struct bz_expr *bits)
{
	int64_t value, count;

	if (!bz_expr_constant(bits, &count))
		bz_raise(BRAZE_ERROR_MODEL, "round_bits needs a fixed number of bits");
	if (bz_expr_constant(a, &value))
		return bz_expr_int(a->pool, bz_round_bits(value, count));
	return compound(BZ_ATOM_ROUND_BITS, a, bits);
}

static int64_t least(int64_t a, int64_t b)
{
	return BZ_MIN(a, b);
}

static int64_t greatest(int64_t a, int64_t b)
{
	return BZ_MAX(a, b);
}

static int64_t not_one(int64_t a, int64_t b)
{
	return a == 1 ? b : a;
}

const struct bz_size_function bz_size_functions[BZ_ATOM_KIND_COUNT] = {
	[BZ_ATOM_FLOOR_DIV] = { "floor_div", bz_expr_floor_div, bz_floor_div },
	[BZ_ATOM_MIN] = { "min", bz_expr_min, least },
	[BZ_ATOM_MAX] = { "max", bz_expr_max, greatest },
	[BZ_ATOM_ROUND_BITS] = { "round_bits", bz_expr_round_bits, bz_round_bits },
	[BZ_ATOM_BROADCAST] = { "broadcast", bz_expr_broadcast, not_one },
};

bool bz_expr_constant(const struct bz_expr *e, int64_t *value)
{
	if (e->term_count && e->terms[0].degree)
		return false;
	*value = e->term_count ? e->terms[0].coefficient : 0;
	return true;
}

bool bz_expr_is(const struct bz_expr *e, int64_t value)
{
	int64_t actual;

	return bz_expr_constant(e, &actual) && actual == value;
}

struct bz_atom *bz_expr_atom(const struct bz_expr *e)
{
	if (e->term_count != 1 || e->terms[0].coefficient != 1 || e->terms[0].degree != 1)
		return NULL;
	return e->terms[0].factors[0];
}

bool bz_expr_predates(const struct bz_expr *e, size_t limit)
{
	for (size_t i = 0; i < e->term_count; i++) {
		for (int64_t k = 0; k < e->terms[i].degree; k++) {
			const struct bz_atom *atom = e->terms[i].factors[k];

			if (atom->id >= limit &&
			    (atom->kind == BZ_ATOM_SYMBOL || !bz_expr_predates(atom->left, limit) ||
			     !bz_expr_predates(atom->right, limit)))
				return false;
		}
	}
	return true;
}
