// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/verdicts.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void bz_verdicts_bar(struct bz_verdicts *verdicts, int candidate, const char *format, ...)
{
	char *refusal = verdicts->refusals[candidate];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(refusal, BZ_REFUSAL_BYTES, format, arguments);
	va_end(arguments);
	/* A compiler's message has many lines, and the first says the most. */
	refusal[strcspn(refusal, "\n")] = 0;
}

/* A process that is still running will clear its own mark. */
void bz_verdicts_load(struct bz_verdicts *verdicts, const struct bz_code_cache *cache,
		      struct bz_arena *arena, struct bz_span key)
{
	struct bz_span stored;

	if (!cache || !cache->load(cache->context, arena, key, &stored) ||
	    stored.size != sizeof(*verdicts))
		return;
	memcpy(verdicts, stored.data, sizeof(*verdicts));
	if (verdicts->suspect >= BZ_LIBRARY && verdicts->suspect < BZ_PLAIN &&
	    kill(verdicts->checker, 0) && errno == ESRCH)
		bz_verdicts_bar(
			verdicts, verdicts->suspect,
			"a process ended during its check; empty the code cache to try it again");
}

void bz_verdicts_store(struct bz_verdicts *verdicts, int suspect, const struct bz_code_cache *cache,
		       struct bz_span key)
{
	verdicts->suspect = suspect;
	verdicts->checker = getpid();
	if (cache)
		cache->store(cache->context, key, (struct bz_span){ verdicts, sizeof(*verdicts) });
}
