/* SPDX-License-Identifier: MIT */
/* What the command processor needs of whatever runs kernels. */
#ifndef BZ_FIRMWARE_ENGINE_H
#define BZ_FIRMWARE_ENGINE_H

#include "base/error.h"
#include "uapi/braze_cmd.h"

/* Only an engine ever follows the pointer. */
struct bz_buffer {
	char *data;
	size_t size;
	bool on_gpu;
};

static inline struct bz_buffer bz_buffer_part(struct bz_buffer whole, size_t offset, size_t size)
{
	return (struct bz_buffer){ offset ? whole.data + offset : whole.data, size, whole.on_gpu };
}

/* A dispatch command with its operands looked up and checked. */
struct bz_dispatch {
	uint32_t kernel;
	int64_t tasks, grain; /* both positive */
	size_t scratch_bytes;
	void *const *buffers;
	const size_t *buffer_bytes;
	const int64_t *sizes;
	uint32_t buffer_count, size_count;
	uint32_t command; /* its position in the job */
	bool timed;	  /* the stream's clock must count it */
};

/* Runs commands in order, at once or by the next finish(). One thread uses it at a time. */
struct bz_stream {
	bool on_gpu; /* where its kernels need their buffers */
	/* A bad index is no error. It fills in @fault, here or in finish(). */
	struct braze_error *(*dispatch)(struct bz_stream *stream,
					const struct bz_dispatch *dispatch,
					struct braze_cmd_fault *fault);
	/* Both have one size, which is not zero. On a GPU, either may be the host's memory. */
	struct braze_error *(*copy)(struct bz_stream *stream, struct bz_buffer to,
				    struct bz_buffer from);
	/* Even if it fails, no command touches memory afterwards. */
	struct braze_error *(*finish)(struct bz_stream *stream, struct braze_cmd_fault *fault);
	/* Nanoseconds from any origin, as they will stand when the commands so far have run. */
	int64_t (*clock)(struct bz_stream *stream);
	void (*close)(struct bz_stream *stream);
};

/* Finishes @stream whether or not there has been an @error, and returns the first. */
static inline struct braze_error *
bz_stream_finish(struct bz_stream *stream, struct braze_error *error, struct braze_cmd_fault *fault)
{
	struct braze_error *later = stream->finish(stream, fault);

	if (!error)
		return later;
	braze_error_free(later);
	return error;
}

/* A device with one code object loaded. Its streams run side by side, and are closed before it. */
struct bz_engine {
	uint32_t kernel_count;
	struct braze_error *(*open_stream)(struct bz_engine *engine, struct bz_stream **stream);
	void (*close)(struct bz_engine *engine);
	int threads; /* A CPU kernel runs on so many. It may be changed before any stream opens. */
};

/* Who decides how much of a GPU's memory a back end may take. One thread uses it. */
struct bz_budget {
	bool (*charge)(struct bz_budget *budget, size_t size);
	void (*refund)(struct bz_budget *budget, size_t size);
	bool refused; /* set by the back end when a charge fails */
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

	/* The rest is for a GPU, which has memory of its own. */
	bool on_gpu;
	struct bz_budget *budget; /* or NULL */
	/* Makes copies of the host's memory faster, if it can. Unpin it before it is unmapped. */
	bool (*pin)(struct bz_backend *backend, void *data, size_t size);
	void (*unpin)(struct bz_backend *backend, void *data);
	/* Whether a fault has made the device useless to this process. */
	bool (*is_lost)(struct bz_backend *backend);
};

#endif
