/* SPDX-License-Identifier: GPL-2.0-only */
/* Jobs, and their claims on buffers. */
#ifndef BRAZE_JOB_H
#define BRAZE_JOB_H

#include "braze_buffer.h"
#include "braze_validate.h"

/* Positions among a job's streams. */
enum braze_side {
	BRAZE_CPU,
	BRAZE_GPU,
	BRAZE_SIDES
};

/**
 * struct braze_dependence - One job's wait for another.
 * @target: As submitted.
 * @waiter: The job that waits.
 * @link: In the other's list, while that is unfinished.
 */
struct braze_dependence {
	struct drm_braze_point target;
	struct braze_job *waiter;
	struct list_head link;
};

/**
 * enum braze_job_state - Where an unfinished job is.
 * @BRAZE_JOB_BLOCKED: Behind another of its queue, or waiting for one of another.
 * @BRAZE_JOB_READY: In a list of its GPU worker, or in its client's for the CPU.
 * @BRAZE_JOB_RUNNING: A worker may be writing its outputs, so it cannot end.
 */
enum braze_job_state {
	BRAZE_JOB_BLOCKED,
	BRAZE_JOB_READY,
	BRAZE_JOB_RUNNING,
};

/**
 * struct braze_job - The fields from @streams on never change, and are read without the lock.
 * @ref: Held by the queue, by a worker that has it in hand, and while it is copied to one.
 * @state: While it is unfinished.
 * @link: In the list that @state names, or among a dying worker's jobs, or the device's spent ones.
 * @queue: NULL once it has finished.
 * @point: On that queue.
 * @worker: The GPU worker that it is placed on.
 * @class: Its priority class, counted from zero.
 * @verdict: A status that it must end with as soon as it can, or zero.
 * @blockers: Unfinished jobs that it waits for.
 * @dependents: The &struct braze_dependence of jobs that wait for it.
 * @wait_deadline: For its first slice of a GPU.
 * @first_command: Where it resumes.
 * @prepared: Its GPU worker has been asked to prepare it.
 * @started: It has had a slice of a GPU.
 * @announced: Its GPU worker has begun to write.
 * @in_place: It has a read-write buffer.
 * @submitted_at: The time.
 * @result: So far.
 * @streams: By &enum braze_side.
 * @bdev: The device.
 * @id: Never used again.
 * @no_fallback: It forbids fallback.
 * @gpu_only: It does that, or has a resident buffer.
 * @time_limit_ns: As submitted.
 * @wait_limit_ns: As submitted.
 * @bytes: That it counts for towards its client's limit.
 * @wait_count: Of @waits.
 * @waits: Its own dependences.
 * @holdings: The client's, while it is queued: one for each of @buffers, then of @streams.
 * @buffer_count: Of @buffers and @table.
 * @buffers: A reference for each entry that has a handle, and otherwise NULL.
 * @table: As a worker gets it.
 */
struct braze_job {
	refcount_t ref;
	enum braze_job_state state;
	struct list_head link;
	struct braze_queue *queue;
	u64 point;
	struct braze_worker *worker;
	unsigned int class;
	enum drm_braze_status verdict;
	unsigned int blockers;
	struct list_head dependents;
	struct braze_deadline wait_deadline;
	u32 first_command;
	bool prepared;
	bool started;
	bool announced;
	bool in_place;
	u64 submitted_at;
	struct drm_braze_result result;

	struct braze_stream streams[BRAZE_SIDES];
	struct braze_device *bdev;
	u64 id;
	bool no_fallback;
	bool gpu_only;
	u64 time_limit_ns;
	u64 wait_limit_ns;
	size_t bytes;
	u32 wait_count;
	struct braze_dependence *waits;
	struct braze_holding **holdings;
	u32 buffer_count;
	struct braze_buffer **buffers;
	struct drm_braze_work_buffer table[];
};

static inline size_t braze_stream_bytes(const struct braze_stream *stream)
{
	return stream->parameter_count * sizeof(s64) + stream->command_bytes +
	       stream->preparation_bytes;
}

struct drm_braze_work_buffer braze_whole_buffer(const struct braze_buffer *buffer, u32 access);

struct braze_job *braze_job_alloc(struct braze_device *bdev, u32 buffer_count, u32 wait_count,
				  const struct drm_braze_stream streams[BRAZE_SIDES]);
void braze_job_free(struct braze_job *job);
void braze_job_put(struct braze_job *job);
void braze_job_put_unlocked(struct braze_job *job);

int braze_job_hold_buffers(struct braze_job *job, struct braze_client *client);
void braze_job_release_buffers(struct braze_job *job, struct braze_client *client);
int braze_job_find_home(const struct braze_job *job, struct braze_worker **home);
void braze_job_poison_outputs(struct braze_job *job);
int braze_submit_ioctl(struct braze_client *client, void *data);

#endif
