/* SPDX-License-Identifier: MIT */
/* What one run of an executable is asked to do. */
#ifndef BZ_RUNTIME_JOB_CALL_H
#define BZ_RUNTIME_JOB_CALL_H

#include <braze/braze.h>

#include "firmware-stubs/engine.h"

/* It says what the caller wants of an output. */
enum bz_wish {
	BZ_WISH_NEW,   /* The run allocates it. */
	BZ_WISH_GIVEN, /* The run writes to the tensor that is there. */
	BZ_WISH_NONE,
};

/* A state's cache in the host's memory, which a run may only append to. Its fields count bytes. */
struct bz_kv_cache {
	char *data;
	size_t capacity, valid, added;
	size_t unchanged; /* So much is as the last run left it. */
};

/* A device that would otherwise copy these inputs in every run can keep a replica of them. */
struct bz_kv_caches {
	struct bz_kv_cache *items;
	size_t count;
	struct bz_replica {
		void (*free)(struct bz_replica *replica);
	} *replica; /* It is NULL at first, and belongs to the state. */
};

struct bz_call {
	const struct braze_tensor *inputs;
	size_t input_count;
	struct braze_tensor *outputs; /* There is one for each of the executable's. */
	const uint8_t *wishes;	      /* Each output has an enum bz_wish; with NULL, all are new. */
	struct bz_buffer workspace;   /* It may be empty. */

	/* The run is on this CUDA stream. Its tensors may be on the GPU, and the new ones are. */
	bool on_stream;
	void *stream;
	const bool
		*to_host; /* By output, a new one may as well be in the host's memory; or NULL. */

	struct bz_kv_caches *caches; /* It may be NULL. */

	/* Unless this is NULL, nothing runs: it gets the workspace's size, and the outputs their
	 * shapes. */
	size_t *plan;
};

static inline enum bz_wish bz_wish_of(const struct bz_call *call, size_t output)
{
	return call->wishes ? call->wishes[output] : BZ_WISH_NEW;
}

#endif
