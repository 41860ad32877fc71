// SPDX-License-Identifier: MIT
/* What can be asked of a loaded model, and done with it, short of running it. */
#include "runtime/model/observe.h"
#include "runtime/model/report.h"
#include "runtime/model/save.h"
#include "runtime/model/shapes.h"
#include "runtime/model/variant.h"

/* It carries the arguments of a call that raises. */
struct task {
	struct braze_model *model;
	struct bz_arena scratch;
	const char *what, *path;
	const char *const *targets;
	size_t target_count;
	char *text;
	const struct braze_report *report;
};

static struct braze_error *perform(void (*body)(void *task), struct task *task)
{
	struct braze_error *error = bz_try(body, task);

	bz_arena_release(&task->scratch);
	return error;
}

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
	return model->ports.input_count;
}

size_t braze_model_output_count(const struct braze_model *model)
{
	return model->ports.output_count;
}

const struct braze_port *braze_model_input(const struct braze_model *model, size_t index)
{
	return index < model->ports.input_count ? &model->ports.inputs[index] : NULL;
}

const struct braze_port *braze_model_output(const struct braze_model *model, size_t index)
{
	return index < model->ports.output_count ? &model->ports.outputs[index] : NULL;
}

const struct braze_metadata *braze_model_metadata(const struct braze_model *model, size_t index)
{
	return index < model->onnx->metadata.count ? &model->onnx->metadata.items[index] : NULL;
}

const char *braze_model_device(const struct braze_model *model)
{
	return model->device_name;
}

const struct braze_placement *braze_model_placement(const struct braze_model *model)
{
	return atomic_load_explicit(&model->placement, memory_order_relaxed);
}

static const char *explanation(struct braze_model *model, struct bz_arena *arena, const char *what)
{
	const struct bz_executable *executable = model->own.executable;
	struct bz_span graph = model->own.program.graph;
	struct bz_source source;

	bz_expect_own_code(model);
	if (!strcmp(what, "json"))
		return bz_report_json(arena, bz_model_report(model));
	if (!strcmp(what, "shapes"))
		return bz_describe_shapes(arena, model);
	if (!strcmp(what, "graph"))
		return bz_strndup(arena, graph.data, graph.size);
	source = bz_stored_source(model, arena);
	return model->compiler->list(arena, &source, bz_executable_target(executable), what);
}

static void explain(void *context)
{
	struct task *task = context;

	task->text = strdup(explanation(task->model, &task->scratch, task->what));
	if (!task->text)
		bz_raise_error(bz_error_no_memory());
}

struct braze_error *braze_model_explain(const struct braze_model *model, const char *what,
					char **text)
{
	struct task task = { (struct braze_model *)model, .what = what };
	struct braze_error *error = perform(explain, &task);

	*text = task.text;
	return error;
}

static void save(void *context)
{
	struct task *task = context;

	bz_model_save(task->model, &task->scratch, task->path, task->targets, task->target_count);
}

struct braze_error *braze_model_save(const struct braze_model *model, const char *path,
				     const char *const *targets, size_t target_count)
{
	return perform(save, &(struct task){ (struct braze_model *)model, .path = path,
					     .targets = targets, .target_count = target_count });
}

static void specialise(void *context)
{
	struct task *task = context;

	bz_specialise(task->model, &task->scratch);
}

struct braze_error *braze_model_specialize(struct braze_model *model)
{
	return perform(specialise, &(struct task){ .model = model });
}

static void read_report(void *context)
{
	struct task *task = context;

	task->report = bz_model_report(task->model);
}

struct braze_error *braze_model_report(const struct braze_model *model,
				       const struct braze_report **report)
{
	struct task task = { .model = (struct braze_model *)model };
	struct braze_error *error = perform(read_report, &task);

	*report = task.report;
	return error;
}

struct braze_error *
braze_model_observe(struct braze_model *model,
		    void (*observe)(const struct braze_event *event, void *context), void *context)
{
	return bz_model_observe(model, observe, context);
}
