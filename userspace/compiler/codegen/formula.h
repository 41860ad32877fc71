/* SPDX-License-Identifier: MIT */
/*
 * A group as arithmetic on single elements, which is what every target schedules.
 *
 * The index maps are gone: what remains of them is the offsets of loads and stores, linear in the
 * group's axes. A formula stands for one number per point of the axes that it depends on, and a
 * schedule computes it in the outermost loop where those are all known.
 */
#ifndef BZ_CODEGEN_FORMULA_H
#define BZ_CODEGEN_FORMULA_H

#include "compiler/fusion/group.h"
#include "compiler/ir/scalar.h"

enum bz_formula_kind {
	BZ_FORMULA_LITERAL,
	BZ_FORMULA_INDEX,     /* `index`, as an int64 */
	BZ_FORMULA_CONDITION, /* `index` + shift >= 0, and the guard */
	BZ_FORMULA_POSITION,  /* operand 0 made an index below `index`, or the run fails */
	BZ_FORMULA_CHECKED,   /* operand 0, once the position in operand 1 has been checked */
	BZ_FORMULA_CHECK,     /* operand 0; where the guard holds, it must pass the check `op` */
	BZ_FORMULA_LOAD,      /* element `index` + shift of `memory`; zero if the guard fails */
	BZ_FORMULA_APPLY,     /* the elementwise primitive `op` */
	BZ_FORMULA_MULADD,    /* a * b + c, rounded once or twice */
	BZ_FORMULA_REDUCE,    /* operand 0, folded over `loop` with `op` */
	BZ_FORMULA_MATMUL,    /* the group's contraction of the operands, over `loop` */
};

/* The operands of the kinds that have a shift or a guard. Either may be NULL. */
enum {
	BZ_SHIFT = 0, /* the part of an index that comes from data */
	BZ_GUARD = 1,
};

#define BZ_FORMULA_OPERANDS 4

struct bz_formula {
	enum bz_formula_kind kind;
	enum braze_dtype dtype;
	enum bz_op op;
	bool likely; /* a condition that, like all its guards, fails only at borders */
	struct bz_formula *operands[BZ_FORMULA_OPERANDS];
	union bz_scalar literal;
	const struct bz_expr *index;
	struct bz_value *memory;
	const struct bz_loop *loop;
	const char *origin; /* The node to blame if a position or a check fails. */

	/* These follow from the fields above. */
	size_t id; /* in the body's list */
	bz_axes axes;
	bool fixed; /* the same in every run */
};

struct bz_store {
	struct bz_value *memory;
	const struct bz_expr *index;
	struct bz_formula *value;
	const struct bz_loop *loop; /* whose iterations cover the memory */
};

struct bz_body {
	struct bz_group *group;
	const struct bz_body *feeder;	      /* of the group's */
	BZ_VEC(struct bz_formula *) formulas; /* distinct, and operands first */
	BZ_VEC(struct bz_store) stores;
	struct bz_formula *matmul;	      /* Only an output group has one. */
	struct bz_formula *row_max, *row_sum; /* These are NULL without a softmax. */

	/*
	 * A serial group has one store, whose value is its root's first operand. A scatter then
	 * makes these updates, each at its index plus the shift. That is NULL if the data is empty.
	 */
	struct bz_store update;
	struct bz_formula *update_shift;
};

/* Also merges the group's axes wherever its accesses allow. */
struct bz_body *bz_body_of(struct bz_group *group);

/* Sets of formulas, by id: an empty one; those stored in @loop, or for NULL anywhere; all in use.
 */
bool *bz_body_marks(const struct bz_body *body);
bool *bz_body_stored(const struct bz_body *body, const struct bz_loop *loop);
bool *bz_body_live(const struct bz_body *body);

void bz_formula_mark_operands(const struct bz_formula *formula, bool *marks);

/* Returns the matmul's longest axis that shares B, or NULL. Any other axes are batches. */
const struct bz_axis *bz_matmul_rows(const struct bz_body *body);

/* In simple operations; a load counts as one. */
int bz_formula_cost(const struct bz_formula *formula);

#endif
