/* SPDX-License-Identifier: GPL-2.0-only */
/* Workers: whatever runs one client's jobs, on the CPU or on one GPU. None is trusted. */
#ifndef BRAZE_WORKER_H
#define BRAZE_WORKER_H

#include <linux/fs.h>

#include "braze_client.h"
#include "braze_job.h"

/**
 * enum braze_worker_state - A worker's life. One on the CPU is only ever ready or gone.
 * @BRAZE_WORKER_WAITING: Its GPU has no place for it yet.
 * @BRAZE_WORKER_WANTED: The daemon has not accepted it yet.
 * @BRAZE_WORKER_STARTING: No process has fetched from its fd yet.
 * @BRAZE_WORKER_READY: It takes work.
 * @BRAZE_WORKER_DYING: Its process was killed, and may write until it has exited.
 * @BRAZE_WORKER_GONE: Only its fd is left.
 */
enum braze_worker_state {
	BRAZE_WORKER_WAITING,
	BRAZE_WORKER_WANTED,
	BRAZE_WORKER_STARTING,
	BRAZE_WORKER_READY,
	BRAZE_WORKER_DYING,
	BRAZE_WORKER_GONE,
};

/**
 * enum braze_end - Why a worker ends.
 * @BRAZE_END_CLOSED: Its fd was closed, or its process died.
 * @BRAZE_END_OVERDUE: It missed a deadline.
 * @BRAZE_END_OFFLINE: Its engine went.
 * @BRAZE_END_EVICTED: Another needs its place or its memory.
 * @BRAZE_END_RETIRED: Its client shut down, or stopped asking for a place.
 */
enum braze_end {
	BRAZE_END_CLOSED,
	BRAZE_END_OVERDUE,
	BRAZE_END_OFFLINE,
	BRAZE_END_EVICTED,
	BRAZE_END_RETIRED,
};

/* Marks on the ids that a worker knows: it must be told to forget one; it has prepared a code. */
#define BRAZE_STALE XA_MARK_0
#define BRAZE_PREPARED XA_MARK_1

/**
 * struct braze_work - What a worker has in hand.
 * @kind: An &enum drm_braze_work_kind; zero for nothing.
 * @ticket: The last that was given.
 * @id: Of the job, or of what to forget.
 * @job: A reference, but for FORGET. One that is being prepared may leave the worker meanwhile.
 * @since: When it was taken.
 */
struct braze_work {
	u32 kind;
	u64 ticket;
	u64 id;
	struct braze_job *job;
	u64 since;
};

/**
 * struct braze_slice - A GPU worker's turn.
 * @job: That it was given, or NULL if it has no turn.
 * @overruns: It has passed the slice limit, and no longer holds the engine.
 * @charged_at: Up to when an overrun has been charged.
 * @overdue_at: When the worker is killed.
 * @deadline: For the sooner of that and the next slice limit.
 */
struct braze_slice {
	struct braze_job *job;
	bool overruns;
	u64 charged_at;
	u64 overdue_at;
	struct braze_deadline deadline;
};

/* A GPU worker's jobs of one class, and their one place in the tenant's lane. */
struct braze_backlog {
	struct list_head jobs;
	struct braze_claim claim;
};

/**
 * struct braze_worker - The fields from @engine_link on are for GPUs only.
 * @ref: Held by its fd, and by itself until it is gone.
 * @client: Whose jobs it runs.
 * @engine: NULL for the CPU.
 * @state: See there.
 * @process: The thread group that may use its fd, once there is one.
 * @client_link: In the client's list, until it ends.
 * @known: The ids that it was given and has not been told to forget.
 * @unknown: An id that there was no memory to add to those.
 * @work: In hand.
 * @wait: Woken when there may be work.
 * @asleep: A fetch waits, and has not been woken. That reads it without the lock.
 * @engine_link: In one of the engine's two lists, until it ends.
 * @class: The highest of its jobs so far.
 * @waited: It has waited for a place for so long that jobs no longer wait with it.
 * @has_run: It has had a slice.
 * @ready_at: When its process first fetched.
 * @used_at: When it last had a job, or was asked for.
 * @gpu_bytes: That it holds, as its daemon has reported.
 * @mappings: Of its fd alone, so that they can be revoked.
 * @slice: Its turn on the engine.
 * @cold: Jobs whose code it has not prepared.
 * @backlogs: The others that wait, by class.
 * @cut_off: Jobs that it had started, while it is dying.
 * @residents: Buffers that live in it.
 * @deadline: To get a place, to start, to prepare, or for the next look at whether it has exited.
 * @end: Why it is dying.
 * @grace_ends: When it counts as stuck.
 */
struct braze_worker {
	struct kref ref;
	struct braze_client *client;
	struct braze_engine *engine;
	enum braze_worker_state state;
	struct pid *process;
	struct list_head client_link;
	struct xarray known;
	u64 unknown;
	struct braze_work work;
	wait_queue_head_t wait;
	bool asleep;

	struct list_head engine_link;
	unsigned int class;
	bool waited;
	bool has_run;
	u64 ready_at;
	u64 used_at;
	u64 gpu_bytes;
	struct address_space mappings;
	struct braze_slice slice;
	struct list_head cold;
	struct braze_backlog backlogs[BRAZE_CLASSES];
	struct list_head cut_off;
	struct list_head residents;
	struct braze_deadline deadline;
	enum braze_end end;
	u64 grace_ends;
};

static inline bool braze_worker_has_prepared(struct braze_worker *worker, struct braze_job *job)
{
	u64 code = job->streams[BRAZE_GPU].code->id;

	return xa_get_mark(&worker->known, code, BRAZE_PREPARED);
}

struct braze_worker *braze_worker_create(struct braze_client *client, struct braze_engine *engine);
void braze_worker_put(struct braze_worker *worker);
void braze_worker_admit(struct braze_worker *worker);
void braze_worker_bind(struct braze_worker *worker);
void braze_worker_end(struct braze_worker *worker, enum braze_end end);

void braze_worker_wake(struct braze_worker *worker);
void braze_worker_wake_cpu(struct braze_client *client);
void braze_worker_update(struct braze_worker *worker);
void braze_worker_forget(struct braze_worker *worker, u64 id);
bool braze_worker_adopt(struct braze_worker *worker, struct braze_job *job);
bool braze_worker_has_jobs(struct braze_worker *worker);
bool braze_worker_is_between_jobs(struct braze_worker *worker);

bool braze_work_is_waiting(struct braze_worker *worker);
int braze_work_take(struct braze_worker *worker);
int braze_work_report(struct braze_worker *worker, const struct drm_braze_worker_fetch *report);
void braze_work_abandon(struct braze_worker *worker);

extern const struct file_operations braze_worker_fops;

void braze_worker_own_mappings(struct braze_worker *worker, struct file *file);
int braze_worker_open_ioctl(struct braze_client *client, void *data);

#endif
