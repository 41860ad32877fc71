/* SPDX-License-Identifier: MIT */
/* The back end that runs CUDA C on an NVIDIA GPU. */
#ifndef BZ_FIRMWARE_CUDA_BACKEND_H
#define BZ_FIRMWARE_CUDA_BACKEND_H

#include <braze/braze.h>

#include "firmware-stubs/cuda/compiler.h"
#include "firmware-stubs/engine.h"

struct bz_cuda_gpu {
	int ordinal;
	int sm; /* braze cannot use one before BZ_CUDA_OLDEST_SM */
	size_t memory_bytes;
	char name[64];
};

/* These start the driver. An error says what the machine lacks. */
struct braze_error *bz_cuda_count(int *count);
struct braze_error *bz_cuda_describe(int ordinal, struct bz_cuda_gpu *gpu);
struct braze_error *bz_cuda_check_age(const struct bz_cuda_gpu *gpu);

/* It shares the GPU's primary context with the application, and leaves no context current. */
struct braze_error *bz_cuda_backend_open(int ordinal, bz_cuda_compile_fn *compile, void *context,
					 struct bz_backend **backend);

/* Describes the launches since the last call, and any slow path among them. It is never freed. */
const struct braze_placement *bz_cuda_stream_take_placement(struct bz_stream *stream);

/*
 * For applications with work of their own on the GPU. Their streams are CUstreams of the primary
 * context; NULL is the default stream.
 */

/* Until it is finished or detached, the commands of @stream go to @foreign. */
void bz_cuda_stream_attach(struct bz_stream *stream, void *foreign);

/* In place of finish(): launches all commands, and does not wait. Bad indices go unreported. */
struct braze_error *bz_cuda_stream_detach(struct bz_stream *stream);

/* Whether @data is in the memory of @backend's GPU. */
bool bz_cuda_holds(struct bz_backend *backend, const void *data);

/* Memory that may outlive @backend, for later work on @foreign. */
struct braze_error *bz_cuda_allocate(struct bz_backend *backend, void *foreign, size_t size,
				     void **data);
void bz_cuda_free(int ordinal, void *foreign, void *data);

/* Copies after the work so far on @foreign. If either side is the host's memory, it waits. */
struct braze_error *bz_cuda_copy(int ordinal, void *foreign, struct bz_buffer to,
				 struct bz_buffer from);

/* Makes later work on @waiting follow all earlier work on @awaited. */
struct braze_error *bz_cuda_order(int ordinal, void *waiting, void *awaited);

#endif
