// SPDX-License-Identifier: MIT
/* The calls of <braze/onnx.h>. */
#include <braze/onnx.h>

#include "api/load.h"
#include "compiler/onnx/import.h"

static struct braze_error *check_files(const struct braze_file *files, size_t count)
{
	if (!count)
		return bz_error_new(BRAZE_ERROR_ARGUMENT, "there must be a file for the model");
	for (size_t i = 0; i < count; i++) {
		if (i && !files[i].name)
			return bz_error_new(BRAZE_ERROR_ARGUMENT, "file %zu has no name", i);
		if (files[i].size && !files[i].data)
			return bz_error_new(BRAZE_ERROR_ARGUMENT, "file %zu has no data", i);
	}
	return NULL;
}

struct braze_error *braze_onnx_load(const struct braze_file *files, size_t count,
				    const struct braze_options *options, struct braze_model **model)
{
	*model = NULL;
	return check_files(files, count) ?: bz_model_from_files(files, count, options, model);
}

static void import(void *context)
{
	struct bz_onnx_source *source = context;

	bz_onnx_import(source->lasting, source);
}

struct braze_error *braze_onnx_check(const struct braze_file *files, size_t count, bool *waits)
{
	struct braze_error *error = check_files(files, count);
	struct bz_arena arena = { 0 };
	struct bz_onnx_source source = { .lasting = &arena };

	*waits = false;
	if (error)
		return error;
	source.file = (struct bz_span){ files->data, files->size };
	source.beside = (struct bz_memory_files){ files + 1, .count = count - 1 };
	error = bz_try(import, &source);
	*waits = error && source.lacks_pin;
	bz_arena_release(&arena);
	if (!*waits)
		return error;
	braze_error_free(error);
	return NULL;
}
