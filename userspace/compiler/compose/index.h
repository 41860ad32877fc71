/* SPDX-License-Identifier: MIT */
/* Reading, writing and ordering elements by position. Indices may have any integer type. */
#ifndef BZ_COMPOSE_INDEX_H
#define BZ_COMPOSE_INDEX_H

#include "compiler/compose/compose.h"

/* Returns @indices as int64. Raises unless they are integers. */
struct bz_value *bz_compose_indices(struct bz_builder *b, struct bz_value *indices);

/*
 * As bz_compose_indices(), for indices that cannot count from the end. A negative one fails the
 * run.
 */
struct bz_value *bz_compose_forward_indices(struct bz_builder *b, struct bz_value *indices);

/* Returns @x, but fails the run where @holds is false. The error quotes @rule after "whose". */
struct bz_value *bz_compose_checked(struct bz_builder *b, struct bz_value *x,
				    struct bz_value *holds, const char *rule);

/* Returns @lengths as int64. One that is negative or greater than @longest fails the run. */
struct bz_value *bz_compose_lengths(struct bz_builder *b, struct bz_value *lengths,
				    const struct bz_expr *longest);

/* Returns each element's row-major position, as int64. */
struct bz_value *bz_compose_positions(struct bz_builder *b, const struct bz_shape *shape);

/* As torch.gather() and torch.scatter_reduce(). @combiner is that of `scatter`. */
struct bz_value *bz_compose_take_along(struct bz_builder *b, struct bz_value *data,
				       struct bz_value *indices, int axis);
struct bz_value *bz_compose_put_along(struct bz_builder *b, enum bz_op combiner,
				      struct bz_value *data, struct bz_value *indices,
				      struct bz_value *updates, int axis);

/* The last axis of @tuples indexes the axes of @data that follow the @batch which the two share. */
struct bz_value *bz_compose_take_tuples(struct bz_builder *b, struct bz_value *data,
					struct bz_value *tuples, int64_t batch);
struct bz_value *bz_compose_put_tuples(struct bz_builder *b, enum bz_op combiner,
				       struct bz_value *data, struct bz_value *tuples,
				       struct bz_value *updates);

/*
 * This is argmin or argmax on @axis. It gives the first extreme, or the @last. A NaN counts as one.
 */
struct bz_value *bz_compose_find_extreme(struct bz_builder *b, enum bz_op combiner,
					 struct bz_value *x, int axis, bool last);

/*
 * This is a stable argsort of any element type. NaN is the greatest, and the two zeros are equal.
 */
struct bz_value *bz_compose_argsort(struct bz_builder *b, struct bz_value *x, int axis,
				    bool descending);

/* As `scan`. An @exclusive one leaves each element out of its own result. */
struct bz_value *bz_compose_cumulative(struct bz_builder *b, enum bz_op combiner,
				       struct bz_value *x, int axis, bool exclusive, bool reverse);

/*
 * Returns the row-major positions at which the bool @mask holds. Their number comes from the data.
 */
struct bz_value *bz_compose_where_true(struct bz_builder *b, struct bz_value *mask);

#endif
