// SPDX-License-Identifier: MIT
/* From a file, memory or a graph to a model that is ready to run. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "api/compiler.h"
#include "api/model.h"
#include "base/file.h"
#include "base/pages.h"
#include "firmware-stubs/cpu/pool.h"
#include "firmware-stubs/cpu/quota.h"
#include "program/format.h"
#include "runtime/device.h"

/* The size of struct braze_options in the first release. */
#define OLDEST_OPTIONS_SIZE (offsetof(struct braze_options, threads) + sizeof(int64_t))

struct loader {
	const struct braze_options *options;
	const char *path;
	struct bz_span memory;
	struct bz_source source;
	struct bz_device device;
	struct braze_model *model;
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

static void read_options(struct loader *loader)
{
	struct braze_options options = copy_options(loader->options);

	if (options.threads < 0 || options.threads > BZ_MAX_THREADS)
		bz_raise(BRAZE_ERROR_ARGUMENT, "threads must be from 1 to %d, not %" PRId64,
			 BZ_MAX_THREADS, options.threads);
	if (!options.threads)
		options.threads = bz_usable_cpus();
	loader->source.threads = (int)BZ_MIN(options.threads, BZ_MAX_THREADS);
	loader->source.fusion = options.fusion;
	loader->device = bz_device_parse(options.device ?: "auto");
	if (!bz_isa_available(loader->device.isa))
		bz_raise(BRAZE_ERROR_DEVICE, "%s: this processor lacks that instruction set",
			 options.device);
}

static void gather(void *context)
{
	struct loader *loader = context;
	struct bz_arena *arena = &loader->model->arena;
	struct bz_span memory = loader->memory;

	read_options(loader);
	if (loader->path)
		loader->source.file = bz_map_file(arena, loader->path);
	else if (memory.size)
		loader->source.file = (struct bz_span){ memcpy(bz_alloc_pages(arena, memory.size),
							       memory.data, memory.size),
							memory.size };
}

/* Uses stored code if any fits, and compiles otherwise. */
static void obtain_code(struct loader *loader)
{
	struct braze_model *model = loader->model;
	struct bz_source *source = &loader->source;

	if (!source->graph && !source->file.size)
		bz_raise(BRAZE_ERROR_MODEL, "the model is empty");
	if (bz_program_recognise(source->file)) {
		model->program = bz_program_read(&model->arena, source->file);
		source->program = &model->program;
		source->fusion = source->fusion ?: model->program.fusion;
		if (!strcmp(source->fusion, model->program.fusion))
			model->executable = bz_device_choose(loader->device, &model->program);
	}
	if (!model->executable) {
		model->program = bz_compile(&model->arena, source, 1U << loader->device.isa);
		model->executable = model->program.executables.items;
	}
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

static void build(void *context)
{
	struct loader *loader = context;
	struct braze_model *model = loader->model;
	struct bz_transport *transport;

	obtain_code(loader);
	describe_ports(model);
	model->threads = loader->source.threads;
	transport = bz_in_process_transport(&model->arena, &model->program, model->executable,
					    model->threads);
	model->runner = bz_runner_new(&model->arena, &model->program, model->executable, transport);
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
		error = bz_try(build, loader);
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

void braze_model_free(struct braze_model *model)
{
	if (!model)
		return;
	bz_arena_release(&model->arena);
	free(model);
}
