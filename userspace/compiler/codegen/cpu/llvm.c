// SPDX-License-Identifier: MIT
/* Drives LLVM's code generator. No IR passes run: they double the time and gain nothing here. */
#include "compiler/codegen/cpu/llvm.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "compiler/codegen/cpu/llvm_emit.h"

/* Blobs lie anywhere in a page, and only AArch64's tiny model does not address by pages. */
static const struct {
	const char *triple;
	LLVMCodeModel model;
} architectures[] = {
	[BZ_X86_64] = { "x86_64-unknown-linux-gnu", LLVMCodeModelSmall },
	[BZ_AARCH64] = { "aarch64-unknown-linux-gnu", LLVMCodeModelTiny },
};

/* Owns all that LLVM hands out, so that a raise leaks none of it. */
struct compilation {
	struct bz_llvm emitter;
	enum bz_llvm_output output;
	LLVMTargetMachineRef machine;
	LLVMMemoryBufferRef buffer;
	char *message;
	struct bz_span result;
};

static void register_targets(void)
{
	LLVMInitializeX86TargetInfo();
	LLVMInitializeX86Target();
	LLVMInitializeX86TargetMC();
	LLVMInitializeX86AsmPrinter();
	LLVMInitializeAArch64TargetInfo();
	LLVMInitializeAArch64Target();
	LLVMInitializeAArch64TargetMC();
	LLVMInitializeAArch64AsmPrinter();
}

static void check(struct compilation *s, LLVMBool failed)
{
	if (failed)
		bz_raise(BRAZE_ERROR_INTERNAL, "LLVM: %s", s->message);
	LLVMDisposeMessage(s->message);
	s->message = NULL;
}

static void keep(struct compilation *s, const char *data, size_t size)
{
	s->result = (struct bz_span){ bz_memdup(s->emitter.arena, data, size), size };
}

static void run(void *context)
{
	struct compilation *s = context;
	struct bz_llvm *e = &s->emitter;
	const char *triple = architectures[e->target->family].triple;
	LLVMTargetDataRef layout;
	LLVMTargetRef target;

	check(s, LLVMGetTargetFromTriple(triple, &target, &s->message));
	s->machine = LLVMCreateTargetMachine(
		target, triple, e->target->llvm_cpu, e->target->llvm_features ?: "",
		LLVMCodeGenLevelDefault, LLVMRelocPIC, architectures[e->target->family].model);
	layout = LLVMCreateTargetDataLayout(s->machine);
	LLVMSetTarget(e->module, triple);
	LLVMSetModuleDataLayout(e->module, layout);
	LLVMDisposeTargetData(layout);

	bz_llvm_emit_kernel(e);
	/* The code generator aborts on bad IR; this turns that into an error. */
	check(s, LLVMVerifyModule(e->module, LLVMReturnStatusAction, &s->message));
	if (s->output == BZ_LLVM_IR) {
		s->message = LLVMPrintModuleToString(e->module);
		keep(s, s->message, strlen(s->message));
		return;
	}
	check(s, LLVMTargetMachineEmitToMemoryBuffer(s->machine, e->module,
						     s->output == BZ_LLVM_OBJECT ? LLVMObjectFile :
										   LLVMAssemblyFile,
						     &s->message, &s->buffer));
	keep(s, LLVMGetBufferStart(s->buffer), LLVMGetBufferSize(s->buffer));
}

struct bz_span bz_llvm_compile(struct bz_arena *arena, const struct bz_kir *kir,
			       const struct bz_target *target, enum bz_llvm_output output)
{
	static pthread_once_t registered = PTHREAD_ONCE_INIT;
	struct compilation s = { .emitter = { .arena = arena, .kir = kir, .target = target },
				 .output = output };
	struct bz_llvm *e = &s.emitter;
	struct braze_error *error;

	pthread_once(&registered, register_targets);
	e->context = LLVMContextCreate();
	e->module = LLVMModuleCreateWithNameInContext("braze", e->context);
	e->builder = LLVMCreateBuilderInContext(e->context);

	error = bz_try(run, &s);

	LLVMDisposeMessage(s.message);
	LLVMDisposeMemoryBuffer(s.buffer);
	LLVMDisposeTargetMachine(s.machine);
	LLVMDisposeBuilder(e->builder);
	LLVMDisposeModule(e->module);
	LLVMContextDispose(e->context);
	bz_raise_if(error);
	return s.result;
}
