// SPDX-License-Identifier: MIT
/* The shapes that a model's runs have had, and kernels for just the most frequent. */
#include "api/shapes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "runtime/commands.h"
#include "runtime/compiler.h"
#include "runtime/device.h"
#include "runtime/program/damage.h"

/* Each has its own packed weights. */
#define MOST_SPECIALISED 4

struct description {
	struct bz_text text;
	size_t count;
};

static void describe_port(struct description *d, const struct bz_executable *executable,
			  const struct bz_port *port, const int64_t *parameters,
			  const struct bz_tally_entry *entry)
{
	const struct bz_runner *specialised = atomic_load(&entry->specialised);
	const struct bz_tally_entry *own =
		specialised ? atomic_load(bz_runner_tally(specialised)->entries) : NULL;

	bz_text_printf(&d->text, "%s{\"name\":", d->count++ ? "," : "");
	bz_text_json(&d->text, bz_string_at(executable, port->name));
	bz_text_printf(&d->text, ",\"shape\":[");
	for (uint32_t axis = 0; axis < port->rank; axis++)
		bz_text_printf(&d->text, "%s%" PRId64, axis ? "," : "",
			       parameters[port->dims[axis].parameter]);
	bz_text_printf(&d->text, "],\"runs\":%zu,\"specialised\":%s,\"specialised_runs\":%zu}",
		       atomic_load(&entry->runs), specialised ? "true" : "false",
		       own ? atomic_load(&own->runs) : 0);
}

/* The first @input_count inputs count as profile nodes. */
static void describe_runner(struct description *d, const struct bz_runner *runner,
			    const struct bz_executable *executable, size_t input_count)
{
	const struct bz_port *ports = executable->tables[BZ_TABLE_PORTS].data,
			     *profiles = executable->tables[BZ_TABLE_PROFILES].data;
	size_t step_count = bz_record_count(executable, BZ_TABLE_STEPS, struct bz_step);
	int64_t *parameters = bz_new_array(d->text.arena, int64_t, step_count);
	struct bz_tally *tally = bz_runner_tally(runner);
	const struct bz_tally_entry *entry;

	for (size_t i = 0; i < BZ_TALLY_ENTRIES && (entry = atomic_load(&tally->entries[i])); i++) {
		memcpy(parameters, entry->symbols, tally->symbol_count * sizeof(*parameters));
		bz_steps_evaluate(executable->tables[BZ_TABLE_STEPS].data, step_count, parameters);
		for (size_t j = 0; j < input_count; j++)
			describe_port(d, executable, &ports[j], parameters, entry);
		for (size_t j = 0; j < bz_record_count(executable, BZ_TABLE_PROFILES, *profiles);
		     j++)
			describe_port(d, executable, &profiles[j], parameters, entry);
	}
	for (size_t i = 0; i < executable->stage_count; i++)
		describe_runner(d, bz_runner_stage(runner, i), &executable->stages[i], 0);
}

const char *bz_describe_shapes(struct bz_arena *arena, const struct braze_model *model)
{
	struct description d = { .text.arena = arena };

	bz_text_printf(&d.text, "[");
	if (model->runner)
		describe_runner(&d, model->runner, model->executable, model->input_count);
	bz_text_printf(&d.text, "]");
	return bz_text_string(&d.text);
}

/* A model compiled again for one set of sizes. */
struct bz_variant {
	struct bz_arena arena;
	struct bz_program program;
	struct braze_model *model;
	struct bz_tally_entry *entry;
	struct bz_variant *next;
};

static struct bz_tally_entry *hottest_generic(struct bz_tally *tally, size_t *specialised)
{
	struct bz_tally_entry *hottest = NULL, *entry;

	*specialised = 0;
	for (size_t i = 0; i < BZ_TALLY_ENTRIES && (entry = atomic_load(&tally->entries[i])); i++) {
		if (atomic_load(&entry->specialised))
			++*specialised;
		else if (!hottest || atomic_load(&entry->runs) > atomic_load(&hottest->runs))
			hottest = entry;
	}
	return hottest;
}

static void fix_sizes(struct bz_variant *v, struct bz_source *source)
{
	const struct bz_port *ports = v->model->executable->tables[BZ_TABLE_PORTS].data;

	for (size_t i = 0; i < v->model->input_count; i++)
		for (uint32_t axis = 0; axis < ports[i].rank; axis++)
			if (ports[i].dims[axis].name)
				bz_vec_push(
					&v->arena, &source->fixed,
					(struct braze_dim){
						v->entry->symbols[ports[i].dims[axis].parameter],
						v->model->ports[i].dims[axis].name });
}

static void build_variant(void *context)
{
	struct bz_variant *v = context;
	const struct braze_model *model = v->model;
	struct bz_source source = bz_stored_source(model);
	const struct bz_executable *gpu = model->gpu_executable;
	bz_targets targets = { 0 };

	fix_sizes(v, &source);
	bz_vec_push(&v->arena, &targets, bz_executable_target(model->executable));
	if (gpu)
		bz_vec_push(&v->arena, &targets, bz_executable_target(gpu));
	v->program = bz_compile(&v->arena, &source, &targets);
	bz_program_expect(bz_first_output(v->program.executables.items) ==
					  bz_first_output(model->executable) &&
				  bz_first_segment(v->program.executables.items) ==
					  bz_first_segment(model->executable),
			  "graph, with other ports than its code");
	if (gpu)
		gpu = bz_executable_for(&v->program, bz_executable_target(gpu));
	atomic_store(&v->entry->specialised, bz_site_open(&v->arena, &model->site, &v->program,
							  v->program.executables.items, gpu));
}

static void free_variant(struct bz_variant *v)
{
	bz_arena_release(&v->arena);
	free(v);
}

void bz_free_variants(struct braze_model *model)
{
	for (struct bz_variant *v = atomic_load(&model->variants), *next; v; v = next) {
		next = v->next;
		free_variant(v);
	}
}

static struct braze_error *specialise(struct braze_model *model, struct bz_tally_entry *entry)
{
	struct bz_variant *v = calloc(1, sizeof(*v));
	struct braze_error *error;

	if (!v)
		return bz_error_no_memory();
	v->model = model;
	v->entry = entry;
	error = bz_try(build_variant, v);
	if (error) {
		free_variant(v);
		return error;
	}
	v->next = atomic_load(&model->variants);
	while (!atomic_compare_exchange_weak(&model->variants, &v->next, v))
		;
	return NULL;
}

struct braze_error *braze_model_specialize(struct braze_model *model)
{
	struct braze_error *error = NULL;
	struct bz_tally_entry *entry;
	size_t count;

	if (!model->runner || !bz_runner_tally(model->runner)->symbol_count)
		return NULL;
	while (!error && (entry = hottest_generic(bz_runner_tally(model->runner), &count)) &&
	       count < MOST_SPECIALISED)
		error = specialise(model, entry);
	return error;
}
