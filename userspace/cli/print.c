// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "base/printable.h"
#include "cli/cli.h"

const char *cli_port_type(struct bz_arena *arena, const struct braze_port *port)
{
	struct bz_text text = { .arena = arena };

	bz_text_printf(&text, "%s[", braze_dtype_name(port->dtype));
	for (int axis = 0; axis < port->rank; axis++) {
		const struct braze_dim *dim = &port->dims[axis];

		bz_text_printf(&text, "%s%s", axis ? ", " : "",
			       dim->name ?: bz_format(arena, "%" PRId64, dim->size));
	}
	bz_text_printf(&text, "]");
	return bz_text_string(&text);
}

const char *cli_tensor_type(struct bz_arena *arena, const struct braze_tensor *tensor)
{
	struct braze_port port = { .dtype = tensor->dtype, .rank = tensor->rank };

	for (int axis = 0; axis < tensor->rank; axis++)
		port.dims[axis].size = tensor->shape[axis];
	return cli_port_type(arena, &port);
}

void cli_print(FILE *stream, const char *format, ...)
{
	va_list arguments;
	char *line;
	int length;

	va_start(arguments, format);
	length = vasprintf(&line, format, arguments);
	va_end(arguments);
	line = length < 0 ? NULL : bz_make_printable(line);
	if (!line) {
		fputs("braze: out of memory\n", stderr);
		exit(EXIT_FAILURE);
	}
	fprintf(stream, "%s\n", line);
	free(line);
}
