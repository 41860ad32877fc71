/* SPDX-License-Identifier: MIT */
/* Which element of a value each iteration of a group reads. Index maps compose here, and only here.
 */
#ifndef BZ_FUSION_ACCESS_H
#define BZ_FUSION_ACCESS_H

#include "compiler/fusion/space.h"

/* Holds where @slack >= 0 and @outer holds. NULL always holds. */
struct bz_condition {
	const struct bz_expr *slack;
	bool likely; /* fails only at the borders, as a pad's does */
	const struct bz_condition *outer;
};

/*
 * The indices are into @shape. After a reshape that is not the value's own shape, only one with
 * the same elements: memory can be read through it as it is.
 */
struct bz_access {
	const struct bz_shape *shape;
	const struct bz_expr *index[BRAZE_MAX_RANK];
	const struct bz_condition *condition; /* where it fails, the indices are out of range */
	bool overlaps; /* through a window: several iterations may reach one element */
};

/* Gives @loop an axis for each dimension of @shape that is not 1, and returns the walk over it. */
struct bz_access bz_access_walk(struct bz_space *space, struct bz_loop *loop,
				const struct bz_shape *shape);

/* Restates @access in @shape, splitting axes as needed. False if that would take a division. */
bool bz_access_reshape(struct bz_space *space, struct bz_access *access,
		       const struct bz_shape *shape);

/*
 * Where @node, read at @access, reads its operand. @free supplies the indices that @access does
 * not determine: a gather's positions, the reduced axes, or a contraction's inner axis. False if
 * the operand is certainly not read there.
 */
bool bz_access_operand(struct bz_space *space, const struct bz_node *node, size_t operand,
		       const struct bz_access *access, const struct bz_expr *const *free,
		       struct bz_access *result);

/* The row-major position of the element. */
const struct bz_expr *bz_access_offset(struct bz_space *space, const struct bz_access *access);

bool bz_access_equal(struct bz_space *space, const struct bz_access *a, const struct bz_access *b);

#endif
