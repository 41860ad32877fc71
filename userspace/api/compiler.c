// SPDX-License-Identifier: MIT
#include "api/compiler.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "codegen/codegen.h"
#include "firmware-stubs/cuda/target.h"
#include "graph/parse.h"
#include "graph/print.h"
#include "onnx/import.h"
#include "passes/pipeline.h"
#include "program/assemble.h"
#include "program/cache.h"
#include "runtime/device.h"

/* Constants this small are written out in the stored graph, where people can read them. */
#define INLINE_BYTES 64

static const char *const stage_names[] = {
	[BZ_LIST_KERNEL] = "kernel",
	[BZ_LIST_LLVM] = "llvm",
	[BZ_LIST_ASSEMBLY] = "asm",
	[BZ_LIST_CUDA] = "cuda",
};

struct compilation {
	const struct bz_source *source;
	const bz_targets *targets;
	struct bz_arena *lasting, scratch;
	struct bz_program program;
};

static enum bz_fusion_level fusion_level(const char *name)
{
	if (!name)
		return BZ_FUSION_FULL;
	for (enum bz_fusion_level level = 0; level < BZ_FUSION_LEVEL_COUNT; level++)
		if (!strcmp(bz_fusion_level_name(level), name))
			return level;
	bz_raise(BRAZE_ERROR_ARGUMENT, "unknown fusion level %s; use full or none", name);
}

static enum bz_listing listing_of(const char *stage)
{
	for (size_t listing = BZ_LIST_KERNEL; listing < BZ_COUNT_OF(stage_names); listing++)
		if (!strcmp(stage_names[listing], stage))
			return listing;
	bz_raise(BRAZE_ERROR_ARGUMENT,
		 "cannot explain %s; use json, graph, kernel, llvm, asm or cuda", stage);
}

static struct bz_graph *read_graph(struct bz_arena *arena, const struct bz_source *source)
{
	const struct bz_program *program = source->program;

	if (source->graph)
		return source->graph;
	if (program)
		return bz_graph_parse(arena, program->graph.data, program->graph.size,
				      program->segments.items, program->segments.count);
	if (bz_graph_text_recognise(source->file.data, source->file.size))
		return bz_graph_parse(arena, source->file.data, source->file.size, NULL, 0);
	return bz_onnx_import(arena, source->file);
}

static struct bz_graph *optimised_graph(struct bz_arena *arena, const struct bz_source *source)
{
	struct bz_graph *graph = read_graph(arena, source);
	const char *verify = secure_getenv("BRAZE_VERIFY");

	bz_run_pipeline(graph, verify && !strcmp(verify, "1"));
	return graph;
}

static bool locate_constant(void *context, const void *data, size_t size, size_t *segment,
			    size_t *offset)
{
	struct bz_location location;

	if (size <= INLINE_BYTES)
		return false;
	location = bz_constants_place(context, data, size);
	*segment = location.segment;
	*offset = location.offset;
	return true;
}

static struct bz_span store_graph(struct bz_arena *arena, struct bz_constants *constants)
{
	struct bz_constant_locator locator = { locate_constant, constants };
	struct bz_text text = { .arena = constants->graph->arena };

	bz_graph_print(&text, constants->graph, &locator);
	return (struct bz_span){ bz_memdup(arena, text.data, text.length), text.length };
}

static void compile(void *context)
{
	struct compilation *c = context;
	struct bz_codegen_options options = {
		.fusion = fusion_level(c->source->fusion),
		.threads = c->source->threads,
	};
	struct bz_constants constants = { .graph = optimised_graph(&c->scratch, c->source) };

	c->program.fusion = bz_fusion_level_name(options.fusion);
	c->program.graph = store_graph(c->lasting, &constants);
	options.cache = bz_cache_open(&c->scratch);
	bz_vec_each(target, c->targets) {
		if (bz_executable_for(&c->program, *target))
			continue;
		options.target = *target;
		bz_vec_push(c->lasting, &c->program.executables,
			    bz_assemble(c->lasting, bz_codegen(constants.graph, &options), *target,
					&constants));
	}
	bz_constants_seal(&constants, c->lasting, &c->program);
}

bool bz_compiler_knows(const char *target)
{
	return bz_codegen_knows(target);
}

struct bz_program bz_compile(struct bz_arena *arena, const struct bz_source *source,
			     const bz_targets *targets)
{
	struct compilation compilation = { .source = source, .targets = targets, .lasting = arena };
	struct braze_error *error = bz_try(compile, &compilation);

	bz_arena_release(&compilation.scratch);
	bz_raise_if(error);
	return compilation.program;
}

const char *bz_compile_listing(struct bz_arena *arena, const struct bz_source *source,
			       const char *target, const char *stage)
{
	struct bz_codegen_options options = {
		.target = target,
		.fusion = fusion_level(source->fusion),
		.threads = source->threads,
		.listing = listing_of(stage),
	};
	char oldest[BZ_TARGET_BYTES];

	/* CUDA source can be read on a machine that cannot run it. */
	if (options.listing == BZ_LIST_CUDA &&
	    !bz_cuda_target_parse(target, &(struct bz_cuda_target){ 0 })) {
		bz_cuda_target_name((struct bz_cuda_target){ .sm = BZ_CUDA_OLDEST_SM }, oldest);
		options.target = oldest;
	}
	return bz_codegen(optimised_graph(arena, source), &options)->listing ?: "";
}
