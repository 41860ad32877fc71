// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/mirror.h"

#include "firmware-stubs/cuda/abi.h"

static bool is_mirrored(const struct bz_mirrors *mirrors, size_t index)
{
	struct bz_buffer original = mirrors->originals[index];

	return mirrors->access[index] && original.size &&
	       (!original.on_gpu || (uintptr_t)original.data % BZ_CUDA_ALIGN);
}

size_t bz_mirrors_end(const struct bz_mirrors *mirrors, size_t start)
{
	size_t end = start;

	for (size_t i = 0; i < mirrors->count; i++)
		if (is_mirrored(mirrors, i) &&
		    (__builtin_add_overflow(end, -end % BZ_MIRROR_ALIGN, &end) ||
		     __builtin_add_overflow(end, mirrors->originals[i].size, &end)))
			return SIZE_MAX;
	return end;
}

void bz_mirrors_place(const struct bz_mirrors *mirrors, struct bz_buffer memory, size_t start)
{
	for (size_t i = 0; i < mirrors->count; i++) {
		mirrors->buffers[i] = mirrors->originals[i];
		if (is_mirrored(mirrors, i)) {
			start = bz_round_up(start, BZ_MIRROR_ALIGN);
			mirrors->buffers[i] =
				bz_buffer_part(memory, start, mirrors->originals[i].size);
			start += mirrors->originals[i].size;
		}
	}
}

static struct braze_error *copy_all(const struct bz_mirrors *mirrors, struct bz_stream *stream,
				    uint32_t access, const struct bz_buffer *to,
				    const struct bz_buffer *from)
{
	struct braze_error *error = NULL;

	for (size_t i = 0; i < mirrors->count && !error; i++)
		if (mirrors->access[i] & access && is_mirrored(mirrors, i))
			error = stream->copy(stream, to[i], from[i]);
	return error;
}

struct braze_error *bz_mirrors_upload(const struct bz_mirrors *mirrors, struct bz_stream *stream)
{
	return copy_all(mirrors, stream, BRAZE_ACCESS_READ, mirrors->buffers, mirrors->originals);
}

struct braze_error *bz_mirrors_download(const struct bz_mirrors *mirrors, struct bz_stream *stream)
{
	return copy_all(mirrors, stream, BRAZE_ACCESS_WRITE, mirrors->originals, mirrors->buffers);
}
