// SPDX-License-Identifier: MIT
#include "cli/inputs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/pages.h"
#include "cli/npy.h"
#include "graph/scalar.h"

struct reading {
	struct bz_arena *arena;
	struct bz_span file;
	struct braze_tensor tensor;
};

static void parse_file(void *context)
{
	struct reading *reading = context;

	reading->tensor = npy_parse(reading->arena, reading->file);
}

static struct braze_tensor read_tensor(struct bz_arena *arena, const char *name, const char *path)
{
	struct reading reading = { .arena = arena, .file = bz_map_file(arena, path) };

	bz_raise_if(bz_error_wrap(bz_try(parse_file, &reading), "%s", path));
	reading.tensor.name = name;
	return reading.tensor;
}

/* Both a name and a path may hold '=', so the model's own names decide where NAME=FILE splits. */
static const struct braze_port *port_of(const struct braze_model *model, const char *argument)
{
	const struct braze_port *best = NULL;

	for (size_t i = 0; i < braze_model_input_count(model); i++) {
		const struct braze_port *port = braze_model_input(model, i);
		size_t length = strlen(port->name);

		if (!strncmp(argument, port->name, length) && argument[length] == '=' &&
		    (!best || length > strlen(best->name)))
			best = port;
	}
	return best;
}

static const struct braze_dim *find_dim(const struct braze_dim *dims, size_t count,
					const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(dims[i].name, name))
			return &dims[i];
	return NULL;
}

/* Adds the tensor's sizes to the known ones, of which the first @stated are from --dim. */
static void learn_sizes(struct cli *cli, size_t stated, const struct braze_port *port,
			const struct braze_tensor *tensor)
{
	for (int axis = 0; axis < port->rank && tensor->rank == port->rank; axis++) {
		struct braze_dim dim = { tensor->shape[axis], port->dims[axis].name };
		const struct braze_dim *wanted;

		if (!dim.name)
			continue;
		wanted = find_dim(cli->dims.items, stated, dim.name);
		if (wanted && wanted->size != dim.size)
			bz_raise(BRAZE_ERROR_ARGUMENT,
				 "%s is %" PRId64 " in --dim but %" PRId64 " in %s", dim.name,
				 wanted->size, dim.size, port->name);
		bz_vec_push(&cli->arena, &cli->dims, dim);
	}
}

struct cli_inputs cli_read_inputs(struct cli *cli, const struct braze_model *model)
{
	struct cli_inputs inputs = { 0 };
	size_t stated = cli->dims.count;

	bz_vec_each(argument, &cli->inputs) {
		const struct braze_port *port = port_of(model, *argument);
		size_t length = port ? strlen(port->name) : strcspn(*argument, "=");
		struct braze_tensor tensor =
			read_tensor(&cli->arena, bz_strndup(&cli->arena, *argument, length),
				    *argument + length + 1);

		if (port)
			learn_sizes(cli, stated, port, &tensor);
		/* The file stays as it is. */
		if (port && port->written)
			tensor.data = bz_memdup(&cli->arena, tensor.data, npy_data_size(&tensor));
		bz_vec_push(&cli->arena, &inputs.tensors, tensor);
	}
	return inputs;
}

static int64_t size_of(const struct cli *cli, const struct braze_port *port, int axis)
{
	const struct braze_dim *dim = &port->dims[axis];
	const char *name = dim->name;

	if (name)
		dim = find_dim(cli->dims.items, cli->dims.count, name);
	if (!dim)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: its size %s is not known; add --dim %s=N",
			 port->name, name, name);
	return dim->size;
}

static struct braze_tensor invent(struct cli *cli, const struct braze_port *port)
{
	struct braze_tensor tensor = { .name = port->name,
				       .dtype = port->dtype,
				       .rank = port->rank };
	size_t width = braze_dtype_size(port->dtype), bytes = width;
	unsigned short seed[3] = { 0 };

	for (int axis = 0; axis < port->rank; axis++) {
		tensor.shape[axis] = size_of(cli, port, axis);
		if (__builtin_mul_overflow(bytes, tensor.shape[axis], &bytes))
			bz_raise(BRAZE_ERROR_ARGUMENT, "%s: the tensor is too large", port->name);
	}
	/* Zeros are written too: untouched pages all share one frame, and read too fast. */
	tensor.data = memset(bz_alloc_pages(&cli->arena, bytes), 0, bytes);
	for (size_t i = 0; bz_dtype_is(port->dtype, BZ_CLASS_FLOAT) && i < bytes / width; i++) {
		union bz_scalar value = { .real = erand48(seed) };

		bz_scalar_store(port->dtype, tensor.data, i,
				bz_scalar_cast(port->dtype, BRAZE_FLOAT64, value));
	}
	return tensor;
}

void cli_invent_inputs(struct cli *cli, const struct braze_model *model, struct cli_inputs *inputs)
{
	for (size_t i = 0; i < braze_model_input_count(model); i++) {
		const struct braze_port *port = braze_model_input(model, i);
		bool needed = !port->optional;

		bz_vec_each(tensor, &inputs->tensors)
			needed &= strcmp(tensor->name, port->name) != 0;
		if (needed)
			bz_vec_push(&cli->arena, &inputs->tensors, invent(cli, port));
	}
}
