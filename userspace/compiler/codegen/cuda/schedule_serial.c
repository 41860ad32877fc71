// SPDX-License-Identifier: MIT
/* A thread does one part of a line. A sort takes a whole block for each line instead. */
#include "compiler/codegen/cuda/schedule.h"

#include "compiler/codegen/cuda/threads.h"
#include "compiler/codegen/nest/serial.h"

#define WARP 32

static void schedule_sort(struct bz_nest *nest, const struct bz_numbering *lines)
{
	int64_t pairs = bz_expr_range(bz_serial_length(nest->body)).high / 2;
	struct bz_kir *k = nest->kir;

	for (k->threads = WARP; k->threads < BZ_MIN(pairs, BZ_CUDA_BLOCK);)
		k->threads *= 2;
	k->tasks = bz_numbering_extent(k->exprs, lines);
	bz_nest_bind_number(nest, lines, bz_cuda_task(k));
	bz_serial_line(nest, NULL);
}

void bz_cuda_schedule_serial(struct bz_nest *nest)
{
	struct bz_numbering lines =
		bz_cuda_number_loop(nest, &nest->body->group->space.outer, NULL);
	const struct bz_expr *line_count = bz_numbering_extent(nest->kir->exprs, &lines);
	const struct bz_expr *count = bz_expr_mul(line_count, bz_serial_parts(nest->body));
	struct bz_kir *k = nest->kir;
	bz_kir_ref number, per_part;

	if (bz_serial_op(nest->body) == BZ_OP_ARGSORT) {
		schedule_sort(nest, &lines);
		return;
	}
	/* There are few threads in all, and small blocks spread them over more multiprocessors. */
	k->threads = 2 * WARP;
	number = bz_cuda_grid_thread(k, count);
	per_part = bz_kir_size(k, bz_expr_max(line_count, bz_expr_int(k->exprs, 1)));

	bz_kir_if(k, bz_kir_binary(k, BZ_OP_LT, number, bz_kir_size(k, count)));
	bz_nest_bind_number(nest, &lines, bz_kir_binary(k, BZ_OP_REM, number, per_part));
	bz_serial_line(nest, bz_kir_binary(k, BZ_OP_DIV, number, per_part));
	bz_kir_end(k);
}
