// SPDX-License-Identifier: MIT
#include "compiler/codegen/generator.h"

#include <stdio.h>
#include <string.h>

#include "compiler/codegen/cuda/emit.h"
#include "compiler/codegen/cuda/schedule.h"

static struct bz_schedule schedule(const struct bz_body *body,
				   const struct bz_codegen_options *options)
{
	struct bz_cuda_kernel kernel = { .source_offset = sizeof(kernel) };
	struct bz_nest nest;
	struct bz_kir *k;

	bz_nest_init(&nest, body, options->target);
	k = nest.kir;
	if (body->feeder) {
		bz_cuda_schedule_attention(&nest);
	} else if (body->matmul) {
		bz_cuda_schedule_matmul(&nest);
		bz_cuda_describe_gemm(&nest, &kernel);
	} else if (body->group->kind == BZ_GROUP_SERIAL) {
		bz_cuda_schedule_serial(&nest);
	} else if (!bz_cuda_schedule_transpose(&nest)) {
		bz_cuda_schedule_loops(&nest);
	}
	kernel.threads = (uint32_t)k->threads;
	kernel.buffer_count = (uint32_t)k->buffers.count;
	kernel.size_count = (uint32_t)k->sizes.count;
	k->descriptor =
		(struct bz_span){ bz_memdup(k->arena, &kernel, sizeof(kernel)), sizeof(kernel) };
	k->grain = bz_expr_int(k->exprs, 1);
	return (struct bz_schedule){ .kernel = k };
}

/* The code is source. The engine compiles it, for the GPU that it finds. */
static void write_unit(struct bz_arena *arena, struct bz_unit *unit, size_t number,
		       enum bz_listing listing)
{
	struct bz_cuda_kernel kernel = *(const struct bz_cuda_kernel *)unit->kir->descriptor.data;
	struct bz_text code = { .arena = arena }, ir = { .arena = arena };

	(void)snprintf(kernel.name, sizeof(kernel.name), "k%zu_%s", number, unit->blob.name);
	bz_text_append(&code, &kernel, sizeof(kernel));
	if (!number)
		bz_text_printf(&code, "%s", bz_cuda_prelude);
	bz_cuda_emit(&code, unit->kir, kernel.name);
	unit->blob.code = code.data;
	unit->blob.size = code.length;

	if (listing == BZ_LIST_CUDA) {
		unit->listing = code.data + sizeof(kernel);
		if (kernel.flags & BZ_CUDA_HAS_GEMM)
			unit->listing = bz_format(
				arena, "// cuBLASLt runs in its place, where present.\n%s",
				unit->listing);
	} else if (listing == BZ_LIST_KERNEL) {
		bz_kir_print(&ir, unit->kir);
		unit->listing = bz_text_string(&ir);
	}
}

static void compile(struct bz_arena *arena, struct bz_unit *units, size_t count,
		    const struct bz_codegen_options *options)
{
	if (options->listing == BZ_LIST_LLVM || options->listing == BZ_LIST_ASSEMBLY)
		bz_raise(BRAZE_ERROR_ARGUMENT, "target %s has only kernel IR and CUDA source",
			 options->target->name);
	for (size_t i = 0; i < count; i++)
		write_unit(arena, &units[i], i, options->listing);
}

const struct bz_generator bz_cuda_generator = { schedule, compile };
