// SPDX-License-Identifier: MIT
#include "tests/soak/probe.h"

#include <err.h>

#include "base/hash.h"

#define MOST_PORTS 4
#define MOST_ELEMENTS 16384

static size_t bytes_of(const struct braze_tensor *tensor)
{
	size_t bytes = braze_dtype_size(tensor->dtype);

	for (int axis = 0; axis < tensor->rank; axis++)
		bytes *= (size_t)tensor->shape[axis];
	return bytes;
}

struct braze_error *probe(struct braze_model *model, int64_t size, uint64_t *digest)
{
	size_t input_count = braze_model_input_count(model),
	       count = braze_model_output_count(model);
	struct braze_tensor inputs[MOST_PORTS], outputs[MOST_PORTS];
	int64_t integers[MOST_ELEMENTS / 2];
	float reals[MOST_ELEMENTS];
	struct braze_error *error;

	if (input_count > MOST_PORTS || count > MOST_PORTS)
		errx(1, "the model has too many ports");
	for (size_t i = 0; i < input_count; i++) {
		const struct braze_port *port = braze_model_input(model, i);
		bool real = port->dtype == BRAZE_FLOAT32;

		inputs[i] = (struct braze_tensor){ port->name, real ? (void *)reals : integers,
						   port->dtype, .rank = port->rank };
		for (int axis = 0; axis < port->rank; axis++)
			inputs[i].shape[axis] =
				port->dims[axis].name ? size : port->dims[axis].size;
		if (bytes_of(&inputs[i]) > sizeof(reals))
			errx(1, "%s is too large", port->name);
		for (size_t j = 0; j * braze_dtype_size(port->dtype) < bytes_of(&inputs[i]); j++)
			if (real)
				reals[j] = (float)(j % 7) - 2;
			else
				integers[j] = size % 2;
	}
	error = braze_model_run(model, inputs, input_count, outputs, count);
	*digest = 0;
	for (size_t i = 0; !error && i < count; i++) {
		*digest = *digest * 31 + bz_hash(outputs[i].data, bytes_of(&outputs[i]));
		braze_output_free(outputs[i].data);
	}
	return error;
}

void must(struct braze_error *error)
{
	if (error)
		errx(1, "%s", braze_error_message(error));
}
