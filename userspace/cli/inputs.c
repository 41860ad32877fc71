// SPDX-License-Identifier: MIT
#include "cli/inputs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/compiler/tools.h"
#include "base/dtype.h"
#include "base/pages.h"
#include "cli/tensor_file.h"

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

static const struct braze_port *input_named(const struct braze_model *model, const char *name)
{
	const struct braze_port *port;

	for (size_t i = 0; (port = braze_model_input(model, i)) && strcmp(port->name, name) != 0;
	     i++)
		;
	return port;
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

/* A tensor without a name is for the model's only input. */
static named_tensors read_whole_file(struct cli *cli, const struct braze_model *model,
				     const char *path)
{
	named_tensors tensors = tensor_file_read(&cli->arena, path);
	const struct braze_port *second = braze_model_input(model, 1);

	if (*tensors.items->name)
		return tensors;
	if (!braze_model_input_count(model) || (second && !second->optional))
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "%s does not say which input it is; use --input NAME=%s", path, path);
	tensors.items->name = braze_model_input(model, 0)->name;
	return tensors;
}

static named_tensors read_argument(struct cli *cli, const struct braze_model *model,
				   const char *argument)
{
	const struct braze_port *port = port_of(model, argument);
	size_t length = port ? strlen(port->name) : strcspn(argument, "=");
	const char *name = bz_strndup(&cli->arena, argument, length);
	named_tensors tensors;

	if (!port && (!argument[length] || !access(argument, F_OK)))
		return read_whole_file(cli, model, argument);
	tensors = tensor_file_read(&cli->arena, argument + length + 1);
	bz_vec_each(tensor, &tensors) {
		if (tensors.count == 1 || !strcmp(tensor->name, name)) {
			tensor->name = name;
			return (named_tensors){ tensor, 1, 1 };
		}
	}
	bz_raise(BRAZE_ERROR_ARGUMENT, "%s has no array called %s", argument + length + 1, name);
}

/* Inputs may share a file's bytes, so one that the model writes to is copied too. */
static void adapt(struct cli *cli, struct cli_inputs *inputs, const struct braze_port *port,
		  struct braze_tensor *tensor)
{
	if (tensor->dtype != port->dtype) {
		bz_vec_push(&cli->arena, &inputs->conversions,
			    bz_format(&cli->arena, "%s: converted from %s to %s", port->name,
				      braze_dtype_name(tensor->dtype),
				      braze_dtype_name(port->dtype)));
		tensor_convert(&cli->arena, tensor, port->dtype);
	} else if (port->written) {
		tensor->data = bz_memdup(&cli->arena, tensor->data, npy_data_size(tensor));
	}
}

struct cli_inputs cli_read_inputs(struct cli *cli, const struct braze_model *model)
{
	struct cli_inputs inputs = { 0 };
	size_t stated = cli->dims.count;

	bz_vec_each(argument, &cli->inputs) {
		named_tensors tensors = read_argument(cli, model, *argument);

		bz_vec_each(tensor, &tensors) {
			const struct braze_port *port = input_named(model, tensor->name);

			if (port) {
				learn_sizes(cli, stated, port, tensor);
				adapt(cli, &inputs, port, tensor);
			}
			bz_vec_push(&cli->arena, &inputs.tensors, *tensor);
		}
	}
	return inputs;
}

void cli_note_conversions(const struct cli_inputs *inputs)
{
	bz_vec_each(note, &inputs->conversions)
		cli_print(stderr, "braze: %s", *note);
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
		double value = erand48(seed);

		bz_tool_cast_element(
			&tensor, i,
			&(struct braze_tensor){ .data = &value, .dtype = BRAZE_FLOAT64 }, 0);
	}
	return tensor;
}

bool cli_is_given(const struct cli_inputs *inputs, const char *name)
{
	bz_vec_each(tensor, &inputs->tensors)
		if (!strcmp(tensor->name, name))
			return true;
	return false;
}

void cli_invent_inputs(struct cli *cli, const struct braze_model *model, struct cli_inputs *inputs)
{
	for (size_t i = 0; i < braze_model_input_count(model); i++) {
		const struct braze_port *port = braze_model_input(model, i);

		if (!port->optional && !cli_is_given(inputs, port->name))
			bz_vec_push(&cli->arena, &inputs->tensors, invent(cli, port));
	}
}
