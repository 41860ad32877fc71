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

/* This says how a kernel's form is chosen. All zero suits a worker, whose jobs must not stall. */
struct bz_cuda_policy {
	enum {
		BZ_FORMS_UNTUNED, /* It takes the first that passes its check. */
		BZ_FORMS_TUNED,	  /* It takes the fastest that passes. */
		BZ_FORMS_PLAIN,
	} forms;
	bool compiles_on_demand; /* A fast form is compiled by its first run, and not on loading. */
	/* Verdicts are kept in this cache. The function and its result may be NULL. */
	const struct bz_code_cache *(*open_cache)(struct bz_arena *arena);
};

/* It must be called before any code is loaded. */
void bz_cuda_set_policy(struct bz_backend *backend, struct bz_cuda_policy policy);

/* Returns a line for each choice of a form so far, to be freed, or NULL if memory has run out. */
char *bz_cuda_list_choices(struct bz_backend *backend);

/* Describes the launches since the last call, and any slow path among them. It is never freed. */
const struct braze_placement *bz_cuda_stream_take_placement(struct bz_stream *stream);

/*
 * For applications with work of their own on the GPU. Their streams are CUstreams of the primary
 * context; NULL is the default stream.
 */

/* Until it is finished or detached, the commands of @stream go to @foreign. */
void bz_cuda_stream_attach(struct bz_stream *stream, void *foreign);

/* In place of finish(): launches all commands. A bad index waits for the next finish(). */
struct braze_error *bz_cuda_stream_detach(struct bz_stream *stream);

/* Whether the application is capturing a graph on @foreign, so that nothing may wait for it. */
bool bz_cuda_is_capturing(struct bz_backend *backend, void *foreign);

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
