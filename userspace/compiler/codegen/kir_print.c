// SPDX-License-Identifier: MIT
#include <inttypes.h>

#include "compiler/codegen/kir.h"

static const char *const kind_names[] = {
#define X(enumerator, name, pure) [BZ_KIR_##enumerator] = (name),
	BZ_KIR_KINDS(X)
#undef X
};

static void print_literal(struct bz_text *text, const struct bz_kir_value *value)
{
	if (!bz_dtype_is(value->type.dtype, BZ_CLASS_FLOAT))
		bz_text_printf(text, " %" PRId64, value->literal.integer);
	else if (value->literal.real == value->literal.real)
		bz_text_printf(text, " %.17g", value->literal.real);
	else
		bz_text_printf(text, " nan(%" PRIx64 ")", value->literal.natural);
}

static void print_region(struct bz_text *text, const struct bz_kir_region *region);

static void print_instruction(struct bz_text *text, const struct bz_kir_value *value, int indent)
{
	bz_text_printf(text, "%*s%%%zu = %s %s", indent, "", value->id,
		       value->kind == BZ_KIR_APPLY ? bz_ops[value->op].name :
						     kind_names[value->kind],
		       bz_dtypes[value->type.dtype].name);
	if (value->type.lanes > 1)
		bz_text_printf(text, "x%d", value->type.lanes);
	if (value->number)
		bz_text_printf(text, " #%" PRId64, value->number);
	if (value->kind == BZ_KIR_LITERAL)
		print_literal(text, value);
	for (int i = 0; i < BZ_KIR_OPERANDS; i++)
		if (value->operands[i])
			bz_text_printf(text, " %%%zu", value->operands[i]->id);
	for (int i = 0; value->pattern && i < value->type.lanes; i++)
		bz_text_printf(text, " %d", value->pattern[i]);

	if (value->is_entered)
		bz_text_printf(text, " entered");
	if (value->body) {
		bz_text_printf(text, " {\n");
		print_region(text, value->body);
		if (value->otherwise) {
			bz_text_printf(text, "%*s} else {\n", indent, "");
			print_region(text, value->otherwise);
		}
		bz_text_printf(text, "%*s}", indent, "");
	}
	bz_text_printf(text, "\n");
}

static void print_region(struct bz_text *text, const struct bz_kir_region *region)
{
	bz_vec_each(value, &region->instructions)
		print_instruction(text, *value, 2 * region->depth);
}

void bz_kir_print(struct bz_text *text, const struct bz_kir *k)
{
	if (k->in_place)
		bz_text_printf(text, "in place\n");
	print_region(text, &k->top);
}
