// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/llvm_emit.h"

#include <string.h>

#include "base/error.h"
#include "firmware-stubs/cpu/abi.h"

/* Arguments of LLVM's intrinsics */
#define CURRENT_ROUNDING 4
#define FOR_READING 0
#define SECOND_LEVEL 2
#define DATA_CACHE 1

/* By the class of the operands: float, signed, unsigned or bool. */
static const LLVMOpcode opcodes[BZ_OP_COUNT][3] = {
	[BZ_OP_ADD] = { LLVMFAdd, LLVMAdd, LLVMAdd },
	[BZ_OP_SUB] = { LLVMFSub, LLVMSub, LLVMSub },
	[BZ_OP_MUL] = { LLVMFMul, LLVMMul, LLVMMul },
	[BZ_OP_DIV] = { LLVMFDiv, LLVMSDiv, LLVMUDiv },
	[BZ_OP_REM] = { 0, LLVMSRem, LLVMURem },
	[BZ_OP_AND] = { 0, LLVMAnd, LLVMAnd },
	[BZ_OP_OR] = { 0, LLVMOr, LLVMOr },
	[BZ_OP_XOR] = { 0, LLVMXor, LLVMXor },
	[BZ_OP_SHL] = { 0, LLVMShl, LLVMShl },
	[BZ_OP_SHR] = { 0, LLVMAShr, LLVMLShr },
};

static const struct {
	LLVMRealPredicate real;
	LLVMIntPredicate with_sign, without_sign;
} predicates[BZ_OP_COUNT] = {
	[BZ_OP_EQ] = { LLVMRealOEQ, LLVMIntEQ, LLVMIntEQ },
	[BZ_OP_NE] = { LLVMRealUNE, LLVMIntNE, LLVMIntNE },
	[BZ_OP_LT] = { LLVMRealOLT, LLVMIntSLT, LLVMIntULT },
	[BZ_OP_LE] = { LLVMRealOLE, LLVMIntSLE, LLVMIntULE },
};

static const char *const float_intrinsics[BZ_OP_COUNT] = {
	[BZ_OP_ABS] = "llvm.fabs",	  [BZ_OP_SQRT] = "llvm.sqrt", [BZ_OP_FLOOR] = "llvm.floor",
	[BZ_OP_ROUND] = "llvm.roundeven", [BZ_OP_CEIL] = "llvm.ceil",
};

/* The 16-bit floats are only moved about, as integers. */
static LLVMTypeRef element_type(struct bz_llvm *e, enum braze_dtype dtype)
{
	if (dtype == BRAZE_FLOAT32)
		return LLVMFloatTypeInContext(e->context);
	if (dtype == BRAZE_FLOAT64)
		return LLVMDoubleTypeInContext(e->context);
	return LLVMIntTypeInContext(
		e->context, dtype == BRAZE_BOOL ? 1 : 8 * (unsigned int)bz_dtypes[dtype].size);
}

static LLVMTypeRef widen(LLVMTypeRef element, int lanes)
{
	return lanes > 1 ? LLVMVectorType(element, (unsigned int)lanes) : element;
}

static LLVMTypeRef type_of(struct bz_llvm *e, struct bz_kir_type type)
{
	return widen(element_type(e, type.dtype), type.lanes);
}

LLVMValueRef bz_llvm_index(struct bz_llvm *e, int64_t value)
{
	return LLVMConstInt(LLVMInt64TypeInContext(e->context), (uint64_t)value, true);
}

static LLVMValueRef int32(struct bz_llvm *e, int64_t value)
{
	return LLVMConstInt(LLVMInt32TypeInContext(e->context), (uint64_t)value, true);
}

static LLVMValueRef advance(struct bz_llvm *e, LLVMTypeRef type, LLVMValueRef base,
			    LLVMValueRef index)
{
	return LLVMBuildGEP2(e->builder, type, base, &index, 1, "");
}

LLVMValueRef bz_llvm_field(struct bz_llvm *e, size_t offset)
{
	return advance(e, LLVMInt8TypeInContext(e->context), LLVMGetParam(e->function, 0),
		       bz_llvm_index(e, (int64_t)offset));
}

LLVMValueRef bz_llvm_entry(struct bz_llvm *e, size_t offset, LLVMTypeRef type, int64_t index)
{
	LLVMValueRef table = LLVMBuildLoad2(e->builder, LLVMPointerTypeInContext(e->context, 0),
					    bz_llvm_field(e, offset), "");

	return LLVMBuildLoad2(e->builder, type, advance(e, type, table, bz_llvm_index(e, index)),
			      "");
}

LLVMValueRef bz_llvm_intrinsic(struct bz_llvm *e, const char *name, LLVMTypeRef *types,
			       size_t type_count, LLVMValueRef *arguments, unsigned int count)
{
	unsigned int id = LLVMLookupIntrinsicID(name, strlen(name));
	LLVMValueRef function;

	bz_assert(id);
	function = LLVMGetIntrinsicDeclaration(e->module, id, types, type_count);
	return LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, arguments,
			      count, "");
}

/* @pattern, or for NULL the numbers from @first on in steps of @step. Negative ones are poison. */
static LLVMValueRef sequence(struct bz_llvm *e, LLVMTypeRef type, int lanes, const int *pattern,
			     int first, int step)
{
	LLVMValueRef *elements = bz_new_array(e->arena, LLVMValueRef, (size_t)lanes);

	for (int lane = 0; lane < lanes; lane++) {
		int number = pattern ? pattern[lane] : first + lane * step;

		elements[lane] = number < 0 ? LLVMGetPoison(type) :
					      LLVMConstInt(type, (uint64_t)number, false);
	}
	return lanes > 1 ? LLVMConstVector(elements, (unsigned int)lanes) : elements[0];
}

static LLVMValueRef shuffle(struct bz_llvm *e, LLVMValueRef a, LLVMValueRef b, int lanes,
			    const int *pattern, int first, int step)
{
	LLVMValueRef mask =
		sequence(e, LLVMInt32TypeInContext(e->context), lanes, pattern, first, step);

	return LLVMBuildShuffleVector(e->builder, a, b, mask, "");
}

static LLVMValueRef splat(struct bz_llvm *e, LLVMValueRef x, int lanes)
{
	LLVMValueRef none = LLVMGetPoison(widen(LLVMTypeOf(x), lanes));

	if (lanes == 1)
		return x;
	return shuffle(e, LLVMBuildInsertElement(e->builder, none, x, int32(e, 0), ""), none, lanes,
		       NULL, 0, 0);
}

static LLVMValueRef literal(struct bz_llvm *e, const struct bz_kir_value *value)
{
	LLVMTypeRef type = element_type(e, value->type.dtype);
	uint64_t bits = 0;

	if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind)
		return splat(e, LLVMConstReal(type, value->literal.real), value->type.lanes);
	bz_scalar_store(value->type.dtype, &bits, 0, value->literal);
	return splat(e, LLVMConstInt(type, bits, false), value->type.lanes);
}

static bool is_nonzero_literal(const struct bz_kir_value *x)
{
	return x->kind == BZ_KIR_LITERAL && x->literal.real != 0;
}

/* Where LLVM can tell that a lane of both dividend and divisor is zero, it takes 0 / 0 for zero. */
static LLVMValueRef hide(struct bz_llvm *e, LLVMValueRef x)
{
	LLVMTypeRef type = LLVMTypeOf(x);

	return bz_llvm_intrinsic(e, "llvm.arithmetic.fence", &type, 1, &x, 1);
}

static LLVMValueRef apply(struct bz_llvm *e, const struct bz_kir_value *value, LLVMValueRef *x)
{
	enum braze_dtype dtype = value->operands[0]->type.dtype;
	bool is_float = bz_dtype_is(dtype, BZ_CLASS_FLOAT);
	bool is_signed = bz_dtype_is(dtype, BZ_CLASS_SIGNED);
	LLVMOpcode opcode = opcodes[value->op][is_float ? 0 : is_signed ? 1 : 2];
	LLVMTypeRef type = LLVMTypeOf(x[0]);
	enum bz_op op = value->op;

	if (opcode == LLVMFDiv && !is_nonzero_literal(value->operands[1]))
		x[1] = hide(e, x[1]);
	if (opcode)
		return LLVMBuildBinOp(e->builder, opcode, x[0], x[1], "");
	if (bz_op_compares(op) && is_float)
		return LLVMBuildFCmp(e->builder, predicates[op].real, x[0], x[1], "");
	if (bz_op_compares(op))
		return LLVMBuildICmp(e->builder,
				     is_signed ? predicates[op].with_sign :
						 predicates[op].without_sign,
				     x[0], x[1], "");
	if (op == BZ_OP_SELECT)
		return LLVMBuildSelect(e->builder, x[0], x[1], x[2], "");
	if (op == BZ_OP_NOT)
		return LLVMBuildNot(e->builder, x[0], "");
	if (op == BZ_OP_NEG)
		return (is_float ? LLVMBuildFNeg : LLVMBuildNeg)(e->builder, x[0], "");
	bz_assert(is_float && float_intrinsics[op]);
	return bz_llvm_intrinsic(e, float_intrinsics[op], &type, 1, x, 1);
}

static LLVMValueRef muladd(struct bz_llvm *e, LLVMValueRef *x)
{
	LLVMTypeRef type = LLVMTypeOf(x[0]);

	if (e->target->has_fma)
		return bz_llvm_intrinsic(e, "llvm.fma", &type, 1, x, 3);
	return LLVMBuildFAdd(e->builder, LLVMBuildFMul(e->builder, x[0], x[1], ""), x[2], "");
}

/* The intrinsic takes one register, so lanes [@first, @first + @lanes) are halved until they fit.
 */
static LLVMValueRef scale(struct bz_llvm *e, LLVMValueRef *x, int first, int lanes)
{
	LLVMValueRef arguments[5];

	if (lanes > bz_target_lanes(e->target)) {
		LLVMValueRef low = scale(e, x, first, lanes / 2);

		return shuffle(e, low, scale(e, x, first + lanes / 2, lanes / 2), lanes, NULL, 0,
			       1);
	}
	arguments[0] = arguments[2] = shuffle(e, x[0], x[0], lanes, NULL, first, 1);
	arguments[1] = shuffle(e, x[1], x[1], lanes, NULL, first, 1);
	arguments[3] = LLVMConstAllOnes(LLVMInt16TypeInContext(e->context));
	arguments[4] = int32(e, CURRENT_ROUNDING);
	return bz_llvm_intrinsic(e, "llvm.x86.avx512.mask.scalef.ps.512", NULL, 0, arguments, 5);
}

static LLVMValueRef convert(struct bz_llvm *e, const struct bz_kir_value *value, LLVMValueRef x)
{
	enum braze_dtype from = value->operands[0]->type.dtype, to = value->type.dtype;
	LLVMTypeRef half = widen(LLVMHalfTypeInContext(e->context), value->type.lanes);
	LLVMTypeRef type = type_of(e, value->type);
	LLVMOpcode opcode;

	if (to == BRAZE_FLOAT16)
		return LLVMBuildBitCast(e->builder, LLVMBuildFPTrunc(e->builder, x, half, ""), type,
					"");
	if (from == BRAZE_FLOAT16)
		x = LLVMBuildBitCast(e->builder, x, half, "");
	opcode = LLVMGetCastOpcode(x, bz_dtype_is(from, BZ_CLASS_SIGNED), type,
				   bz_dtype_is(to, BZ_CLASS_SIGNED));
	return LLVMBuildCast(e->builder, opcode, x, type, "");
}

static LLVMValueRef call_routine(struct bz_llvm *e, const struct bz_kir_value *value,
				 LLVMValueRef *x)
{
	LLVMTypeRef real = LLVMDoubleTypeInContext(e->context);
	LLVMValueRef routine =
		bz_llvm_entry(e, offsetof(struct bz_cpu_call, routines),
			      LLVMPointerTypeInContext(e->context, 0), value->number);

	return LLVMBuildCall2(e->builder,
			      LLVMFunctionType(real, (LLVMTypeRef[]){ real, real }, 2, false),
			      routine, x, 2, "");
}

LLVMValueRef bz_llvm_address(struct bz_llvm *e, const struct bz_kir_value *access)
{
	return advance(e, element_type(e, access->type.dtype), e->buffers[access->number],
		       e->values[access->operands[0]->id]);
}

/* @x holds the offset, the mask or NULL, and for a store the value. */
static LLVMValueRef move(struct bz_llvm *e, const struct bz_kir_value *value, LLVMValueRef *x)
{
	bool per_lane = value->operands[0]->type.lanes > 1;
	LLVMValueRef address = bz_llvm_address(e, value), mask = x[1], access;
	LLVMTypeRef types[] = { type_of(e, value->type), LLVMTypeOf(address) };

	if (!mask && !per_lane) {
		access = x[2] ? LLVMBuildStore(e->builder, x[2], address) :
				LLVMBuildLoad2(e->builder, types[0], address, "");
		LLVMSetAlignment(access, 1);
		return access;
	}
	if (!mask)
		mask = LLVMConstAllOnes(
			type_of(e, (struct bz_kir_type){ BRAZE_BOOL, value->type.lanes }));
	if (x[2])
		return bz_llvm_intrinsic(e, per_lane ? "llvm.masked.scatter" : "llvm.masked.store",
					 types, 2,
					 (LLVMValueRef[]){ x[2], address, int32(e, 1), mask }, 4);
	return bz_llvm_intrinsic(
		e, per_lane ? "llvm.masked.gather" : "llvm.masked.load", types, 2,
		(LLVMValueRef[]){ address, int32(e, 1), mask, LLVMConstNull(types[0]) }, 4);
}

/* An empty piece of assembly hides from LLVM where @x came from. */
static LLVMValueRef opaque(struct bz_llvm *e, LLVMValueRef x)
{
	LLVMTypeRef type = LLVMTypeOf(x), function = LLVMFunctionType(type, &type, 1, false);
	const char *constraints = LLVMGetTypeKind(type) == LLVMVectorTypeKind ? "=v,0" : "=r,0";

	return LLVMBuildCall2(e->builder, function,
			      LLVMGetInlineAsm(function, "", 0, constraints, strlen(constraints),
					       false, false, LLVMInlineAsmDialectATT, false),
			      &x, 1, "");
}

static LLVMValueRef prefetch(struct bz_llvm *e, LLVMValueRef address)
{
	LLVMValueRef arguments[] = { address, int32(e, FOR_READING), int32(e, SECOND_LEVEL),
				     int32(e, DATA_CACHE) };
	LLVMTypeRef pointer = LLVMTypeOf(address);

	return bz_llvm_intrinsic(e, "llvm.prefetch", &pointer, 1, arguments, 4);
}

static void look_up_operands(struct bz_llvm *e, const struct bz_kir_value *value, LLVMValueRef *x)
{
	for (int i = 0; i < BZ_KIR_OPERANDS; i++)
		x[i] = value->operands[i] ? e->values[value->operands[i]->id] : NULL;
}

LLVMValueRef bz_llvm_emit_value(struct bz_llvm *e, const struct bz_kir_value *value)
{
	LLVMValueRef x[BZ_KIR_OPERANDS];
	int lanes = value->type.lanes;

	look_up_operands(e, value, x);

	switch (value->kind) {
	case BZ_KIR_LITERAL:
		return literal(e, value);
	case BZ_KIR_SIZE:
		return bz_llvm_entry(e, offsetof(struct bz_cpu_call, sizes),
				     type_of(e, value->type), value->number);
	case BZ_KIR_FIRST_TASK:
		return LLVMGetParam(e->function, 1);
	case BZ_KIR_END_TASK:
		return LLVMGetParam(e->function, 2);
	case BZ_KIR_LANES:
		return sequence(e, element_type(e, value->type.dtype), lanes, NULL, 0, 1);
	case BZ_KIR_SPLAT:
		return splat(e, x[0], lanes);
	case BZ_KIR_EXTRACT:
		return LLVMBuildExtractElement(e->builder, x[0], int32(e, value->number), "");
	case BZ_KIR_INSERT:
		return LLVMBuildInsertElement(e->builder, x[0], x[1], int32(e, value->number), "");
	case BZ_KIR_ANY:
		return bz_llvm_intrinsic(e, "llvm.vector.reduce.or",
					 (LLVMTypeRef[]){ LLVMTypeOf(x[0]) }, 1, x, 1);
	case BZ_KIR_SHUFFLE:
		return shuffle(e, x[0], x[1], lanes, value->pattern, 0, 0);
	case BZ_KIR_APPLY:
		return apply(e, value, x);
	case BZ_KIR_MULADD:
		return muladd(e, x);
	case BZ_KIR_DOT:
		return bz_llvm_dot(e, value->number, type_of(e, value->type), x);
	case BZ_KIR_OPAQUE:
		return e->target->is_portable ? x[0] : opaque(e, x[0]);
	case BZ_KIR_SCALE:
		return scale(e, x, 0, lanes);
	case BZ_KIR_CONVERT:
		return convert(e, value, x[0]);
	case BZ_KIR_BITCAST:
		return LLVMBuildBitCast(e->builder, x[0], type_of(e, value->type), "");
	case BZ_KIR_CALL:
		return call_routine(e, value, x);
	case BZ_KIR_GET_MEMO:
		return LLVMBuildLoad2(e->builder, type_of(e, value->type),
				      bz_llvm_field(e, offsetof(struct bz_cpu_call, memo)), "");
	case BZ_KIR_SET_MEMO:
		return LLVMBuildStore(e->builder, x[0],
				      bz_llvm_field(e, offsetof(struct bz_cpu_call, memo)));
	case BZ_KIR_PREFETCH:
		return prefetch(e, bz_llvm_address(e, value));
	default:
		bz_assert(value->kind == BZ_KIR_LOAD || value->kind == BZ_KIR_STORE);
		return move(e, value, x);
	}
}
