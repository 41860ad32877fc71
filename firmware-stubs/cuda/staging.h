/* SPDX-License-Identifier: MIT */
/*
 * Staging copies, in a GPU's memory, of those of a job's buffers that its kernels could not use in
 * place: the ones in the host's memory, and the misaligned.
 */
#ifndef BZ_FIRMWARE_CUDA_STAGING_H
#define BZ_FIRMWARE_CUDA_STAGING_H

#include "firmware-stubs/engine.h"

/* The copies have this alignment, and so must the memory that they are placed in. */
#define BZ_STAGING_ALIGN 256

/* Three tables, of one length. */
struct bz_staging_copies {
	const struct bz_buffer *originals;
	const uint32_t *access;	   /* what the job does with each; zero leaves it alone */
	struct bz_buffer *buffers; /* what the command processor is given */
	size_t count;
};

/* SIZE_MAX if that overflows. */
size_t bz_staging_end(const struct bz_staging_copies *copies, size_t start);

/* Fills in `buffers`. The copies lie in @memory, from @start to bz_staging_end(). */
void bz_staging_place(const struct bz_staging_copies *copies, struct bz_buffer memory,
		      size_t start);

/* The buffers that are read go in, and those that are written come out, whole. */
struct braze_error *bz_staging_upload(const struct bz_staging_copies *copies,
				      struct bz_stream *stream);
struct braze_error *bz_staging_download(const struct bz_staging_copies *copies,
					struct bz_stream *stream);

#endif
