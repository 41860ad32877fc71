/* SPDX-License-Identifier: MIT */
/*
 * A group's iteration space: a tree of loops, each over some axes.
 *
 * An index is an expression that is linear in the axes' symbols. It never holds a division: where
 * a reshape would need one, an axis is split in two instead. Splitting and merging leave a
 * forwarding expression on the old axis, so an index made earlier needs bz_index_update() first.
 */
#ifndef BZ_FUSION_SPACE_H
#define BZ_FUSION_SPACE_H

#include "base/error.h"
#include "compiler/ir/graph.h"

/* A set of axes, one bit each. */
typedef uint64_t bz_axes;

#define BZ_MAX_AXES 64

struct bz_axis {
	const struct bz_expr *symbol, *extent;
	const struct bz_expr *replacement; /* once split or merged */
	int number;			   /* its bit */
	bool whole;			   /* may be neither split nor merged */
	bool stacked; /* has few positions, each a part of a `concat`: it is best unrolled */

	/* A gather's position is an axis that no loop drives: its value comes from data. */
	const struct bz_read *source;
	bz_axes varies_with; /* for estimates: later splits do not show in it */
};

struct bz_loop {
	struct bz_loop *parent;
	BZ_VEC(struct bz_loop *) children;
	BZ_VEC(struct bz_axis *) axes; /* outermost first */
};

/* In the strides of memory offsets, the atom @from may be replaced by @to. */
struct bz_substitution {
	const struct bz_expr *from, *to;
};

struct bz_space {
	struct bz_exprs *exprs;
	struct bz_loop outer; /* its iterations are independent */
	int axis_count;
	BZ_VEC(struct bz_substitution) substitutions; /* See codegen/cpu/dense_form.h. */
};

/* The axes in an index, with their strides, and what is left. */
struct bz_linear {
	const struct bz_expr *base;
	size_t count;
	struct bz_stride {
		struct bz_axis *axis;
		const struct bz_expr *step;
	} strides[2 * BZ_MAX_AXES];
};

static inline bz_axes bz_axis_bit(const struct bz_axis *axis)
{
	bz_assert(axis->number >= 0 && axis->number < BZ_MAX_AXES);
	return (bz_axes)1 << axis->number;
}

static inline bool bz_axis_is_fixed(const struct bz_axis *axis)
{
	return bz_expr_constant(axis->extent, &(int64_t){ 0 });
}

struct bz_loop *bz_loop_new(struct bz_space *space, struct bz_loop *parent);

/* Adds an innermost axis to @loop. The caller sees to it that the space has room. */
struct bz_axis *bz_loop_add_axis(struct bz_space *space, struct bz_loop *loop,
				 const struct bz_expr *extent);
struct bz_axis *bz_position_new(struct bz_space *space, const struct bz_expr *extent,
				const struct bz_read *source, bz_axes varies_with);

/* Of @loop alone, and of it and the loops around it. */
bz_axes bz_loop_axes(const struct bz_loop *loop);
bz_axes bz_loop_scope(const struct bz_loop *loop);

/* The iterations of @loop alone. */
const struct bz_expr *bz_loop_trips(const struct bz_space *space, const struct bz_loop *loop);

/* The innermost loop that has one of @axes, or the outer loop. */
struct bz_loop *bz_space_home(struct bz_space *space, bz_axes axes);

/* Estimates how often something that depends on @axes is computed, hoisted as far as it goes. */
double bz_space_repeats(struct bz_space *space, bz_axes axes);

/* Moves the outer loop's axes that are not in @kept to a new inner loop. */
void bz_space_sink(struct bz_space *space, bz_axes kept);

/* Replaces @axis with two, the inner of extent @inner, if that divides it and is allowed. */
void bz_space_split(struct bz_space *space, struct bz_axis *axis, const struct bz_expr *inner);

/* Merges neighbouring axes that all of @indices walk as one. */
void bz_space_coalesce(struct bz_space *space, const struct bz_expr *const *indices, size_t count);

const struct bz_expr *bz_index_update(const struct bz_expr *index);

/* These update @index themselves. */
void bz_index_linear(const struct bz_expr *index, struct bz_linear *linear);
const struct bz_expr *bz_index_stride(const struct bz_expr *index, const struct bz_axis *axis);

/* The least and greatest value of @index. False if the sign of a stride is not known. */
bool bz_index_bounds(const struct bz_expr *index, const struct bz_expr **low,
		     const struct bz_expr **high);

/* Whether 0 <= @index < @size in every iteration, for certain. */
bool bz_index_below(const struct bz_expr *index, const struct bz_expr *size);

#endif
