/* SPDX-License-Identifier: MIT */
/* Copies nodes, within a graph or into another one. Start with `{ .builder = … }`. */
#ifndef BZ_IR_CLONE_H
#define BZ_IR_CLONE_H

#include "compiler/ir/builder.h"

struct bz_cloner {
	struct bz_builder builder;
	bool crosses_graphs;
	struct bz_map values, sizes;
	BZ_VEC(const struct bz_atom *)
	imported; /* These symbols were declared again in the new graph. */
};

/* From now on, @copy stands for @value, and @size for @symbol. */
void bz_clone_as(struct bz_cloner *c, const struct bz_value *value, struct bz_value *copy);
void bz_clone_symbol_as(struct bz_cloner *c, const struct bz_atom *symbol,
			const struct bz_expr *size);

/* Returns the copy of @value, or NULL. */
struct bz_value *bz_copy_of(const struct bz_cloner *c, const struct bz_value *value);

/* Returns the copy of @value, or @value itself if it has none. */
struct bz_value *bz_clone_value(const struct bz_cloner *c, struct bz_value *value);

struct bz_shape bz_clone_shape(struct bz_cloner *c, const struct bz_shape *shape);
void bz_clone_guard(struct bz_cloner *c, const struct bz_guard *guard);

/* A copy in another graph keeps only its control dependences on nodes that were copied too. */
struct bz_node *bz_clone_node(struct bz_cloner *c, const struct bz_node *node);

/* Copies the guards and nodes of @block. */
void bz_clone_contents(struct bz_cloner *c, const struct bz_block *block);

/* Copies all of @block, parameters and results included, into a block that has none yet. */
void bz_clone_block(struct bz_cloner *c, const struct bz_block *block);

/* Starts on a new graph that is to be like @graph, but for the symbols that are then replaced. */
struct bz_cloner bz_clone_graph_begin(const struct bz_graph *graph);
struct bz_graph *bz_clone_graph_end(struct bz_cloner *c, const struct bz_graph *graph);

#endif
