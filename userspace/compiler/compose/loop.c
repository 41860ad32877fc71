// SPDX-License-Identifier: MIT
#include "compiler/compose/loop.h"

#include "compiler/ir/control.h"

static struct bz_value *truth(struct bz_builder *b)
{
	return bz_compose_splat(b, BRAZE_BOOL, &(struct bz_shape){ 0 },
				(union bz_scalar){ .natural = true });
}

struct bz_loop_draft bz_loop_begin(struct bz_builder *b, const struct bz_expr *trips,
				   struct bz_value *const *first, size_t count)
{
	struct bz_graph *graph = b->graph;
	struct bz_loop_draft loop = {
		.body = bz_builder_inside(b),
		.carried = bz_new_array(graph->arena, struct bz_value *, count),
		.outside = b,
		.operands = bz_new_array(graph->arena, struct bz_value *,
					 BZ_LOOP_FIRST_CARRIED + count),
		.count = count,
	};

	loop.operands[BZ_LOOP_LIMIT] = bz_compose_size(b, trips);
	loop.operands[BZ_LOOP_CONDITION] = truth(b);
	loop.trip = bz_block_add_parameter(graph, loop.body.block, BRAZE_INT64,
					   &(struct bz_shape){ 0 });
	for (size_t i = 0; i < count; i++) {
		loop.operands[BZ_LOOP_FIRST_CARRIED + i] = first[i];
		loop.carried[i] = bz_block_add_parameter(graph, loop.body.block, first[i]->dtype,
							 &first[i]->shape);
	}
	return loop;
}

struct bz_value *bz_loop_end(struct bz_loop_draft *loop, struct bz_value *const *rows,
			     size_t row_count)
{
	struct bz_builder *body = &loop->body;

	bz_block_add_result(body->graph, body->block, loop->again ?: truth(body));
	for (size_t i = 0; i < loop->count; i++)
		bz_block_add_result(
			body->graph, body->block,
			bz_compose_reshape(body, loop->carried[i],
					   &loop->operands[BZ_LOOP_FIRST_CARRIED + i]->shape));
	for (size_t i = 0; i < row_count; i++)
		bz_block_add_result(body->graph, body->block, rows[i]);
	return bz_build_loop(loop->outside, loop->operands, BZ_LOOP_FIRST_CARRIED + loop->count,
			     body->block)
		->results;
}
