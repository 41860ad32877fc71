/* SPDX-License-Identifier: MIT */
/*
 * Builds one stage while a graph is being partitioned. Views and sources belong to no stage: each
 * makes its own, so that weights stay constants and no broadcast reaches memory.
 */
#ifndef BZ_ASSEMBLE_STAGE_H
#define BZ_ASSEMBLE_STAGE_H

#include "compiler/ir/clone.h"

struct bz_stage_builder {
	struct bz_cloner cloner;
	BZ_VEC(struct bz_value *) inputs; /* in the whole graph */
	BZ_VEC(uint32_t) output_slots;
	bool on_cpu, in_loop;
};

/* Whether stages copy @node as they need it. */
bool bz_is_free(const struct bz_node *node);

struct bz_stage_builder *bz_stage_begin(const struct bz_graph *whole);

/* The stage's own @value: a copy that it has or makes, or else a new input. */
struct bz_value *bz_stage_value(struct bz_stage_builder *stage, struct bz_value *value);
void bz_stage_add(struct bz_stage_builder *stage, const struct bz_node *node);

/* Makes one of the stage's own values an output, for @slot. */
void bz_stage_export(struct bz_stage_builder *stage, struct bz_value *own, uint32_t slot);

/* Adds an input for each of the cloner's imported symbols, and readies the graph for fusion. */
struct bz_graph *bz_stage_finish(struct bz_stage_builder *stage);

#endif
