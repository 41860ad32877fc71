// SPDX-License-Identifier: MIT
#include "cli/npz.h"

#include <string.h>
#include <zip.h>

#include "base/error.h"
#include "base/pages.h"

#define MEMBER_MAGIC "PK\3\4"
#define SUFFIX ".npy"

/* No deflated stream grows by more. */
#define MAX_INFLATION 1032

#define invalid(...) bz_raise(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

struct member {
	struct bz_arena *arena;
	zip_t *archive;
	zip_stat_t status;
	size_t most_bytes;
	struct braze_tensor tensor;
};

bool npz_recognise(struct bz_span file)
{
	return file.size >= strlen(MEMBER_MAGIC) &&
	       !memcmp(file.data, MEMBER_MAGIC, strlen(MEMBER_MAGIC));
}

static void close_archive(void *archive)
{
	zip_discard(archive);
}

static void close_member(void *file)
{
	zip_fclose(file);
}

static void forget_error(void *error)
{
	zip_error_fini(error);
}

static zip_t *open_archive(struct bz_arena *arena, struct bz_span file)
{
	zip_error_t *error = bz_new(arena, zip_error_t);
	zip_source_t *source;
	zip_t *archive;

	zip_error_init(error);
	bz_arena_defer(arena, forget_error, error);
	source = zip_source_buffer_create(file.data, file.size, 0, error);
	archive = source ? zip_open_from_source(source, ZIP_RDONLY, error) : NULL;
	if (!archive) {
		zip_source_free(source);
		invalid("the .npz file is truncated or damaged: %s", zip_error_strerror(error));
	}
	bz_arena_defer(arena, close_archive, archive);
	return archive;
}

static void parse_member(void *context)
{
	struct member *m = context;
	size_t size = m->status.size;
	zip_file_t *file;
	char *data;

	if (size > m->most_bytes)
		invalid("its size is impossible");
	data = bz_alloc_pages(m->arena, size + 1);
	file = zip_fopen_index(m->archive, m->status.index, 0);
	if (!file)
		invalid("it cannot be read: %s", zip_strerror(m->archive));
	bz_arena_defer(m->arena, close_member, file);
	/* Only a read past the end checks the checksum. */
	if (zip_fread(file, data, size) != (zip_int64_t)size || zip_fread(file, data + size, 1))
		invalid("it is damaged: %s", zip_file_strerror(file));
	m->most_bytes -= size;
	m->tensor = npy_parse(m->arena, (struct bz_span){ data, size });
}

named_tensors npz_parse(struct bz_arena *arena, struct bz_span file)
{
	struct member m = { arena, open_archive(arena, file),
			    .most_bytes = MAX_INFLATION * file.size };
	named_tensors tensors = { 0 };

	for (zip_int64_t i = 0; i < zip_get_num_entries(m.archive, 0); i++) {
		const char *name;
		size_t length;

		if (zip_stat_index(m.archive, i, 0, &m.status))
			invalid("the .npz file is damaged: %s", zip_strerror(m.archive));
		length = strlen(m.status.name);
		if (length >= strlen(SUFFIX) &&
		    !strcmp(m.status.name + length - strlen(SUFFIX), SUFFIX))
			length -= strlen(SUFFIX);
		name = bz_strndup(arena, m.status.name, length);
		bz_raise_if(bz_error_wrap(bz_try(parse_member, &m), "%s", name));
		m.tensor.name = name;
		bz_vec_push(arena, &tensors, m.tensor);
	}
	if (!tensors.count)
		invalid("the .npz file holds no array");
	return tensors;
}
