// SPDX-License-Identifier: MIT
/* Every load makes the key of every kernel, to find it in the code cache, so this is no text. */
#include "base/error.h"
#include "compiler/codegen/kir.h"

#define MOST_NUMBERS 16
#define LONGEST_LEB128 10

void bz_key_append(struct bz_text *key, const int64_t *numbers, size_t count)
{
	uint8_t bytes[MOST_NUMBERS * LONGEST_LEB128], *end = bytes;

	bz_assert(count <= MOST_NUMBERS);
	for (size_t i = 0; i < count; i++) {
		uint64_t rest = (uint64_t)numbers[i];

		for (; rest > 0x7f; rest >>= 7)
			*end++ = (uint8_t)(rest | 0x80);
		*end++ = (uint8_t)rest;
	}
	bz_text_append(key, bytes, (size_t)(end - bytes));
}

static int64_t number_of(const struct bz_kir_value *operand)
{
	return operand ? (int64_t)operand->id + 1 : 0;
}

static void add_region(struct bz_text *key, const struct bz_kir_region *region)
{
	bz_key_add(key, (int64_t)region->instructions.count);
	bz_vec_each(at, &region->instructions) {
		const struct bz_kir_value *x = *at;
		int parts =
			x->is_entered | !!x->pattern << 1 | !!x->body << 2 | !!x->otherwise << 3;

		bz_key_add(key, number_of(x), x->kind, x->op, x->type.dtype, x->type.lanes,
			   x->number, x->literal.integer, number_of(x->operands[0]),
			   number_of(x->operands[1]), number_of(x->operands[2]), parts);
		for (int i = 0; x->pattern && i < x->type.lanes; i++)
			bz_key_add(key, x->pattern[i] + 1);
		if (x->body)
			add_region(key, x->body);
		if (x->otherwise)
			add_region(key, x->otherwise);
	}
}

void bz_kir_key(struct bz_text *key, const struct bz_kir *k)
{
	bz_key_add(key, k->in_place);
	add_region(key, &k->top);
}
