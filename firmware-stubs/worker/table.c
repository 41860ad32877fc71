// SPDX-License-Identifier: MIT
#include "firmware-stubs/worker/table.h"

#include <stdlib.h>

#include "firmware-stubs/validate.h"

#define READ_WRITE (BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE)

/* In `used`, beside READ for "its old contents matter", and WRITE */
#define OVERWRITTEN 0x10U
#define BY_A_KERNEL 0x20U

static const void *part_of(const struct drm_braze_work *work, size_t offset)
{
	return (const char *)work + offset;
}

static const struct drm_braze_work_buffer *entry_at(const struct drm_braze_work *work, size_t index)
{
	return part_of(work, work->buffer_offset + index * work->buffer_stride);
}

void bz_work_table_release(struct bz_work_table *table)
{
	free(table->originals);
	free(table->buffers);
	free(table->origins);
	free(table->allowed);
	free(table->used);
}

static struct braze_error *reserve(struct bz_work_table *table, size_t count)
{
	if (count <= table->capacity)
		return NULL;
	bz_work_table_release(table);
	table->originals = calloc(count, sizeof(*table->originals));
	table->buffers = calloc(count, sizeof(*table->buffers));
	table->origins = calloc(count, sizeof(*table->origins));
	table->allowed = calloc(count, sizeof(*table->allowed));
	table->used = calloc(count, sizeof(*table->used));
	table->capacity = table->originals && table->buffers && table->origins && table->allowed &&
					  table->used ?
				  count :
				  0;
	return table->capacity ? NULL : bz_error_no_memory();
}

static uint32_t allowed_access(const struct drm_braze_work_buffer *entry, enum bz_work_phase phase)
{
	if (entry->access == DRM_BRAZE_ACCESS_SCRATCH)
		return READ_WRITE;
	if (entry->access == DRM_BRAZE_ACCESS_CACHE)
		return phase == BZ_PREPARING ? READ_WRITE : BRAZE_ACCESS_READ;
	if (phase == BZ_PREPARING && entry->id && !(entry->flags & DRM_BRAZE_BUFFER_SEALED))
		return 0;
	return entry->access;
}

static struct braze_error *locate(const struct bz_work_setting *setting,
				  const struct drm_braze_work_buffer *entry,
				  struct bz_buffer *buffer)
{
	struct braze_error *error = NULL;
	struct bz_holding *holding;

	*buffer = (struct bz_buffer){ 0 };
	if (entry->access == DRM_BRAZE_ACCESS_SCRATCH) {
		*buffer = setting->memory->scratch;
	} else if (entry->access == DRM_BRAZE_ACCESS_CACHE) {
		if (setting->prepacked)
			*buffer = setting->prepacked->whole;
	} else if (entry->id) {
		error = bz_holdings_map(setting->holdings, entry, &holding);
		if (!error)
			*buffer = (struct bz_buffer){ (char *)holding->mapping + entry->offset,
						      entry->size, false };
	}
	return error;
}

static void note_use(struct bz_work_table *table, const struct braze_cmd_range *range)
{
	bool is_whole = (uint64_t)table->job.parameters[range->bytes] ==
			table->originals[range->buffer].size;
	uint32_t *used = &table->used[range->buffer];

	if (!(*used & OVERWRITTEN) && (range->access & BRAZE_ACCESS_READ || !is_whole))
		*used |= BRAZE_ACCESS_READ;
	if (range->access & BRAZE_ACCESS_WRITE)
		*used |= BRAZE_ACCESS_WRITE | (is_whole ? OVERWRITTEN : 0);
}

static void survey(struct bz_work_table *table)
{
	bz_each_command(command, table->job.commands) {
		bool is_dispatch = command->opcode == BRAZE_CMD_DISPATCH;

		if (is_dispatch &&
		    !table->job.parameters[((const struct braze_cmd_dispatch *)command)->tasks])
			continue;
		for (uint32_t i = 0; i < bz_range_count(command); i++) {
			note_use(table, bz_range_at(command, i));
			table->used[bz_range_at(command, i)->buffer] |=
				is_dispatch ? BY_A_KERNEL : 0;
		}
	}
}

static struct braze_error *keep_on_gpu(const struct bz_work_setting *setting,
				       struct bz_holding *holding, struct bz_stream *stream)
{
	struct bz_buffer mapping = { holding->mapping, holding->mapped_bytes, false };
	struct bz_backend *backend = setting->holdings->library->backend;
	struct braze_error *error;

	if (holding->on_gpu.size)
		return NULL;
	error = backend->reserve(backend, &holding->on_gpu, mapping.size, "a buffer");
	if (!error)
		error = bz_stream_finish(stream, stream->copy(stream, holding->on_gpu, mapping),
					 &(struct braze_cmd_fault){ 0 });
	if (error)
		backend->release(backend, &holding->on_gpu);
	return error;
}

/* Leaves in `used` only what a staging copy needs. */
static struct braze_error *place_entry(struct bz_work_table *table,
				       const struct bz_work_setting *setting, size_t index,
				       struct bz_stream *stream)
{
	const struct drm_braze_work_buffer *entry = entry_at(setting->work, index);
	uint32_t used = table->used[index];
	bool stays =
		entry->flags & (used & BY_A_KERNEL ? BZ_STAYS_ON_GPU : DRM_BRAZE_BUFFER_RESIDENT);
	struct bz_holding *holding;
	struct braze_error *error;

	table->used[index] = entry->id && !stays && used & BY_A_KERNEL ? used & READ_WRITE : 0;
	table->writes_in_place |= entry->id && used & BRAZE_ACCESS_WRITE && !table->used[index];
	if (!used || !stays)
		return NULL;
	holding = bz_holdings_find(setting->holdings, entry->id);
	error = keep_on_gpu(setting, holding, stream);
	if (!error)
		table->originals[index] =
			bz_buffer_part(holding->on_gpu, entry->offset, entry->size);
	return error;
}

struct braze_error *bz_work_table_move_to_gpu(struct bz_work_table *table,
					      const struct bz_work_setting *setting,
					      struct bz_stream *stream)
{
	struct bz_backend *backend = setting->holdings->library->backend;
	struct bz_buffer *memory = &setting->memory->staging;
	size_t count = setting->work->buffer_count;
	struct braze_error *error = NULL;

	survey(table);
	table->writes_in_place = false;
	for (size_t i = 0; i < count && !error; i++)
		error = place_entry(table, setting, i, stream);
	table->staging =
		(struct bz_staging_copies){ table->originals, table->used, table->buffers, count };
	if (!error)
		error = backend->reserve(backend, memory, bz_staging_end(&table->staging, 0),
					 "inputs and outputs");
	if (!error)
		bz_staging_place(&table->staging, *memory, 0);
	table->job.buffers = table->buffers;
	return error;
}

/* The driver cannot check kernel numbers, and another channel may have checked nothing. */
struct braze_error *bz_work_table_fill(struct bz_work_table *table,
				       const struct bz_work_setting *setting)
{
	const struct drm_braze_work *work = setting->work;
	struct bz_span preparation = { part_of(work, work->preparation_offset),
				       work->preparation_bytes };
	struct bz_span commands = { part_of(work, work->command_offset), work->command_bytes };
	struct braze_error *error = reserve(table, work->buffer_count);
	struct bz_job_limits limits = { setting->kernel_count, work->parameter_count,
					work->buffer_count, table->allowed };

	table->job =
		(struct bz_job){ setting->phase == BZ_PREPARING ? preparation : commands,
				 table->originals, part_of(work, work->parameter_offset),
				 setting->prepacked ? setting->prepacked->map : NULL, UINT32_MAX };
	table->staging.count = 0;
	table->writes_in_place = true;
	for (size_t i = 0; i < work->buffer_count && !error; i++) {
		const struct drm_braze_work_buffer *entry = entry_at(work, i);

		table->allowed[i] = allowed_access(entry, setting->phase);
		table->used[i] = 0;
		table->origins[i] = (struct bz_origin){ entry->id, entry->offset };
		if (entry->access == DRM_BRAZE_ACCESS_CACHE)
			table->job.cache_buffer = (uint32_t)i;
		error = locate(setting, entry, &table->originals[i]);
	}
	/* A job resumes only on the worker that checked it before its first slice. */
	if (setting->phase == BZ_RUNNING && work->kind == DRM_BRAZE_WORK_RUN && work->first_command)
		return error;
	return error ?: bz_validate_commands(table->job.commands, &limits);
}
