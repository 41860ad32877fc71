// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/forms.h"

struct bz_kir *bz_schedule_forms(const struct bz_forms *forms, const struct bz_body *body,
				 const struct bz_target *target)
{
	struct bz_kir *k = bz_kir_new(body->group->space.exprs);
	const struct bz_expr *zero = bz_expr_int(k->exprs, 0), *has_many, *tasks, *grain, *scratch;
	struct bz_range rows = bz_expr_range(forms->rows);

	if (!forms->row_by_row || rows.low > forms->few_rows) {
		forms->many_rows(k, body, target);
		return k;
	}
	if (rows.high <= forms->few_rows) {
		forms->row_by_row(k, body, target);
		return k;
	}
	has_many = bz_expr_min(bz_expr_max(bz_expr_offset(forms->rows, -forms->few_rows), zero),
			       bz_expr_int(k->exprs, 1));

	bz_kir_if(k, bz_kir_with(k, BZ_OP_EQ, bz_kir_size(k, has_many), 0));
	forms->row_by_row(k, body, target);
	tasks = k->tasks;
	grain = k->grain;
	scratch = k->scratch_bytes;

	bz_kir_else(k);
	k->scratch_bytes = zero;
	forms->many_rows(k, body, target);
	bz_kir_end(k);

	k->tasks = bz_expr_choose(has_many, k->tasks, tasks);
	k->grain = bz_expr_choose(has_many, k->grain, grain);
	k->scratch_bytes = bz_expr_choose(has_many, k->scratch_bytes, scratch);
	return k;
}
