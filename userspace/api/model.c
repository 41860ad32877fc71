// SPDX-License-Identifier: MIT
/* What can be done with a loaded model. */
#include "api/model.h"

#include <string.h>

#include "api/pins.h"
#include "api/shapes.h"
#include "runtime/device.h"
#include "runtime/program/format.h"

struct explanation {
	const struct braze_model *model;
	const char *what;
	struct bz_arena scratch;
	const char *text;
};

struct saving {
	const struct braze_model *model;
	const char *path;
	const char *const *targets;
	size_t target_count;
	struct bz_arena scratch;
};

const char *braze_version(void)
{
	return BRAZE_VERSION;
}

const char *braze_dtype_name(enum braze_dtype dtype)
{
	return (unsigned int)dtype < BZ_DTYPE_COUNT ? bz_dtypes[dtype].name : NULL;
}

size_t braze_dtype_size(enum braze_dtype dtype)
{
	return (unsigned int)dtype < BZ_DTYPE_COUNT ? bz_dtypes[dtype].size : 0;
}

size_t braze_model_input_count(const struct braze_model *model)
{
	return model->input_count;
}

size_t braze_model_output_count(const struct braze_model *model)
{
	return model->output_count;
}

const struct braze_port *braze_model_input(const struct braze_model *model, size_t index)
{
	return index < model->input_count ? &model->ports[index] : NULL;
}

const struct braze_port *bz_model_input_named(const struct braze_model *model, const char *name)
{
	for (size_t i = 0; i < model->input_count; i++)
		if (!strcmp(model->ports[i].name, name))
			return &model->ports[i];
	return NULL;
}

const struct braze_port *braze_model_output(const struct braze_model *model, size_t index)
{
	return index < model->output_count ? &model->ports[model->input_count + index] : NULL;
}

const char *braze_model_device(const struct braze_model *model)
{
	return model->device;
}

struct braze_error *bz_model_run(struct braze_model *model, const struct bz_call *call,
				 size_t output_count)
{
	if (model->compile_only)
		return bz_error_new(
			BRAZE_ERROR_ARGUMENT,
			"the model was loaded with BRAZE_COMPILE_ONLY, so it cannot run");
	if (output_count != model->output_count)
		return bz_error_new(BRAZE_ERROR_ARGUMENT, "the model has %zu outputs, not %zu",
				    model->output_count, output_count);
	return model->pinning ? bz_pinning_run(model, call) : bz_runner_run(model->runner, call);
}

struct braze_error *braze_model_run(struct braze_model *model, const struct braze_tensor *inputs,
				    size_t input_count, struct braze_tensor *outputs,
				    size_t output_count)
{
	return bz_model_run(model, &(struct bz_call){ inputs, input_count, outputs, false, NULL },
			    output_count);
}

const struct braze_placement *braze_model_placement(const struct braze_model *model)
{
	if (model->pinning)
		return atomic_load(&model->pinning->placement);
	return model->runner ? bz_runner_placement(model->runner) : NULL;
}

static void expect_code(const struct braze_model *model)
{
	if (!model->executable)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "%s", model->pinning->reason);
}

struct bz_source bz_stored_source(const struct braze_model *model)
{
	expect_code(model);
	bz_weights_restore(model->weights);
	return (struct bz_source){ .program = &model->program,
				   .fusion = model->program.fusion,
				   .threads = model->site.node.threads };
}

static const char *list_code(struct explanation *e)
{
	struct bz_source source = bz_stored_source(e->model);

	return bz_compile_listing(&e->scratch, &source, bz_executable_target(e->model->executable),
				  e->what);
}

static void explain(void *context)
{
	struct explanation *e = context;
	const struct bz_executable *executable = e->model->executable;
	struct bz_span graph = e->model->program.graph;

	expect_code(e->model);
	if (!strcmp(e->what, "json"))
		e->text = bz_string_at(executable, bz_summary_of(executable)->report);
	else if (!strcmp(e->what, "shapes"))
		e->text = bz_describe_shapes(&e->scratch, e->model);
	else if (!strcmp(e->what, "graph"))
		e->text = bz_strndup(&e->scratch, graph.data, graph.size);
	else
		e->text = list_code(e);
}

struct braze_error *braze_model_explain(const struct braze_model *model, const char *what,
					char **text)
{
	struct explanation explanation = { .model = model, .what = what };
	struct braze_error *error = bz_try(explain, &explanation);

	*text = error ? NULL : strdup(explanation.text);
	bz_arena_release(&explanation.scratch);
	return error || *text ? error : bz_error_no_memory();
}

static const char *target_named(struct saving *s, const char *name)
{
	struct bz_device device = bz_device_parse(name);

	if (device.node)
		bz_raise(
			BRAZE_ERROR_ARGUMENT,
			"%s: a node is no target; name what its GPU runs, or load the model on it and name none",
			name);
	if (device.gpu >= 0 && strcmp(name, "cuda") != 0 && !device.cuda.sm)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: a GPU is no target; use cuda or cuda:sm_NN",
			 name);
	device.cuda.tf32 |= s->model->tf32;
	return bz_device_target(&s->scratch, device);
}

static bz_targets targets_to_save(struct saving *s)
{
	const struct bz_executable *in_use[] = { s->model->executable, s->model->gpu_executable };
	bz_targets targets = { 0 };

	for (size_t i = 0; i < s->target_count; i++)
		bz_vec_push(&s->scratch, &targets, target_named(s, s->targets[i]));
	for (size_t i = 0; !s->target_count && i < BZ_COUNT_OF(in_use) && in_use[i]; i++)
		bz_vec_push(&s->scratch, &targets, bz_executable_target(in_use[i]));
	return targets;
}

static void save(void *context)
{
	struct saving *s = context;
	const struct bz_program *held = &s->model->program;
	struct bz_program program = { held->graph, held->fusion, .segments = held->segments };
	struct bz_source source = bz_stored_source(s->model);
	bz_targets targets = targets_to_save(s);

	bz_vec_each(target, &targets) {
		const struct bz_executable *executable = bz_executable_for(held, *target);

		if (!executable) {
			program = bz_compile(&s->scratch, &source, &targets);
			break;
		}
		if (!bz_executable_for(&program, *target))
			bz_vec_push(&s->scratch, &program.executables, *executable);
	}
	bz_program_write(&s->scratch, &program, s->path);
}

struct braze_error *braze_model_save(const struct braze_model *model, const char *path,
				     const char *const *targets, size_t target_count)
{
	struct saving saving = { model, path, targets, target_count, { 0 } };
	struct braze_error *error = bz_try(save, &saving);

	bz_arena_release(&saving.scratch);
	return error;
}
