/* SPDX-License-Identifier: GPL-2.0-only */
/* Streams, and their check. It is plain C, so that a fuzzer can run the very same code. */
#ifndef BRAZE_VALIDATE_H
#define BRAZE_VALIDATE_H

#include "uapi/braze_accel.h"

struct braze_buffer;

/**
 * struct braze_stream - A job as one class of engine runs it. It never changes once submitted.
 * @code: A reference to the code object; NULL if the job has no such stream.
 * @data: The parameters, the commands and the preparation, one after the other.
 * @parameter_count: Of __s64.
 * @command_bytes: Of the commands.
 * @command_count: Likewise.
 * @preparation_bytes: Of the preparation.
 * @scratch_bytes: As submitted.
 * @cache_bytes: As submitted.
 */
struct braze_stream {
	struct braze_buffer *code;
	void *data;
	u32 parameter_count;
	u32 command_bytes;
	u32 command_count;
	u32 preparation_bytes;
	u64 scratch_bytes;
	u64 cache_bytes;
};

/**
 * struct braze_validation - The check of one stream.
 * @table: In: the job's buffers.
 * @buffer_count: In: how many.
 * @stream: In: the stream. Its commands get counted.
 * @why: Out: what is wrong.
 * @preparing: Out: whether that is in the preparation.
 * @command: Out: and in which command.
 */
struct braze_validation {
	const struct drm_braze_work_buffer *table;
	u32 buffer_count;
	struct braze_stream *stream;
	const char *why;
	bool preparing;
	u32 command;
};

int braze_validate(struct braze_validation *v);

#endif
