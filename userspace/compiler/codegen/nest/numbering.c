// SPDX-License-Identifier: MIT
#include "compiler/codegen/nest/numbering.h"

struct bz_numbering bz_number_axes(const struct bz_loop *loop, bz_axes axes)
{
	struct bz_numbering numbering = { 0 };

	for (size_t i = loop->axes.count; i-- > 0;)
		if (axes & bz_axis_bit(loop->axes.items[i]))
			numbering.axes[numbering.count++] = loop->axes.items[i];
	return numbering;
}

const struct bz_expr *bz_numbering_extent(struct bz_exprs *exprs,
					  const struct bz_numbering *numbering)
{
	const struct bz_expr *extent = bz_expr_int(exprs, 1);

	for (size_t i = 0; i < numbering->count; i++)
		extent = bz_expr_mul(extent, numbering->axes[i]->extent);
	return extent;
}

struct bz_scope bz_nest_bind_number(struct bz_nest *nest, const struct bz_numbering *numbering,
				    bz_kir_ref number)
{
	struct bz_scope outside = bz_nest_bind(nest, NULL, NULL);
	struct bz_kir *k = nest->kir;

	for (size_t i = 0; i < numbering->count; i++) {
		const struct bz_axis *axis = numbering->axes[i];
		bz_kir_ref own = number;

		if (i + 1 < numbering->count) {
			/* The division may be hoisted out of an empty axis's loop. */
			bz_kir_ref extent =
				bz_kir_size(k, bz_expr_max(axis->extent, bz_expr_int(k->exprs, 1)));

			number = bz_kir_binary(k, BZ_OP_DIV, own, extent);
			own = bz_kir_binary(k, BZ_OP_SUB, own,
					    bz_kir_binary(k, BZ_OP_MUL, number, extent));
		}
		bz_nest_bind(nest, axis, own);
	}
	return outside;
}
