// SPDX-License-Identifier: MIT
/* From a file, memory or a graph to a model that is ready to run. */
#include <stdlib.h>
#include <string.h>

#include "api/model.h"
#include "api/pins.h"
#include "base/file.h"
#include "base/pages.h"
#include "base/text.h"
#include "firmware-stubs/cpu/quota.h"
#include "runtime/device.h"
#include "runtime/in_process_gpu.h"
#include "runtime/node/discover.h"
#include "runtime/program/format.h"

/* The size of struct braze_options in the first release. */
#define OLDEST_OPTIONS_SIZE (offsetof(struct braze_options, threads) + sizeof(int64_t))

#define KNOWN_FLAGS (BRAZE_NO_FALLBACK | BRAZE_ALLOW_TF32 | BRAZE_COMPILE_ONLY | BRAZE_NO_PROGRAMS)

struct loader {
	const struct braze_options *options;
	const char *path;
	struct bz_span memory;
	const struct braze_model *original; /* to take the gradient of */
	struct bz_source source;
	struct bz_device device;
	struct bz_node_options node; /* with no path, the model runs in-process */
	struct bz_backend *gpu;	     /* that it runs on in-process, or NULL */
	struct braze_model *model;
	bool refuses_programs;
	bool is_variant; /* It shares the file of another model. */
};

/* The caller may have been built against an older or a newer header. */
static struct braze_options copy_options(const struct braze_options *given)
{
	struct braze_options options = { 0 };

	if (!given)
		return options;
	if (given->size < OLDEST_OPTIONS_SIZE)
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "the options' size is %zu; start from BRAZE_OPTIONS_INIT", given->size);
	for (size_t i = sizeof(options); i < given->size; i++)
		if (((const char *)given)[i])
			bz_raise(BRAZE_ERROR_UNSUPPORTED,
				 "an option is set that braze " BRAZE_VERSION " does not have");
	memcpy(&options, given, BZ_MIN(given->size, sizeof(options)));
	return options;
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

/* A name that gives the architecture needs no GPU to compile for. */
static struct braze_error *take_gpu(struct loader *loader, int ordinal)
{
	struct bz_device *device = &loader->device;
	struct braze_error *error = NULL;
	int sm = 0;

	if (!loader->model->compile_only || !device->cuda.sm)
		error = bz_device_probe_gpu(ordinal, &sm);
	if (!error && !loader->model->compile_only)
		error = bz_open_gpu(&loader->model->arena, ordinal, &loader->gpu);
	if (!error) {
		device->gpu = ordinal;
		device->cuda.sm = device->cuda.sm ?: sm;
	}
	return error;
}

static void choose_automatically(struct loader *loader)
{
	struct bz_node_options *node = &loader->node;
	struct braze_error *error;

	node->path = bz_find_gpu_node(&loader->model->arena, &node->gpus);
	error = node->path ? NULL : take_gpu(loader, 0);
	if (node->no_fallback)
		bz_raise_if(bz_error_wrap(error, "there is no GPU, and fallback is forbidden"));
	braze_error_free(error);
}

static void choose_device(struct loader *loader, const char *name)
{
	struct bz_arena *arena = &loader->model->arena;
	struct bz_node_options *node = &loader->node;

	loader->device = bz_device_parse(name);
	loader->model->tf32 |= loader->device.cuda.tf32;
	loader->device.cuda.tf32 = loader->model->tf32;
	if (!loader->model->compile_only && !bz_isa_available(loader->device.isa))
		bz_raise(BRAZE_ERROR_DEVICE, "%s: this processor lacks that instruction set", name);
	if (loader->device.node) {
		node->path = bz_strdup(arena, loader->device.node);
		bz_raise_if(bz_node_probe(node->path, &node->gpus));
	} else if (loader->device.gpu >= 0) {
		bz_raise_if(bz_error_wrap(take_gpu(loader, loader->device.gpu), "%s", name));
	} else if (loader->device.automatic) {
		choose_automatically(loader);
	}
}

static void read_options(struct loader *loader)
{
	struct braze_options options = copy_options(loader->options);

	if (options.flags & ~(uint64_t)KNOWN_FLAGS)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "a flag is set that braze " BRAZE_VERSION " does not have");
	bz_raise_if(bz_choose_threads(options.threads, &loader->source.threads));
	loader->source.fusion = options.fusion;
	loader->source.state = options.state;
	loader->node.threads = loader->source.threads;
	loader->node.priority = priority_named(options.priority);
	loader->node.no_fallback = options.flags & BRAZE_NO_FALLBACK;
	loader->model->compile_only = options.flags & BRAZE_COMPILE_ONLY;
	loader->refuses_programs = options.flags & BRAZE_NO_PROGRAMS;
	loader->model->tf32 = options.flags & BRAZE_ALLOW_TF32;
	choose_device(loader, options.device ?: "auto");
}

static struct bz_span copy_to_pages(struct bz_arena *arena, struct bz_span bytes)
{
	if (bytes.size)
		bytes.data = memcpy(bz_alloc_pages(arena, bytes.size), bytes.data, bytes.size);
	return bytes;
}

/* The new model may outlive the original. */
static void take_graph(struct loader *loader, const struct bz_program *original)
{
	struct bz_arena *arena = &loader->model->arena;
	struct bz_program *program = bz_new(arena, struct bz_program);

	program->graph = original->graph;
	program->fusion = original->fusion;
	bz_vec_each(segment, &original->segments)
		bz_vec_push(arena, &program->segments, copy_to_pages(arena, *segment));
	loader->source.program = program;
	loader->source.fusion = loader->source.fusion ?: original->fusion;
}

static void gather(void *context)
{
	struct loader *loader = context;
	struct bz_arena *arena = &loader->model->arena;

	read_options(loader);
	if (loader->source.onnx)
		loader->source.file = loader->source.onnx->file;
	else if (loader->path)
		loader->source.file = bz_read_file(arena, loader->path);
	else if (loader->original)
		take_graph(loader, bz_stored_source(loader->original).program);
	else
		loader->source.file = copy_to_pages(arena, loader->memory);
}

/* Of the first GPU that there is, or can be, code for. With none, a node's jobs fall back. */
static const char *gpu_target(const struct loader *loader)
{
	const struct bz_gpus *gpus = &loader->node.gpus;
	struct braze_model *model = loader->model;

	for (size_t i = 0; i < gpus->count; i++) {
		const char *target = gpus->items[i].info.target;
		struct bz_device device = { 0 };

		if (bz_cuda_target_parse(target, &device.cuda)) {
			device.cuda.tf32 = model->tf32;
			target = bz_device_target(&model->arena, device);
		}
		if (bz_compiler_knows(target) ||
		    (model->executable && bz_executable_running_on(&model->program, target)))
			return target;
	}
	return NULL;
}

/* Both at once, for a job's streams share one program's segments. */
static void compile(struct loader *loader, const char *gpu)
{
	struct braze_model *model = loader->model;
	bz_targets targets = { 0 };

	bz_vec_push(&model->arena, &targets, bz_device_target(&model->arena, loader->device));
	if (gpu)
		bz_vec_push(&model->arena, &targets, gpu);
	model->program = bz_compile(&model->arena, &loader->source, &targets);
	model->executable = model->program.executables.items;
}

/* Without a compiler, a program may well have code for the CPU alone. */
static void choose_stored_code(struct loader *loader)
{
	struct braze_model *model = loader->model;
	struct bz_device *device = &loader->device;

	model->executable = bz_device_choose(*device, &model->program);
	if (model->executable || device->gpu < 0 || !device->automatic ||
	    loader->node.no_fallback || bz_compiler_knows(bz_device_target(&model->arena, *device)))
		return;
	device->gpu = -1;
	loader->gpu = NULL;
	model->executable = bz_device_choose(*device, &model->program);
}

/* Uses stored code if any fits, and compiles otherwise. */
static void obtain_code(struct loader *loader)
{
	struct braze_model *model = loader->model;
	struct bz_source *source = &loader->source;
	const char *gpu;

	if (!source->graph && !source->program && !source->file.size)
		bz_raise(BRAZE_ERROR_MODEL, "the model is empty");
	if (bz_program_recognise(source->file)) {
		if (loader->refuses_programs)
			bz_raise(
				BRAZE_ERROR_MODEL,
				"this is a .bzp program, which holds machine code, and those are not allowed");
		model->program = bz_program_read(&model->arena, source->file);
		source->program = &model->program;
		source->fusion = source->fusion ?: model->program.fusion;
		if (!strcmp(source->fusion, model->program.fusion))
			choose_stored_code(loader);
	}
	gpu = gpu_target(loader);
	if (!model->executable || (gpu && !bz_executable_running_on(&model->program, gpu)))
		compile(loader, gpu);
	if (gpu)
		model->gpu_executable = bz_executable_running_on(&model->program, gpu);
}

static struct braze_port describe_port(const struct bz_executable *executable,
				       const struct bz_port *record)
{
	const struct bz_step *steps = executable->tables[BZ_TABLE_STEPS].data;
	struct braze_port port = {
		.name = bz_string_at(executable, record->name),
		.dtype = record->dtype,
		.rank = (int)record->rank,
		.optional = record->has_fallback,
		.written = record->written,
	};

	for (int axis = 0; axis < port.rank; axis++) {
		struct bz_quantity dim = record->dims[axis];

		port.dims[axis].size = dim.name ? -1 : steps[dim.parameter].value;
		port.dims[axis].name = dim.name ? bz_string_at(executable, dim.name) : NULL;
	}
	return port;
}

static void describe_ports(struct braze_model *model)
{
	const struct bz_port *records = model->executable->tables[BZ_TABLE_PORTS].data;
	size_t count = bz_record_count(model->executable, BZ_TABLE_PORTS, *records);

	model->input_count = bz_summary_of(model->executable)->input_count;
	model->output_count = count - model->input_count;
	model->ports = bz_new_array(&model->arena, struct braze_port, count);
	for (size_t i = 0; i < count; i++)
		model->ports[i] = describe_port(model->executable, &records[i]);
}

static void settle(struct loader *loader, const char *target)
{
	struct braze_model *model = loader->model;

	model->site = (struct bz_site){ loader->node, loader->gpu,
					.gpu_ordinal = loader->gpu ? loader->device.gpu : -1 };
	model->device = loader->node.path ?: target;
	if (loader->gpu)
		model->device = bz_format(&model->arena, "cuda:%d", loader->device.gpu);
}

static void make_runnable(void *context)
{
	struct loader *loader = context;
	struct braze_model *model = loader->model;
	struct bz_site site;

	obtain_code(loader);
	describe_ports(model);
	settle(loader, bz_executable_target(model->executable));
	if (model->compile_only)
		return;
	site = model->site;
	if (!site.gpu && !site.node.path && !loader->is_variant)
		site.weights = model->weights =
			bz_weights_plan(&model->arena, &model->program, model->executable);
	model->runner = bz_site_open(&model->arena, &site, &model->program, model->executable,
				     model->gpu_executable);
}

/* If the code depends on the values or sizes of inputs, it may have to wait for a run. */
static void make_runnable_or_wait(void *context)
{
	struct loader *loader = context;
	struct braze_model *model = loader->model;
	struct bz_onnx_source *onnx = bz_new(&model->arena, struct bz_onnx_source);
	struct braze_options options = copy_options(loader->options);
	struct braze_error *error;

	*onnx = (struct bz_onnx_source){ loader->source.file, .lasting = &model->arena };
	onnx->path = loader->path;
	loader->source.onnx = onnx;
	error = bz_try(make_runnable, loader);
	if (error && (!onnx->lacks_pin || options.state))
		bz_raise_error(error);
	if (onnx->pins.count || onnx->has_named_sizes)
		bz_pinning_start(model, onnx, &options, error);
	if (!model->executable)
		settle(loader, bz_device_target(&model->arena, loader->device));
}

static struct braze_error *load(struct loader *loader, struct braze_model **model)
{
	struct braze_error *error;

	*model = NULL;
	loader->model = calloc(1, sizeof(*loader->model));
	if (!loader->model)
		return bz_error_no_memory();

	error = bz_try(gather, loader);
	if (!error) {
		error = bz_try(loader->source.onnx ? make_runnable : make_runnable_or_wait, loader);
		if (loader->path)
			error = bz_error_wrap(error, "%s", loader->path);
	}
	if (error)
		braze_model_free(loader->model);
	else
		*model = loader->model;
	return error;
}

struct braze_error *braze_model_load(const char *path, const struct braze_options *options,
				     struct braze_model **model)
{
	return load(&(struct loader){ .options = options, .path = path }, model);
}

struct braze_error *braze_model_load_memory(const void *data, size_t size,
					    const struct braze_options *options,
					    struct braze_model **model)
{
	return load(&(struct loader){ .options = options, .memory = { data, size } }, model);
}

struct braze_error *bz_model_from_graph(struct bz_graph *graph, const struct braze_options *options,
					struct braze_model **model)
{
	return load(&(struct loader){ .options = options, .source.graph = graph }, model);
}

struct braze_error *bz_model_from_onnx(struct bz_onnx_source *onnx,
				       const struct braze_options *options,
				       struct braze_model **model)
{
	return load(&(struct loader){ .options = options, .source.onnx = onnx, .is_variant = true },
		    model);
}

struct braze_error *braze_model_grad(const struct braze_model *model, const char *const *wrt,
				     size_t wrt_count, const struct braze_options *options,
				     struct braze_model **gradient)
{
	static const char *const none;

	return load(&(struct loader){ .options = options,
				      .original = model,
				      .source = { .wrt = wrt_count ? wrt : &none,
						  .wrt_count = wrt_count } },
		    gradient);
}

void braze_model_free(struct braze_model *model)
{
	if (!model)
		return;
	bz_free_variants(model);
	bz_arena_release(&model->arena);
	free(model);
}
