/* SPDX-License-Identifier: MIT */
/*
 * Turns formulas into kernel IR inside a nest of loops. A schedule opens the loops in the order
 * that it likes; the nest computes each formula once its axes are bound, as a vector if one of
 * them is the vector axis.
 */
#ifndef BZ_CODEGEN_NEST_NEST_H
#define BZ_CODEGEN_NEST_NEST_H

#include "compiler/codegen/formula.h"
#include "compiler/codegen/nest/memory.h"
#include "compiler/target/target.h"

/* A matmul adds at most this many products in one chain, which bounds its rounding error. */
#define BZ_K_BLOCK 384

/* What is known inside the loops that are open. Save it by assignment to leave them again. */
struct bz_scope {
	bz_axes bound;
	bz_kir_ref *values;	      /* by formula */
	const struct bz_axis *vector; /* the bound axis that has lanes, or NULL */
	bz_kir_ref mask;	      /* its lanes in use, or NULL for all */
	size_t pass;		      /* over a row: see bz_pass_number() */
};

/* A formula that one pass over a row leaves in scratch memory for the later ones. */
struct bz_kept {
	size_t pass; /* zero if it is not kept */
	const struct bz_expr *offset;
	const struct bz_axis *along;
};

/* Memory of which only a part exists at a time, in scratch memory: element i is at i + @shift. */
struct bz_held {
	const struct bz_value *memory; /* or NULL */
	bz_kir_ref shift;
};

struct bz_nest {
	struct bz_kir *kir;
	const struct bz_target *target;
	const struct bz_body *body;
	int lanes[BZ_MAX_AXES]; /* by axis; at most one axis has several on a path of loops */
	bz_kir_ref counters[BZ_MAX_AXES];
	bz_kir_ref ends[BZ_MAX_AXES]; /* by axis: where a walk may stop early, or NULL */
	struct bz_kept *kept;	      /* by formula */
	struct bz_held held_operand, held_result;
	bz_kir_ref streams; /* for its stores: see bz_place */
	struct bz_scope scope;
};

typedef void bz_nest_fn(struct bz_nest *nest, void *context);

/* A row's passes run in the order of their reductions. The pass that stores, for NULL, is last. */
static inline size_t bz_pass_number(const struct bz_formula *reduction)
{
	return reduction ? reduction->id + 1 : SIZE_MAX;
}

void bz_nest_init(struct bz_nest *nest, const struct bz_body *body, const struct bz_target *target);

/* The same, to go on with the kernel @k unless that is NULL. */
void bz_nest_init_in(struct bz_nest *nest, const struct bz_body *body,
		     const struct bz_target *target, struct bz_kir *k);

/* Where a walk along all of @axis ends. */
static inline bz_kir_ref bz_nest_end(const struct bz_nest *nest, const struct bz_axis *axis)
{
	return nest->ends[axis->number] ?: bz_kir_size(nest->kir, axis->extent);
}

/* Gives @axis, which may be NULL, the value @counter. Returns the scope to go back to. */
struct bz_scope bz_nest_bind(struct bz_nest *nest, const struct bz_axis *axis, bz_kir_ref counter);

/* The same, and it masks off any lanes that are beyond the axis. */
struct bz_scope bz_nest_bind_masked(struct bz_nest *nest, const struct bz_axis *axis,
				    bz_kir_ref counter);

/*
 * A loop over [@start, @end) of @axis. With lanes, @emit is called for whole vectors and again for
 * partial ones; @start is then a multiple of the lanes, and so is @end unless it is the axis's.
 */
void bz_nest_along(struct bz_nest *nest, const struct bz_axis *axis, bz_kir_ref start,
		   bz_kir_ref end, bz_nest_fn *emit, void *context);

/* Computes all that is needed for the formulas marked in @wanted and has its axes bound. */
void bz_nest_hoist(struct bz_nest *nest, const bool *wanted);

/* @formula's axes must be bound. */
bz_kir_ref bz_nest_value(struct bz_nest *nest, const struct bz_formula *formula);

/* For the stores alone: hoists; and with the outer loop's axes bound, does all that is left. */
void bz_nest_hoist_stores(struct bz_nest *nest);
void bz_nest_store_all(struct bz_nest *nest, void *unused);

/* These are for a schedule that walks the rows itself. */
bz_kir_ref bz_nest_combine(struct bz_nest *nest, enum bz_op op, bz_kir_ref a, bz_kir_ref b);
void bz_nest_store(struct bz_nest *nest, const struct bz_loop *loop);

/* The lanes of @x, folded into one with @op. */
bz_kir_ref bz_nest_fold_lanes(struct bz_nest *nest, enum bz_op op, bz_kir_ref x);

/* Masks off the lanes from @end on. The vector axis has just been bound to @counter. */
void bz_nest_mask_lanes(struct bz_nest *nest, bz_kir_ref counter, bz_kir_ref end);

/* The elements that the lanes reach through @index. */
struct bz_place bz_nest_place(struct bz_nest *nest, int64_t buffer, const struct bz_expr *index);

/* Moves @place to where @memory is. */
struct bz_place bz_nest_locate(struct bz_nest *nest, struct bz_place place, struct bz_value *memory,
			       bool written);

/* Prefetches @count consecutive elements of @memory, from @index on. */
void bz_nest_prefetch(struct bz_nest *nest, struct bz_value *memory, bool written,
		      const struct bz_expr *index, int64_t count);

/* The lanes in which @place's offset is zero or more. */
bz_kir_ref bz_lanes_not_negative(struct bz_kir *k, const struct bz_place *place);

/* For nest.c: one formula other than a reduction, from its operands' values. */
bz_kir_ref bz_nest_evaluate(struct bz_nest *nest, const struct bz_formula *formula);

#endif
