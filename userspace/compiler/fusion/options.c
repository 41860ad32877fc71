// SPDX-License-Identifier: MIT
#include "compiler/fusion/options.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/fusion/levels.h"
#include "compiler/text/syntax.h"

#define REGION_SETTING "region"

static enum bz_fusion_level level_named(const char *name)
{
	for (enum bz_fusion_level level = 0; level < BZ_FUSION_LEVEL_COUNT; level++)
		if (!strcmp(bz_levels[level].name, name))
			return level;
	bz_raise(BRAZE_ERROR_ARGUMENT, "unknown fusion level %s; use full, loop, basic or none",
		 name);
}

static void take_setting(struct bz_fusion_options *options, const char *name, const char *value)
{
	char *end;

	if (strcmp(name, REGION_SETTING) != 0) {
		options->off[bz_placement_named(name)] = !strcmp(value, "off");
		if (strcmp(value, "on") != 0 && strcmp(value, "off") != 0)
			bz_raise(BRAZE_ERROR_ARGUMENT, "fusion: %s must be on or off, not \"%s\"",
				 name, value);
		return;
	}
	options->smallest_region = strtoul(value, &end, 10);
	if (!bz_is_digit(*value) || *end || !options->smallest_region)
		bz_raise(BRAZE_ERROR_ARGUMENT,
			 "fusion: %s must be a positive number of nodes, not \"%s\"", name, value);
}

struct bz_fusion_options bz_fusion_options_parse(struct bz_arena *arena, const char *text)
{
	struct bz_fusion_options options = { 0 };

	for (char *rest = text ? bz_strdup(arena, text) : NULL; rest;) {
		char *value = strsep(&rest, ","), *name = strsep(&value, "=");

		if (value)
			take_setting(&options, name, value);
		else
			options.level = level_named(name);
	}
	return options;
}

const char *bz_fusion_options_text(struct bz_arena *arena, const struct bz_fusion_options *options)
{
	struct bz_text text = { .arena = arena };

	bz_text_printf(&text, "%s", bz_levels[options->level].name);
	for (enum bz_placement kind = BZ_PLACE_CPU; kind <= BZ_PLACE_GPU; kind++)
		if (options->off[kind])
			bz_text_printf(&text, ",%s=off", bz_placement_names[kind]);
	if (options->smallest_region)
		bz_text_printf(&text, "," REGION_SETTING "=%zu", options->smallest_region);
	return bz_text_string(&text);
}
