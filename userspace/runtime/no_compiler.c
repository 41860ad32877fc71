// SPDX-License-Identifier: MIT
/* What libbraze-rt has in place of the compiler. */
#include "base/error.h"
#include "base/text.h"
#include "runtime/compiler.h"

static bool knows(const char *target)
{
	(void)target;
	return false;
}

static struct bz_program compile(struct bz_arena *arena, const struct bz_source *source,
				 const bz_targets *targets)
{
	struct bz_text held = { .arena = arena };

	(void)targets;
	if (!source->program)
		bz_raise(
			BRAZE_ERROR_UNSUPPORTED,
			"this is not a .bzp program, and libbraze-rt has no compiler; use `braze compile` or libbraze");
	bz_vec_each(executable, &source->program->executables)
		bz_text_printf(&held, "%s%s", held.length ? ", " : "",
			       bz_executable_target(executable));
	bz_raise(
		BRAZE_ERROR_UNSUPPORTED,
		"none of the program's code fits (it is for %s, with fusion %s), and libbraze-rt has no compiler; use `braze compile` or libbraze",
		held.length ? bz_text_string(&held) : "another release", source->program->fusion);
}

static const char *list(struct bz_arena *arena, const struct bz_source *source, const char *target,
			const char *stage)
{
	(void)arena;
	(void)source;
	(void)target;
	bz_raise(BRAZE_ERROR_UNSUPPORTED,
		 "cannot explain %s: libbraze-rt has no compiler, so it has only json and graph",
		 stage);
}

const struct bz_compiler bz_no_compiler = { knows, compile, list };
