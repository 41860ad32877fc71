// SPDX-License-Identifier: MIT
/* Loads and stores: 16 bytes at a time where the address is aligned, and else lane by lane. */
#include "compiler/codegen/cuda/emit.h"

#include <inttypes.h>

#include "firmware-stubs/cuda/abi.h"

#define ALL_BITS 64

enum {
	OFFSET,
	MASK,
	STORED
};

static int zeros_of(int64_t x)
{
	return x ? __builtin_ctzll((uint64_t)x) : ALL_BITS;
}

int bz_low_zeros(const struct bz_emitter *e, const struct bz_kir_value *value)
{
	int x[BZ_KIR_OPERANDS] = { 0 };
	int64_t known;

	if (!bz_dtype_is(value->type.dtype, BZ_CLASS_INTEGER))
		return 0;
	for (int i = 0; i < BZ_KIR_OPERANDS; i++)
		if (value->operands[i])
			x[i] = e->zeros[value->operands[i]->id];
	if (bz_kir_known(value, &known))
		return zeros_of(known);
	if (value->kind == BZ_KIR_LOOP)
		return BZ_MIN(x[0], zeros_of(value->number));
	if (value->kind == BZ_KIR_CONVERT)
		return x[0];
	if (value->kind != BZ_KIR_APPLY)
		return 0;
	switch (value->op) {
	case BZ_OP_ADD:
	case BZ_OP_SUB:
		return BZ_MIN(x[0], x[1]);
	case BZ_OP_MUL:
		return BZ_MIN(x[0] + x[1], ALL_BITS);
	case BZ_OP_AND:
		return BZ_MAX(x[0], x[1]);
	case BZ_OP_SELECT:
		return BZ_MIN(x[1], x[2]);
	default:
		return 0;
	}
}

static const char *element(struct bz_emitter *e, const struct bz_kir_value *access, int lane)
{
	bool consecutive = access->operands[OFFSET]->type.lanes == 1;
	const char *offset = bz_emit_operand(e, access, OFFSET, consecutive ? 0 : lane);

	if (consecutive && lane)
		offset = bz_format(e->arena, "%s + %d", offset, lane);
	if (access->number == BZ_KIR_SCRATCH)
		return bz_format(e->arena, "((%s *)shared)[%s]", bz_cuda_type(access->type.dtype),
				 offset);
	return bz_format(e->arena, "buffer%" PRId64 "[%s]", access->number, offset);
}

static void access_lanes(struct bz_emitter *e, const struct bz_kir_value *access)
{
	for (int lane = 0; lane < access->type.lanes; lane++) {
		const char *guard = "";

		if (access->operands[MASK])
			guard = bz_format(e->arena, "if (%s) ",
					  bz_emit_operand(e, access, MASK, lane));
		if (access->kind == BZ_KIR_LOAD)
			bz_emit_line(e, "%s%s = %s;", guard, e->lanes[access->id][lane],
				     element(e, access, lane));
		else
			bz_emit_line(e, "%s%s = %s;", guard, element(e, access, lane),
				     bz_emit_operand(e, access, STORED, lane));
	}
}

static void access_pack(struct bz_emitter *e, const struct bz_kir_value *access, int first,
			int lanes)
{
	const char *type =
		bz_format(e->arena, "bz_pack<%s, %d>", bz_cuda_type(access->type.dtype), lanes);
	const char *name = bz_format(e->arena, "pack%zu_%d", access->id, first);
	struct bz_text list = { .arena = e->arena };

	if (access->kind == BZ_KIR_LOAD) {
		bz_emit_line(e, "const %s %s = *(const %s *)&%s;", type, name, type,
			     element(e, access, first));
		for (int i = 0; i < lanes; i++)
			bz_emit_line(e, "%s = %s.at[%d];", e->lanes[access->id][first + i], name,
				     i);
		return;
	}
	for (int i = 0; i < lanes; i++)
		bz_text_printf(&list, "%s%s", i ? ", " : "",
			       bz_emit_operand(e, access, STORED, first + i));
	bz_emit_line(e, "*(%s *)&%s = %s{ { %s } };", type, element(e, access, first), type,
		     bz_text_string(&list));
}

static void access_packs(struct bz_emitter *e, const struct bz_kir_value *access, int lanes)
{
	for (int first = 0; first < access->type.lanes; first += lanes)
		access_pack(e, access, first, lanes);
}

/* What must hold for an access in packs of @lanes, beyond what is certain. May be empty. */
static const char *pack_condition(struct bz_emitter *e, const struct bz_kir_value *access,
				  int lanes)
{
	struct bz_text all = { .arena = e->arena };

	if (e->zeros[access->operands[OFFSET]->id] < zeros_of(lanes))
		bz_text_printf(&all, "!(%s & %d)", bz_emit_operand(e, access, OFFSET, 0),
			       lanes - 1);
	for (int lane = 0; access->operands[MASK] && lane < access->type.lanes; lane++)
		bz_text_printf(&all, "%s%s", all.length ? " && " : "",
			       bz_emit_operand(e, access, MASK, lane));
	return bz_text_string(&all);
}

void bz_emit_access(struct bz_emitter *e, const struct bz_kir_value *access)
{
	int lanes =
		BZ_MIN(access->type.lanes, BZ_CUDA_ALIGN / (int)bz_dtypes[access->type.dtype].size);
	const char *condition;

	if (lanes == 1 || access->operands[OFFSET]->type.lanes > 1) {
		access_lanes(e, access);
		return;
	}
	condition = pack_condition(e, access, lanes);
	if (!*condition) {
		access_packs(e, access, lanes);
	} else if (access->number == BZ_KIR_SCRATCH) {
		/* A tile with an odd pitch would split every warp between the two ways. */
		access_lanes(e, access);
	} else {
		bz_emit_line(e, "if (%s) {", condition);
		access_packs(e, access, lanes);
		bz_emit_line(e, "} else {");
		access_lanes(e, access);
		bz_emit_line(e, "}");
	}
}
