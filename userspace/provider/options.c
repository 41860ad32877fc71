// SPDX-License-Identifier: MIT
#include "provider/options.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

/* ONNX Runtime keeps a provider's own options among the session's entries, behind this. */
#define PREFIX "ep." BZ_PROVIDER_NAME "."

#define BFLOAT16_ENTRY "mlas.enable_gemm_fastmath_arm64_bfloat16"

/* ONNX Runtime serves any other entry itself, or it only tunes ONNX Runtime's own kernels. */
static const char *const refused_entries[] = { "ep.context_enable",
					       "session.set_denormal_as_zero" };

/* Each of these options sets its flag with one value, and leaves it clear with another. */
static const struct {
	const char *name, *clear, *set;
	uint64_t flag;
} switches[] = {
	{ "fallback", "1", "0", BRAZE_NO_FALLBACK },
	{ "isolated", "0", "1", BRAZE_ISOLATED },
	{ "precision", "float32", "bf16", BRAZE_ALLOW_BF16 },
	{ "tf32", "0", "1", BRAZE_ALLOW_TF32 },
};

static int64_t thread_count(const char *value)
{
	long long count;
	char *end;

	errno = 0;
	count = strtoll(value, &end, 10);
	if (end == value || *end || errno || count < 0)
		bz_raise(BRAZE_ERROR_ARGUMENT, "option threads must be a count, not '%s'", value);
	return count;
}

static void read_switch(struct braze_options *options, const char *name, const char *value)
{
	for (size_t i = 0; i < BZ_COUNT_OF(switches); i++) {
		if (strcmp(name, switches[i].name) != 0)
			continue;
		if (!strcmp(value, switches[i].set))
			options->flags |= switches[i].flag;
		else if (!strcmp(value, switches[i].clear))
			options->flags &= ~switches[i].flag;
		else
			bz_raise(BRAZE_ERROR_ARGUMENT, "option %s must be %s or %s, not '%s'", name,
				 switches[i].clear, switches[i].set, value);
		return;
	}
	bz_raise(
		BRAZE_ERROR_ARGUMENT,
		"there is no option %s; use device, fallback, fusion, isolated, precision, priority, tf32 or threads",
		name);
}

static void read_option(struct bz_arena *arena, struct braze_options *options, const char *name,
			const char *value)
{
	if (!strcmp(name, "device"))
		options->device = bz_strdup(arena, value);
	else if (!strcmp(name, "fusion"))
		options->fusion = bz_strdup(arena, value);
	else if (!strcmp(name, "priority"))
		options->priority = bz_strdup(arena, value);
	else if (!strcmp(name, "threads"))
		options->threads = thread_count(value);
	else
		read_switch(options, name, value);
}

static bool is_set(const OrtKeyValuePairs *entries, const char *key)
{
	const char *value = bz_ort_api->GetKeyValue(entries, key);

	return value && *value && strcmp(value, "0") != 0;
}

static void release_entries(void *entries)
{
	bz_ort_api->ReleaseKeyValuePairs(entries);
}

struct braze_options bz_read_session_options(struct bz_arena *arena,
					     const OrtSessionOptions *session)
{
	struct braze_options options = BRAZE_OPTIONS_INIT;
	const char *const *keys, *const *values;
	OrtKeyValuePairs *entries;
	size_t count;

	bz_ort(GetSessionOptionsConfigEntries, session, &entries);
	bz_arena_defer(arena, release_entries, entries);
	for (size_t i = 0; i < BZ_COUNT_OF(refused_entries); i++)
		if (is_set(entries, refused_entries[i]))
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "the option %s is not supported",
				 refused_entries[i]);
	if (is_set(entries, BFLOAT16_ENTRY))
		options.flags |= BRAZE_ALLOW_BF16;
	bz_ort_api->GetKeyValuePairs(entries, &keys, &values, &count);
	for (size_t i = 0; i < count; i++)
		if (!strncasecmp(keys[i], PREFIX, strlen(PREFIX)))
			read_option(arena, &options, keys[i] + strlen(PREFIX), values[i]);
	return options;
}
