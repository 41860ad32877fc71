// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/engine.h"

#include <stdlib.h>
#include <string.h>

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

/* The complaint, or NULL. */
static const char *check_kernel(struct bz_cuda_function *function, size_t size)
{
	const struct bz_cuda_kernel *kernel = &function->kernel;

	function->sizes_needed = kernel->size_count;
	if (kernel->source_offset < sizeof(*kernel) || kernel->source_offset > size)
		return "its source is out of bounds";
	if (kernel->flags & ~KNOWN_FLAGS || kernel->padding)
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
	return NULL;
}

static void read_kernel(struct loading *loading, uint32_t index, struct bz_text *source)
{
	const struct braze_code_kernel *entry = bz_kernel_at(loading->header, index);
	struct bz_cuda_function *function = &loading->engine->functions[index];
	const char *bytes = (const char *)loading->header + entry->offset;
	const char *complaint = "it is cut short";

	if (entry->size >= sizeof(function->kernel)) {
		memcpy(&function->kernel, bytes, sizeof(function->kernel));
		complaint = check_kernel(function, entry->size);
	}
	if (complaint)
		bz_raise(BRAZE_ERROR_MODEL, "kernel %u: %s", index, complaint);
	bytes += function->kernel.source_offset;
	bz_text_append(source, bytes, strnlen(bytes, entry->size - function->kernel.source_offset));
	loading->engine->has_gemm |= function->kernel.flags & BZ_CUDA_HAS_GEMM;
}

static struct braze_error *find_function(struct bz_cuda_engine *engine,
					 struct bz_cuda_function *function)
{
	const struct bz_cuda_kernel *kernel = &function->kernel;
	CUresult result =
		bz_cuda.cuModuleGetFunction(&function->handle, engine->module, kernel->name);
	int most = 0;

	/* Beside the GPU's own limit, it reflects the registers and shared memory in use. */
	if (!result)
		result = bz_cuda.cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
						    function->handle);
	if (!result && kernel->threads > (uint32_t)most)
		return bz_error_new(BRAZE_ERROR_MODEL,
				    "%s has %u threads, and the GPU allows it %d", kernel->name,
				    kernel->threads, most);
	return bz_error_wrap(bz_cuda_check(engine->context, result, "find the function"), "%s",
			     kernel->name);
}

static struct braze_error *load_image(struct bz_cuda_engine *engine, struct bz_span image)
{
	struct braze_error *error = bz_cuda_enter(engine->context);

	if (error)
		return error;
	error = bz_cuda_check(engine->context,
			      bz_cuda.cuModuleLoadData(&engine->module, image.data),
			      "load the kernels");
	for (uint32_t i = 0; i < engine->base.kernel_count && !error; i++)
		error = find_function(engine, &engine->functions[i]);
	bz_cuda_leave();
	return error;
}

static void build(void *argument)
{
	struct loading *loading = argument;
	struct bz_cuda_context *context = loading->engine->context;
	struct bz_cuda_source source = { .sm = context->gpu.sm, .release = context->release };
	struct bz_text text = { .arena = &loading->scratch };

	for (uint32_t i = 0; i < loading->header->kernel_count; i++)
		read_kernel(loading, i, &text);
	source.text = bz_text_string(&text);
	if (loading->header->kernel_count)
		bz_raise_if(load_image(loading->engine, context->compile(context->compile_context,
									 text.arena, &source)));
}

static void close_engine(struct bz_engine *base)
{
	struct bz_cuda_engine *engine = (struct bz_cuda_engine *)base;

	if (engine->module && bz_cuda_try_enter(engine->context)) {
		bz_cuda.cuModuleUnload(engine->module);
		bz_cuda_leave();
	}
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
	loading.engine = engine;
	error = bz_try(build, &loading);
	bz_arena_release(&loading.scratch);
	if (error)
		close_engine(&engine->base);
	else
		*result = &engine->base;
	return error;
}
