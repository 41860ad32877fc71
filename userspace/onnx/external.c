// SPDX-License-Identifier: MIT
#include "onnx/external.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"

/* With its last slash. */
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

static struct bz_span map(struct bz_onnx_files *files, const char *location)
{
	struct bz_arena *arena = files->graph->arena;
	bool climbs = *location == '/' || strstr(bz_format(arena, "/%s/", location), "/../");
	const char *resolved = NULL;

	if (!files->model)
		bz_raise(BRAZE_ERROR_FILE,
			 "its data is in %s, so the model must be loaded from a path", location);
	if (!climbs)
		resolved = resolve(
			arena, bz_format(arena, "%s%s", folder_of(arena, files->model), location));
	if (climbs || !belongs_to(arena, files->model, resolved))
		bz_raise(BRAZE_ERROR_MODEL,
			 "its data is in %s, which is outside the model's folder", location);
	return bz_map_file(files->lasting, resolved);
}

struct bz_span bz_onnx_map_external(struct bz_onnx_files *files, const char *location)
{
	struct bz_graph *graph = files->graph;
	void **slot = bz_map_slot(graph->arena, &files->mapped, location, strlen(location));

	if (!*slot) {
		struct bz_span file = map(files, location);

		bz_vec_push(graph->arena, &graph->mappings, file);
		*slot = bz_memdup(graph->arena, &file, sizeof(file));
	}
	return *(struct bz_span *)*slot;
}
