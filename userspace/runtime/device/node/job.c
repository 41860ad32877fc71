// SPDX-License-Identifier: MIT
#include "runtime/device/node/job.h"

#include <string.h>

#include "runtime/job/commands.h"

/* With caches, the table ends in an entry for the rows that go in, and one for those that come out.
 */
#define CACHE_ENTRIES 2
#define COPIES_PER_CACHE 2
#define PARAMETERS_PER_COPY 3

/* It describes the bytes of one cache that a job moves. */
struct bz_cache_transfer {
	uint32_t buffer, cache;
	size_t synced, missing, missing_at; /* These go in before the kernels. */
	size_t added, added_at;		    /* These come out after them. */
};

static const uint32_t engine_classes[BZ_STREAM_COUNT] = {
	[BZ_STREAM_CPU] = DRM_BRAZE_CLASS_CPU,
	[BZ_STREAM_GPU] = DRM_BRAZE_CLASS_GPU,
};

void bz_node_job_init(struct bz_node_job *job, struct bz_arena *arena,
		      const struct bz_loadable *loadable)
{
	const struct bz_executable *cpu = loadable->executable,
				   *gpu = loadable->gpu_executable ?: cpu;
	size_t length = bz_first_segment(cpu) + loadable->program->segments.count;
	size_t copies = COPIES_PER_CACHE * bz_input_count(cpu);

	*job = (struct bz_node_job){
		.table = bz_new_array(arena, struct drm_braze_job_buffer, length + CACHE_ENTRIES),
		.access = bz_new_array(arena, uint32_t, length),
		.transfers = bz_new_array(arena, struct bz_cache_transfer, bz_input_count(cpu)),
		.commands = bz_alloc(
			arena, 1,
			BZ_MAX(cpu->tables[BZ_TABLE_RUN].size, gpu->tables[BZ_TABLE_RUN].size) +
				copies * sizeof(struct braze_cmd_copy)),
		.parameters =
			bz_new_array(arena, int64_t,
				     BZ_MAX(bz_parameter_count(cpu), bz_parameter_count(gpu)) +
					     copies * PARAMETERS_PER_COPY),
	};
	bz_commands_add_access(cpu, job->access);
	bz_commands_add_access(gpu, job->access);
	/* An output is marked as read only if a later command does read it. */
	for (size_t i = BZ_BUFFER_FIRST_PORT; i < length; i++)
		job->access[i] |= bz_is_output(cpu, i) ? BRAZE_ACCESS_WRITE : BRAZE_ACCESS_READ;
	job->access[BZ_BUFFER_WORKSPACE] = DRM_BRAZE_ACCESS_SCRATCH;
	job->access[BZ_BUFFER_PREPACKED] = DRM_BRAZE_ACCESS_CACHE;
	if (loadable->gpu_executable)
		bz_binder_init(&job->gpu_binder, arena, loadable->program, gpu);
}

static void describe_stream(struct bz_node_job *job, const struct bz_node_run *run,
			    enum bz_stream_index index, const struct bz_binder *binder)
{
	const struct bz_summary *summary = bz_summary_of(binder->executable);
	struct bz_span preparation = binder->executable->tables[BZ_TABLE_PREPARE];

	job->streams[index] = (struct drm_braze_stream){
		.engine_class = engine_classes[index],
		.code = run->handles->code[index],
		.commands = (uintptr_t)binder->selection.commands.data,
		.command_bytes = binder->selection.commands.size,
		.preparation = (uintptr_t)preparation.data,
		.preparation_bytes = preparation.size,
		.parameters = (uintptr_t)binder->parameters,
		.parameter_count = bz_parameter_count(binder->executable),
		.scratch_bytes = binder->parameters[summary->workspace_bytes],
		.cache_bytes = binder->parameters[summary->prepared_bytes],
	};
}

/* Returns where @bytes start, on a cache line. Sizes are too small for the total to overflow. */
static size_t append(size_t *total, size_t bytes)
{
	size_t offset = bytes ? *total : 0;

	*total += bz_round_up(bytes, BZ_CACHE_LINE);
	return offset;
}

/* Points the entry for input @buffer at the replica, if that input is one of the caches. */
static bool use_replica(struct bz_node_job *job, const struct bz_node_run *run, size_t buffer)
{
	struct bz_buffer input = run->binder->buffers[buffer];

	for (size_t i = 0; run->caches && input.size && i < run->caches->count; i++) {
		const struct bz_node_replica *replica = bz_replica_of(run->caches);
		const struct bz_kv_cache *cache = &run->caches->items[i];
		size_t synced = replica->parts[i].synced[run->stream];

		if (cache->data != input.data || cache->capacity != input.size)
			continue;
		job->table[buffer] =
			(struct drm_braze_job_buffer){ replica->handles[run->stream],
						       BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE,
						       replica->parts[i].offset, input.size };
		job->transfers[job->transfer_count++] = (struct bz_cache_transfer){
			buffer, i, synced, cache->valid - synced,
			.added = job->access[buffer] & BRAZE_ACCESS_WRITE ? cache->added : 0
		};
		return true;
	}
	return false;
}

/* Either engine may need memory for an output that the caller does not want. */
static size_t output_bytes(const struct bz_node_job *job, const struct bz_binder *binder,
			   size_t output)
{
	const struct bz_port *port = bz_output_port(binder->executable, output);
	bool is_needed = binder->selection.needed[output] ||
			 (job->gpu_binder.executable && job->gpu_binder.selection.needed[output]);

	return is_needed ? (size_t)binder->parameters[port->bytes] : 0;
}

/* An entry that is to be staged gets its offset and size, and no handle yet. */
static void lay_out(struct bz_node_job *job, const struct bz_node_run *run, size_t *in, size_t *out)
{
	const struct bz_binder *binder = run->binder;
	size_t first_output = bz_first_output(binder->executable);
	size_t first_segment = bz_first_segment(binder->executable);

	job->table_length = first_segment + binder->program->segments.count;
	job->transfer_count = 0;
	for (size_t i = 0; i < job->table_length; i++) {
		struct drm_braze_job_buffer *entry = &job->table[i];

		*entry = (struct drm_braze_job_buffer){ .access = job->access[i] };
		if (i >= first_segment) {
			entry->handle = run->handles->segments[i - first_segment];
			entry->size = binder->buffers[i].size;
		} else if (i >= first_output) {
			entry->size = output_bytes(job, binder, i - first_output);
			entry->offset = append(out, entry->size);
		} else if (i >= BZ_BUFFER_FIRST_PORT && !use_replica(job, run, i)) {
			entry->size = binder->buffers[i].size;
			entry->offset = append(in, entry->size);
		}
	}
	for (size_t i = 0; i < job->transfer_count; i++) {
		job->transfers[i].missing_at = append(in, job->transfers[i].missing);
		job->transfers[i].added_at = append(out, job->transfers[i].added);
	}
}

/* It is a range of a copy, with a number in place of a parameter. */
struct place {
	uint32_t buffer;
	size_t offset;
};

static void add_copy(struct bz_node_job *job, struct drm_braze_stream *stream, struct place to,
		     struct place from, size_t bytes)
{
	uint32_t first = stream->parameter_count;
	struct braze_cmd_copy copy = { { BRAZE_CMD_COPY, sizeof(copy) },
				       { from.buffer, BRAZE_ACCESS_READ, first + 1, first },
				       { to.buffer, BRAZE_ACCESS_WRITE, first + 2, first } };

	if (!bytes)
		return;
	job->parameters[stream->parameter_count++] = (int64_t)bytes;
	job->parameters[stream->parameter_count++] = (int64_t)from.offset;
	job->parameters[stream->parameter_count++] = (int64_t)to.offset;
	memcpy(job->commands + stream->command_bytes, &copy, sizeof(copy));
	stream->command_bytes += sizeof(copy);
}

static uint32_t add_entry(struct bz_node_job *job, const struct bz_mapped_buffer *buffer,
			  uint32_t access)
{
	job->table[job->table_length] =
		(struct drm_braze_job_buffer){ buffer->handle, access, 0, buffer->size };
	return (uint32_t)job->table_length++;
}

static void add_transfers(struct bz_node_job *job, const struct bz_node_run *run)
{
	const struct bz_binder *binder =
		run->stream == BZ_STREAM_GPU ? &job->gpu_binder : run->binder;
	const struct bz_cache_transfer *end = job->transfers + job->transfer_count;
	uint32_t in = add_entry(job, &run->lane->inputs, BRAZE_ACCESS_READ);
	uint32_t out = add_entry(job, &run->lane->outputs, BRAZE_ACCESS_WRITE);
	struct drm_braze_stream *stream = &job->streams[run->stream];
	struct bz_span kernels = binder->selection.commands;

	memcpy(job->parameters, binder->parameters, stream->parameter_count * sizeof(int64_t));
	stream->parameters = (uintptr_t)job->parameters;
	stream->commands = (uintptr_t)job->commands;
	stream->command_bytes = 0;
	for (const struct bz_cache_transfer *t = job->transfers; t < end; t++) {
		if (t->missing)
			memcpy(run->lane->inputs.data + t->missing_at,
			       run->caches->items[t->cache].data + t->synced, t->missing);
		add_copy(job, stream, (struct place){ t->buffer, t->synced },
			 (struct place){ in, t->missing_at }, t->missing);
	}
	job->leading_copies = stream->command_bytes / sizeof(struct braze_cmd_copy);
	memcpy(job->commands + stream->command_bytes, kernels.data, kernels.size);
	stream->command_bytes += kernels.size;
	for (const struct bz_cache_transfer *t = job->transfers; t < end; t++)
		add_copy(job, stream, (struct place){ out, t->added_at },
			 (struct place){ t->buffer, t->synced + t->missing }, t->added);
}

static struct braze_error *stage(struct bz_node_job *job, const struct bz_node_run *run)
{
	const struct bz_executable *executable = run->binder->executable;
	int fd = run->handles->client->node.fd;
	struct bz_lane *lane = run->lane;
	struct braze_error *error;
	size_t in = 0, out = 0;

	lay_out(job, run, &in, &out);
	job->staged_bytes = in + out;
	error = bz_mapped_reserve(&lane->inputs, fd, in, "the inputs") ?:
			bz_mapped_reserve(&lane->outputs, fd, out, "the outputs");
	for (size_t i = BZ_BUFFER_FIRST_PORT; i < bz_first_segment(executable) && !error; i++) {
		struct drm_braze_job_buffer *entry = &job->table[i];

		if (entry->handle || !entry->size)
			continue;
		entry->handle =
			bz_is_output(executable, i) ? lane->outputs.handle : lane->inputs.handle;
		if (!bz_is_output(executable, i))
			memcpy(lane->inputs.data + entry->offset, run->binder->buffers[i].data,
			       entry->size);
	}
	return error;
}

struct braze_error *bz_node_job_fill(struct bz_node_job *job, const struct bz_node_run *run)
{
	struct braze_error *error = NULL;

	describe_stream(job, run, BZ_STREAM_CPU, run->binder);
	if (job->gpu_binder.executable) {
		error = bz_bind_like(&job->gpu_binder, run->binder);
		describe_stream(job, run, BZ_STREAM_GPU, &job->gpu_binder);
	}
	error = error ?: stage(job, run);
	job->leading_copies = 0;
	if (!error && job->transfer_count)
		add_transfers(job, run);
	return error;
}

static void collect_rows(const struct bz_node_run *run, const struct bz_cache_transfer *transfer)
{
	struct bz_kv_cache *cache = &run->caches->items[transfer->cache];

	if (transfer->added) {
		memcpy(cache->data + cache->valid, run->lane->outputs.data + transfer->added_at,
		       transfer->added);
		cache->valid += transfer->added;
		cache->added = 0;
	}
	bz_replica_of(run->caches)->parts[transfer->cache].synced[run->stream] = cache->valid;
}

void bz_node_job_collect(const struct bz_node_job *job, const struct bz_node_run *run)
{
	const struct bz_executable *executable = run->binder->executable;

	for (size_t i = BZ_BUFFER_FIRST_PORT; i < bz_first_segment(executable); i++) {
		const struct bz_mapped_buffer *staged =
			bz_is_output(executable, i) ? &run->lane->outputs : &run->lane->inputs;
		const struct drm_braze_job_buffer *entry = &job->table[i];
		struct bz_buffer to = run->binder->buffers[i];

		if (to.size && entry->access & BRAZE_ACCESS_WRITE &&
		    entry->handle == staged->handle)
			memcpy(to.data, staged->data + entry->offset, to.size);
	}
	for (size_t i = 0; i < job->transfer_count; i++)
		collect_rows(run, &job->transfers[i]);
}
