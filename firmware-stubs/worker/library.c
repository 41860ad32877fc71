// SPDX-License-Identifier: MIT
#include "firmware-stubs/worker/library.h"

#include <stdlib.h>

/* The link that leads to @id, or else the one that ends the list. */
static struct bz_code **link_to(struct bz_library *library, uint64_t id)
{
	struct bz_code **link = &library->loaded;

	while (*link && (*link)->id != id)
		link = &(*link)->next;
	return link;
}

static void unload(struct bz_code *code)
{
	bz_prepacked_free(code->prepacked);
	if (code->engine)
		code->engine->close(code->engine);
	free(code);
}

static struct braze_error *load_at(struct bz_library *library, struct bz_code **link, uint64_t id,
				   bz_code_loader *load, void *context)
{
	struct bz_code *code = calloc(1, sizeof(*code));
	struct braze_error *error;

	if (!code)
		return bz_error_no_memory();
	code->id = id;
	library->store.backend = library->backend;
	error = load(context, code);
	if (error)
		unload(code);
	else
		*link = code;
	return error;
}

struct braze_error *bz_library_borrow(struct bz_library *library, uint64_t id, bz_code_loader *load,
				      void *context, struct bz_code **code)
{
	struct braze_error *error = NULL;
	struct bz_code **link;

	pthread_mutex_lock(&library->lock);
	link = link_to(library, id);
	if (!*link)
		error = load_at(library, link, id, load, context);
	*code = *link;
	if (*code)
		(*code)->users++;
	pthread_mutex_unlock(&library->lock);
	return error;
}

void bz_library_return(struct bz_library *library, struct bz_code *code)
{
	pthread_mutex_lock(&library->lock);
	if (!--code->users) {
		*link_to(library, code->id) = code->next;
		unload(code);
	}
	pthread_mutex_unlock(&library->lock);
}
