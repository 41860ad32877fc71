// SPDX-License-Identifier: MIT
/* The function, its statements and its control flow. */
#include "compiler/codegen/cuda/emit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "base/error.h"
#include "compiler/codegen/cuda/instructions.h"

/* Indents by the braces that begin and end the line. */
void bz_emit_line(struct bz_emitter *e, const char *format, ...)
{
	va_list arguments;

	e->indent -= format[0] == '}';
	for (int i = 0; i < e->indent; i++)
		bz_text_printf(e->text, "\t");
	va_start(arguments, format);
	bz_text_vprintf(e->text, format, arguments);
	va_end(arguments);
	bz_text_printf(e->text, "\n");
	e->indent += format[strlen(format) - 1] == '{';
}

static void mark_live(struct bz_emitter *e, const struct bz_kir_region *region)
{
	for (size_t i = region ? region->instructions.count : 0; i-- > 0;) {
		const struct bz_kir_value *value = region->instructions.items[i];

		mark_live(e, value->otherwise);
		mark_live(e, value->body);
		e->live[value->id] |= !bz_kir_is_pure(value);
		for (int n = 0; e->live[value->id] && n < BZ_KIR_OPERANDS; n++)
			if (value->operands[n])
				e->live[value->operands[n]->id] = true;
	}
}

/* The lane of an operand that @lane is, or the literal; NULL if it has to be computed. */
static const char *alias(struct bz_emitter *e, const struct bz_kir_value *value, int lane)
{
	int from, width;

	switch (value->kind) {
	case BZ_KIR_LITERAL:
	case BZ_KIR_LANES:
	case BZ_KIR_SIZE:
		return bz_emit_expression(e, value, lane);
	case BZ_KIR_SPLAT:
	case BZ_KIR_EXTRACT:
		return bz_emit_operand(e, value, 0, (int)value->number);
	case BZ_KIR_INSERT:
		return lane == value->number ? bz_emit_operand(e, value, 1, 0) :
					       bz_emit_operand(e, value, 0, lane);
	case BZ_KIR_SHUFFLE:
		from = BZ_MAX(value->pattern[lane], 0);
		width = value->operands[0]->type.lanes;
		return bz_emit_operand(e, value, from / width, from % width);
	default:
		return NULL;
	}
}

static const char *name_of(struct bz_emitter *e, const struct bz_kir_value *value, int lane)
{
	return value->type.lanes == 1 ? bz_format(e->arena, "v%zu", value->id) :
					bz_format(e->arena, "v%zu_%d", value->id, lane);
}

/* A lane whose operands are those of the lane before it is the same, as all of a splat's are. */
static bool repeats_lane(struct bz_emitter *e, const struct bz_kir_value *value, int lane)
{
	if (!lane || !bz_kir_is_pure(value))
		return false;
	for (int i = 0; i < BZ_KIR_OPERANDS && value->operands[i]; i++)
		if (strcmp(bz_emit_operand(e, value, i, lane),
			   bz_emit_operand(e, value, i, lane - 1)) != 0)
			return false;
	return true;
}

/* A load or a matrix instruction assigns to its lanes in a statement that follows. */
static const char *first_value(struct bz_emitter *e, const struct bz_kir_value *value, int lane)
{
	if (value->kind == BZ_KIR_MMA)
		return bz_emit_operand(e, value, 2, lane);
	if (value->kind == BZ_KIR_LOAD || value->kind == BZ_KIR_LOAD_MATRIX)
		return "0";
	return bz_emit_expression(e, value, lane);
}

static void define(struct bz_emitter *e, const struct bz_kir_value *value)
{
	const char **lanes = e->lanes[value->id];

	for (int lane = 0; lane < value->type.lanes; lane++) {
		lanes[lane] = alias(e, value, lane);
		if (!lanes[lane] && repeats_lane(e, value, lane))
			lanes[lane] = lanes[lane - 1];
		if (lanes[lane])
			continue;
		lanes[lane] = name_of(e, value, lane);
		bz_emit_line(e, "%s %s = %s;", bz_cuda_type(value->type.dtype), lanes[lane],
			     first_value(e, value, lane));
	}
}

/* Returns all lanes of @value, as arguments of a call. */
static const char *arguments_of(struct bz_emitter *e, const struct bz_kir_value *value)
{
	struct bz_text list = { .arena = e->arena };

	for (int lane = 0; lane < value->type.lanes; lane++)
		bz_text_printf(&list, "%s%s", lane ? ", " : "", e->lanes[value->id][lane]);
	return bz_text_string(&list);
}

/* A copy of no bytes reads nothing, but is given a valid address all the same. */
static void emit_copy(struct bz_emitter *e, const struct bz_kir_value *copy)
{
	const char *holds = copy->operands[2] ? bz_emit_operand(e, copy, 2, 0) : "true";

	bz_emit_line(e,
		     "bz_copy_async(shared + %s, buffer%" PRId64 " + (%s ? %s : 0), %s ? %d : 0);",
		     bz_emit_operand(e, copy, 0, 0), copy->number, holds,
		     bz_emit_operand(e, copy, 1, 0), holds, BZ_CUDA_ALIGN);
}

static void emit_region(struct bz_emitter *e, const struct bz_kir_region *region);

static void emit_loop(struct bz_emitter *e, const struct bz_kir_value *loop)
{
	const char *counter = name_of(e, loop, 0);

	e->lanes[loop->id][0] = counter;
	bz_emit_line(e, "for (i64 %s = %s; %s < %s; %s += %" PRId64 ") {", counter,
		     bz_emit_operand(e, loop, 0, 0), counter, bz_emit_operand(e, loop, 1, 0),
		     counter, loop->number);
	emit_region(e, loop->body);
	bz_emit_line(e, "}");
}

static void emit_branch(struct bz_emitter *e, const struct bz_kir_value *branch)
{
	bz_emit_line(e, "if (%s) {", bz_emit_operand(e, branch, 0, 0));
	emit_region(e, branch->body);
	if (branch->otherwise) {
		bz_emit_line(e, "} else {");
		emit_region(e, branch->otherwise);
	}
	bz_emit_line(e, "}");
}

static void emit_instruction(struct bz_emitter *e, const struct bz_kir_value *value)
{
	switch (value->kind) {
	case BZ_KIR_LOOP:
		emit_loop(e, value);
		break;
	case BZ_KIR_IF:
		emit_branch(e, value);
		break;
	case BZ_KIR_BARRIER:
		bz_emit_line(e, "__syncthreads();");
		break;
	case BZ_KIR_SET:
		for (int lane = 0; lane < value->type.lanes; lane++)
			bz_emit_line(e, "%s = %s;", bz_emit_operand(e, value, 0, lane),
				     bz_emit_operand(e, value, 1, lane));
		break;
	case BZ_KIR_FAIL_IF:
		for (int lane = 0; lane < value->operands[0]->type.lanes; lane++)
			bz_emit_line(e, "if (%s) bz_fail(fault, command, %" PRId64 ", %s, %s);",
				     bz_emit_operand(e, value, 0, lane), value->number + 1,
				     bz_emit_operand(e, value, 1, lane),
				     bz_emit_operand(e, value, 2, 0));
		break;
	case BZ_KIR_LOAD:
		define(e, value);
		bz_emit_access(e, value);
		break;
	case BZ_KIR_STORE:
		bz_emit_access(e, value);
		break;
	case BZ_KIR_MMA:
		define(e, value);
		bz_emit_line(e, "%s(%s, %s, %s);", bz_mma_instructions[value->number].function,
			     arguments_of(e, value), arguments_of(e, value->operands[0]),
			     arguments_of(e, value->operands[1]));
		break;
	case BZ_KIR_LOAD_MATRIX:
		define(e, value);
		bz_emit_line(e, "bz_ldmatrix%s(%s, shared + %s);", value->number ? "_trans" : "",
			     arguments_of(e, value), bz_emit_operand(e, value, 0, 0));
		break;
	case BZ_KIR_COPY_ASYNC:
		emit_copy(e, value);
		break;
	case BZ_KIR_COMMIT_COPIES:
		bz_emit_line(e, "bz_commit_copies();");
		break;
	case BZ_KIR_WAIT_COPIES:
		bz_emit_line(e, "bz_wait_copies(%" PRId64 ");", value->number);
		break;
	default:
		define(e, value);
	}
}

static void emit_region(struct bz_emitter *e, const struct bz_kir_region *region)
{
	bz_vec_each(at, &region->instructions) {
		const struct bz_kir_value *value = *at;

		if (!e->live[value->id])
			continue;
		e->lanes[value->id] =
			bz_new_array(e->arena, const char *, (size_t)value->type.lanes);
		e->zeros[value->id] = bz_low_zeros(e, value);
		emit_instruction(e, value);
	}
}

static void emit_signature(struct bz_text *text, const struct bz_kir *k, const char *name,
			   const struct bz_cuda_kernel *kernel)
{
	bz_text_printf(text, "extern \"C\" __global__ void __launch_bounds__(%d%s)\n", k->threads,
		       k->owns_registers ? ", 1" : "");
	bz_text_printf(text, "%s(braze_cmd_fault *fault, u32 command", name);
	bz_vec_each(buffer, &k->buffers) {
		ptrdiff_t number = buffer - k->buffers.items;
		enum braze_dtype dtype =
			buffer->value ? buffer->value->dtype : kernel->buffers[number].dtype;

		bz_text_printf(text, ",\n\t%s%s *%sbuffer%td", buffer->written ? "" : "const ",
			       bz_cuda_type(dtype == BRAZE_BOOL ? BRAZE_UINT8 : dtype),
			       k->in_place ? "" : "__restrict__ ", number);
	}
	for (size_t i = 0; i < k->sizes.count; i++)
		bz_text_printf(text, ",\n\ti64 size%zu", i);
	bz_text_printf(text, ")\n");
}

void bz_cuda_emit(struct bz_text *text, const struct bz_kir *k, const char *name,
		  const struct bz_cuda_kernel *kernel)
{
	struct bz_emitter e = {
		.text = text,
		.arena = text->arena,
		.kir = k,
		.lanes = bz_new_array(text->arena, const char **, k->value_count),
		.zeros = bz_new_array(text->arena, int, k->value_count),
		.live = bz_new_array(text->arena, bool, k->value_count),
	};
	int64_t shared = 0;

	bz_assert(bz_expr_constant(k->scratch_bytes, &shared));
	mark_live(&e, &k->top);
	emit_signature(text, k, name, kernel);
	bz_emit_line(&e, "{");
	/* Only the plain form has a descriptor. */
	if (shared && !k->descriptor.data)
		bz_emit_line(&e, "BZ_DYNAMIC_SHARED(shared);");
	else if (shared)
		bz_emit_line(&e, "__shared__ __align__(%d) u8 shared[%" PRId64 "];", BZ_CUDA_ALIGN,
			     shared);
	emit_region(&e, &k->top);
	bz_emit_line(&e, "}");
}
