// SPDX-License-Identifier: GPL-2.0-only
#include <linux/slab.h>

#include "braze_holding.h"
#include "braze_job.h"

#define READ_WRITE (BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE)

struct drm_braze_work_buffer braze_whole_buffer(const struct braze_buffer *buffer, u32 access)
{
	return (struct drm_braze_work_buffer){
		.id = buffer->id,
		.mmap_offset = buffer->id << PAGE_SHIFT,
		.buffer_size = buffer->size,
		.size = buffer->size,
		.access = access,
		.flags = buffer->flags,
	};
}

static size_t data_bytes(const struct drm_braze_stream *args)
{
	return args->parameter_count * sizeof(s64) + args->command_bytes + args->preparation_bytes;
}

/* In one piece, with room for the streams' data. The counts and sizes must be within the limits. */
struct braze_job *braze_job_alloc(struct braze_device *bdev, u32 buffer_count, u32 wait_count,
				  const struct drm_braze_stream streams[BRAZE_SIDES])
{
	struct braze_job *job;
	size_t head = struct_size(job, table, buffer_count) + buffer_count * sizeof(*job->buffers) +
		      (buffer_count + BRAZE_SIDES) * sizeof(*job->holdings) +
		      wait_count * sizeof(*job->waits);
	size_t bytes = head + data_bytes(&streams[BRAZE_CPU]) + data_bytes(&streams[BRAZE_GPU]);

	job = kvmalloc(bytes, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!job)
		return NULL;
	memset(job, 0, head);
	refcount_set(&job->ref, 1);
	INIT_LIST_HEAD(&job->link);
	INIT_LIST_HEAD(&job->dependents);
	job->bdev = bdev;
	job->id = atomic64_inc_return(&bdev->last_id);
	job->bytes = bytes;
	job->buffer_count = buffer_count;
	job->buffers = (void *)&job->table[buffer_count];
	job->holdings = (void *)&job->buffers[buffer_count];
	job->wait_count = wait_count;
	job->waits = (void *)&job->holdings[buffer_count + BRAZE_SIDES];
	job->streams[BRAZE_CPU].data = (void *)job + head;
	job->streams[BRAZE_GPU].data = (void *)job + head + data_bytes(&streams[BRAZE_CPU]);
	braze_count(bdev, BRAZE_COUNT_JOBS, 1);
	return job;
}

/* The table's buffers and then the code objects; NULL where there is none. */
static u32 place_count(const struct braze_job *job)
{
	return job->buffer_count + BRAZE_SIDES;
}

static struct braze_buffer *buffer_at(const struct braze_job *job, u32 place)
{
	if (place < job->buffer_count)
		return job->buffers[place];
	return job->streams[place - job->buffer_count].code;
}

void braze_job_free(struct braze_job *job)
{
	struct braze_device *bdev = job->bdev;

	for (u32 i = 0; i < place_count(job); i++)
		if (buffer_at(job, i))
			braze_buffer_put(buffer_at(job, i));
	kvfree(job);
	braze_count(bdev, BRAZE_COUNT_JOBS, -1);
}

void braze_job_put(struct braze_job *job)
{
	lockdep_assert_held(&job->bdev->lock);
	if (refcount_dec_and_test(&job->ref))
		list_add(&job->link, &job->bdev->spent);
}

void braze_job_put_unlocked(struct braze_job *job)
{
	if (refcount_dec_and_test(&job->ref))
		braze_job_free(job);
}

/* Keeps the job's buffers in the client's hands even if their handles are closed. */
int braze_job_hold_buffers(struct braze_job *job, struct braze_client *client)
{
	for (u32 i = 0; i < place_count(job); i++) {
		if (!buffer_at(job, i))
			continue;
		job->holdings[i] = braze_holding_find(client, buffer_at(job, i)->id);
		if (!job->holdings[i])
			return braze_refuse(ENOENT, "a handle was closed meanwhile");
	}

	for (u32 i = 0; i < place_count(job); i++) {
		struct braze_holding *holding = job->holdings[i];

		if (!holding)
			continue;
		holding->users++;
		if (i >= job->buffer_count)
			continue;
		if (holding->job != job->id)
			holding->access = 0;
		holding->job = job->id;
		holding->access |= job->table[i].access;
		job->in_place |= holding->access == READ_WRITE;
	}
	return 0;
}

void braze_job_release_buffers(struct braze_job *job, struct braze_client *client)
{
	for (u32 i = 0; i < place_count(job); i++)
		if (job->holdings[i])
			braze_holding_put(client, job->holdings[i]);
}

/**
 * braze_job_find_home() - Check that a job's buffers can be used, and find where.
 * @job: The job.
 * @home: In: the worker that they must suit, or NULL. Out: the one that they tie the job to.
 *
 * Return: -EIO for a damaged buffer, -EXDEV if they live in different workers, or 0.
 */
int braze_job_find_home(const struct braze_job *job, struct braze_worker **home)
{
	for (u32 i = 0; i < job->buffer_count; i++) {
		const struct braze_buffer *buffer = job->buffers[i];

		if (!buffer)
			continue;
		if (buffer->damage)
			return braze_refuse(EIO, "buffer %u is lost or poisoned", i);
		if (buffer->home && *home && buffer->home != *home)
			return braze_refuse(EXDEV, "buffer %u is on another GPU", i);
		if (buffer->home)
			*home = buffer->home;
	}
	return 0;
}

void braze_job_poison_outputs(struct braze_job *job)
{
	for (u32 i = 0; i < job->buffer_count; i++) {
		struct braze_buffer *buffer = job->buffers[i];

		if (buffer && job->table[i].access & BRAZE_ACCESS_WRITE)
			WRITE_ONCE(buffer->damage, buffer->damage | DRM_BRAZE_BUFFER_POISONED);
	}
}
