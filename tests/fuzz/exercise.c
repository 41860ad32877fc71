// SPDX-License-Identifier: MIT
#include "tests/fuzz/exercise.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "compiler/ir/scalar.h"
#include "firmware-stubs/cpu/isa.h"
#include "runtime/program/format.h"
#include "tests/fuzz/fence.h"
#include "tests/fuzz/fuzz.h"

#define COMPILING_MS 1500
#define RUNNING_MS 100
#define RUNS 4

/* Longer tensors repeat this many elements. */
#define PATTERN 61

struct exercise {
	struct bz_arena arena;
	struct dice dice;
	struct braze_options options;
	struct braze_model *model;
	bool program;
	int run;
};

/* Sizes of one name agree, and in every other run so do all. */
static int64_t size_of(struct braze_dim dim, uint64_t salt, int run)
{
	static const int64_t sizes[] = { 0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 17, 33 };
	struct dice dice = { salt };

	if (!dim.name)
		return dim.size;
	if (run % 2)
		dice.state += bz_hash(dim.name, strlen(dim.name));
	return pick(&dice, sizes);
}

/* The first runs get tame values, so that indices pass their checks. */
static union bz_scalar make_element(struct exercise *e, enum braze_dtype dtype)
{
	union bz_scalar real = { .real = e->run < 2 ? (double)roll(&e->dice, 9) / 4 :
						      odd_real(&e->dice) };
	union bz_scalar integer = { .integer = e->run < 2 ? (int64_t)roll(&e->dice, 2) :
					       e->run < 3 ? (int64_t)roll(&e->dice, 7) - 2 :
							    odd_integer(&e->dice, 0) };

	if (bz_dtype_is(dtype, BZ_CLASS_FLOAT))
		return bz_scalar_cast(dtype, BRAZE_FLOAT64, real);
	return bz_scalar_cast(dtype, BRAZE_INT64, integer);
}

static struct braze_tensor make_input(struct exercise *e, const struct braze_port *port,
				      uint64_t salt)
{
	struct braze_tensor tensor = { port->name, .dtype = port->dtype, .rank = port->rank };
	size_t size = braze_dtype_size(port->dtype), bytes = size;
	char *data;

	for (int axis = 0; axis < port->rank; axis++) {
		tensor.shape[axis] = size_of(port->dims[axis], salt, e->run);
		if (__builtin_mul_overflow(bytes, tensor.shape[axis], &bytes))
			bytes = SIZE_MAX;
	}
	if (bytes > FENCE_MOST_BYTES)
		bz_raise_error(bz_error_no_memory());
	data = tensor.data = bz_alloc(&e->arena, bytes, 1);
	for (size_t i = 0; i < BZ_MIN(bytes / size, PATTERN); i++)
		bz_scalar_store(port->dtype, data, i, make_element(e, port->dtype));
	for (size_t done = PATTERN * size; done < bytes; done *= 2)
		memcpy(data + done, data, BZ_MIN(done, bytes - done));
	return tensor;
}

/* A caller would read all that the shape promises. */
static void read_output(struct exercise *e, const struct braze_tensor *output)
{
	size_t bytes = braze_dtype_size(output->dtype);

	for (int axis = 0; axis < output->rank; axis++) {
		if (output->shape[axis] < 0)
			found("output %s has a negative size", output->name);
		bytes *= (size_t)output->shape[axis];
	}
	bz_memdup(&e->arena, output->data, bytes);
}

static void run_once(void *context)
{
	struct exercise *e = context;
	size_t inputs = braze_model_input_count(e->model), given = 0;
	size_t outputs = braze_model_output_count(e->model);
	struct braze_tensor *tensors =
		bz_new_array(&e->arena, struct braze_tensor, inputs + outputs);
	uint64_t salt = roll(&e->dice, UINT64_MAX);
	enum fence_mode side = roll(&e->dice, 3) ? FENCE_AFTER : FENCE_BEFORE;

	for (size_t i = 0; i < inputs; i++)
		if (!braze_model_input(e->model, i)->optional || e->run % 2)
			tensors[given++] = make_input(e, braze_model_input(e->model, i), salt);
	fence_allow(e->program ? FENCE_NO_KERNELS : side, RUNNING_MS);
	bz_raise_if(braze_model_run(e->model, tensors, given, tensors + inputs, outputs));
	fence_end();
	for (size_t i = 0; i < outputs; i++) {
		bz_arena_defer(&e->arena, braze_output_free, tensors[inputs + i].data);
		read_output(e, &tensors[inputs + i]);
	}
}

static void run_all(struct exercise *e)
{
	for (e->run = 0; e->run < RUNS; e->run++) {
		went_well(bz_try(run_once, e));
		fence_end();
		bz_arena_release(&e->arena);
	}
}

static void allow_compiling(const struct exercise *e)
{
	fence_allow(e->program ? FENCE_NO_KERNELS : FENCE_AFTER, COMPILING_MS);
}

static void explain(const struct exercise *e, const char *what)
{
	char *text;

	allow_compiling(e);
	if (went_well(braze_model_explain(e->model, what, &text)))
		free(text);
	fence_end();
}

static void run_gradient(struct exercise *e)
{
	const struct braze_port *port = braze_model_input(e->model, 0);
	struct braze_model *model = e->model;

	allow_compiling(e);
	if (port && went_well(braze_model_grad(model, &port->name, 1, &e->options, &e->model))) {
		fence_end();
		run_all(e);
		braze_model_free(e->model);
	}
	e->model = model;
}

static void run_specialised(struct exercise *e, struct dice earlier)
{
	allow_compiling(e);
	if (went_well(braze_model_specialize(e->model))) {
		fence_end();
		e->dice = earlier;
		run_all(e);
	}
}

static void choose_options(struct exercise *e)
{
	static const char *const levels[] = { "full", "full", "full", "full", "loop", "basic" };
	int isa = (int)roll(&e->dice, BZ_ISA_COUNT);

	while (!bz_isa_available(isa))
		isa--;
	e->options.threads = 1;
	e->options.device = e->program ? "cpu" : bz_isa_target(isa);
	e->options.fusion = e->program ? NULL : pick(&e->dice, levels);
}

void exercise_model(struct bz_span file)
{
	struct exercise e = { .dice = { bz_hash(file.data, file.size) },
			      .options = BRAZE_OPTIONS_INIT,
			      .program = bz_program_recognise(file) };
	struct dice before_runs;
	bool loaded;

	choose_options(&e);
	allow_compiling(&e);
	loaded = went_well(braze_model_load_memory(file.data, file.size, &e.options, &e.model));
	fence_end();
	if (!loaded)
		return;
	before_runs = e.dice;
	run_all(&e);
	explain(&e, "shapes");
	switch (roll(&e.dice, 12)) {
	case 0:
		run_gradient(&e);
		break;
	case 1:
		run_specialised(&e, before_runs);
		break;
	case 2:
	case 3:
		explain(&e, "cuda");
		break;
	default:
		explain(&e, "json");
	}
	fence_end();
	braze_model_free(e.model);
}
