// SPDX-License-Identifier: MIT
/* What can be done with a loaded model. */
#include "api/model.h"

#include <string.h>

#include "api/compiler.h"
#include "program/format.h"
#include "runtime/device.h"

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

const struct braze_port *braze_model_output(const struct braze_model *model, size_t index)
{
	return index < model->output_count ? &model->ports[model->input_count + index] : NULL;
}

const char *braze_model_device(const struct braze_model *model)
{
	return bz_executable_target(model->executable);
}

struct braze_error *braze_model_run(struct braze_model *model, const struct braze_tensor *inputs,
				    size_t input_count, struct braze_tensor *outputs,
				    size_t output_count)
{
	if (output_count != model->output_count)
		return bz_error_new(BRAZE_ERROR_ARGUMENT, "the model has %zu outputs, not %zu",
				    model->output_count, output_count);
	return bz_runner_run(model->runner, inputs, input_count, outputs);
}

static struct bz_source stored_source(const struct braze_model *model)
{
	return (struct bz_source){ .program = &model->program,
				   .fusion = model->program.fusion,
				   .threads = model->threads };
}

static void explain(void *context)
{
	struct explanation *e = context;
	const struct bz_executable *executable = e->model->executable;
	struct bz_source source = stored_source(e->model);
	struct bz_span graph = e->model->program.graph;

	if (!strcmp(e->what, "json"))
		e->text = bz_string_at(executable, bz_summary_of(executable)->report);
	else if (!strcmp(e->what, "graph"))
		e->text = bz_strndup(&e->scratch, graph.data, graph.size);
	else
		e->text = bz_compile_listing(&e->scratch, &source, bz_executable_target(executable),
					     e->what);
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

static void save(void *context)
{
	struct saving *s = context;
	struct bz_program program = s->model->program;
	struct bz_source source = stored_source(s->model);
	unsigned int wanted = 0, in_use = 1U << bz_isa_of_target(braze_model_device(s->model));
	struct bz_executable current = *s->model->executable;

	for (size_t i = 0; i < s->target_count; i++)
		wanted |= 1U << bz_device_parse(s->targets[i]).isa;
	if (wanted & ~in_use) {
		program = bz_compile(&s->scratch, &source, wanted);
	} else {
		program.executables.items = &current;
		program.executables.count = 1;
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
