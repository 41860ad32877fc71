// SPDX-License-Identifier: MIT
#include "cli/report.h"

const struct braze_report *report_of(const struct braze_model *model)
{
	const struct braze_report *report;

	bz_raise_if(braze_model_report(model, &report));
	return report;
}

const char *report_list(struct bz_arena *arena, const char *const *names, size_t count, size_t most)
{
	struct bz_text text = { .arena = arena };

	for (size_t i = 0; i < BZ_MIN(count, most); i++)
		bz_text_printf(&text, "%s%s", i ? " " : "", names[i]);
	if (count > most)
		bz_text_printf(&text, " and %zu more", count - most);
	return bz_text_string(&text);
}
