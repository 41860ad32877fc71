/* SPDX-License-Identifier: MIT */
/*
 * Symbolic integers, for sizes and for indices.
 *
 * An expression is a polynomial over atoms: symbols, and the divisions, minima and maxima that did
 * not simplify. Expressions are canonical and interned, so equal pointers mean equal values.
 * Different pointers mean only that equality is not known. Overflow raises.
 */
#ifndef BZ_SHAPE_EXPR_H
#define BZ_SHAPE_EXPR_H

#include "base/map.h"
#include "base/text.h"

/* Interns expressions. Start with `{ .arena = … }`. */
struct bz_exprs {
	struct bz_arena *arena;
	struct bz_map atoms, products, sums;
	size_t atom_count;
};

/* A range is inclusive. INT64_MIN and INT64_MAX stand for no bound. */
struct bz_range {
	int64_t low, high;
};

enum bz_atom_kind {
	BZ_ATOM_SYMBOL,
	BZ_ATOM_FLOOR_DIV, /* as bz_floor_div(): zero for a zero divisor */
	BZ_ATOM_MIN,
	BZ_ATOM_MAX,
	BZ_ATOM_ROUND_BITS, /* as bz_round_bits() */
	BZ_ATOM_BROADCAST,  /* as bz_expr_broadcast() */
	BZ_ATOM_KIND_COUNT
};

struct bz_atom {
	enum bz_atom_kind kind;
	size_t id; /* Atoms are numbered from zero, in order of creation. */
	struct bz_range range;
	int depth, nested; /* They measure the atoms within this one, and are bounded. */
	const struct bz_expr *left, *right; /* Every kind but a symbol has these. */
	const char *name;		    /* Only a symbol has a name. */
	/* This is NULL for a symbolic dimension. Other symbols keep their creator's data here. */
	void *meaning;
};

#define BZ_MAX_DEGREE 16

struct bz_term {
	int64_t coefficient;
	int64_t degree;
	struct bz_atom *const *factors; /* The newest is first, and a power repeats its factor. */
};

struct bz_expr {
	struct bz_exprs *pool;
	size_t term_count; /* Zero has no terms. */
	struct bz_term terms[];
};

const struct bz_expr *bz_expr_int(struct bz_exprs *pool, int64_t value);

/* Returns a new symbol, whatever its name. */
const struct bz_expr *bz_expr_symbol(struct bz_exprs *pool, const char *name, struct bz_range range,
				     void *meaning);
const struct bz_expr *bz_expr_of_atom(struct bz_exprs *pool, struct bz_atom *atom);
const struct bz_expr *bz_expr_of_term(struct bz_exprs *pool, const struct bz_term *term);

const struct bz_expr *bz_expr_add(const struct bz_expr *a, const struct bz_expr *b);
const struct bz_expr *bz_expr_sub(const struct bz_expr *a, const struct bz_expr *b);
const struct bz_expr *bz_expr_mul(const struct bz_expr *a, const struct bz_expr *b);
const struct bz_expr *bz_expr_offset(const struct bz_expr *a, int64_t addend);
const struct bz_expr *bz_expr_scale(const struct bz_expr *a, int64_t factor);
const struct bz_expr *bz_expr_min(const struct bz_expr *a, const struct bz_expr *b);
const struct bz_expr *bz_expr_max(const struct bz_expr *a, const struct bz_expr *b);

/* Common factors cancel, as if they were not zero: (n * m) / n is m. */
const struct bz_expr *bz_expr_floor_div(const struct bz_expr *a, const struct bz_expr *b);

/*
 * Returns the size that @a and @b broadcast to: the one that is not 1. If they differ and neither
 * is 1, the result is either of them, so the caller must guard against that.
 */
const struct bz_expr *bz_expr_broadcast(const struct bz_expr *a, const struct bz_expr *b);

/* Returns false if @a being 1 proves that @b is 1 too, so that @a never broadcasts to @b. */
bool bz_expr_may_broadcast(const struct bz_expr *a, const struct bz_expr *b);

/* Raises unless @bits is a constant. */
const struct bz_expr *bz_expr_round_bits(const struct bz_expr *a, const struct bz_expr *bits);

/* What each kind of atom but a symbol is called in text, how it is made, and what it computes. */
extern const struct bz_size_function {
	const char *name;
	const struct bz_expr *(*build)(const struct bz_expr *a, const struct bz_expr *b);
	int64_t (*evaluate)(int64_t a, int64_t b);
} bz_size_functions[BZ_ATOM_KIND_COUNT];

/* Divides and rounds up. @b must be positive. */
const struct bz_expr *bz_expr_ceil_div(const struct bz_expr *a, const struct bz_expr *b);

/* Polynomial division: returns q, with @a = q * @b + *@remainder. */
const struct bz_expr *bz_expr_divide(const struct bz_expr *a, const struct bz_expr *b,
				     const struct bz_expr **remainder);

/* Returns whether @e is a constant; if so it is stored in @value. */
bool bz_expr_constant(const struct bz_expr *e, int64_t *value);
bool bz_expr_is(const struct bz_expr *e, int64_t value);

/* Returns the atom that @e consists of, or NULL if it is anything more. */
struct bz_atom *bz_expr_atom(const struct bz_expr *e);

static inline bool bz_expr_is_symbol(const struct bz_expr *e)
{
	const struct bz_atom *atom = bz_expr_atom(e);

	return atom && atom->kind == BZ_ATOM_SYMBOL;
}

/* Returns whether every symbol in @e was made before atom number @limit. */
bool bz_expr_predates(const struct bz_expr *e, size_t limit);

struct bz_range bz_expr_range(const struct bz_expr *e);

/* Returns the range of an atom that is no symbol, from the ranges of its operands. */
struct bz_range bz_atom_range(const struct bz_atom *atom);

/* Returns whether @a <= @b is certain. False also means unknown. */
bool bz_expr_proves_le(const struct bz_expr *a, const struct bz_expr *b);

/*
 * Returns a typical value for cost models. A symbolic dimension counts as 64, or its nearest bound.
 */
double bz_expr_estimate(const struct bz_expr *e);

/* Prints @e, as in "2*n*m + min(n, 512) + floor_div(n, 2) - 1". */
void bz_expr_print(struct bz_text *text, const struct bz_expr *e);
const char *bz_expr_string(const struct bz_expr *e);

/* Returns |@a - @b|. */
static inline const struct bz_expr *bz_expr_distance(const struct bz_expr *a,
						     const struct bz_expr *b)
{
	return bz_expr_max(bz_expr_sub(a, b), bz_expr_sub(b, a));
}

/* Returns @then where @condition is one, and @otherwise where it is zero. */
static inline const struct bz_expr *bz_expr_choose(const struct bz_expr *condition,
						   const struct bz_expr *then,
						   const struct bz_expr *otherwise)
{
	return bz_expr_add(otherwise, bz_expr_mul(condition, bz_expr_sub(then, otherwise)));
}

#endif
