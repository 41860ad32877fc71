// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/slow_path.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define PREFIX BZ_RAN_ON_GPU ", but without "
#define MAX_ENTRIES 64
#define TEXT_BYTES 320

struct entry {
	struct braze_placement placement;
	char text[TEXT_BYTES];
};

/* A forked child never gets here, since it cannot use CUDA, so the lock needs no care at a fork. */
static const struct braze_placement *intern(const char text[TEXT_BYTES])
{
	static const struct braze_placement overflow = { true, NULL,
							 PREFIX
							 "cuBLASLt, a CUDA graph or a fast form" };
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct entry entries[MAX_ENTRIES];
	struct entry *entry = entries, *end = entries + MAX_ENTRIES;

	pthread_mutex_lock(&lock);
	while (entry < end && entry->text[0] && strcmp(entry->text, text) != 0)
		entry++;
	if (entry < end && !entry->text[0]) {
		memcpy(entry->text, text, TEXT_BYTES);
		entry->placement = (struct braze_placement){ true, NULL, entry->text };
	}
	pthread_mutex_unlock(&lock);
	return entry < end ? &entry->placement : &overflow;
}

const struct braze_placement *bz_slow_path(const char *format, ...)
{
	char text[TEXT_BYTES] = PREFIX;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + strlen(PREFIX), sizeof(text) - strlen(PREFIX), format, arguments);
	va_end(arguments);
	return intern(text);
}
