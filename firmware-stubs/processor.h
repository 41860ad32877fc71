/* SPDX-License-Identifier: MIT */
/* The command processor: walks a job's commands and hands them to an engine of any kind. */
#ifndef BZ_FIRMWARE_PROCESSOR_H
#define BZ_FIRMWARE_PROCESSOR_H

#include "firmware-stubs/engine.h"

/* A cache whose parts lie wherever they were first written. They are sorted by their offsets. */
struct bz_cache_map {
	struct bz_cache_part {
		size_t offset;
		struct bz_buffer memory;
	} *parts;
	size_t count;
};

/* Returns the part that holds all of these bytes, or NULL. */
const struct bz_cache_part *bz_cache_find(const struct bz_cache_map *map, size_t offset,
					  size_t bytes);

struct bz_job {
	struct bz_span commands; /* They have passed bz_validate_commands() for these tables. */
	const struct bz_buffer *buffers;
	const int64_t *parameters;

	/* Unless it is NULL, the map stands in for that one of the buffers. */
	const struct bz_cache_map *cache;
	uint32_t cache_buffer;
};

/* Checks what depends on the parameters' values as it goes. It stops at an error or a @fault. */
struct braze_error *bz_process_job(struct bz_stream *stream, const struct bz_job *job,
				   struct braze_cmd_fault *fault);

/* Is told when each command began and ended, by its stream's clock. */
struct bz_command_observer {
	void (*ended)(struct bz_command_observer *observer, uint32_t command, int64_t start_ns,
		      int64_t end_ns);
};

/* A stretch of a job's commands, bounded in time. */
struct bz_slice {
	uint32_t first_command;
	uint64_t duration_ns;  /* zero for no bound */
	uint32_t next_command; /* out: where to resume, or zero if no command is left */
	struct bz_command_observer *observer; /* or NULL */
};

/* As bz_process_job(). It runs at least one command, however short the @slice. */
struct braze_error *bz_process_slice(struct bz_stream *stream, const struct bz_job *job,
				     struct bz_slice *slice, struct braze_cmd_fault *fault);

/* As bz_process_slice(), but finishing the @stream is left to the caller. */
struct braze_error *bz_issue_slice(struct bz_stream *stream, const struct bz_job *job,
				   struct bz_slice *slice, struct braze_cmd_fault *fault);

#endif
