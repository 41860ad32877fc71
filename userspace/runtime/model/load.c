// SPDX-License-Identifier: MIT
#include "runtime/model/load.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/pages.h"
#include "base/text.h"
#include "firmware-stubs/cpu/quota.h"
#include "runtime/device/name.h"
#include "runtime/device/node/discover.h"
#include "runtime/device/registry.h"
#include "runtime/model/report.h"
#include "runtime/model/variant.h"
#include "runtime/program/format.h"

struct loader {
	const struct bz_load *load;
	struct braze_model *model;
	struct bz_arena scratch;
	struct bz_source source;
	struct bz_device_name name;
	struct bz_device_id id; /* It names the device that has been chosen. */
};

static bool has_flag(const struct loader *loader, uint64_t flag)
{
	return loader->load->options.flags & flag;
}

static int priority_named(const char *name)
{
	if (!name || !strcmp(name, "normal"))
		return DRM_BRAZE_PRIORITY_NORMAL;
	if (!strcmp(name, "low"))
		return DRM_BRAZE_PRIORITY_LOW;
	if (!strcmp(name, "high"))
		return DRM_BRAZE_PRIORITY_HIGH;
	bz_raise(BRAZE_ERROR_ARGUMENT, "unknown priority %s; use low, normal or high", name);
}

static struct bz_device *open_device(const struct loader *loader, struct bz_device_id id)
{
	if (has_flag(loader, BRAZE_COMPILE_ONLY))
		return NULL;
	return bz_device_open(&loader->model->arena, id, has_flag(loader, BRAZE_ISOLATED));
}

/* A name that gives the architecture needs no GPU to compile for. */
static void take_gpu(void *context)
{
	struct loader *loader = context;
	int ordinal = BZ_MAX(loader->name.gpu, 0), sm = 0;

	if (!has_flag(loader, BRAZE_COMPILE_ONLY) || !loader->name.cuda.sm)
		bz_raise_if(bz_device_probe_gpu(ordinal, &sm));
	loader->model->site.device = open_device(loader, (struct bz_device_id){ .gpu = ordinal });
	loader->name.gpu = ordinal;
	loader->name.cuda.sm = loader->name.cuda.sm ?: sm;
}

static void choose_automatically(struct loader *loader)
{
	struct braze_model *model = loader->model;
	struct braze_error *error;

	loader->id.node = bz_find_node(BZ_NODES_WITH_GPU, &model->arena, &model->site.gpus);
	error = loader->id.node ? NULL : bz_try(take_gpu, loader);
	if (!error)
		return;
	if (model->site.no_fallback)
		bz_raise_error(bz_error_wrap(error, "there is no GPU, and fallback is forbidden"));
	braze_error_free(error);
	/* At boot, clients often start before the daemon has offered a GPU. */
	if (!has_flag(loader, BRAZE_COMPILE_ONLY))
		loader->id.node =
			bz_find_node(BZ_NODES_WITHOUT_GPU, &model->arena, &model->site.gpus);
}

static void choose_device(struct loader *loader, const char *name)
{
	struct braze_model *model = loader->model;

	loader->name = bz_device_parse(name);
	model->tf32 = loader->name.cuda.tf32 |= has_flag(loader, BRAZE_ALLOW_TF32);
	model->bf16 = loader->name.cpu.bf16 |= has_flag(loader, BRAZE_ALLOW_BF16);
	if (!has_flag(loader, BRAZE_COMPILE_ONLY) && !bz_cpu_target_runs_here(loader->name.cpu))
		bz_raise(BRAZE_ERROR_DEVICE, "%s: this processor lacks that instruction set", name);
	if (loader->name.node) {
		loader->id.node = bz_strdup(&model->arena, loader->name.node);
		bz_raise_if(bz_node_probe(loader->id.node, &model->site.gpus));
	} else if (loader->name.gpu >= 0) {
		bz_raise_if(bz_error_wrap(bz_try(take_gpu, loader), "%s", name));
	} else if (loader->name.automatic) {
		choose_automatically(loader);
	}
}

static const char *copy_of(struct bz_arena *arena, const char *text)
{
	return text ? bz_strdup(arena, text) : NULL;
}

static void read_options(struct loader *loader)
{
	const struct braze_options *options = &loader->load->options;
	struct braze_model *model = loader->model;

	bz_raise_if(bz_choose_threads(options->threads, &model->site.threads));
	model->site.no_fallback = has_flag(loader, BRAZE_NO_FALLBACK);
	loader->source.threads = model->site.threads;
	loader->source.fusion = model->fusion = copy_of(&model->arena, options->fusion);
	loader->source.state = model->state = copy_of(&model->arena, options->state);
	loader->id = (struct bz_device_id){ NULL, priority_named(options->priority), -1 };
	choose_device(loader, options->device ?: "auto");
}

static struct bz_span copy_to_pages(struct bz_arena *arena, struct bz_span bytes)
{
	if (bytes.size)
		bytes.data = memcpy(bz_alloc_pages(arena, bytes.size), bytes.data, bytes.size);
	return bytes;
}

static struct bz_memory_files copy_files(struct bz_arena *arena, struct bz_memory_files files)
{
	struct braze_file *copies = bz_new_array(arena, struct braze_file, files.count);
	size_t size = 0;
	char *block, *next;

	if (!files.count)
		return files;
	for (size_t i = 0; i < files.count; i++)
		size += bz_round_up(files.items[i].size, BZ_CACHE_LINE);
	next = block = bz_alloc_pages(arena, BZ_MAX(size, 1));
	for (size_t i = 0; i < files.count; i++) {
		const struct braze_file *file = &files.items[i];

		copies[i] = (struct braze_file){ bz_strdup(arena, file->name), next, file->size };
		if (file->size)
			memcpy(next, file->data, file->size);
		next += bz_round_up(file->size, BZ_CACHE_LINE);
	}
	return (struct bz_memory_files){ copies, files.count, { block, size } };
}

/* The new model may outlive the original. */
static void take_graph(struct loader *loader, const struct bz_program *original)
{
	static const char *const none;
	struct bz_arena *arena = &loader->model->arena;
	struct bz_program *program = bz_new(arena, struct bz_program);

	program->graph = original->graph;
	program->fusion = original->fusion;
	bz_vec_each(segment, &original->segments)
		bz_vec_push(arena, &program->segments, copy_to_pages(arena, *segment));
	loader->source.program = program;
	loader->source.fusion = loader->source.fusion ?: original->fusion;
	loader->source.wrt = loader->load->wrt_count ? loader->load->wrt : &none;
	loader->source.wrt_count = loader->load->wrt_count;
}

static void gather(void *context)
{
	struct loader *loader = context;
	const struct bz_load *load = loader->load;
	struct bz_arena *arena = &loader->model->arena;

	read_options(loader);
	loader->source.graph = load->graph;
	if (load->path)
		loader->source.file = bz_read_file(arena, load->path);
	else if (load->original)
		take_graph(loader, bz_stored_source(load->original, &loader->scratch).program);
	else
		loader->source.file = copy_to_pages(arena, load->memory);
}

/* A GPU may yet come to a node that has none. CUDA code runs on all later architectures too. */
static const char *late_gpu_target(const struct loader *loader)
{
	struct braze_model *model = loader->model;
	struct bz_device_name oldest = { .cuda.tf32 = model->tf32 };
	const char *target = bz_target_of_name(&model->arena, oldest);
	struct bz_cuda_target stored;

	for (size_t i = 0; model->own.executable && i < model->own.program.executables.count; i++) {
		const char *name = bz_executable_target(&model->own.program.executables.items[i]);

		if (bz_cuda_target_parse(name, &stored) && stored.tf32 == model->tf32)
			return name;
	}
	if (!model->compiler->knows(bz_target_of_name(&model->arena, loader->name)))
		return NULL;
	return model->compiler->knows(target) ? target : NULL;
}

/* Returns that of the first GPU that there is, or can be, code for. With none, jobs fall back. */
static const char *node_gpu_target(const struct loader *loader)
{
	struct braze_model *model = loader->model;

	if (loader->id.node && !model->site.gpus.count)
		return late_gpu_target(loader);
	for (size_t i = 0; loader->id.node && i < model->site.gpus.count; i++) {
		const char *target = model->site.gpus.items[i].info.target;
		struct bz_device_name name = { 0 };

		if (bz_cuda_target_parse(target, &name.cuda)) {
			name.cuda.tf32 = model->tf32;
			target = bz_target_of_name(&model->arena, name);
		}
		if (model->compiler->knows(target) ||
		    (model->own.executable &&
		     bz_executable_running_on(&model->own.program, target)))
			return target;
	}
	return NULL;
}

static void set_targets(struct braze_model *model, const char *target, const char *gpu)
{
	model->targets.count = 0;
	bz_vec_push(&model->arena, &model->targets, target);
	if (gpu)
		bz_vec_push(&model->arena, &model->targets, gpu);
}

/* Without a compiler, a program may well have code for the CPU alone. */
static void choose_stored_code(struct loader *loader)
{
	struct braze_model *model = loader->model;
	struct bz_device_name *name = &loader->name;

	model->own.executable = bz_executable_for_name(*name, &model->own.program);
	if (model->own.executable || name->gpu < 0 || !name->automatic || model->site.no_fallback ||
	    model->compiler->knows(bz_target_of_name(&model->arena, *name)))
		return;
	name->gpu = -1;
	model->site.device = NULL;
	model->own.executable = bz_executable_for_name(*name, &model->own.program);
}

static void read_program(struct loader *loader)
{
	struct bz_program *program = &loader->model->own.program;
	struct bz_source *source = &loader->source;

	if (has_flag(loader, BRAZE_NO_PROGRAMS))
		bz_raise(
			BRAZE_ERROR_MODEL,
			"this is a .bzp program, which holds machine code, and those are not allowed");
	*program = bz_program_read(&loader->model->arena, source->file);
	source->program = program;
	source->fusion = source->fusion ?: program->fusion;
	if (!strcmp(source->fusion, program->fusion))
		choose_stored_code(loader);
}

/* Uses stored code if any fits. Otherwise it compiles for both of a job's streams at once. */
static void obtain_code(void *context)
{
	struct loader *loader = context;
	struct braze_model *model = loader->model;
	struct bz_compiled *own = &model->own;
	struct bz_source *source = &loader->source;
	const char *gpu;

	if (!source->graph && !source->program && !source->file.size)
		bz_raise(BRAZE_ERROR_MODEL, "the model is empty");
	if (bz_program_recognise(source->file))
		read_program(loader);
	gpu = node_gpu_target(loader);
	set_targets(model, bz_target_of_name(&model->arena, loader->name), gpu);
	if (!own->executable || (gpu && !bz_executable_running_on(&own->program, gpu))) {
		source->orders_caches = !loader->id.node && loader->name.gpu < 0;
		own->program = model->compiler->compile(&model->arena, source, &model->targets);
		own->executable = own->program.executables.items;
	}
	if (gpu)
		own->gpu_executable = bz_executable_running_on(&own->program, gpu);
	set_targets(model, bz_executable_target(own->executable),
		    own->gpu_executable ? bz_executable_target(own->gpu_executable) : NULL);
	if (own->program.segments.count >= BZ_POOL_COUNT)
		model->pools = own->program.segments.items;
	model->ports = bz_ports_describe(&model->arena, own->executable);
}

/* If the graph depends on the values or sizes of inputs, its code may have to wait for a run. */
static void obtain_code_or_wait(struct loader *loader)
{
	struct braze_model *model = loader->model;
	struct bz_onnx_source *onnx = bz_new(&model->arena, struct bz_onnx_source);
	struct braze_error *error;

	*onnx = (struct bz_onnx_source){ loader->source.file, loader->load->path,
					 .lasting = &model->arena, .has_state = model->state };
	onnx->beside = copy_files(&model->arena, loader->load->beside);
	model->onnx = loader->source.onnx = onnx;
	error = bz_try(obtain_code, loader);
	if (error && (!onnx->lacks_pin || model->state))
		bz_raise_error(error);
	if (!onnx->pins.count && !onnx->is_specialisable && !onnx->has_assumptions)
		return;
	bz_arena_keep_error(&model->arena, error);
	model->reimport = bz_new(&model->arena, struct bz_reimport);
	model->reimport->onnx = onnx;
	if (!error)
		return;
	model->reimport->reason = braze_error_message(error);
	model->reimport->wants_sizes = bz_error_wants_sizes(error);
	model->ports = (struct bz_ports){ onnx->ports.items, onnx->ports.items + onnx->input_count,
					  onnx->input_count,
					  .output_count = onnx->ports.count - onnx->input_count };
}

static void make_runnable(void *context)
{
	struct loader *loader = context;
	struct braze_model *model = loader->model;
	struct bz_site *site = &model->site;

	obtain_code_or_wait(loader);
	model->device_name = loader->id.node ?: model->targets.items[0];
	if (site->device)
		model->device_name = bz_format(&model->arena, "cuda:%d", site->device->id.gpu);
	if (!loader->id.node)
		site->cpu = open_device(loader, loader->id);
	if (!site->device)
		site->device = site->cpu ?: open_device(loader, loader->id);
	if (site->device && model->own.executable)
		bz_site_load(site, &model->arena, &model->own, &model->weights);
}

struct braze_error *bz_model_load(const struct bz_load *load, struct braze_model **model)
{
	struct loader loader = { load, .model = calloc(1, sizeof(*loader.model)) };
	int64_t start = bz_nanoseconds();
	struct braze_error *error;

	*model = NULL;
	if (!loader.model)
		return bz_error_no_memory();
	loader.model->compiler = load->compiler;
	error = bz_try(gather, &loader);
	bz_arena_release(&loader.scratch);
	if (!error) {
		error = bz_try(make_runnable, &loader);
		if (load->path)
			error = bz_error_wrap(error, "%s", load->path);
	}
	if (error) {
		bz_model_free(loader.model);
		return error;
	}
	bz_log_line("loaded %s for %s in %.3f s", load->path ?: "a model",
		    loader.model->device_name, bz_seconds_since(start));
	*model = loader.model;
	return NULL;
}

void bz_model_free(struct braze_model *model)
{
	if (!model)
		return;
	bz_report_free(model);
	bz_variants_free(model);
	bz_arena_release(&model->arena);
	free(model);
}
