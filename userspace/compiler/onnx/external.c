// SPDX-License-Identifier: MIT
#include "compiler/onnx/external.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"

struct bz_onnx_external_data {
	struct bz_arena *arena;
	const char *model;
	struct bz_map by_location, by_real_path;
};

struct file {
	struct bz_onnx_external_data *data;
	const char *location;
	struct bz_span contents, mapping; /* The mapping holds the contents. */
	enum braze_error_code code;
	const char *failure; /* This is NULL if the file was read. */
};

/* Returns the folder with its last slash. */
static const char *folder_of(struct bz_arena *arena, const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? bz_strndup(arena, path, (size_t)(slash - path) + 1) : "./";
}

static const char *resolve(struct bz_arena *arena, const char *path)
{
	char *resolved = realpath(path, NULL);

	if (!resolved)
		bz_raise(BRAZE_ERROR_FILE, "cannot open %s: %s", path, strerror(errno));
	bz_arena_defer(arena, free, resolved);
	return resolved;
}

/*
 * Links are followed, but must end in the model's folder. Where the model is itself a link, as in
 * a Hugging Face cache, they may also end right beside its target.
 */
static bool belongs_to(struct bz_arena *arena, const char *model, const char *resolved)
{
	const char *folder = resolve(arena, folder_of(arena, model));

	return bz_starts_with(resolved, bz_format(arena, "%s/", folder[1] ? folder : "")) ||
	       !strcmp(folder_of(arena, resolved), folder_of(arena, resolve(arena, model)));
}

/* Locations that lead to one file share one copy of it. */
static void read_file(void *context)
{
	struct file *file = context;
	const char *location = file->location, *model = file->data->model, *resolved = NULL;
	struct bz_arena *arena = file->data->arena;
	bool climbs = *location == '/' || strstr(bz_format(arena, "/%s/", location), "/../");
	void **contents;

	if (!model)
		bz_raise(BRAZE_ERROR_FILE,
			 "its data is in %s, so the model must be loaded from a path", location);
	if (!climbs)
		resolved =
			resolve(arena, bz_format(arena, "%s%s", folder_of(arena, model), location));
	if (climbs || !belongs_to(arena, model, resolved))
		bz_raise(BRAZE_ERROR_MODEL,
			 "its data is in %s, which is outside the model's folder", location);
	contents = bz_map_slot(arena, &file->data->by_real_path, resolved, strlen(resolved));
	file->contents = *contents ? *(struct bz_span *)*contents : bz_read_file(arena, resolved);
	file->mapping = file->contents;
	*contents = &file->contents;
}

struct bz_onnx_external_data *bz_onnx_external_data_new(struct bz_arena *arena, const char *model)
{
	return bz_memdup(arena, &(struct bz_onnx_external_data){ arena, .model = model },
			 sizeof(struct bz_onnx_external_data));
}

void bz_onnx_add_external(struct bz_onnx_external_data *data, const struct bz_memory_files *files)
{
	for (size_t i = 0; i < files->count; i++) {
		const char *location = files->items[i].name;
		struct bz_span contents = { files->items[i].data, files->items[i].size };
		void **slot =
			bz_map_slot(data->arena, &data->by_location, location, strlen(location));
		struct file file = { data, location, contents,
				     .mapping = files->block.data ? files->block : contents };

		if (*slot)
			bz_raise(BRAZE_ERROR_ARGUMENT, "two files are called %s", location);
		*slot = bz_memdup(data->arena, &file, sizeof(file));
	}
}

void bz_onnx_read_external(struct bz_onnx_external_data *data, const char *location)
{
	void **slot = bz_map_slot(data->arena, &data->by_location, location, strlen(location));
	struct braze_error *error;
	struct file *file;

	if (*slot)
		return;
	file = bz_new(data->arena, struct file);
	*file = (struct file){ data, .location = bz_strdup(data->arena, location) };
	error = bz_try(read_file, file);
	if (error) {
		file->code = braze_error_code(error);
		if (file->code != BRAZE_ERROR_FILE && file->code != BRAZE_ERROR_MODEL)
			bz_raise_error(error);
		bz_arena_keep_error(data->arena, error);
		file->failure = braze_error_message(error);
	}
	*slot = file;
}

struct bz_span bz_onnx_external_file(struct bz_onnx_files *files, const char *location)
{
	const struct file *file = bz_map_get(&files->data->by_location, location, strlen(location));
	struct bz_graph *graph = files->graph;
	void **listed;

	bz_assert(file);
	if (file->failure)
		bz_raise(file->code, "%s", file->failure);
	listed = bz_map_slot(graph->arena, &files->listed, &file->mapping, sizeof(file->mapping));
	if (!*listed)
		bz_vec_push(graph->arena, &graph->mappings, file->mapping);
	*listed = graph;
	return file->contents;
}
