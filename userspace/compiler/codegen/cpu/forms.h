/* SPDX-License-Identifier: MIT */
/*
 * A kernel with two forms behind a guard. Decoding runs a model on one token at a time, and the
 * best schedule for one row is not the best for many. Both forms are in one kernel, which tests
 * the number of rows. Its tasks, grain and scratch memory are those of the form that will run.
 */
#ifndef BZ_COMPILER_CODEGEN_CPU_FORMS_H
#define BZ_COMPILER_CODEGEN_CPU_FORMS_H

#include "compiler/codegen/generator.h"

/* Adds a whole schedule of @body to @k, and sets the tasks and the grain. */
typedef void bz_form_fn(struct bz_kir *k, const struct bz_body *body,
			const struct bz_target *target);

struct bz_forms {
	bz_form_fn *many_rows;
	bz_form_fn *row_by_row; /* This is NULL if the kernel has only the other form. */
	const struct bz_expr *rows;
	int64_t few_rows; /* The second form runs for up to this many rows. */
};

struct bz_kir *bz_schedule_forms(const struct bz_forms *forms, const struct bz_body *body,
				 const struct bz_target *target);

#endif
