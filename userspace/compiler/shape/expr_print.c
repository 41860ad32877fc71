// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "compiler/shape/expr.h"
#include "compiler/shape/name.h"

static void print_atom(struct bz_text *text, const struct bz_atom *atom)
{
	if (atom->kind == BZ_ATOM_SYMBOL) {
		bz_print_name(text, atom->name);
		return;
	}
	bz_text_printf(text, "%s(", bz_size_functions[atom->kind].name);
	bz_expr_print(text, atom->left);
	bz_text_printf(text, ", ");
	bz_expr_print(text, atom->right);
	bz_text_printf(text, ")");
}

void bz_expr_print(struct bz_text *text, const struct bz_expr *e)
{
	if (!e->term_count)
		bz_text_printf(text, "0");
	for (const struct bz_term *term = e->terms; term < e->terms + e->term_count; term++) {
		bool negative = term->coefficient < 0;
		uint64_t magnitude = (uint64_t)term->coefficient;

		if (negative)
			magnitude = 0 - magnitude;
		if (term != e->terms)
			bz_text_printf(text, negative ? " - " : " + ");
		else if (negative)
			bz_text_printf(text, "-");
		if (magnitude != 1 || !term->degree)
			bz_text_printf(text, "%" PRIu64 "%s", magnitude, term->degree ? "*" : "");
		for (int64_t i = term->degree; i-- > 0;) {
			print_atom(text, term->factors[i]);
			if (i)
				bz_text_printf(text, "*");
		}
	}
}

const char *bz_expr_string(const struct bz_expr *e)
{
	struct bz_text text = { .arena = e->pool->arena };

	bz_expr_print(&text, e);
	return bz_text_string(&text);
}
