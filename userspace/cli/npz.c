// SPDX-License-Identifier: MIT
#include "cli/npz.h"

#include <limits.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/error.h"
#include "base/pages.h"

#define MEMBER_MAGIC "PK\3\4"
#define SUFFIX ".npy"

#define STORED 0
#define DEFLATED 8
#define FLAG_ENCRYPTED 1
#define FLAG_SIZES_FOLLOW 8
#define EXTRA_ZIP64 1

/* No deflated stream grows by more. */
#define MAX_INFLATION 1032

#define invalid(...) bz_raise(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

/* Before each member. NumPy fills in its sizes, so the directory at the end is not needed. */
struct __attribute__((packed)) member_header {
	char magic[4];
	uint16_t version, flags, method, time, date;
	uint32_t checksum, packed_size, size;
	uint16_t name_length, extra_length;
};

struct member {
	struct bz_arena *arena;
	struct member_header header;
	struct {
		uint64_t size, packed_size;
	} zip64;
	struct bz_span packed;
	struct braze_tensor tensor;
};

bool npz_recognise(struct bz_span file)
{
	return file.size >= strlen(MEMBER_MAGIC) &&
	       !memcmp(file.data, MEMBER_MAGIC, strlen(MEMBER_MAGIC));
}

static struct bz_span take(struct bz_span *rest, size_t size)
{
	struct bz_span part = { rest->data, size };

	if (size > rest->size)
		invalid("the .npz file is truncated");
	*rest = (struct bz_span){ (const char *)rest->data + size, rest->size - size };
	return part;
}

static void read_sizes(struct member *m, struct bz_span extra)
{
	m->zip64.size = m->header.size;
	m->zip64.packed_size = m->header.packed_size;
	while (extra.size && m->header.size == UINT32_MAX) {
		struct {
			uint16_t kind, length;
		} field;
		struct bz_span value;

		memcpy(&field, take(&extra, sizeof(field)).data, sizeof(field));
		value = take(&extra, field.length);
		if (field.kind == EXTRA_ZIP64)
			memcpy(&m->zip64, take(&value, sizeof(m->zip64)).data, sizeof(m->zip64));
	}
}

static struct bz_span inflated(const struct member *m)
{
	z_stream stream = { .next_in = m->packed.data };
	size_t size = m->zip64.size;
	int status = Z_OK;
	void *data;

	if (size / MAX_INFLATION > m->packed.size)
		invalid("its size is impossible");
	data = stream.next_out = bz_alloc_pages(m->arena, size);
	if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
		bz_raise_error(bz_error_no_memory());
	while (status == Z_OK) {
		stream.avail_in = (uInt)BZ_MIN(m->packed.size - stream.total_in, UINT_MAX);
		stream.avail_out = (uInt)BZ_MIN(size - stream.total_out, UINT_MAX);
		status = inflate(&stream, Z_NO_FLUSH);
	}
	inflateEnd(&stream);
	if (status != Z_STREAM_END || stream.total_out != size)
		invalid("its compressed data is damaged");
	return (struct bz_span){ data, size };
}

static void parse_member(void *context)
{
	struct member *m = context;
	struct bz_span file;

	if (m->header.flags & (FLAG_ENCRYPTED | FLAG_SIZES_FOLLOW) ||
	    (m->header.method != STORED && m->header.method != DEFLATED))
		invalid("it is not packed as numpy.savez() or savez_compressed() pack a file");
	file = m->header.method == STORED ? m->packed : inflated(m);
	if (crc32_z(0, file.data, file.size) != m->header.checksum)
		invalid("its checksum is wrong");
	m->tensor = npy_parse(m->arena, file);
}

named_tensors npz_parse(struct bz_arena *arena, struct bz_span file)
{
	named_tensors tensors = { 0 };

	while (npz_recognise(file)) {
		struct member m = { .arena = arena };
		struct bz_span name;

		memcpy(&m.header, take(&file, sizeof(m.header)).data, sizeof(m.header));
		name = take(&file, m.header.name_length);
		read_sizes(&m, take(&file, m.header.extra_length));
		m.packed = take(&file, m.zip64.packed_size);
		if (name.size >= strlen(SUFFIX) &&
		    !memcmp((const char *)name.data + name.size - strlen(SUFFIX), SUFFIX,
			    strlen(SUFFIX)))
			name.size -= strlen(SUFFIX);
		name.data = bz_strndup(arena, name.data, name.size);
		bz_raise_if(bz_error_wrap(bz_try(parse_member, &m), "%s", (const char *)name.data));
		m.tensor.name = name.data;
		bz_vec_push(arena, &tensors, m.tensor);
	}
	return tensors;
}
