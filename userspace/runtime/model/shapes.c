// SPDX-License-Identifier: MIT
#include "runtime/model/shapes.h"

#include "base/json.h"
#include "runtime/model/variant.h"
#include "runtime/program/damage.h"

#define MOST_SPECIALISED 4

static void describe_port(struct bz_json *json, const struct bz_executable *executable,
			  const struct bz_port *port, const int64_t *parameters,
			  const struct bz_histogram_bin *bin)
{
	const struct bz_runner *specialised = atomic_load(&bin->specialised);
	const struct bz_histogram_bin *own =
		specialised ? atomic_load(specialised->histogram->bins) : NULL;

	bz_json_open(json, NULL, '{');
	bz_json_string(json, "name", bz_string_at(executable, port->name));
	bz_json_open(json, "shape", '[');
	for (uint32_t axis = 0; axis < port->rank; axis++)
		bz_json_integer(json, NULL, parameters[port->dims[axis].parameter]);
	bz_json_close(json, ']');
	bz_json_integer(json, "runs", (int64_t)atomic_load(&bin->runs));
	bz_json_flag(json, "specialised", specialised);
	bz_json_integer(json, "specialised_runs", own ? (int64_t)atomic_load(&own->runs) : 0);
	bz_json_close(json, '}');
}

static bool is_counted(const struct bz_histogram *histogram, struct bz_quantity size)
{
	return size.parameter >= histogram->symbol_count || histogram->counts[size.parameter];
}

/* A cache and its length have no one shape. */
static bool has_counted_shape(const struct bz_histogram *histogram, const struct bz_port *port)
{
	if (port->is_size)
		return is_counted(histogram, port->size);
	return !port->rank || is_counted(histogram, port->dims[0]);
}

/* The first @input_count inputs count as profile nodes. */
static void describe_runner(struct bz_json *json, const struct bz_runner *runner,
			    size_t input_count)
{
	const struct bz_executable *executable = runner->executable;
	const struct bz_port *ports = bz_ports_of(executable);
	const struct bz_port *profiles = executable->tables[BZ_TABLE_PROFILES].data;
	int64_t *parameters =
		bz_new_array(json->text.arena, int64_t, bz_parameter_count(executable));
	const struct bz_histogram *histogram = runner->histogram;
	const struct bz_histogram_bin *bin;

	for (size_t i = 0; i < BZ_HISTOGRAM_BINS && (bin = atomic_load(&histogram->bins[i])); i++) {
		if (!atomic_load(&bin->runs))
			continue;
		memcpy(parameters, bin->symbols, histogram->symbol_count * sizeof(*parameters));
		bz_steps_evaluate(executable->tables[BZ_TABLE_STEPS].data,
				  bz_parameter_count(executable), parameters);
		for (size_t j = 0; j < input_count; j++)
			if (has_counted_shape(histogram, &ports[j]))
				describe_port(json, executable, &ports[j], parameters, bin);
		for (size_t j = 0; j < bz_record_count(executable, BZ_TABLE_PROFILES, *profiles);
		     j++)
			describe_port(json, executable, &profiles[j], parameters, bin);
	}
}

const char *bz_describe_shapes(struct bz_arena *arena, const struct braze_model *model)
{
	const struct bz_compiled *code = &model->own;
	struct bz_json json = { .text.arena = arena };

	bz_json_open(&json, NULL, '[');
	if (code->runner)
		describe_runner(&json, code->runner, bz_input_count(code->executable));
	for (size_t i = 0; code->runner && i < code->executable->stage_count; i++)
		describe_runner(&json, code->stages[i], 0);
	bz_json_close(&json, ']');
	return bz_text_string(&json.text);
}

/* Returns NULL if there is none, or if enough others have their variants. */
static struct bz_histogram_bin *hottest_generic(const struct bz_histogram *histogram)
{
	struct bz_histogram_bin *hottest = NULL, *bin;
	size_t specialised = 0;

	for (size_t i = 0; i < BZ_HISTOGRAM_BINS && (bin = atomic_load(&histogram->bins[i])); i++) {
		if (atomic_load(&bin->specialised))
			specialised++;
		else if (atomic_load(&bin->runs) > (hottest ? atomic_load(&hottest->runs) : 0))
			hottest = bin;
	}
	return specialised < MOST_SPECIALISED ? hottest : NULL;
}

static bz_fixed_sizes sizes_of(struct bz_arena *arena, const struct bz_runner *runner,
			       const struct bz_histogram_bin *bin)
{
	const struct bz_executable *executable = runner->executable;
	bz_fixed_sizes sizes = { 0 };

	for (size_t i = 0; i < bz_input_count(executable); i++) {
		const struct bz_port *port = &bz_ports_of(executable)[i];
		const struct bz_quantity *dims = port->is_size ? &port->size : port->dims;

		for (uint32_t axis = 0; axis < (port->is_size ? 1 : port->rank); axis++)
			if (dims[axis].parameter < runner->histogram->symbol_count &&
			    is_counted(runner->histogram, dims[axis]))
				bz_vec_push(arena, &sizes,
					    (struct braze_dim){
						    bin->symbols[dims[axis].parameter],
						    bz_string_at(executable, dims[axis].name) });
	}
	return sizes;
}

void bz_specialise(struct braze_model *model, struct bz_arena *scratch)
{
	const struct bz_runner *generic = model->own.runner;
	struct bz_histogram_bin *bin;

	while (generic && (bin = hottest_generic(generic->histogram))) {
		bz_fixed_sizes sizes = sizes_of(scratch, generic, bin);
		struct bz_variant *variant;
		struct bz_source source;

		if (!sizes.count)
			return;
		source = bz_stored_source(model, scratch);
		source.fixed = sizes;
		variant = bz_variant_new(scratch);
		bz_variant_compile(model, variant, scratch, &source);
		bz_program_expect(bz_input_count(variant->code.executable) ==
					  bz_input_count(generic->executable),
				  "graph, with other ports than its code");
		/* Runs reach it through the histogram, without holding it. */
		variant->is_permanent = true;
		bz_variant_add(model, variant);
		atomic_store(&bin->specialised, variant->code.runner);
	}
}
