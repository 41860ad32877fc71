/* SPDX-License-Identifier: MIT */
/*
 * Makes nodes. Each call checks its operands against ops.h and raises BRAZE_ERROR_MODEL if they do
 * not fit; what depends on symbolic sizes becomes a guard. Nothing is simplified here.
 */
#ifndef BZ_IR_BUILDER_H
#define BZ_IR_BUILDER_H

#include "compiler/ir/graph.h"

struct bz_builder {
	struct bz_graph *graph;
	struct bz_block *block;
	struct bz_node *before; /* If this is NULL, nodes are appended to the block. */
	const char *origin;	/* New nodes and guards get this origin. */
};

struct bz_builder bz_builder_at_end(struct bz_graph *graph);

/* Inserts before @node, with its origin. */
struct bz_builder bz_builder_before(struct bz_graph *graph, struct bz_node *node);

struct bz_type {
	enum braze_dtype dtype;
	struct bz_shape shape;
};

/* It describes any node in full. The builders below fill one in from their arguments. */
struct bz_blueprint {
	enum bz_op op;
	const struct bz_attributes *attributes; /* This may be NULL. */
	struct bz_value *const *operands;
	size_t operand_count;
	struct bz_block *const *blocks;
	size_t block_count;
	const struct bz_type *results;
	size_t result_count;
};

struct bz_node *bz_build_node(struct bz_builder *b, const struct bz_blueprint *plan);

/* Builds a node with one result and no blocks, and returns that result. */
struct bz_value *bz_build(struct bz_builder *b, enum bz_op op, struct bz_value *const *operands,
			  size_t operand_count, const struct bz_attributes *attributes,
			  enum braze_dtype dtype, const struct bz_shape *shape);

/* @data and @sizes are not copied: they must last as long as the graph. */
struct bz_value *bz_build_constant(struct bz_builder *b, enum braze_dtype dtype,
				   const struct bz_shape *shape, const void *data);
struct bz_value *bz_build_sizes(struct bz_builder *b, const struct bz_shape *shape,
				const struct bz_expr *const *sizes);
struct bz_value *bz_build_iota(struct bz_builder *b, const struct bz_shape *shape, int axis);

struct bz_value *bz_build_cast(struct bz_builder *b, struct bz_value *x, enum braze_dtype dtype);
struct bz_value *bz_build_bitcast(struct bz_builder *b, struct bz_value *x, enum braze_dtype dtype);
struct bz_value *bz_build_unary(struct bz_builder *b, enum bz_op op, struct bz_value *x);
struct bz_value *bz_build_binary(struct bz_builder *b, enum bz_op op, struct bz_value *x,
				 struct bz_value *y);
struct bz_value *bz_build_select(struct bz_builder *b, struct bz_value *condition,
				 struct bz_value *x, struct bz_value *y);

struct bz_value *bz_build_broadcast(struct bz_builder *b, struct bz_value *x,
				    const struct bz_shape *shape, const int *axes);
struct bz_value *bz_build_reshape(struct bz_builder *b, struct bz_value *x,
				  const struct bz_shape *shape);
struct bz_value *bz_build_transpose(struct bz_builder *b, struct bz_value *x, const int *axes);
struct bz_value *bz_build_slice(struct bz_builder *b, struct bz_value *x,
				const struct bz_shape *shape, const struct bz_expr *const *starts,
				const int64_t *steps);
struct bz_value *bz_build_window(struct bz_builder *b, struct bz_value *x,
				 const struct bz_shape *shape, const int *axes,
				 const int64_t *steps);
struct bz_value *bz_build_pad(struct bz_builder *b, struct bz_value *x, struct bz_value *fill,
			      const struct bz_shape *shape, const struct bz_expr *const *starts);
struct bz_value *bz_build_concat(struct bz_builder *b, struct bz_value *const *parts, size_t count,
				 int axis);

/* @operands are the data, then at least one index. */
struct bz_value *bz_build_gather(struct bz_builder *b, struct bz_value *const *operands,
				 size_t count, const int *axes);

/* @operands are the data, the updates, then at least one index. */
struct bz_value *bz_build_scatter(struct bz_builder *b, enum bz_op combiner,
				  struct bz_value *const *operands, size_t count, const int *axes);

struct bz_value *bz_build_scan(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
			       int axis);
struct bz_value *bz_build_argsort(struct bz_builder *b, struct bz_value *x, int axis);
struct bz_value *bz_build_reduce(struct bz_builder *b, enum bz_op combiner, struct bz_value *x,
				 uint32_t reduced);
struct bz_value *bz_build_contract(struct bz_builder *b, struct bz_value *x, struct bz_value *y);
struct bz_value *bz_build_byte_product(struct bz_builder *b, struct bz_value *x,
				       struct bz_value *y);
struct bz_value *bz_build_profile(struct bz_builder *b, struct bz_value *x);
struct bz_value *bz_build_write(struct bz_builder *b, struct bz_value *target,
				struct bz_value *source);

#endif
