// SPDX-License-Identifier: MIT
#include "api/load.h"

#include "api/growing.h"
#include "runtime/model/load.h"

#define KNOWN_FLAGS                                                                      \
	(BRAZE_NO_FALLBACK | BRAZE_ALLOW_TF32 | BRAZE_COMPILE_ONLY | BRAZE_NO_PROGRAMS | \
	 BRAZE_ISOLATED | BRAZE_ALLOW_BF16)

/* libbraze-rt is linked without it. */
extern const struct bz_compiler bz_compiler __attribute__((weak, visibility("hidden")));

static struct braze_error *load(struct bz_load load, const struct braze_options *options,
				struct braze_model **model)
{
	struct braze_error *error = NULL;

	*model = NULL;
	load.compiler = &bz_compiler ? &bz_compiler : &bz_no_compiler;
	if (options)
		error = bz_read_growing(&load.options, sizeof(load.options), options,
					"BRAZE_OPTIONS_INIT");
	if (!error && load.options.flags & ~(uint64_t)KNOWN_FLAGS)
		error = bz_error_new(BRAZE_ERROR_UNSUPPORTED,
				     "a flag is set that braze " BRAZE_VERSION " does not have");
	return error ?: bz_model_load(&load, model);
}

struct braze_error *braze_model_load(const char *path, const struct braze_options *options,
				     struct braze_model **model)
{
	return load((struct bz_load){ .path = path }, options, model);
}

struct braze_error *braze_model_load_memory(const void *data, size_t size,
					    const struct braze_options *options,
					    struct braze_model **model)
{
	return load((struct bz_load){ .memory = { data, size } }, options, model);
}

struct braze_error *bz_model_from_files(const struct braze_file *files, size_t count,
					const struct braze_options *options,
					struct braze_model **model)
{
	return load((struct bz_load){ .memory = { files->data, files->size },
				      .beside = { files + 1, .count = count - 1 } },
		    options, model);
}

struct braze_error *bz_model_from_graph(struct bz_graph *graph, const struct braze_options *options,
					struct braze_model **model)
{
	return load((struct bz_load){ .graph = graph }, options, model);
}

struct braze_error *braze_model_grad(const struct braze_model *model, const char *const *wrt,
				     size_t wrt_count, const struct braze_options *options,
				     struct braze_model **gradient)
{
	return load((struct bz_load){ .original = model, .wrt = wrt, .wrt_count = wrt_count },
		    options, gradient);
}

void braze_model_free(struct braze_model *model)
{
	bz_model_free(model);
}
