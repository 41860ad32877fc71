// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/engine.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "base/dtype.h"
#include "base/text.h"
#include "firmware-stubs/cuda/gemm.h"
#include "firmware-stubs/cuda/stream.h"
#include "firmware-stubs/cuda/target.h"
#include "firmware-stubs/validate.h"

#define KNOWN_FLAGS (BZ_CUDA_HAS_GEMM | BZ_CUDA_ALLOWS_TF32 | BZ_CUDA_HAS_BIAS)

struct loading {
	const struct braze_code_header *header;
	struct bz_cuda_engine *engine;
	struct bz_arena scratch;
};

static bool check_form(const struct bz_cuda_form *form, uint64_t *sizes_needed)
{
	if (form->flags & ~(BZ_FORM_EXACT | BZ_FORM_UNRIVALLED) || !form->phase_count ||
	    form->phase_count > BZ_CUDA_MAX_PHASES || form->precision > DBL_MANT_DIG ||
	    form->name[sizeof(form->name) - 1])
		return false;
	for (uint32_t i = 0; i < form->phase_count; i++) {
		if (!form->phases[i].threads ||
		    form->phases[i].shared_bytes > BZ_CUDA_MAX_SHARED_BYTES)
			return false;
		*sizes_needed = BZ_MAX(*sizes_needed, (uint64_t)form->phases[i].blocks + 1);
	}
	return true;
}

static bool check_forms(const struct bz_cuda_kernel *kernel, uint64_t *sizes_needed)
{
	if (kernel->form_count > BZ_CUDA_MAX_FORMS || kernel->buffer_count > BZ_CUDA_FORM_BUFFERS)
		return false;
	for (uint32_t i = 0; i < kernel->buffer_count; i++)
		if (kernel->buffers[i].role >= BZ_ROLE_COUNT ||
		    kernel->buffers[i].dtype >= BZ_DTYPE_COUNT ||
		    !bz_dtypes[kernel->buffers[i].dtype].size)
			return false;
	for (uint32_t i = 0; i < kernel->form_count; i++)
		if (!check_form(&kernel->forms[i], sizes_needed))
			return false;
	return true;
}

/* The complaint, or NULL. */
static const char *check_kernel(struct bz_cuda_function *function, size_t size)
{
	const struct bz_cuda_kernel *kernel = &function->kernel;

	function->sizes_needed = kernel->size_count;
	if (kernel->source_offset < sizeof(*kernel) || kernel->source_offset > size)
		return "its source is out of bounds";
	if (kernel->flags & ~KNOWN_FLAGS)
		return "it has unknown flags";
	if (!kernel->name[0] || kernel->name[sizeof(kernel->name) - 1])
		return "its name is empty or too long";
	if (!kernel->threads)
		return "it has no threads";
	if ((uint64_t)BZ_CUDA_FIXED_PARAMETERS + kernel->buffer_count + kernel->size_count >
	    BZ_CUDA_MAX_PARAMETERS)
		return "it has more parameters than CUDA allows";
	if (kernel->flags & BZ_CUDA_HAS_GEMM && !bz_gemm_check(kernel, &function->sizes_needed))
		return "its matrix product is malformed";
	if (kernel->form_count && !check_forms(kernel, &function->sizes_needed))
		return "its fast forms are malformed";
	return NULL;
}

/* Returns the text at *@at, and moves past its zero byte if it has one. */
static struct bz_span take_text(const char **at, const char *end)
{
	struct bz_span text = { *at, strnlen(*at, end - *at) };

	*at += text.size + (*at + text.size < end);
	return text;
}

static void keep_forms(struct bz_arena *arena, struct bz_cuda_function *function,
		       struct bz_span plain, const char *at, const char *end)
{
	function->source = bz_strndup(arena, plain.data, plain.size);
	function->verdicts = bz_new(arena, struct bz_verdicts);
	for (uint32_t i = 0; i < function->kernel.form_count; i++) {
		struct bz_span text = take_text(&at, end);

		function->forms[i].source = bz_strndup(arena, text.data, text.size);
	}
}

static void read_kernel(struct loading *loading, uint32_t index, struct bz_text *source)
{
	const struct braze_code_kernel *entry = bz_kernel_at(loading->header, index);
	struct bz_cuda_function *function = &loading->engine->functions[index];
	const char *bytes = (const char *)loading->header + entry->offset;
	const char *complaint = "it is cut short", *end = bytes + entry->size;
	struct bz_span plain;

	if (entry->size >= sizeof(function->kernel)) {
		memcpy(&function->kernel, bytes, sizeof(function->kernel));
		complaint = check_kernel(function, entry->size);
	}
	if (complaint)
		bz_raise(BRAZE_ERROR_MODEL, "kernel %u: %s", index, complaint);
	bytes += function->kernel.source_offset;
	plain = take_text(&bytes, end);
	bz_text_append(source, plain.data, plain.size);
	if (function->kernel.form_count)
		keep_forms(&loading->engine->arena, function, plain, bytes, end);
	loading->engine->has_gemm |= function->kernel.flags & BZ_CUDA_HAS_GEMM;
}

static CUfunction find_function(struct bz_cuda_context *context, CUmodule module, const char *name,
				struct bz_cuda_phase launch)
{
	CUfunction function = NULL;
	CUresult result = bz_cuda.cuModuleGetFunction(&function, module, name);
	int most = 0;

	/* Beside the GPU's own limit, it reflects the registers and shared memory in use. */
	if (!result)
		result = bz_cuda.cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
						    function);
	if (!result && launch.threads > (uint32_t)most)
		bz_raise(BRAZE_ERROR_MODEL, "%s has %u threads, and the GPU allows it %d", name,
			 launch.threads, most);
	if (!result && launch.shared_bytes)
		result = bz_cuda.cuFuncSetAttribute(function,
						    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
						    (int)launch.shared_bytes);
	bz_raise_if(bz_error_wrap(bz_cuda_check(context, result, "find the function"), "%s", name));
	return function;
}

static void leave(void *unused)
{
	(void)unused;
	bz_cuda_leave();
}

/* The context is then current until @scratch is released. */
static void load_module(struct bz_cuda_context *context, struct bz_arena *scratch, const char *text,
			CUmodule *module)
{
	struct bz_cuda_source source = { text, context->gpu.sm, context->release };
	struct bz_span image = context->compile(context->compile_context, scratch, &source);

	bz_raise_if(bz_cuda_enter(context));
	bz_arena_defer(scratch, leave, NULL);
	bz_raise_if(bz_cuda_check(context, bz_cuda.cuModuleLoadData(module, image.data),
				  "load the kernels"));
}

struct form_loading {
	struct bz_cuda_context *context;
	struct bz_cuda_function *function;
	size_t number;
	struct bz_arena scratch;
};

static void build_form(void *argument)
{
	struct form_loading *loading = argument;
	const struct bz_cuda_kernel *kernel = &loading->function->kernel;
	const struct bz_cuda_form *form = &kernel->forms[loading->number];
	struct bz_loaded_form *loaded = &loading->function->forms[loading->number];

	if (!loaded->module)
		load_module(loading->context, &loading->scratch, loaded->source, &loaded->module);
	for (uint32_t i = 0; i < form->phase_count; i++)
		loaded->phases[i] =
			find_function(loading->context, loaded->module,
				      bz_format(&loading->scratch, "%s_%s%s", kernel->name,
						form->name, i ? BZ_CUDA_FINISH_SUFFIX : ""),
				      form->phases[i]);
	loaded->is_ready = true;
}

struct braze_error *bz_cuda_load_form(struct bz_cuda_engine *engine,
				      struct bz_cuda_function *function, size_t form)
{
	struct form_loading loading = { engine->context, function, .number = form };
	struct braze_error *error =
		function->forms[form].is_ready ? NULL : bz_try(build_form, &loading);

	bz_arena_release(&loading.scratch);
	return error;
}

/* A form that does not compile is only barred, since the plain one can do its work. */
static void load_forms(struct bz_cuda_engine *engine, struct bz_cuda_function *function)
{
	for (uint32_t i = 0; i < function->kernel.form_count; i++) {
		struct braze_error *error = bz_cuda_load_form(engine, function, i);

		if (error)
			bz_verdicts_bar(function->verdicts, BZ_FIRST_FORM + i, "%s",
					braze_error_message(error));
		braze_error_free(error);
	}
}

static void build(void *argument)
{
	struct loading *loading = argument;
	struct bz_cuda_engine *engine = loading->engine;
	struct bz_text text = { .arena = &loading->scratch };

	for (uint32_t i = 0; i < engine->base.kernel_count; i++)
		read_kernel(loading, i, &text);
	if (engine->base.kernel_count)
		load_module(engine->context, text.arena, bz_text_string(&text), &engine->module);
	for (uint32_t i = 0; i < engine->base.kernel_count; i++) {
		struct bz_cuda_function *function = &engine->functions[i];

		function->handle = find_function(
			engine->context, engine->module, function->kernel.name,
			(struct bz_cuda_phase){ .threads = function->kernel.threads });
		if (!engine->context->policy.compiles_on_demand)
			load_forms(engine, function);
	}
}

static void close_engine(struct bz_engine *base)
{
	struct bz_cuda_engine *engine = (struct bz_cuda_engine *)base;

	if (engine->module && bz_cuda_try_enter(engine->context)) {
		for (uint32_t i = 0; i < base->kernel_count; i++)
			for (size_t form = 0; form < BZ_CUDA_MAX_FORMS; form++)
				if (engine->functions[i].forms[form].module)
					bz_cuda.cuModuleUnload(
						engine->functions[i].forms[form].module);
		bz_cuda.cuModuleUnload(engine->module);
		bz_cuda_leave();
	}
	bz_arena_release(&engine->arena);
	free(engine);
}

static struct braze_error *check_target(const struct bz_cuda_gpu *gpu, const char *name)
{
	struct bz_cuda_target target;

	if (bz_cuda_target_parse(name, &target) && target.sm <= gpu->sm)
		return NULL;
	return bz_error_new(BRAZE_ERROR_DEVICE, "the %s is sm_%d, and cannot run code for %s",
			    gpu->name, gpu->sm, name);
}

struct braze_error *bz_cuda_engine_load(struct bz_cuda_context *context, struct bz_span code,
					struct bz_engine **result)
{
	struct loading loading = { .header = code.data };
	struct braze_error *error = bz_validate_code(code);
	struct bz_cuda_engine *engine;

	if (!error)
		error = check_target(&context->gpu, loading.header->target);
	if (error)
		return error;
	engine = calloc(1, sizeof(*engine) +
				   loading.header->kernel_count * sizeof(*engine->functions));
	if (!engine)
		return bz_error_no_memory();
	engine->base = (struct bz_engine){ loading.header->kernel_count, bz_cuda_stream_open,
					   .close = close_engine };
	engine->context = context;
	engine->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	loading.engine = engine;
	error = bz_try(build, &loading);
	bz_arena_release(&loading.scratch);
	if (error)
		close_engine(&engine->base);
	else
		*result = &engine->base;
	return error;
}
