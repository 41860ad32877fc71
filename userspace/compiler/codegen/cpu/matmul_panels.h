/* SPDX-License-Identifier: MIT */
/* Where a matmul's tasks find their panels: prepacked on loading, or packed by the task. */
#ifndef BZ_COMPILER_CODEGEN_CPU_MATMUL_PANELS_H
#define BZ_COMPILER_CODEGEN_CPU_MATMUL_PANELS_H

#include "compiler/codegen/cpu/matmul.h"
#include "compiler/codegen/cpu/tasks.h"
#include "compiler/codegen/generator.h"

/* Opens the task loop over the batches, then @blocks of rows, then tasks of @width columns. */
void bz_matmul_begin_tasks(struct bz_matmul *m, struct bz_grid *grid, const struct bz_expr *blocks,
			   int width, const struct bz_expr *work);

/* Turns to panel @number. Fixed weights come from that @preparation, and others are packed now. */
void bz_matmul_fetch_panel(struct bz_matmul *m, bz_kir_ref number, size_t preparation);

/* Finishes the empty kernel of @m, whose weights are fixed, as the one that prepacks them. */
struct bz_preparation bz_matmul_preparation(struct bz_matmul m);

#endif
