/* SPDX-License-Identifier: MIT */
/*
 * Errors are values: a function returns NULL, or an error that its caller owns.
 *
 * Code that keeps everything it holds in an arena (the compiler, the file readers) raises errors
 * instead. A raise unwinds to the nearest bz_try(), whose caller frees the arena, so no step in
 * between needs a failure path. Never raise while holding a lock or anything the arena does not
 * own, nor through a caller's frames: every public entry point returns its error.
 */
#ifndef BZ_BASE_ERROR_H
#define BZ_BASE_ERROR_H

#include <braze/types.h>

#include "base/util.h"

/* Never NULL: without memory for the message, the result is the out-of-memory error. */
struct braze_error *bz_error_new(enum braze_error_code code, const char *format, ...)
	BZ_PRINTF(2, 3);
struct braze_error *bz_error_no_memory(void);

/* Consumes @error and returns it as "context: message". NULL stays NULL. */
struct braze_error *bz_error_wrap(struct braze_error *error, const char *format, ...)
	BZ_PRINTF(2, 3);

/* Marks @error, through any wrapping, as one that compiling for the actual sizes may cure. */
struct braze_error *bz_error_wanting_sizes(struct braze_error *error);
bool bz_error_wants_sizes(const struct braze_error *error);

/* The origin of a guard has these words if the guard holds a guess at a rank. */
#define BZ_GUESS ", by its guess at the rank for "

/* Marks @error as the failure of the guess with this @origin. The second returns that, or NULL. */
struct braze_error *bz_error_from_guess(struct braze_error *error, const char *origin);
const char *bz_error_guess(const struct braze_error *error);

/* Calls @body, and returns what it raised or NULL. Calls nest, per thread. */
struct braze_error *bz_try(void (*body)(void *context), void *context);

_Noreturn void bz_raise(enum braze_error_code code, const char *format, ...) BZ_PRINTF(2, 3);
_Noreturn void bz_raise_error(struct braze_error *error);

static inline void bz_raise_if(struct braze_error *error)
{
	if (error)
		bz_raise_error(error);
}

/* An invariant of braze itself, never a check of input. */
#define bz_assert(condition)                                                                   \
	((condition) ? (void)0 :                                                               \
		       bz_raise(BRAZE_ERROR_INTERNAL, "internal error at %s:%d: %s", __FILE__, \
				__LINE__, #condition))

#endif
