/* SPDX-License-Identifier: MIT */
/*
 * Copies, in a GPU's memory, of those of a job's buffers that its kernels could not use in place:
 * the ones in the host's memory, and the misaligned.
 */
#ifndef BZ_FIRMWARE_CUDA_MIRROR_H
#define BZ_FIRMWARE_CUDA_MIRROR_H

#include "firmware-stubs/engine.h"

/* Of the mirrors, and so of the memory that they are placed in. */
#define BZ_MIRROR_ALIGN 256

/* Three tables, of one length. */
struct bz_mirrors {
	const struct bz_buffer *originals;
	const uint32_t *access;	   /* what the job does with each; zero leaves it alone */
	struct bz_buffer *buffers; /* what the command processor is given */
	size_t count;
};

/* SIZE_MAX if that overflows. */
size_t bz_mirrors_end(const struct bz_mirrors *mirrors, size_t start);

/* Fills in `buffers`. The mirrors lie in @memory, from @start to bz_mirrors_end(). */
void bz_mirrors_place(const struct bz_mirrors *mirrors, struct bz_buffer memory, size_t start);

/* The buffers that are read go in, and those that are written come out, whole. */
struct braze_error *bz_mirrors_upload(const struct bz_mirrors *mirrors, struct bz_stream *stream);
struct braze_error *bz_mirrors_download(const struct bz_mirrors *mirrors, struct bz_stream *stream);

#endif
