// SPDX-License-Identifier: MIT
/*
 * The compiler's driver. A graph goes through these steps, of which pipeline.c lists the passes:
 *
 *	import, optimise, [the graph that a .bzp file stores], place, partition into stages;
 *	then for each target and stage: select, fuse, generate code, assemble
 */
#include "compiler/compiler.h"

#include <stdlib.h>
#include <string.h>

#include "base/watch.h"
#include "compiler/assemble/assemble.h"
#include "compiler/assemble/report.h"
#include "compiler/codegen/codegen.h"
#include "compiler/ir/clone.h"
#include "compiler/onnx/import.h"
#include "compiler/passes/carry_state.h"
#include "compiler/passes/decoding.h"
#include "compiler/passes/differentiate.h"
#include "compiler/pipeline.h"
#include "compiler/text/parse.h"
#include "compiler/text/print.h"
#include "firmware-stubs/cuda/target.h"
#include "runtime/device/name.h"
#include "runtime/program/cache.h"

/* Constants this small are written out in the stored graph, where people can read them. */
#define INLINE_BYTES 64

static const char *const stage_names[] = {
	[BZ_LIST_KERNEL] = "kernel",
	[BZ_LIST_LLVM] = "llvm",
	[BZ_LIST_ASSEMBLY] = "asm",
	[BZ_LIST_CUDA] = "cuda",
};

typedef BZ_VEC(struct bz_module *) bz_modules;

struct compilation {
	const struct bz_source *source;
	const bz_targets *targets;
	struct bz_arena *lasting, scratch;
	struct bz_program program;
};

static enum bz_listing listing_of(const char *stage)
{
	for (size_t listing = BZ_LIST_KERNEL; listing < BZ_COUNT_OF(stage_names); listing++)
		if (!strcmp(stage_names[listing], stage))
			return listing;
	bz_raise(BRAZE_ERROR_ARGUMENT,
		 "cannot explain %s; use json, shapes, graph, kernel, llvm, asm or cuda", stage);
}

static struct bz_graph *read_stored_graph(struct bz_arena *arena, const struct bz_program *program)
{
	struct bz_graph *graph = bz_graph_parse(arena, program->graph.data, program->graph.size,
						program->segments.items, program->segments.count);

	graph->maps_segments = true;
	return graph;
}

struct bz_graph *bz_read_graph(struct bz_arena *arena, const struct bz_source *source)
{
	const struct bz_program *program = source->program;

	if (source->graph)
		return source->graph;
	if (program)
		return read_stored_graph(arena, program);
	if (bz_graph_text_recognise(source->file.data, source->file.size))
		return bz_graph_parse_file(arena, source->file);
	return bz_onnx_import(arena, source->onnx ?:
					     &(struct bz_onnx_source){ source->file, source->path,
								       .lasting = arena });
}

static struct bz_graph *with_fixed_sizes(struct bz_graph *graph, const struct bz_source *source)
{
	struct bz_cloner cloner = bz_clone_graph_begin(graph);

	bz_vec_each(dim, &source->fixed)
		bz_clone_symbol_as(&cloner, bz_expr_atom(bz_graph_symbol(graph, dim->name)),
				   bz_expr_int(&cloner.builder.graph->exprs, dim->size));
	return bz_clone_graph_end(&cloner, graph);
}

static struct bz_pass_setup setup_of(struct bz_arena *arena, const struct bz_source *source)
{
	const char *verify = secure_getenv("BRAZE_VERIFY");

	return (struct bz_pass_setup){ .fusion = bz_fusion_options_parse(arena, source->fusion),
				       .orders_caches = source->orders_caches,
				       .verify = verify && !strcmp(verify, "1") };
}

static struct bz_graph *optimised_graph(struct bz_arena *arena, const struct bz_source *source,
					const struct bz_pass_setup *setup)
{
	struct bz_graph *graph = bz_read_graph(arena, source);

	if (source->fixed.count)
		graph = with_fixed_sizes(graph, source);
	graph->smallest_region = setup->fusion.smallest_region;
	bz_run_part(graph, BZ_PART_OPTIMISE, setup);
	if (source->state && !source->program) {
		graph = bz_carry_state(graph, source->state);
		bz_run_part(graph, BZ_PART_OPTIMISE, setup);
	}
	if (source->wrt) {
		bz_differentiate(graph, source->wrt, source->wrt_count);
		bz_run_part(graph, BZ_PART_OPTIMISE, setup);
	}
	return graph;
}

/* Returns NULL if the graph is one stage as it stands. */
static const struct bz_stages *partition(struct bz_graph *graph, const struct bz_pass_setup *setup)
{
	bz_run_part(graph, BZ_PART_PLACE, setup);
	return bz_partition(graph);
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

/* Selection works on a copy of the body, so the next target finds the same nodes, ports and sizes.
 */
static struct bz_module *schedule_stage(struct bz_graph *graph, struct bz_pass_setup setup,
					const struct bz_codegen_options *options)
{
	struct bz_block original = graph->body;
	struct bz_fusion *fusion;
	struct bz_module *module;

	graph->body = (struct bz_block){ 0 };
	bz_clone_block(&(struct bz_cloner){ .builder = bz_builder_at_end(graph) }, &original);
	setup.target = options->target;
	bz_run_part(graph, BZ_PART_SELECT, &setup);
	fusion = bz_fuse(graph, &(struct bz_fusion_setup){ setup.fusion, .target = setup.target });
	module = bz_codegen(fusion, options);
	graph->body = original;
	return module;
}

/* Returns a module for each of the @stages, or without any, one for all of @graph. */
static bz_modules generate(struct bz_graph *graph, const struct bz_stages *stages,
			   const struct bz_pass_setup *setup,
			   const struct bz_codegen_options *options)
{
	struct bz_codegen_options for_cpu = *options;
	struct bz_arena *arena = graph->arena;
	bz_modules modules = { 0 };

	if (stages && options->target->placement != BZ_PLACE_CPU) {
		for_cpu.target =
			bz_target_named(arena, bz_target_of_name(arena, bz_device_parse("cpu")));
		if (options->listing == BZ_LIST_CUDA)
			for_cpu.listing = BZ_LIST_NOTHING;
	}
	if (!stages)
		bz_vec_push(arena, &modules, schedule_stage(graph, *setup, options));
	for (size_t i = 0; stages && i < stages->stages.count; i++) {
		const struct bz_stage_graph *stage = &stages->stages.items[i];
		struct bz_codegen_options own = stage->on_cpu ? for_cpu : *options;

		/* A recurrent layer, like a decoder, often has one row at a time. */
		own.decodes |= stage->in_loop;
		bz_vec_push(arena, &modules, schedule_stage(stage->graph, *setup, &own));
	}
	bz_compile_modules(arena, modules.items, modules.count, options);
	if (for_cpu.target != options->target)
		bz_compile_modules(arena, modules.items, modules.count, &for_cpu);
	return modules;
}

static struct bz_executable build_executable(struct bz_arena *arena, struct bz_constants *constants,
					     const struct bz_stages *stages,
					     const struct bz_pass_setup *setup,
					     const struct bz_codegen_options *options)
{
	bz_modules modules = generate(constants->graph, stages, setup, options);
	struct bz_report *report = bz_report_new(constants->graph);
	struct bz_executable executable;

	for (size_t i = 0; i < modules.count; i++)
		bz_report_add(report, modules.items[i], stages ? &stages->stages.items[i] : NULL);
	executable =
		stages ? bz_assemble_host_program(arena, stages, options->target->name, constants) :
			 bz_assemble(arena, modules.items[0], constants);
	bz_report_store(report, arena, &executable);
	if (!stages)
		return executable;
	executable.stages = bz_new_array(arena, struct bz_executable, modules.count);
	bz_vec_each(module, &modules)
		executable.stages[executable.stage_count++] =
			bz_assemble(arena, *module, constants);
	return executable;
}

static void compile(void *context)
{
	struct compilation *c = context;
	struct bz_pass_setup setup = setup_of(&c->scratch, c->source);
	struct bz_constants constants = { .graph =
						  optimised_graph(&c->scratch, c->source, &setup) };
	struct bz_codegen_options options = { .decodes = bz_graph_decodes(constants.graph),
					      .threads = c->source->threads };
	const struct bz_stages *stages;

	c->program.fusion = bz_fusion_options_text(c->lasting, &setup.fusion);
	c->program.graph = store_graph(c->lasting, &constants);
	stages = partition(constants.graph, &setup);
	options.cache = bz_cache_open(&c->scratch);
	bz_vec_each(target, c->targets) {
		if (bz_executable_for(&c->program, *target))
			continue;
		options.target = bz_target_named(&c->scratch, *target);
		bz_vec_push(c->lasting, &c->program.executables,
			    build_executable(c->lasting, &constants, stages, &setup, &options));
	}
	bz_constants_seal(&constants, c->lasting, &c->program);
	/* A pass may have taken the watch's error for a rewrite that did not work out. */
	bz_raise_if(bz_watch_poll());
}

static struct bz_program compile_program(struct bz_arena *arena, const struct bz_source *source,
					 const bz_targets *targets)
{
	struct compilation compilation = { .source = source, .targets = targets, .lasting = arena };
	struct braze_error *error = bz_try(compile, &compilation);

	bz_arena_release(&compilation.scratch);
	bz_raise_if(error);
	return compilation.program;
}

static const char *list_code(struct bz_arena *arena, const struct bz_source *source,
			     const char *target, const char *stage)
{
	struct bz_pass_setup setup = setup_of(arena, source);
	struct bz_codegen_options options = {
		.target = bz_target_named(arena, target),
		.threads = source->threads,
		.listing = listing_of(stage),
	};
	struct bz_graph *graph = optimised_graph(arena, source, &setup);
	struct bz_text text = { .arena = arena };
	bz_modules modules;
	char oldest[BZ_TARGET_BYTES];

	/* CUDA source can be read on a machine that cannot run it. */
	if (options.listing == BZ_LIST_CUDA && options.target->placement != BZ_PLACE_GPU) {
		bz_cuda_target_name((struct bz_cuda_target){ .sm = BZ_CUDA_OLDEST_SM }, oldest);
		options.target = bz_target_named(arena, oldest);
	}
	options.decodes = bz_graph_decodes(graph);
	modules = generate(graph, partition(graph, &setup), &setup, &options);
	bz_vec_each(module, &modules)
		bz_text_printf(&text, "%s", (*module)->listing);
	return bz_text_string(&text);
}

const struct bz_compiler bz_compiler = { bz_codegen_knows, compile_program, list_code };

static void run_named_pass(struct bz_graph *graph, const char *name,
			   const struct bz_pass_setup *setup)
{
	const struct bz_pass *pass = bz_find_pass(name);

	if (!strcmp(name, "all")) {
		bz_run_pipeline(graph, setup);
		return;
	}
	if (!pass)
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "there is no pass called \"%s\"; use all, or some of %s", name,
			 bz_pass_names(graph->arena));
	if (!pass->allows_writes && bz_block_has(&graph->body, BZ_OP_WRITE))
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "%s could change what a write reaches; run purify_writes before it", name);
	bz_run_pass(graph, pass, setup);
}

const char *bz_compile_passes(struct bz_arena *arena, const struct bz_source *source,
			      const char *passes)
{
	struct bz_pass_setup setup = bz_default_pass_setup(arena);
	struct bz_graph *graph = bz_read_graph(arena, source);
	struct bz_text text = { .arena = arena };

	setup.fusion = bz_fusion_options_parse(arena, source->fusion);
	graph->smallest_region = setup.fusion.smallest_region;
	for (char *rest = passes ? bz_strdup(arena, passes) : NULL; rest;)
		run_named_pass(graph, strsep(&rest, ","), &setup);
	bz_graph_print(&text, graph, NULL);
	return bz_text_string(&text);
}
