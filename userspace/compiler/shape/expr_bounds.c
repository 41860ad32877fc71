// SPDX-License-Identifier: MIT
/* Interval analysis, proofs of inequalities and estimates for symbolic sizes. */
#include "compiler/shape/expr.h"

/* Proofs split on each minimum and maximum, so their depth is kept small. */
#define PROOF_DEPTH 5
#define TYPICAL_SIZE 64

/* This type holds any sum or product of two bounds. A value beyond 64 bits means no bound. */
__extension__ typedef __int128 wide;

static bool unbounded(int64_t bound)
{
	return bound == INT64_MIN || bound == INT64_MAX;
}

static int64_t saturate(wide value)
{
	return (int64_t)BZ_MAX(BZ_MIN(value, INT64_MAX), INT64_MIN);
}

static struct bz_range hull(int64_t a, int64_t b, int64_t c, int64_t d)
{
	return (struct bz_range){ BZ_MIN(BZ_MIN(a, b), BZ_MIN(c, d)),
				  BZ_MAX(BZ_MAX(a, b), BZ_MAX(c, d)) };
}

static int64_t bound_product(int64_t a, int64_t b)
{
	wide product = (wide)a * b;

	return saturate(unbounded(a) || unbounded(b) ? (wide)saturate(product) * 2 : product);
}

static struct bz_range range_product(struct bz_range a, struct bz_range b)
{
	return hull(bound_product(a.low, b.low), bound_product(a.low, b.high),
		    bound_product(a.high, b.low), bound_product(a.high, b.high));
}

static struct bz_range range_sum(struct bz_range a, struct bz_range b)
{
	bool no_low = a.low == INT64_MIN || b.low == INT64_MIN;
	bool no_high = a.high == INT64_MAX || b.high == INT64_MAX;

	return (struct bz_range){ no_low ? INT64_MIN : saturate((wide)a.low + b.low),
				  no_high ? INT64_MAX : saturate((wide)a.high + b.high) };
}

struct bz_range bz_expr_range(const struct bz_expr *e)
{
	struct bz_range total = { 0, 0 };

	for (const struct bz_term *term = e->terms; term < e->terms + e->term_count; term++) {
		struct bz_range product = { term->coefficient, term->coefficient };

		for (int64_t i = 0; i < term->degree; i++)
			product = range_product(product, term->factors[i]->range);
		total = range_sum(total, product);
	}
	return total;
}

static int64_t bound_quotient(int64_t a, int64_t b)
{
	return unbounded(a) ? a : bz_floor_div(a, b);
}

struct bz_range bz_atom_range(const struct bz_atom *atom)
{
	struct bz_range a = bz_expr_range(atom->left), b = bz_expr_range(atom->right);

	if (atom->kind == BZ_ATOM_MIN)
		return (struct bz_range){ BZ_MIN(a.low, b.low), BZ_MIN(a.high, b.high) };
	if (atom->kind == BZ_ATOM_MAX)
		return (struct bz_range){ BZ_MAX(a.low, b.low), BZ_MAX(a.high, b.high) };
	if (atom->kind == BZ_ATOM_BROADCAST)
		return hull(a.low, a.high, b.low, b.high);
	if (atom->kind == BZ_ATOM_ROUND_BITS)
		return (struct bz_range){ bz_round_bits(a.low, b.low),
					  bz_round_bits(a.high, b.low) };
	if (b.low > 0)
		return hull(bound_quotient(a.low, b.low), bound_quotient(a.low, b.high),
			    bound_quotient(a.high, b.low), bound_quotient(a.high, b.high));
	if (b.low == 0)
		return hull(a.low, a.high, 0, 0);
	return (struct bz_range){ INT64_MIN, INT64_MAX };
}

/* Returns whether proofs can scale and subtract @e without overflowing. */
static bool is_modest(const struct bz_expr *e)
{
	for (size_t i = 0; i < e->term_count; i++)
		if (e->terms[i].coefficient > INT32_MAX || e->terms[i].coefficient < -INT32_MAX)
			return false;
	return true;
}

static bool proves_non_negative(const struct bz_expr *e, int depth);

/* Tries to prove @e non-negative by replacing @term, a multiple of a compound atom. */
static bool proves_by_cases(const struct bz_expr *e, const struct bz_term *term, int depth)
{
	const struct bz_expr *rest = bz_expr_sub(e, bz_expr_of_term(e->pool, term));
	const struct bz_atom *atom = term->factors[0];
	int64_t factor = term->coefficient, divisor;
	bool either_suffices, left_holds;

	if (atom->kind == BZ_ATOM_ROUND_BITS || !is_modest(atom->left) || !is_modest(atom->right))
		return false;
	if (atom->kind == BZ_ATOM_FLOOR_DIV) {
		/* x - (k - 1) <= k * floor(x / k) <= x, and k * e > -k is enough. */
		if (!bz_expr_constant(atom->right, &divisor) || divisor <= 0)
			return false;
		e = bz_expr_scale(bz_expr_offset(atom->left, factor > 0 ? 1 - divisor : 0), factor);
		e = bz_expr_add(e, bz_expr_offset(bz_expr_scale(rest, divisor), divisor - 1));
		return proves_non_negative(e, depth);
	}
	either_suffices = atom->kind == (factor > 0 ? BZ_ATOM_MAX : BZ_ATOM_MIN);
	left_holds =
		proves_non_negative(bz_expr_add(rest, bz_expr_scale(atom->left, factor)), depth);
	if (left_holds == either_suffices)
		return left_holds;
	return proves_non_negative(bz_expr_add(rest, bz_expr_scale(atom->right, factor)), depth);
}

static bool proves_non_negative(const struct bz_expr *e, int depth)
{
	struct bz_range range = bz_expr_range(e);

	if (range.low >= 0)
		return true;
	if (range.high < 0 || !depth || !is_modest(e))
		return false;
	/* The newest atom comes first, and may hold the older ones. */
	for (const struct bz_term *term = e->terms; term < e->terms + e->term_count; term++)
		if (term->degree == 1 && term->factors[0]->kind != BZ_ATOM_SYMBOL)
			return proves_by_cases(e, term, depth - 1);
	return false;
}

bool bz_expr_proves_le(const struct bz_expr *a, const struct bz_expr *b)
{
	int64_t x, y;

	if (a == b)
		return true;
	if (bz_expr_constant(a, &x) && bz_expr_constant(b, &y))
		return x <= y;
	if (bz_expr_range(a).high <= bz_expr_range(b).low)
		return true;
	return is_modest(a) && is_modest(b) && proves_non_negative(bz_expr_sub(b, a), PROOF_DEPTH);
}

/* Returns whether a common factor of its terms keeps @e from being 1. */
static bool has_common_factor(const struct bz_expr *e)
{
	int64_t divisor = 0;

	for (size_t i = 0; i < e->term_count; i++) {
		for (int64_t rest = e->terms[i].coefficient; rest;) {
			int64_t next = divisor % rest;

			divisor = rest;
			rest = next;
		}
	}
	return divisor != 1 && divisor != -1;
}

/* As bz_expr_proves_le(), but a minimum on the right is split first, whatever the atoms' order. */
static bool proves_le_each(const struct bz_expr *a, const struct bz_expr *b)
{
	const struct bz_atom *atom = bz_expr_atom(b);

	if (atom && atom->kind == BZ_ATOM_MIN)
		return proves_le_each(a, atom->left) && proves_le_each(a, atom->right);
	return bz_expr_proves_le(a, b);
}

bool bz_expr_may_broadcast(const struct bz_expr *a, const struct bz_expr *b)
{
	const struct bz_expr *one = bz_expr_int(a->pool, 1), *two = bz_expr_int(a->pool, 2);
	const struct bz_atom *atom = bz_expr_atom(a), *other = bz_expr_atom(b);
	struct bz_range range = bz_expr_range(a);

	if (a == b || range.low > 1 || range.high < 1 || (is_modest(a) && has_common_factor(a)))
		return false;
	if (other && other->kind == BZ_ATOM_BROADCAST)
		return bz_expr_may_broadcast(a, other->left) ||
		       bz_expr_may_broadcast(a, other->right);
	if (atom && atom->kind == BZ_ATOM_BROADCAST)
		return bz_expr_may_broadcast(atom->left, b) &&
		       bz_expr_may_broadcast(atom->right, b);
	/* For a = 1, the first proof says that b <= 1, and the second that b >= 1. */
	return !proves_le_each(bz_expr_min(b, two), a) || !proves_le_each(bz_expr_min(a, one), b);
}

static double estimate_atom(const struct bz_atom *atom)
{
	double left, right;

	/* Deeply nested atoms share their parts, and walking them all could take very long. */
	if (atom->kind == BZ_ATOM_SYMBOL || atom->depth > PROOF_DEPTH)
		return (double)BZ_MAX(BZ_MIN(TYPICAL_SIZE, atom->range.high), atom->range.low);
	left = bz_expr_estimate(atom->left);
	right = bz_expr_estimate(atom->right);
	if (atom->kind == BZ_ATOM_ROUND_BITS)
		return left;
	if (atom->kind == BZ_ATOM_FLOOR_DIV)
		return right != 0 ? left / right : 0;
	return atom->kind == BZ_ATOM_MIN ? BZ_MIN(left, right) : BZ_MAX(left, right);
}

double bz_expr_estimate(const struct bz_expr *e)
{
	double total = 0;

	for (const struct bz_term *term = e->terms; term < e->terms + e->term_count; term++) {
		double product = (double)term->coefficient;

		for (int64_t i = 0; i < term->degree; i++)
			product *= estimate_atom(term->factors[i]);
		total += product;
	}
	return total;
}
