// SPDX-License-Identifier: MIT
#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/printable.h"

struct braze_error {
	enum braze_error_code code;
	char *message;
	bool wants_sizes;
	/* Its address would not tell, for a client of the library may link this file as well. */
	bool is_static;
	char *guess;
};

struct trap {
	jmp_buf landing;
	struct braze_error *volatile error;
};

static struct braze_error no_memory = { BRAZE_ERROR_MEMORY, .message = "out of memory",
					.is_static = true };
static _Thread_local struct trap *innermost;

/* Paths and a file's strings end up in messages, and those in logs. NULL without memory. */
static BZ_PRINTF(1, 0) char *format_printable(const char *format, va_list arguments)
{
	char *text;

	return vasprintf(&text, format, arguments) < 0 ? NULL : bz_make_printable(text);
}

static BZ_PRINTF(2, 0) struct braze_error *error_from_list(enum braze_error_code code,
							   const char *format, va_list arguments)
{
	char *message = format_printable(format, arguments);
	struct braze_error *error = message ? malloc(sizeof(*error)) : NULL;

	if (!error) {
		free(message);
		return &no_memory;
	}
	*error = (struct braze_error){ code, .message = message };
	return error;
}

struct braze_error *bz_error_new(enum braze_error_code code, const char *format, ...)
{
	struct braze_error *error;
	va_list arguments;

	va_start(arguments, format);
	error = error_from_list(code, format, arguments);
	va_end(arguments);
	return error;
}

struct braze_error *bz_error_no_memory(void)
{
	return &no_memory;
}

struct braze_error *bz_error_wrap(struct braze_error *error, const char *format, ...)
{
	char *context, *message;
	va_list arguments;

	if (!error || error->is_static)
		return error;
	va_start(arguments, format);
	context = format_printable(format, arguments);
	va_end(arguments);
	if (!context)
		return error;
	if (asprintf(&message, "%s: %s", context, error->message) >= 0) {
		free(error->message);
		error->message = message;
	}
	free(context);
	return error;
}

struct braze_error *bz_error_wanting_sizes(struct braze_error *error)
{
	if (!error->is_static)
		error->wants_sizes = true;
	return error;
}

bool bz_error_wants_sizes(const struct braze_error *error)
{
	return error && error->wants_sizes;
}

struct braze_error *bz_error_from_guess(struct braze_error *error, const char *origin)
{
	if (!error->is_static)
		error->guess = strdup(origin);
	return error;
}

const char *bz_error_guess(const struct braze_error *error)
{
	return error ? error->guess : NULL;
}

enum braze_error_code braze_error_code(const struct braze_error *error)
{
	return error->code;
}

const char *braze_error_message(const struct braze_error *error)
{
	return error->message;
}

void braze_error_free(struct braze_error *error)
{
	if (!error || error->is_static)
		return;
	free(error->message);
	free(error->guess);
	free(error);
}

struct braze_error *bz_try(void (*body)(void *context), void *context)
{
	struct trap *outer = innermost;
	struct trap trap = { .error = NULL };

	innermost = &trap;
	if (!setjmp(trap.landing))
		body(context);
	innermost = outer;
	return trap.error;
}

void bz_raise_error(struct braze_error *error)
{
	innermost->error = error;
	longjmp(innermost->landing, 1);
}

void bz_raise(enum braze_error_code code, const char *format, ...)
{
	struct braze_error *error;
	va_list arguments;

	va_start(arguments, format);
	error = error_from_list(code, format, arguments);
	va_end(arguments);
	bz_raise_error(error);
}
