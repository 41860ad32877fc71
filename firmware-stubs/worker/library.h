/* SPDX-License-Identifier: MIT */
/*
 * The code objects that are loaded and prepared on one back end. The workers of a process share
 * them, so that weights are packed once however many jobs run at a time.
 */
#ifndef BZ_FIRMWARE_WORKER_LIBRARY_H
#define BZ_FIRMWARE_WORKER_LIBRARY_H

#include <pthread.h>

#include "firmware-stubs/prepack.h"

struct bz_code {
	struct bz_engine *engine;
	struct bz_prepacked *prepacked;
	bool is_filled; /* Its preparing commands have run. A GPU leaves them to its first slice. */

	/* The library's own */
	uint64_t id;
	unsigned int users;
	struct bz_code *next;
};

/* Start from BZ_LIBRARY_INIT. It holds nothing once all that was borrowed is back. */
struct bz_library {
	struct bz_backend *backend;
	pthread_mutex_t lock; /* covers the list and its counts, and is held while loading */
	struct bz_code *loaded;
	struct bz_prepack_store store;
};

#define BZ_LIBRARY_INIT(backend) { backend, PTHREAD_MUTEX_INITIALIZER, NULL, { 0 } }

/* Sets up @code's engine and cache. If it fails, the library frees whatever it has set. */
typedef struct braze_error *bz_code_loader(void *context, struct bz_code *code);

/* Calls @load unless @id is loaded already. */
struct braze_error *bz_library_borrow(struct bz_library *library, uint64_t id, bz_code_loader *load,
				      void *context, struct bz_code **code);
void bz_library_return(struct bz_library *library, struct bz_code *code);

#endif
