// SPDX-License-Identifier: MIT
#include "runtime/node/job.h"

#include <string.h>

#include "runtime/commands.h"

static const uint32_t engine_classes[BZ_STREAM_COUNT] = {
	[BZ_STREAM_CPU] = DRM_BRAZE_CLASS_CPU,
	[BZ_STREAM_GPU] = DRM_BRAZE_CLASS_GPU,
};

/* An output is marked as read only if a later command does read it. */
static void set_access(struct bz_node_job *job, struct bz_arena *arena,
		       const struct bz_client_setup *setup)
{
	const struct bz_executable *cpu = setup->executables[BZ_STREAM_CPU];
	uint32_t *used = bz_new_array(arena, uint32_t, job->table_length);

	for (size_t i = 0; i < setup->stream_count; i++)
		bz_commands_add_access(setup->executables[i], used);
	job->table[BZ_BUFFER_ARENA].access = DRM_BRAZE_ACCESS_SCRATCH;
	job->table[BZ_BUFFER_PREPARED].access = DRM_BRAZE_ACCESS_CACHE;
	for (size_t i = BZ_BUFFER_FIRST_PORT; i < job->table_length; i++) {
		bool is_output = i >= bz_first_output(cpu) && i < bz_first_segment(cpu);

		job->table[i].access =
			used[i] | (is_output ? BRAZE_ACCESS_WRITE : BRAZE_ACCESS_READ);
	}
}

void bz_node_job_init(struct bz_node_job *job, struct bz_arena *arena,
		      const struct bz_client_setup *setup)
{
	size_t length = bz_first_segment(setup->executables[BZ_STREAM_CPU]) +
			setup->program->segments.count;

	*job = (struct bz_node_job){
		.table = bz_new_array(arena, struct drm_braze_job_buffer, length),
		.table_length = length,
	};
	set_access(job, arena, setup);
	if (setup->stream_count > BZ_STREAM_GPU)
		bz_binder_init(&job->gpu_binder, arena, setup->program,
			       setup->executables[BZ_STREAM_GPU]);
}

static void describe_stream(struct bz_node_job *job, const struct bz_client *client,
			    enum bz_stream_index index, const struct bz_binder *binder)
{
	const struct bz_executable *executable = binder->executable;
	const struct bz_summary *summary = bz_summary_of(executable);
	const struct bz_span *tables = executable->tables;
	const int64_t *parameters = binder->parameters;

	job->streams[index] = (struct drm_braze_stream){
		.engine_class = engine_classes[index],
		.code = client->code[index],
		.commands = (uintptr_t)tables[BZ_TABLE_RUN].data,
		.command_bytes = tables[BZ_TABLE_RUN].size,
		.preparation = (uintptr_t)tables[BZ_TABLE_PREPARE].data,
		.preparation_bytes = tables[BZ_TABLE_PREPARE].size,
		.parameters = (uintptr_t)parameters,
		.parameter_count = bz_record_count(executable, BZ_TABLE_STEPS, struct bz_step),
		.scratch_bytes = BZ_MAX(parameters[summary->arena_bytes[BZ_PHASE_PREPARE]],
					parameters[summary->arena_bytes[BZ_PHASE_RUN]]),
		.cache_bytes = parameters[summary->prepared_bytes],
	};
}

/* Lays out entries [@first, @end) of the table in @staging, each on a cache line. */
static struct braze_error *stage(struct bz_node_job *job, const struct bz_buffer *tensors,
				 size_t first, size_t end, struct bz_staging *staging, int fd,
				 const char *purpose)
{
	struct braze_error *error;
	size_t total = 0;

	for (size_t i = first; i < end; i++) {
		job->table[i].offset = tensors[i].size ? total : 0;
		job->table[i].size = tensors[i].size;
		if (__builtin_add_overflow(total, bz_round_up(tensors[i].size, BZ_CACHE_LINE),
					   &total))
			return bz_error_no_memory();
	}
	error = bz_staging_reserve(staging, fd, total, purpose);
	for (size_t i = first; i < end; i++)
		job->table[i].handle = tensors[i].size ? staging->handle : 0;
	return error;
}

static struct braze_error *fill_table(struct bz_node_job *job, const struct bz_client *client,
				      const struct bz_binder *binder)
{
	size_t first_output = bz_first_output(binder->executable);
	size_t first_segment = bz_first_segment(binder->executable);
	const struct bz_buffer *tensors = binder->buffers;
	struct braze_error *error;

	for (size_t i = first_segment; i < job->table_length; i++) {
		job->table[i].handle = client->segments[i - first_segment];
		job->table[i].size = tensors[i].size;
	}
	error = stage(job, tensors, BZ_BUFFER_FIRST_PORT, first_output, &job->inputs,
		      client->node.fd, "the inputs");
	if (!error)
		error = stage(job, tensors, first_output, first_segment, &job->outputs,
			      client->node.fd, "the outputs");
	for (size_t i = BZ_BUFFER_FIRST_PORT; i < first_output && !error; i++)
		if (tensors[i].size)
			memcpy(job->inputs.data + job->table[i].offset, tensors[i].data,
			       tensors[i].size);
	return error;
}

struct braze_error *bz_node_job_fill(struct bz_node_job *job, const struct bz_client *client,
				     const struct bz_binder *binder)
{
	describe_stream(job, client, BZ_STREAM_CPU, binder);
	if (client->setup->stream_count > BZ_STREAM_GPU) {
		struct braze_error *error = bz_bind_like(&job->gpu_binder, binder);

		if (error)
			return error;
		describe_stream(job, client, BZ_STREAM_GPU, &job->gpu_binder);
	}
	return fill_table(job, client, binder);
}

void bz_node_job_collect(const struct bz_node_job *job, const struct bz_binder *binder)
{
	const struct bz_executable *executable = binder->executable;

	for (size_t i = BZ_BUFFER_FIRST_PORT; i < bz_first_segment(executable); i++) {
		const struct bz_staging *staging =
			i < bz_first_output(executable) ? &job->inputs : &job->outputs;

		if (job->table[i].size && job->table[i].access & BRAZE_ACCESS_WRITE)
			memcpy(binder->buffers[i].data, staging->data + job->table[i].offset,
			       job->table[i].size);
	}
}

void bz_node_job_drop_buffers(struct bz_node_job *job, const struct bz_client *client)
{
	if (!bz_client_is_inherited(client)) {
		bz_staging_release(&job->inputs, client->node.fd);
		bz_staging_release(&job->outputs, client->node.fd);
	}
	job->inputs = job->outputs = (struct bz_staging){ 0 };
}
