// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void bz_make_plain(char *text)
{
	for (; *text; text++)
		if (*text < ' ' || *text > '~')
			*text = ' ';
}

void bz_log(const char *format, ...)
{
	va_list arguments;
	char line[1024];

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	bz_make_plain(line);
	fprintf(stderr, "brazed: %s\n", line);
}

bool bz_log_error(struct braze_error *error)
{
	if (!error)
		return false;
	bz_log("%s", braze_error_message(error));
	braze_error_free(error);
	return true;
}

struct braze_error *bz_system_error(const char *action)
{
	return bz_error_new(BRAZE_ERROR_DEVICE, "cannot %s: %s", action, strerror(errno));
}
