// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/staging.h"

#include "firmware-stubs/cuda/abi.h"

static bool is_staged(const struct bz_staging_copies *copies, size_t index)
{
	struct bz_buffer original = copies->originals[index];

	return copies->access[index] && original.size &&
	       (!original.on_gpu || (uintptr_t)original.data % BZ_CUDA_ALIGN);
}

size_t bz_staging_end(const struct bz_staging_copies *copies, size_t start)
{
	size_t end = start;

	for (size_t i = 0; i < copies->count; i++)
		if (is_staged(copies, i) &&
		    (__builtin_add_overflow(end, -end % BZ_STAGING_ALIGN, &end) ||
		     __builtin_add_overflow(end, copies->originals[i].size, &end)))
			return SIZE_MAX;
	return end;
}

void bz_staging_place(const struct bz_staging_copies *copies, struct bz_buffer memory, size_t start)
{
	for (size_t i = 0; i < copies->count; i++) {
		copies->buffers[i] = copies->originals[i];
		if (is_staged(copies, i)) {
			start = bz_round_up(start, BZ_STAGING_ALIGN);
			copies->buffers[i] =
				bz_buffer_part(memory, start, copies->originals[i].size);
			start += copies->originals[i].size;
		}
	}
}

static struct braze_error *copy_all(const struct bz_staging_copies *copies,
				    struct bz_stream *stream, uint32_t access,
				    const struct bz_buffer *to, const struct bz_buffer *from)
{
	struct braze_error *error = NULL;

	for (size_t i = 0; i < copies->count && !error; i++)
		if (copies->access[i] & access && is_staged(copies, i))
			error = stream->copy(stream, to[i], from[i]);
	return error;
}

struct braze_error *bz_staging_upload(const struct bz_staging_copies *copies,
				      struct bz_stream *stream)
{
	return copy_all(copies, stream, BRAZE_ACCESS_READ, copies->buffers, copies->originals);
}

struct braze_error *bz_staging_download(const struct bz_staging_copies *copies,
					struct bz_stream *stream)
{
	return copy_all(copies, stream, BRAZE_ACCESS_WRITE, copies->originals, copies->buffers);
}
