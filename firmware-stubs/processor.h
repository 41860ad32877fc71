/* SPDX-License-Identifier: MIT */
/* The command processor: walks a job's commands and hands them to an engine of any kind. */
#ifndef BZ_FIRMWARE_PROCESSOR_H
#define BZ_FIRMWARE_PROCESSOR_H

#include "firmware-stubs/engine.h"

struct bz_buffer {
	char *data;
	size_t size;
};

struct bz_job {
	struct bz_span commands; /* passed by bz_validate_commands(), for tables of these sizes */
	const struct bz_buffer *buffers;
	const int64_t *parameters;
};

/* Checks what depends on the parameters' values as it goes. It stops at an error or a @fault. */
struct braze_error *bz_process_job(struct bz_stream *stream, const struct bz_job *job,
				   struct braze_cmd_fault *fault);

#endif
