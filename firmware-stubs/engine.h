/* SPDX-License-Identifier: MIT */
/* What the command processor needs of whatever runs kernels. */
#ifndef BZ_FIRMWARE_ENGINE_H
#define BZ_FIRMWARE_ENGINE_H

#include "base/error.h"
#include "uapi/braze_cmd.h"

/* Memory as an engine's kernels address it. Only the engine ever follows the pointer. */
struct bz_buffer {
	char *data;
	size_t size;
};

/* A dispatch command with its operands looked up and checked. */
struct bz_dispatch {
	uint32_t kernel;
	int64_t tasks, grain; /* both positive */
	size_t scratch_bytes;
	void *const *buffers;
	const int64_t *sizes;
};

/* Runs dispatches in order. One thread uses it at a time. */
struct bz_stream {
	/* A bad index is no error here: it fills in @fault, all but `command`. */
	struct braze_error *(*dispatch)(struct bz_stream *stream,
					const struct bz_dispatch *dispatch,
					struct braze_cmd_fault *fault);
	void (*close)(struct bz_stream *stream);
};

/* A device with one code object loaded. Its streams run side by side, and are closed before it. */
struct bz_engine {
	uint32_t kernel_count;
	struct braze_error *(*open_stream)(struct bz_engine *engine, struct bz_stream **stream);
	void (*close)(struct bz_engine *engine);
};

/* A device. Any thread may call it. Its engines and its memory go before it does. */
struct bz_backend {
	/* Validates and copies the code object @code. */
	struct braze_error *(*load)(struct bz_backend *backend, struct bz_span code,
				    struct bz_engine **engine);
	/* Makes room for @size bytes. A zeroed @memory is empty. Growing loses the contents. */
	struct braze_error *(*reserve)(struct bz_backend *backend, struct bz_buffer *memory,
				       size_t size, const char *purpose);
	void (*release)(struct bz_backend *backend, struct bz_buffer *memory);
	void (*close)(struct bz_backend *backend);
};

#endif
