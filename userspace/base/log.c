// SPDX-License-Identifier: MIT
#include "base/log.h"

#include <braze/braze.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/printable.h"

static _Atomic(const struct braze_log_hook *) current;

const struct braze_log_hook *braze_use_log_hook(const struct braze_log_hook *hook)
{
	return atomic_exchange(&current, hook);
}

void bz_log_line(const char *format, ...)
{
	const struct braze_log_hook *hook = current;
	va_list arguments;
	char *line;
	int length;

	if (!hook)
		return;
	va_start(arguments, format);
	length = vasprintf(&line, format, arguments);
	va_end(arguments);
	line = length < 0 ? NULL : bz_make_printable(line);
	if (line)
		hook->log(&(struct braze_log_entry){ .message = line }, hook->context);
	free(line);
}

void bz_log_progress(const char *task, size_t done, size_t total)
{
	const struct braze_log_hook *hook = current;

	if (hook)
		hook->log(&(struct braze_log_entry){ task, done, total }, hook->context);
}
