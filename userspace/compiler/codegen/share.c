// SPDX-License-Identifier: MIT
#include "compiler/codegen/share.h"

/* More arguments than this would crowd the addresses of an inner loop out of the registers. */
#define MOST_ARGUMENTS 20

struct size_use {
	bz_kir_ref *operand;
	const struct bz_expr *size;
};

/* A kernel without its sizes. */
struct outline {
	struct bz_kir *k;
	bool is_hot;		/* It runs in every run, and not only on loading. */
	struct bz_text *key;	/* The next outline's takes its place. */
	size_t *numbers, count; /* These number the instructions in the key, by their ids. */
	BZ_VEC(struct size_use) uses, literals; /* Only the former may become arguments. */
};

typedef BZ_VEC(struct outline *) outlines;

static bool is_size(const struct bz_kir_value *x)
{
	return x->kind == BZ_KIR_SIZE ||
	       (x->kind == BZ_KIR_LITERAL && x->type.dtype == BRAZE_INT64 && x->type.lanes == 1);
}

/* A division by a literal is a multiplication, which matters inside a task's loops. */
static bool needs_literal(const struct outline *o, const struct bz_kir_value *user, int64_t value)
{
	bool divides = user->kind == BZ_KIR_APPLY &&
		       (user->op == BZ_OP_DIV || user->op == BZ_OP_REM || user->op == BZ_OP_AND);

	if ((value >= -1 && value <= 1) || value < INT32_MIN || value > INT32_MAX)
		return true;
	if (!o->is_hot)
		return false;
	/* A loop of one trip is no loop at all. */
	if (user->kind == BZ_KIR_LOOP)
		return value <= user->number;
	return divides && user->region->depth > 1;
}

static void note_operand(struct outline *o, const struct bz_kir_value *user, bz_kir_ref *operand)
{
	enum {
		ABSENT,
		INSTRUCTION,
		LITERAL,
		SIZE
	};
	const struct bz_kir_value *x = *operand;
	int64_t value;

	if (!x || !is_size(x)) {
		bz_key_add(o->key, x ? INSTRUCTION : ABSENT, x ? (int64_t)o->numbers[x->id] : 0);
	} else if (bz_kir_known(x, &value) && needs_literal(o, user, value)) {
		bz_key_add(o->key, LITERAL, value);
		bz_vec_push(o->k->arena, &o->literals,
			    (struct size_use){ operand, bz_expr_int(o->k->exprs, value) });
	} else {
		bz_key_add(o->key, SIZE);
		bz_vec_push(o->k->arena, &o->uses,
			    (struct size_use){ operand, x->kind == BZ_KIR_SIZE ?
								o->k->sizes.items[x->number] :
								bz_expr_int(o->k->exprs, value) });
	}
}

static void note_region(struct outline *o, const struct bz_kir_region *region)
{
	for (size_t i = 0; region && i < region->instructions.count; i++) {
		struct bz_kir_value *x = region->instructions.items[i];

		if (is_size(x))
			continue;
		o->numbers[x->id] = o->count++;
		bz_key_add(o->key, x->kind + 1, x->op, x->type.dtype, x->type.lanes, x->number,
			   x->literal.integer);
		for (int j = 0; j < BZ_KIR_OPERANDS; j++)
			note_operand(o, x, &x->operands[j]);
		if (x->pattern)
			bz_text_append(o->key, x->pattern, (size_t)x->type.lanes * sizeof(int));
		if (x->body) {
			bz_key_add(o->key, x->is_entered);
			note_region(o, x->body);
			note_region(o, x->otherwise);
		}
	}
	bz_key_add(o->key, 0);
}

static struct outline *outline_of(struct bz_text *key, struct bz_kir *k, bool is_hot)
{
	struct bz_arena *arena = key->arena;
	struct outline *o = bz_new(arena, struct outline);

	*o = (struct outline){ k, is_hot, key,
			       .numbers = bz_new_array(arena, size_t, k->value_count) };
	key->length = 0;
	bz_key_add(key, k->in_place);
	note_region(o, &k->top);
	return o;
}

/* The code cache knows a kernel by its key, which must not show what sizes it once had. */
static void renumber(struct bz_kir *k, const struct bz_kir_region *region)
{
	for (size_t i = 0; region && i < region->instructions.count; i++) {
		struct bz_kir_value *x = region->instructions.items[i];

		x->id = k->value_count++;
		renumber(k, x->body);
		renumber(k, x->otherwise);
	}
}

/*
 * Gives use i of the first outline the argument @arguments[i], or for -1 the literal that it has.
 * All the others then take its instructions, with sizes of their own.
 */
static void rewrite(const outlines *alike, const int *arguments)
{
	const struct outline *first = alike->items[0];
	struct bz_kir *k = first->k;
	struct bz_kir_region old = k->top;

	k->top.instructions = (__typeof__(old.instructions)){ 0 };
	k->known = (struct bz_map){ 0 };
	bz_vec_each(use, &first->literals)
		*use->operand = bz_kir_size(k, use->size);
	for (size_t i = 0; i < first->uses.count; i++) {
		const struct size_use *use = &first->uses.items[i];
		struct bz_kir_value argument = { BZ_KIR_SIZE, (*use->operand)->type,
						 .number = arguments[i] };

		*use->operand =
			arguments[i] < 0 ? bz_kir_size(k, use->size) : bz_kir_add(k, argument);
	}
	bz_vec_each(x, &old.instructions)
		if (!is_size(*x))
			bz_vec_push(k->arena, &k->top.instructions, *x);
	k->value_count = 0;
	renumber(k, &k->top);
	bz_vec_each(at, alike) {
		const struct outline *o = *at;

		o->k->top = k->top;
		o->k->value_count = k->value_count;
		o->k->sizes.count = 0;
		for (size_t i = 0; i < o->uses.count; i++)
			if (arguments[i] == (int)o->k->sizes.count)
				bz_vec_push(k->arena, &o->k->sizes, o->uses.items[i].size);
	}
}

/* Uses that agree in every kernel get one argument, and none if they are all one literal. */
static void share(struct bz_arena *arena, const outlines *alike)
{
	const struct outline *first = alike->items[0];
	const struct bz_expr **sizes = bz_new_array(arena, const struct bz_expr *, alike->count);
	int *arguments = bz_new_array(arena, int, first->uses.count), count = 0;
	struct bz_map seen = { 0 };
	size_t differing = 0;

	for (size_t i = 0; i < first->uses.count; i++) {
		bool differs = false;
		void **slot;

		for (size_t j = 0; j < alike->count; j++) {
			sizes[j] = alike->items[j]->uses.items[i].size;
			differs |= sizes[j] != sizes[0];
		}
		arguments[i] = -1;
		if (!differs && (*first->uses.items[i].operand)->kind == BZ_KIR_LITERAL)
			continue;
		slot = bz_map_slot(arena, &seen, sizes, alike->count * sizeof(*sizes));
		differing += differs && !*slot;
		arguments[i] = *slot ? *(const int *)*slot : count++;
		*slot = &arguments[i];
	}
	if (differing && differing <= MOST_ARGUMENTS)
		rewrite(alike, arguments);
}

void bz_share_kernels(struct bz_arena *arena, struct bz_kir *const *kernels, size_t count)
{
	BZ_VEC(outlines *) classes = { 0 };
	struct bz_text key = { .arena = arena };
	struct bz_map by_key = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct outline *o = outline_of(&key, kernels[i], true);
		void **slot = bz_map_slot(arena, &by_key, key.data, key.length);

		if (!*slot) {
			*slot = bz_new(arena, outlines);
			bz_vec_push(arena, &classes, *slot);
		}
		bz_vec_push(arena, (outlines *)*slot, o);
	}
	bz_vec_each(alike, &classes)
		share(arena, *alike);
}

void bz_generalise_kernel(struct bz_kir *k)
{
	struct bz_text key = { .arena = k->arena };
	struct outline *o = outline_of(&key, k, false);
	int *arguments = bz_new_array(k->arena, int, o->uses.count);

	for (size_t i = 0; i < o->uses.count; i++)
		arguments[i] = (int)i;
	rewrite(&(outlines){ &o, 1, 1 }, arguments);
}
