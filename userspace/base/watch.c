// SPDX-License-Identifier: MIT
#include "base/watch.h"

#include <braze/braze.h>

#include "base/clock.h"

static _Thread_local const struct braze_watch *current;

const struct braze_watch *braze_use_watch(const struct braze_watch *watch)
{
	const struct braze_watch *previous = current;

	current = watch;
	return previous;
}

bool bz_watching(void)
{
	return current;
}

/* The callback may call braze itself, and must not be asked again from within. */
static bool is_cancelled(const struct braze_watch *watch)
{
	bool cancelled;

	current = NULL;
	cancelled = watch->cancelled(watch->context);
	current = watch;
	return cancelled;
}

struct braze_error *bz_watch_poll(void)
{
	const struct braze_watch *watch = current;

	if (!watch)
		return NULL;
	if (watch->deadline_ns && bz_nanoseconds() >= watch->deadline_ns)
		return bz_error_new(BRAZE_ERROR_DEADLINE, "the deadline has passed");
	if (watch->cancelled && is_cancelled(watch))
		return bz_error_new(BRAZE_ERROR_CANCELLED, "the call was cancelled");
	return NULL;
}
