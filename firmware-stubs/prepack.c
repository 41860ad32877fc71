// SPDX-License-Identifier: MIT
#include "firmware-stubs/prepack.h"

#include <search.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/lock.h"
#include "firmware-stubs/validate.h"

/* A key has the kernel's digest and the number of tasks, then the sizes, then each range. */
#define KEY_FIXED_WORDS 4
#define KEY_RANGE_WORDS 4

/* One allocation holds all that a code object adds, so that it can have huge pages. */
struct block {
	size_t users;
	struct bz_buffer memory;
};

/* It is what one command wrote. Other code finds it only once it is complete. */
struct result {
	size_t users;
	bool is_listed;
	struct block *block;
	size_t offset;
	size_t key_words;
	uint64_t key[];
};

/* It is a range that a command writes. */
struct write {
	size_t offset, bytes;
	size_t command, offset_in_result;
};

struct prepacked {
	struct bz_prepacked base;
	struct bz_prepack_store *store;
	struct bz_cache_map map;
	struct write *writes; /* They match the parts of the map. */
	struct block *block;
	struct result **results; /* They match the commands. */
	size_t command_count;
};

static struct braze_error *broken_promise(size_t command)
{
	return bz_error_new(BRAZE_ERROR_MODEL,
			    "preparing command %zu breaks the rules of a shared cache", command);
}

static int by_key(const void *left, const void *right)
{
	const struct result *a = left, *b = right;

	if (a->key_words != b->key_words)
		return a->key_words < b->key_words ? -1 : 1;
	return memcmp(a->key, b->key, a->key_words * sizeof(*a->key));
}

static int by_offset(const void *left, const void *right)
{
	size_t a = ((const struct write *)left)->offset, b = ((const struct write *)right)->offset;

	return (a > b) - (a < b);
}

static struct braze_error *allocate_tables(struct prepacked *p, struct bz_span commands)
{
	size_t ranges = 0;

	bz_each_command(command, commands) {
		p->command_count++;
		ranges += bz_range_count(command);
	}
	p->results = calloc(p->command_count + 1, sizeof(*p->results));
	p->writes = calloc(ranges + 1, sizeof(*p->writes));
	p->map.parts = calloc(ranges + 1, sizeof(*p->map.parts));
	p->block = calloc(1, sizeof(*p->block));
	if (p->block)
		p->block->users = 1;
	return p->results && p->writes && p->map.parts && p->block ? NULL : bz_error_no_memory();
}

static struct braze_error *list_writes(struct prepacked *p,
				       const struct bz_preparation *preparation)
{
	const struct bz_job *job = &preparation->job;
	size_t number = 0, limit = BZ_MIN(preparation->cache_bytes, (size_t)BZ_MAX_SIZE);

	bz_each_command(command, job->commands) {
		for (size_t i = 0, used = 0; i < bz_range_count(command); i++) {
			const struct braze_cmd_range *range = bz_range_at(command, i);
			struct write write = { job->parameters[range->offset],
					       job->parameters[range->bytes], number, used };

			if (!(range->access & BRAZE_ACCESS_WRITE) || !write.bytes)
				continue;
			if (range->buffer != job->cache_buffer || write.offset > limit ||
			    write.bytes > limit - write.offset)
				return broken_promise(number);
			p->writes[p->map.count++] = write;
			used += bz_round_up(write.bytes, BZ_CACHE_LINE);
		}
		number++;
	}
	qsort(p->writes, p->map.count, sizeof(*p->writes), by_offset);
	for (size_t i = 0; i < p->map.count; i++) {
		const struct write *write = &p->writes[i];

		if (i && write->offset < write[-1].offset + write[-1].bytes)
			return broken_promise(write->command);
		p->map.parts[i] = (struct bz_cache_part){ write->offset, { .size = write->bytes } };
	}
	return NULL;
}

/*
 * An earlier result is named by its address. That stays unique, for whoever holds the later result
 * holds the earlier one too.
 */
static bool find_origin(const struct prepacked *p, const struct bz_preparation *preparation,
			const struct braze_cmd_range *range, struct bz_origin *origin)
{
	const struct bz_job *job = &preparation->job;
	size_t offset = job->parameters[range->offset];
	const struct bz_cache_part *part;
	const struct write *write;

	if (range->buffer != job->cache_buffer) {
		*origin = preparation->origins ?
				  preparation->origins[range->buffer] :
				  (struct bz_origin){ 0,
						      (uintptr_t)job->buffers[range->buffer].data };
		origin->offset += offset;
		return true;
	}
	part = bz_cache_find(&p->map, offset, job->parameters[range->bytes]);
	write = part ? &p->writes[part - p->map.parts] : NULL;
	if (!write || !p->results[write->command])
		return false;
	*origin = (struct bz_origin){ ~(uint64_t)(uintptr_t)p->results[write->command],
				      write->offset_in_result + offset - write->offset };
	return true;
}

static void describe_dispatch(uint64_t *key, const struct bz_preparation *preparation,
			      const struct braze_cmd_dispatch *dispatch)
{
	const struct braze_code_kernel *kernel =
		bz_kernel_at(preparation->code.data, dispatch->kernel);
	struct bz_digest digest =
		bz_digest((const char *)preparation->code.data + kernel->offset, kernel->size);
	const int64_t *parameters = preparation->job.parameters;

	*key++ = digest.low;
	*key++ = digest.high;
	*key++ = parameters[dispatch->tasks];
	*key++ = dispatch->size_count;
	memcpy(key, parameters + dispatch->first_size, dispatch->size_count * sizeof(*key));
}

/* Adds the bytes of a new result to *@block_bytes. */
static struct braze_error *find_result(struct prepacked *p,
				       const struct bz_preparation *preparation,
				       const struct braze_cmd_header *command, size_t number,
				       size_t *block_bytes)
{
	const struct braze_cmd_dispatch *dispatch =
		command->opcode == BRAZE_CMD_DISPATCH ? (const void *)command : NULL;
	size_t first_range = KEY_FIXED_WORDS + (dispatch ? dispatch->size_count : 0), bytes = 0;
	size_t words = first_range + (size_t)KEY_RANGE_WORDS * bz_range_count(command);
	struct result *result = calloc(1, sizeof(*result) + words * sizeof(uint64_t)), **found;

	if (!result)
		return bz_error_no_memory();
	*result = (struct result){ .users = 1, .block = p->block, *block_bytes, words };
	if (dispatch)
		describe_dispatch(result->key, preparation, dispatch);
	for (size_t i = 0; i < bz_range_count(command); i++) {
		const struct braze_cmd_range *range = bz_range_at(command, i);
		uint64_t length = preparation->job.parameters[range->bytes];
		uint64_t *key = result->key + first_range + KEY_RANGE_WORDS * i;
		struct bz_origin origin = { 0 };

		if (range->access & BRAZE_ACCESS_WRITE) {
			bytes += bz_round_up(length, BZ_CACHE_LINE);
		} else if (length && !find_origin(p, preparation, range, &origin)) {
			free(result);
			return broken_promise(number);
		}
		memcpy(key, (uint64_t[]){ range->access, length, origin.id, origin.offset },
		       KEY_RANGE_WORDS * sizeof(*key));
	}

	bz_lock(BZ_LOCK_LISTS);
	found = tfind(result, &p->store->tree, by_key);
	p->results[number] = found ? *found : result;
	if (found)
		(*found)->users++;
	else
		p->block->users++;
	bz_unlock(BZ_LOCK_LISTS);
	if (found)
		free(result);
	else
		*block_bytes += bytes;
	return NULL;
}

static struct braze_error *place_shared(struct prepacked *p,
					const struct bz_preparation *preparation)
{
	struct bz_backend *backend = p->store->backend;
	struct braze_error *error =
		allocate_tables(p, preparation->job.commands) ?: list_writes(p, preparation);
	size_t number = 0, bytes = 0;

	bz_each_command(command, preparation->job.commands)
		error = error ?: find_result(p, preparation, command, number++, &bytes);
	if (!error && bytes)
		error = backend->reserve(backend, &p->block->memory, bytes, "weights");
	for (size_t i = 0; !error && i < p->map.count; i++) {
		const struct write *write = &p->writes[i];
		const struct result *result = p->results[write->command];

		p->map.parts[i].memory =
			bz_buffer_part(result->block->memory,
				       result->offset + write->offset_in_result, write->bytes);
	}
	p->base.map = &p->map;
	return error;
}

struct braze_error *bz_prepacked_place(struct bz_prepack_store *store,
				       const struct bz_preparation *preparation,
				       struct bz_prepacked **prepacked)
{
	struct prepacked *p = calloc(1, sizeof(*p));
	struct braze_error *error;

	*prepacked = NULL;
	if (!p)
		return bz_error_no_memory();
	p->store = store;
	if (bz_code_options(preparation->code).flags & BRAZE_CODE_SHARES_CACHE)
		error = place_shared(p, preparation);
	else
		error = store->backend->reserve(store->backend, &p->base.whole,
						preparation->cache_bytes, "weights");
	if (error)
		bz_prepacked_free(&p->base);
	else
		*prepacked = &p->base;
	return error;
}

/* Reported as a fault, a bad index would be blamed on the running job's command of that number. */
static struct braze_error *process(struct bz_stream *stream, const struct bz_job *job)
{
	struct braze_cmd_fault fault;
	struct braze_error *error = bz_process_slice(stream, job, &(struct bz_slice){ 0 }, &fault);

	if (!error && fault.check)
		error = bz_error_new(BRAZE_ERROR_INDEX, "command %u: index %lld is out of range",
				     fault.command, fault.index);
	return error;
}

/* If two threads have made the same result at once, the later one stays unlisted. */
static void publish(struct bz_prepack_store *store, struct result *result)
{
	struct result **listed;

	bz_lock(BZ_LOCK_LISTS);
	listed = tsearch(result, &store->tree, by_key);
	result->is_listed = listed && *listed == result;
	bz_unlock(BZ_LOCK_LISTS);
}

static struct braze_error *fill_shared(struct prepacked *p, struct bz_stream *stream,
				       const struct bz_job *job, bz_prepack_progress_fn *progress,
				       void *context)
{
	struct bz_job one = *job;
	size_t number = 0;

	one.cache = &p->map;
	bz_each_command(command, job->commands) {
		struct result *result = p->results[number++];

		if (result->block == p->block) {
			struct braze_error *error;

			one.commands = (struct bz_span){ command, command->length };
			error = process(stream, &one);
			if (error)
				return error;
			publish(p->store, result);
		}
		if (progress)
			progress(context, number);
	}
	return NULL;
}

struct braze_error *bz_prepacked_fill(struct bz_prepacked *prepacked, struct bz_stream *stream,
				      const struct bz_job *job, bz_prepack_progress_fn *progress,
				      void *context)
{
	if (!prepacked->map)
		return process(stream, job);
	return fill_shared((struct prepacked *)prepacked, stream, job, progress, context);
}

static void drop_block(struct bz_prepack_store *store, struct block *block)
{
	bool is_last;

	bz_lock(BZ_LOCK_LISTS);
	is_last = !--block->users;
	bz_unlock(BZ_LOCK_LISTS);
	if (is_last) {
		store->backend->release(store->backend, &block->memory);
		free(block);
	}
}

static void drop_result(struct bz_prepack_store *store, struct result *result)
{
	bool is_last;

	bz_lock(BZ_LOCK_LISTS);
	is_last = !--result->users;
	if (is_last && result->is_listed)
		tdelete(result, &store->tree, by_key);
	bz_unlock(BZ_LOCK_LISTS);
	if (is_last) {
		drop_block(store, result->block);
		free(result);
	}
}

void bz_prepacked_free(struct bz_prepacked *prepacked)
{
	struct prepacked *p = (struct prepacked *)prepacked;

	if (!p)
		return;
	/* A result goes before those that its key names. */
	for (size_t i = p->results ? p->command_count : 0; i--;)
		if (p->results[i])
			drop_result(p->store, p->results[i]);
	if (p->block)
		drop_block(p->store, p->block);
	p->store->backend->release(p->store->backend, &p->base.whole);
	free((void *)p->results);
	free(p->writes);
	free(p->map.parts);
	free(p);
}
