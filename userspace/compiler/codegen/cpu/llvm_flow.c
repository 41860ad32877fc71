// SPDX-License-Identifier: MIT
/* Regions are structured, so variables become phis on the spot, with no pass to promote them. */
#include "compiler/codegen/cpu/llvm_emit.h"

#include <string.h>

#include "firmware-stubs/cpu/abi.h"

#define LIKELY_ODDS 30

/* What a loop's or branch's variables hold at the end of one way into a block. */
struct edge {
	LLVMBasicBlockRef from;
	LLVMValueRef *values;
};

static void emit_region(struct bz_llvm *e, const struct bz_kir_region *region);

static LLVMBasicBlockRef new_block(struct bz_llvm *e)
{
	return LLVMAppendBasicBlockInContext(e->context, e->function, "");
}

static void enter(struct bz_llvm *e, LLVMBasicBlockRef block)
{
	LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(e->builder));
	LLVMPositionBuilderAtEnd(e->builder, block);
}

static struct edge here(struct bz_llvm *e, const struct bz_kir_value *owner)
{
	struct edge edge = { LLVMGetInsertBlock(e->builder),
			     bz_new_array(e->arena, LLVMValueRef, owner->assigned.count) };

	for (size_t i = 0; i < owner->assigned.count; i++)
		edge.values[i] = e->values[owner->assigned.items[i]->id];
	return edge;
}

static void connect(const struct bz_kir_value *owner, const struct edge *phis, struct edge *edge)
{
	for (size_t i = 0; i < owner->assigned.count; i++)
		LLVMAddIncoming(phis->values[i], &edge->values[i], &edge->from, 1);
}

/* Makes each variable a phi of the current block, with @edge as its first way in. */
static struct edge join(struct bz_llvm *e, const struct bz_kir_value *owner, struct edge *edge)
{
	struct edge phis;

	for (size_t i = 0; i < owner->assigned.count; i++)
		e->values[owner->assigned.items[i]->id] =
			LLVMBuildPhi(e->builder, LLVMTypeOf(edge->values[i]), "");
	phis = here(e, owner);
	connect(owner, &phis, edge);
	return phis;
}

static void emit_loop(struct bz_llvm *e, const struct bz_kir_value *loop)
{
	LLVMValueRef start = e->values[loop->operands[0]->id],
		     end = e->values[loop->operands[1]->id];
	LLVMBasicBlockRef body, done;
	struct edge before, again, phis;
	LLVMValueRef counter, next;
	int64_t first, limit;

	if (loop->is_entered && bz_kir_known(loop->operands[0], &first) &&
	    bz_kir_known(loop->operands[1], &limit) && limit - first <= loop->number) {
		e->values[loop->id] = start;
		emit_region(e, loop->body);
		return;
	}
	body = new_block(e);
	done = new_block(e);
	before = here(e, loop);
	if (loop->is_entered)
		LLVMBuildBr(e->builder, body);
	else
		LLVMBuildCondBr(e->builder, LLVMBuildICmp(e->builder, LLVMIntSLT, start, end, ""),
				body, done);

	enter(e, body);
	counter = e->values[loop->id] = LLVMBuildPhi(e->builder, LLVMTypeOf(start), "");
	phis = join(e, loop, &before);
	emit_region(e, loop->body);
	next = LLVMBuildNSWAdd(e->builder, counter, bz_llvm_index(e, loop->number), "");
	again = here(e, loop);
	connect(loop, &phis, &again);
	LLVMAddIncoming(counter, (LLVMValueRef[]){ start, next },
			(LLVMBasicBlockRef[]){ before.from, again.from }, 2);
	LLVMBuildCondBr(e->builder, LLVMBuildICmp(e->builder, LLVMIntSLT, next, end, ""), body,
			done);

	enter(e, done);
	phis = join(e, loop, &again);
	if (!loop->is_entered)
		connect(loop, &phis, &before);
}

static struct edge emit_arm(struct bz_llvm *e, const struct bz_kir_value *branch,
			    const struct bz_kir_region *region, LLVMBasicBlockRef block,
			    LLVMBasicBlockRef done)
{
	enter(e, block);
	if (region)
		emit_region(e, region);
	LLVMBuildBr(e->builder, done);
	return here(e, branch);
}

static LLVMMetadataRef metadata_number(struct bz_llvm *e, unsigned int number)
{
	return LLVMValueAsMetadata(LLVMConstInt(LLVMInt32TypeInContext(e->context), number, false));
}

static void annotate(struct bz_llvm *e, LLVMValueRef instruction, const char *kind,
		     LLVMMetadataRef *items, size_t count)
{
	LLVMSetMetadata(
		instruction, LLVMGetMDKindIDInContext(e->context, kind, (unsigned int)strlen(kind)),
		LLVMMetadataAsValue(e->context, LLVMMDNodeInContext2(e->context, items, count)));
}

static void mark_likely(struct bz_llvm *e, LLVMValueRef jump)
{
	static const char name[] = "branch_weights";
	LLVMMetadataRef weights[] = { LLVMMDStringInContext2(e->context, name, strlen(name)),
				      metadata_number(e, LIKELY_ODDS), metadata_number(e, 1) };

	annotate(e, jump, "prof", weights, BZ_COUNT_OF(weights));
}

static void emit_branch(struct bz_llvm *e, const struct bz_kir_value *branch)
{
	struct edge before = here(e, branch), taken, skipped, phis;
	LLVMBasicBlockRef yes, no, done;
	LLVMValueRef jump;
	int64_t holds;

	if (bz_kir_known(branch->operands[0], &holds)) {
		if (holds || branch->otherwise)
			emit_region(e, holds ? branch->body : branch->otherwise);
		return;
	}
	yes = new_block(e);
	no = new_block(e);
	done = new_block(e);
	jump = LLVMBuildCondBr(e->builder, e->values[branch->operands[0]->id], yes, no);
	if (branch->number)
		mark_likely(e, jump);
	taken = emit_arm(e, branch, branch->body, yes, done);
	for (size_t i = 0; i < branch->assigned.count; i++)
		e->values[branch->assigned.items[i]->id] = before.values[i];
	skipped = emit_arm(e, branch, branch->otherwise, no, done);
	enter(e, done);
	phis = join(e, branch, &taken);
	connect(branch, &phis, &skipped);
}

static void emit_check(struct bz_llvm *e, const struct bz_kir_value *check)
{
	LLVMTypeRef bits =
		LLVMIntTypeInContext(e->context, (unsigned int)check->operands[0]->type.lanes);
	LLVMValueRef bad =
		LLVMBuildBitCast(e->builder, e->values[check->operands[0]->id], bits, "");
	LLVMValueRef index = e->values[check->operands[1]->id], lane;
	LLVMBasicBlockRef fail = new_block(e), pass = new_block(e);

	LLVMBuildCondBr(e->builder, LLVMBuildIsNotNull(e->builder, bad, ""), fail, pass);
	enter(e, fail);
	if (check->operands[0]->type.lanes > 1) {
		LLVMValueRef arguments[] = { bad,
					     LLVMConstNull(LLVMInt1TypeInContext(e->context)) };

		lane = bz_llvm_intrinsic(e, "llvm.cttz", &bits, 1, arguments, 2);
		index = LLVMBuildExtractElement(e->builder, index, lane, "");
	}
	LLVMBuildStore(e->builder, bz_llvm_index(e, check->number + 1),
		       bz_llvm_field(e, offsetof(struct bz_cpu_call, failed_check)));
	LLVMBuildStore(e->builder, index,
		       bz_llvm_field(e, offsetof(struct bz_cpu_call, failed_index)));
	LLVMBuildStore(e->builder, e->values[check->operands[2]->id],
		       bz_llvm_field(e, offsetof(struct bz_cpu_call, failed_extent)));
	LLVMBuildRetVoid(e->builder);
	enter(e, pass);
}

static LLVMValueRef store_in(struct bz_llvm *e, LLVMBasicBlockRef block,
			     const struct bz_kir_value *stream, unsigned int alignment,
			     LLVMBasicBlockRef done)
{
	LLVMValueRef store;

	enter(e, block);
	store = LLVMBuildStore(e->builder, e->values[stream->operands[2]->id],
			       bz_llvm_address(e, stream));
	LLVMSetAlignment(store, alignment);
	LLVMBuildBr(e->builder, done);
	return store;
}

/* Only an aligned store can pass the caches by, and only the address tells whether it is one. */
static void emit_stream(struct bz_llvm *e, const struct bz_kir_value *stream)
{
	int bytes = BZ_MIN(stream->type.lanes * (int)bz_dtypes[stream->type.dtype].size,
			   e->target->vector_bytes);
	LLVMValueRef low = bz_llvm_index(e, bytes - 1), passes;
	LLVMBasicBlockRef past = new_block(e), through = new_block(e), done = new_block(e);
	LLVMMetadataRef hint = metadata_number(e, 1);

	low = LLVMBuildAnd(
		e->builder,
		LLVMBuildPtrToInt(e->builder, bz_llvm_address(e, stream), LLVMTypeOf(low), ""), low,
		"");
	passes = LLVMBuildAnd(e->builder, e->values[stream->operands[1]->id],
			      LLVMBuildIsNull(e->builder, low, ""), "");
	LLVMBuildCondBr(e->builder, passes, past, through);
	annotate(e, store_in(e, past, stream, (unsigned int)bytes, done), "nontemporal", &hint, 1);
	store_in(e, through, stream, 1, done);
	enter(e, done);
	e->has_streamed = true;
}

static void emit_region(struct bz_llvm *e, const struct bz_kir_region *region)
{
	bz_vec_each(at, &region->instructions) {
		const struct bz_kir_value *value = *at;

		switch (value->kind) {
		case BZ_KIR_VARIABLE:
		case BZ_KIR_GET:
			e->values[value->id] = e->values[value->operands[0]->id];
			break;
		case BZ_KIR_SET:
			e->values[value->operands[0]->id] = e->values[value->operands[1]->id];
			break;
		case BZ_KIR_LOOP:
			emit_loop(e, value);
			break;
		case BZ_KIR_IF:
			emit_branch(e, value);
			break;
		case BZ_KIR_FAIL_IF:
			emit_check(e, value);
			break;
		case BZ_KIR_STREAM:
			emit_stream(e, value);
			break;
		default:
			e->values[value->id] = bz_llvm_emit_value(e, value);
		}
	}
}

static void add_attributes(struct bz_llvm *e)
{
	const char *bits = bz_format(e->arena, "%d", 8 * e->target->vector_bytes);
	const LLVMAttributeIndex index = (LLVMAttributeIndex)LLVMAttributeFunctionIndex;
	unsigned int nounwind = LLVMGetEnumAttributeKindForName("nounwind", strlen("nounwind"));

	LLVMAddAttributeAtIndex(e->function, index,
				LLVMCreateEnumAttribute(e->context, nounwind, 0));
	LLVMAddTargetDependentFunctionAttr(e->function, "prefer-vector-width", bits);
	LLVMAddTargetDependentFunctionAttr(e->function, "min-legal-vector-width", bits);
}

void bz_llvm_emit_kernel(struct bz_llvm *e)
{
	LLVMTypeRef pointer = LLVMPointerTypeInContext(e->context, 0);
	LLVMTypeRef index = LLVMInt64TypeInContext(e->context);
	LLVMTypeRef parameters[] = { pointer, index, index };
	size_t buffer_count = e->kir->buffers.count;

	e->function = LLVMAddFunction(e->module, "kernel",
				      LLVMFunctionType(LLVMVoidTypeInContext(e->context),
						       parameters, BZ_COUNT_OF(parameters), false));
	add_attributes(e);
	LLVMPositionBuilderAtEnd(e->builder, new_block(e));

	e->values = bz_new_array(e->arena, LLVMValueRef, e->kir->value_count);
	e->buffers = bz_new_array(e->arena, LLVMValueRef, buffer_count + 1) + 1;
	e->buffers[BZ_KIR_SCRATCH] =
		LLVMBuildLoad2(e->builder, pointer,
			       bz_llvm_field(e, offsetof(struct bz_cpu_call, scratch)), "scratch");
	for (size_t i = 0; i < buffer_count; i++)
		e->buffers[i] = bz_llvm_entry(e, offsetof(struct bz_cpu_call, buffers), pointer,
					      (int64_t)i);

	emit_region(e, &e->kir->top);
	/* Such stores are not ordered with the one that tells other threads of them. */
	if (e->has_streamed)
		LLVMBuildFence(e->builder, LLVMAtomicOrderingSequentiallyConsistent, false, "");
	LLVMBuildRetVoid(e->builder);
}
