/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR MIT */
/*
 * The ioctls of /dev/accel/accelN, and of the engine and worker fds that it hands out.
 *
 * The driver schedules jobs but runs none: workers in user space do. A client's own threads serve
 * its CPU jobs, and a daemon that has registered a GPU engine starts a worker process per client.
 * On a kernel without DRM accel, the node is a misc device with the same path and the same ioctls.
 *
 * Rules for growing this interface:
 *
 * - Ioctls, fields, flags and enumerators are only ever appended. Nothing is renumbered or given a
 *   new meaning. Each addition raises DRM_BRAZE_VERSION.
 * - Zero in a new field keeps the old behaviour, and a new input field of an ioctl's struct comes
 *   with a flag. Unknown flags and non-zero padding are refused, so an old driver refuses it too.
 * - An array carries its stride. A longer element than the driver knows is accepted only if the
 *   excess is zero; a shorter one is extended with zeros, but never shorter than it was at first.
 * - Integers have a fixed width, and pointers are __u64. Structs are a multiple of 8 bytes long
 *   and have no implicit padding, unions or bit-fields, so 32-bit callers see the same layout.
 * - A caller must expect statuses, reasons and kinds of work that it does not know.
 *
 * Every ioctl can fail with EFAULT for a bad pointer, ENOMEM, EINVAL for unknown flags or non-zero
 * padding, and ENODEV once the device is unbound. A failed ioctl has had no effect, except where
 * it says otherwise, or where its argument could be read but not written back (EFAULT). Times are
 * nanoseconds of CLOCK_MONOTONIC.
 */
#ifndef _UAPI_BRAZE_ACCEL_H
#define _UAPI_BRAZE_ACCEL_H

#ifdef __KERNEL__
#include <uapi/drm/drm.h>
#else
#include <drm.h>
#endif

#include "braze_cmd.h"

#if defined(__cplusplus)
extern "C" {
#endif

#define DRM_BRAZE_VERSION 2

/**
 * struct drm_braze_array - An array in the caller's memory.
 * @pointer: To the first element. Ignored if there is none.
 * @count: Of elements.
 * @stride: Bytes from one element to the next; at most 4096.
 *
 * EINVAL for a bad stride, E2BIG for too many elements or a non-zero excess.
 */
struct drm_braze_array {
	__u64 pointer;
	__u32 count;
	__u32 stride;
};

/**
 * enum drm_braze_query_type - What DRM_IOCTL_BRAZE_QUERY asks for.
 * @DRM_BRAZE_QUERY_DEVICE: A &struct drm_braze_device_info.
 * @DRM_BRAZE_QUERY_ENGINE: A &struct drm_braze_engine_info, of the engine with the given index.
 * @DRM_BRAZE_QUERY_TENANT: A &struct drm_braze_tenant, of the caller's own tenant.
 * @DRM_BRAZE_QUERY_NOTICE: A &struct drm_braze_notice. Since version 2.
 */
enum drm_braze_query_type {
	DRM_BRAZE_QUERY_DEVICE = 0,
	DRM_BRAZE_QUERY_ENGINE = 1,
	DRM_BRAZE_QUERY_TENANT = 2,
	DRM_BRAZE_QUERY_NOTICE = 3,
};

/**
 * struct drm_braze_query - Argument of DRM_IOCTL_BRAZE_QUERY.
 * @type: An &enum drm_braze_query_type.
 * @index: Of an engine; otherwise zero.
 * @pointer: Where the answer goes.
 * @size: In: the room there, at most 4096; any excess is zeroed. Out: the answer's full size.
 * @pad: Zero.
 *
 * EINVAL for an unknown type or too large a size, ENOENT if no such engine is online.
 */
struct drm_braze_query {
	__u32 type;
	__u32 index;
	__u64 pointer;
	__u32 size;
	__u32 pad;
};

/**
 * struct drm_braze_device_info - The device, and the limits of each client.
 * @version: The driver's DRM_BRAZE_VERSION.
 * @engines: A bit for the index of each GPU engine that is online.
 * @max_buffer_bytes: Of all of a client's buffers together.
 * @max_queued_bytes: Of the commands and tables of all its unfinished jobs together.
 * @max_time_limit_ns: Of one slice on a GPU, and the most that a job may give as its own limit.
 * @slice_ns: How long a GPU worker should run before it yields.
 * @max_buffers: That a client holds.
 * @max_queues: That a client has.
 * @max_cpu_workers: That a client has.
 * @queue_depth: Unfinished jobs per queue.
 * @kept_results: Of a queue's latest finished jobs.
 * @max_job_buffers: In one job's table.
 * @max_job_waits: Of one job.
 * @max_parameters: Of one stream.
 * @max_command_bytes: Of one command buffer.
 * @max_clients: Of one tenant. Past it, open() fails with EMFILE.
 */
struct drm_braze_device_info {
	__u32 version;
	__u32 engines;
	__u64 max_buffer_bytes;
	__u64 max_queued_bytes;
	__u64 max_time_limit_ns;
	__u64 slice_ns;
	__u32 max_buffers;
	__u32 max_queues;
	__u32 max_cpu_workers;
	__u32 queue_depth;
	__u32 kept_results;
	__u32 max_job_buffers;
	__u32 max_job_waits;
	__u32 max_parameters;
	__u32 max_command_bytes;
	__u32 max_clients;
};

/**
 * struct drm_braze_engine_info - A GPU engine, as its daemon describes it.
 * @target: What its code objects must be for, such as "cuda:sm_90". Printable ASCII, not empty,
 *          and padded with at least one zero.
 * @memory_bytes: Of the GPU.
 * @max_workers: That it can hold at once; positive. An idle one is evicted to make room.
 * @max_tenant_workers: Of those, for one tenant; positive.
 */
struct drm_braze_engine_info {
	char target[32];
	__u64 memory_bytes;
	__u32 max_workers;
	__u32 max_tenant_workers;
};

/* The buffer's truth is on the GPU that first uses it: it ties jobs to that worker. */
#define DRM_BRAZE_BUFFER_RESIDENT 0x1U
/* Made by DRM_IOCTL_BRAZE_BUFFER_SEAL: nothing can ever write it. */
#define DRM_BRAZE_BUFFER_SEALED 0x2U
/* Resident, and its worker has gone. */
#define DRM_BRAZE_BUFFER_LOST 0x4U
/* An output of a worker that would not die, and may still write it. */
#define DRM_BRAZE_BUFFER_POISONED 0x8U

/**
 * struct drm_braze_buffer - Argument of the three DRM_IOCTL_BRAZE_BUFFER_* ioctls.
 * @size: In bytes. In, and positive, for CREATE and SEAL; out for INFO.
 * @data: For SEAL, the bytes to copy. Otherwise zero.
 * @flags: In: DRM_BRAZE_BUFFER_RESIDENT for CREATE, or zero. Out: all DRM_BRAZE_BUFFER_* flags.
 * @handle: A GEM handle. In for INFO; otherwise zero in, and the new buffer's out.
 * @id: Out: the same for every client and worker, and never used again.
 * @mmap_offset: Out: for a shared mmap() of the node.
 *
 * CREATE makes a zeroed buffer, charged to the caller's memory cgroup. SEAL makes one from a copy
 * of @data. Close a handle with DRM_IOCTL_GEM_CLOSE. Share one with the PRIME ioctls, which refuse
 * a resident buffer (EINVAL), a dma-buf of another driver (EINVAL), and an import past the limits
 * (ENOSPC). mmap() refuses a private mapping (EINVAL) and a writable one of a sealed buffer
 * (EPERM).
 *
 * EINVAL for a size of zero, ENOSPC past the limits of the client or its tenant, ENOMEM past its
 * cgroup's or the host's free memory, ENOENT for an unknown handle, ESHUTDOWN (but for INFO).
 */
struct drm_braze_buffer {
	__u64 size;
	__u64 data;
	__u32 flags;
	__u32 handle;
	__u64 id;
	__u64 mmap_offset;
};

/* A GPU serves a class only while no higher one waits. */
#define DRM_BRAZE_PRIORITY_LOW (-1)
#define DRM_BRAZE_PRIORITY_NORMAL 0
#define DRM_BRAZE_PRIORITY_HIGH 1

/* Add one to the given eventfd whenever a job finishes. */
#define DRM_BRAZE_QUEUE_EVENTFD 0x1U
/* Use the given engine alone. Without this, a queue stays with the engine that it first gets. */
#define DRM_BRAZE_QUEUE_ENGINE 0x2U

/**
 * struct drm_braze_queue_create - Argument of DRM_IOCTL_BRAZE_QUEUE_CREATE.
 * @flags: DRM_BRAZE_QUEUE_* flags.
 * @priority: A DRM_BRAZE_PRIORITY_* class.
 * @eventfd: With its flag; otherwise zero.
 * @engine: An index, with its flag; otherwise zero.
 * @queue: Out: never zero.
 * @pad: Zero.
 *
 * A queue's jobs run in order. Each is a point on the queue's timeline, counted from 1.
 *
 * EINVAL for an unknown class, an index that no engine can have, or an fd that is no eventfd;
 * EBADF; EACCES for a class above the tenant's highest; ENOSPC for too many queues; ESHUTDOWN.
 */
struct drm_braze_queue_create {
	__u32 flags;
	__s32 priority;
	__s32 eventfd;
	__u32 engine;
	__u32 queue;
	__u32 pad;
};

/**
 * struct drm_braze_queue - Argument of DRM_IOCTL_BRAZE_QUEUE_DESTROY and _QUEUE_ACKNOWLEDGE.
 * @queue: The queue.
 * @pad: Zero.
 *
 * DESTROY cancels the queue's jobs; one that is running finishes its slice first. Once a job has
 * failed, all later ones of its queue fail too, and so do those that wait for any of them, until
 * ACKNOWLEDGE.
 *
 * ENOENT for an unknown queue.
 */
struct drm_braze_queue {
	__u32 queue;
	__u32 pad;
};

/**
 * enum drm_braze_engine_class - Where a job can run, or did.
 * @DRM_BRAZE_CLASS_NONE: Nowhere.
 * @DRM_BRAZE_CLASS_CPU: On one of the client's own workers.
 * @DRM_BRAZE_CLASS_GPU: On a registered engine.
 */
enum drm_braze_engine_class {
	DRM_BRAZE_CLASS_NONE = 0,
	DRM_BRAZE_CLASS_CPU = 1,
	DRM_BRAZE_CLASS_GPU = 2,
};

/**
 * struct drm_braze_stream - A job, as one class of engine runs it.
 * @engine_class: An &enum drm_braze_engine_class.
 * @code: The handle of a sealed code object.
 * @commands: The command buffer (see braze_cmd.h), which may be empty.
 * @preparation: Commands that fill the cache, or none. They may touch only the cache, the scratch
 *               memory and sealed buffers. A worker runs them with the first job that it sees of
 *               the code object, so all jobs of one code object must prepare the same.
 * @parameters: The parameter block, an array of __s64.
 * @command_bytes: Of @commands.
 * @preparation_bytes: Of @preparation.
 * @parameter_count: Of @parameters.
 * @pad: Zero.
 * @scratch_bytes: Of the worker's own memory that the job needs while it runs.
 * @cache_bytes: Of the worker's own memory that lasts as long as the code object.
 */
struct drm_braze_stream {
	__u32 engine_class;
	__u32 code;
	__u64 commands;
	__u64 preparation;
	__u64 parameters;
	__u32 command_bytes;
	__u32 preparation_bytes;
	__u32 parameter_count;
	__u32 pad;
	__u64 scratch_bytes;
	__u64 cache_bytes;
};

/* In place of BRAZE_ACCESS_* flags: the stream's scratch memory; its cache, which jobs only read.
 */
#define DRM_BRAZE_ACCESS_SCRATCH 0x100U
#define DRM_BRAZE_ACCESS_CACHE 0x200U

/**
 * struct drm_braze_job_buffer - An entry of a job's table of buffers.
 * @handle: Zero for scratch memory, for the cache, and for an entry with no bytes.
 * @access: BRAZE_ACCESS_* flags, at least one; or exactly one DRM_BRAZE_ACCESS_* flag.
 * @offset: Of the entry's first byte in the buffer; zero without a handle.
 * @size: In bytes; zero without a handle.
 *
 * A buffer that the job both reads and writes, through any entries, is read-write as a whole.
 */
struct drm_braze_job_buffer {
	__u32 handle;
	__u32 access;
	__u64 offset;
	__u64 size;
};

/**
 * struct drm_braze_point - A job of one of the client's queues.
 * @queue: The queue.
 * @pad: Zero.
 * @point: Submitted already, so that waits can form no cycle.
 */
struct drm_braze_point {
	__u32 queue;
	__u32 pad;
	__u64 point;
};

/* Fail rather than run on the CPU. On a full GPU, wait for a place as long as the job allows. */
#define DRM_BRAZE_SUBMIT_NO_FALLBACK 0x1U

/**
 * struct drm_braze_submit - Argument of DRM_IOCTL_BRAZE_SUBMIT.
 * @queue: The queue.
 * @flags: DRM_BRAZE_SUBMIT_* flags.
 * @streams: Of &struct drm_braze_stream: at least one, and at most one per class.
 * @buffers: Of &struct drm_braze_job_buffer, for all streams.
 * @waits: Of &struct drm_braze_point: jobs that must succeed first.
 * @time_limit_ns: Of the job's GPU time, past which the worker is killed. With zero, only each
 *                 slice is limited. A job on the CPU has no limit.
 * @wait_limit_ns: How long the job, once ready, may wait for its first slice of a GPU before it
 *                 falls back; zero for no limit.
 * @point: Out: the job's.
 *
 * All that is pointed to is copied.
 *
 * ENOENT for an unknown queue or handle. EINVAL for a malformed stream, entry or command, a range
 * outside its buffer, code that is not sealed, a point not yet submitted, or too long a time limit.
 * EACCES for a write to a sealed buffer, or a command that needs more access than its entry gives.
 * E2BIG past a limit of one job, EBUSY if the queue is full, ENOSPC past the client's queued bytes.
 * EIO for a lost or poisoned buffer, EXDEV for buffers resident on different GPUs. ESHUTDOWN.
 */
struct drm_braze_submit {
	__u32 queue;
	__u32 flags;
	struct drm_braze_array streams;
	struct drm_braze_array buffers;
	struct drm_braze_array waits;
	__u64 time_limit_ns;
	__u64 wait_limit_ns;
	__u64 point;
};

/**
 * enum drm_braze_status - How a job ended.
 * @DRM_BRAZE_STATUS_OK: It ran to its end.
 * @DRM_BRAZE_STATUS_FAULT: An index in its data was out of range.
 * @DRM_BRAZE_STATUS_FAILED: Its CPU worker could not run it, or went away.
 * @DRM_BRAZE_STATUS_CANCELLED: Its queue was destroyed, or its client shut down.
 * @DRM_BRAZE_STATUS_DEPENDENCY: An earlier job of its queue, or one that it waited for, failed.
 * @DRM_BRAZE_STATUS_NO_FALLBACK: It had to fall back, but forbids that or uses a resident buffer.
 * @DRM_BRAZE_STATUS_NO_CPU_STREAM: It had to fall back, but has no stream for the CPU. Its inputs
 *                                  are intact, so it can be submitted again with one.
 * @DRM_BRAZE_STATUS_NO_CPU_WORKER: It had to fall back, but the client has no worker.
 * @DRM_BRAZE_STATUS_NOT_REPLAYABLE: It was cut off after it began to write a read-write buffer.
 * @DRM_BRAZE_STATUS_BAD_BUFFER: While it waited, one of its buffers was lost, was poisoned, or
 *                               became resident on another GPU than the rest.
 * @DRM_BRAZE_STATUS_STUCK: Its worker was killed, but did not exit. Its outputs are poisoned.
 * @DRM_BRAZE_STATUS_EXPIRED: It finished so long ago that its result is no longer kept.
 */
enum drm_braze_status {
	DRM_BRAZE_STATUS_OK = 0,
	DRM_BRAZE_STATUS_FAULT = 1,
	DRM_BRAZE_STATUS_FAILED = 2,
	DRM_BRAZE_STATUS_CANCELLED = 3,
	DRM_BRAZE_STATUS_DEPENDENCY = 4,
	DRM_BRAZE_STATUS_NO_FALLBACK = 5,
	DRM_BRAZE_STATUS_NO_CPU_STREAM = 6,
	DRM_BRAZE_STATUS_NO_CPU_WORKER = 7,
	DRM_BRAZE_STATUS_NOT_REPLAYABLE = 8,
	DRM_BRAZE_STATUS_BAD_BUFFER = 9,
	DRM_BRAZE_STATUS_STUCK = 10,
	DRM_BRAZE_STATUS_EXPIRED = 11,
};

/**
 * enum drm_braze_fallback - Why a job did not finish on a GPU.
 * @DRM_BRAZE_FALLBACK_NONE: It did, or it never became ready.
 * @DRM_BRAZE_FALLBACK_NO_GPU: No engine that it may use is online.
 * @DRM_BRAZE_FALLBACK_NO_GPU_STREAM: It has no stream for a GPU.
 * @DRM_BRAZE_FALLBACK_NO_WORKER: The engine has no room for another worker, or the client's last
 *                                ones crashed and it must wait before it gets another.
 * @DRM_BRAZE_FALLBACK_WORKER_LOST: Its worker died.
 * @DRM_BRAZE_FALLBACK_TIME_LIMIT: Its worker took too long to start, to prepare or to run.
 * @DRM_BRAZE_FALLBACK_WAIT_LIMIT: It waited for longer than it allows.
 * @DRM_BRAZE_FALLBACK_QUOTA: It needs more GPU memory than the tenant may have.
 * @DRM_BRAZE_FALLBACK_DECLINED: Its worker could not run it.
 */
enum drm_braze_fallback {
	DRM_BRAZE_FALLBACK_NONE = 0,
	DRM_BRAZE_FALLBACK_NO_GPU = 1,
	DRM_BRAZE_FALLBACK_NO_GPU_STREAM = 2,
	DRM_BRAZE_FALLBACK_NO_WORKER = 3,
	DRM_BRAZE_FALLBACK_WORKER_LOST = 4,
	DRM_BRAZE_FALLBACK_TIME_LIMIT = 5,
	DRM_BRAZE_FALLBACK_WAIT_LIMIT = 6,
	DRM_BRAZE_FALLBACK_QUOTA = 7,
	DRM_BRAZE_FALLBACK_DECLINED = 8,
};

/**
 * struct drm_braze_result - What became of a job. The driver measures the times itself.
 * @status: An &enum drm_braze_status.
 * @fallback: An &enum drm_braze_fallback.
 * @engine_class: Where it last ran: an &enum drm_braze_engine_class.
 * @engine: The GPU's index, if that was one.
 * @wait_ns: From submission to its end, less the two times below.
 * @gpu_ns: For which it held a GPU.
 * @cpu_ns: For which a CPU worker had it.
 * @fault: With DRM_BRAZE_STATUS_FAULT, as the worker reported it.
 */
struct drm_braze_result {
	__u32 status;
	__u32 fallback;
	__u32 engine_class;
	__u32 engine;
	__u64 wait_ns;
	__u64 gpu_ns;
	__u64 cpu_ns;
	struct braze_cmd_fault fault;
};

#define DRM_BRAZE_NO_DEADLINE (~(__u64)0)

/**
 * struct drm_braze_wait - Argument of DRM_IOCTL_BRAZE_WAIT.
 * @job: The job to wait for.
 * @deadline_ns: An absolute time: zero only looks, and DRM_BRAZE_NO_DEADLINE waits for ever.
 * @result: Out. The ioctl succeeds whatever the job's status is.
 *
 * ENOENT for an unknown queue, EINVAL for a point not yet submitted, ETIME, EINTR.
 */
struct drm_braze_wait {
	struct drm_braze_point job;
	__u64 deadline_ns;
	struct drm_braze_result result;
};

/**
 * struct drm_braze_worker_open - Argument of DRM_IOCTL_BRAZE_WORKER_OPEN.
 * @flags: Zero.
 * @fd: Out: a close-on-exec worker fd for the client's own CPU jobs, tied to the calling process.
 *
 * ENOSPC for too many workers, EMFILE, ESHUTDOWN.
 */
struct drm_braze_worker_open {
	__u32 flags;
	__s32 fd;
};

/**
 * struct drm_braze_shutdown - Argument of DRM_IOCTL_BRAZE_SHUTDOWN.
 * @flags: Zero.
 * @pad: Zero.
 *
 * Does what the last close() does, which a mapping or an inherited fd can put off for ever: cancels
 * the client's jobs and ends its workers. Results can still be waited for.
 */
struct drm_braze_shutdown {
	__u32 flags;
	__u32 pad;
};

/**
 * struct drm_braze_engine_register - Argument of DRM_IOCTL_BRAZE_ENGINE_REGISTER.
 * @flags: Zero.
 * @fd: Out: a close-on-exec engine fd. With its last close the engine goes, and its workers die.
 * @index: Out: the engine's.
 * @pad: Zero.
 * @info: The engine.
 *
 * EACCES without CAP_SYS_ADMIN, EINVAL for a bad @info, ENOSPC for too many engines, EMFILE.
 */
struct drm_braze_engine_register {
	__u32 flags;
	__s32 fd;
	__u32 index;
	__u32 pad;
	struct drm_braze_engine_info info;
};

#define DRM_BRAZE_WEIGHT_DEFAULT 100
#define DRM_BRAZE_WEIGHT_MAX 10000

/**
 * struct drm_braze_tenant - A tenant's policy, and the argument of DRM_IOCTL_BRAZE_TENANT_SET.
 * @cgroup: The id of a cgroup of the unified hierarchy, which is its folder's inode number.
 * @gpu_memory_bytes: The quota that engines are told to enforce; zero for none.
 * @weight: Up to DRM_BRAZE_WEIGHT_MAX. Zero, with zero in the other fields, removes the policy.
 * @max_priority: The highest DRM_BRAZE_PRIORITY_* class that its queues get.
 *
 * A client's tenant is fixed when it opens the node: the nearest cgroup that has a policy, from the
 * opener's own upwards, or else its ancestor at the depth that the module's tenant_depth gives.
 *
 * EACCES without CAP_SYS_ADMIN, EINVAL for a bad weight or class, ENOENT for an unknown cgroup or
 * the removal of a policy that is not there.
 */
struct drm_braze_tenant {
	__u64 cgroup;
	__u64 gpu_memory_bytes;
	__u32 weight;
	__s32 max_priority;
};

/* Each child of the cgroup is a tenant of its own, with a copy of the policy. */
#define DRM_BRAZE_POLICY_EACH_CHILD 0x1U

/**
 * struct drm_braze_policy - Argument of DRM_IOCTL_BRAZE_POLICY_SET and _GET. Since version 2.
 * @tenant: As for DRM_IOCTL_BRAZE_TENANT_SET, which is SET with zero in the other fields.
 * @host_memory_bytes: That the buffers made by the tenant's clients may take, less than 2^56;
 *                     zero for the default.
 * @flags: DRM_BRAZE_POLICY_EACH_CHILD, or zero.
 * @owner: Any number, by which a program can tell its own policies from others.
 *
 * GET reads only the cgroup's id. It gives the policy in force for the tenant with that id, or else
 * for the one with the next higher id. If that tenant has no policy of its own, @flags and @owner
 * are zero.
 *
 * Errors as for DRM_IOCTL_BRAZE_TENANT_SET. GET fails with ENOENT after the last tenant.
 */
struct drm_braze_policy {
	struct drm_braze_tenant tenant;
	__u64 host_memory_bytes;
	__u32 flags;
	__u32 owner;
};

/**
 * struct drm_braze_notice - Argument of DRM_IOCTL_BRAZE_NOTICE_SET. Since version 2.
 * @text: Why a GPU is not offered, or nothing. Printable ASCII, padded with at least one zero.
 *
 * Any client can query the latest notice, until the client that set it is closed.
 *
 * EACCES without CAP_SYS_ADMIN, EINVAL for a bad @text.
 */
struct drm_braze_notice {
	char text[256];
};

/* Fail with EAGAIN rather than sleep. Engine and worker fds can be polled for POLLIN. */
#define DRM_BRAZE_NONBLOCK 0x1U

/**
 * struct drm_braze_engine_accept - Argument of DRM_IOCTL_BRAZE_ENGINE_ACCEPT, on an engine fd.
 * @flags: DRM_BRAZE_NONBLOCK, or zero.
 * @fd: Out: a close-on-exec worker fd for a client that needs a worker on this engine.
 * @client: Out: its drm-client-id, as in fdinfo.
 * @tenant: Out: its tenant.
 *
 * The first process to fetch from the fd becomes the worker. Only that process can use the fd from
 * then on, and the driver kills it when the worker ends, so it must not be the daemon itself. Its
 * mappings are revoked once it has exited, in any process that has inherited them.
 *
 * EAGAIN, EINTR, EMFILE; ENODEV once the engine has been taken offline.
 */
struct drm_braze_engine_accept {
	__u32 flags;
	__s32 fd;
	__u64 client;
	struct drm_braze_tenant tenant;
};

/**
 * struct drm_braze_engine_account - Argument of DRM_IOCTL_BRAZE_ENGINE_ACCOUNT. Since version 2.
 * @pid: Of one of the engine's workers.
 * @pad: Zero.
 * @bytes: Of the GPU's memory that the worker holds, or is about to. Less than 2^56.
 * @freeing_bytes: Out: if the GPU is too small for all its workers, what the dying ones still hold.
 *                 The worker should not allocate until the same call gives zero.
 *
 * On an engine fd. If the worker does not fit, and would without some idle ones, those are evicted.
 *
 * ESRCH if no living worker of the engine has the @pid, EINVAL for too many @bytes.
 */
struct drm_braze_engine_account {
	__s32 pid;
	__u32 pad;
	__u64 bytes;
	__u64 freeing_bytes;
};

/**
 * enum drm_braze_work_kind - What a worker is to do.
 * @DRM_BRAZE_WORK_RUN: Run the job from its first_command on, preparing its code object if that is
 *                      new. On a GPU this holds the engine, and is charged to the tenant.
 * @DRM_BRAZE_WORK_PREPARE: GPUs only, without the engine: load the code object if it is new, and
 *                          upload what the job reads. Write nothing to the client's buffers. This
 *                          is not charged, so leave the preparing commands to the first RUN.
 * @DRM_BRAZE_WORK_FORGET: Drop all that belongs to the id: a buffer that the client has let go of,
 *                         or a job that was prepared or had yielded and will not come again.
 */
enum drm_braze_work_kind {
	DRM_BRAZE_WORK_RUN = 1,
	DRM_BRAZE_WORK_PREPARE = 2,
	DRM_BRAZE_WORK_FORGET = 3,
};

/**
 * struct drm_braze_work_buffer - An entry of a job's table, for its worker.
 * @id: The buffer's; zero for scratch memory, for the cache, and for an entry with no bytes.
 * @mmap_offset: For a shared mmap() of the worker fd, of up to @buffer_size bytes.
 * @buffer_size: Of the whole buffer.
 * @offset: Of the entry in it.
 * @size: Of the entry; zero without an @id.
 * @access: As submitted.
 * @flags: DRM_BRAZE_BUFFER_SEALED and DRM_BRAZE_BUFFER_RESIDENT.
 */
struct drm_braze_work_buffer {
	__u64 id;
	__u64 mmap_offset;
	__u64 buffer_size;
	__u64 offset;
	__u64 size;
	__u32 access;
	__u32 flags;
};

/* Call DRM_IOCTL_BRAZE_WORKER_ANNOUNCE before the first write to any of the client's buffers. */
#define DRM_BRAZE_WORK_ANNOUNCE 0x1U

/**
 * struct drm_braze_work - What DRM_IOCTL_BRAZE_WORKER_FETCH delivers. Offsets count from its start.
 * @ticket: To report it with; never zero.
 * @id: The job's, or what to forget. Jobs and buffers never share one.
 * @kind: An &enum drm_braze_work_kind. For FORGET, all that follows is zero.
 * @flags: DRM_BRAZE_WORK_* flags.
 * @slice_ns: Yield at the first command boundary after about this long; zero for never.
 * @first_command: Where the job yielded last, or zero. Its scratch memory must have been kept.
 * @buffer_offset: Of the table, an array of &struct drm_braze_work_buffer.
 * @buffer_stride: Bytes from one of its entries to the next.
 * @buffer_count: Of entries.
 * @parameter_offset: Of the parameter block.
 * @parameter_count: Of parameters.
 * @command_offset: Of the commands, which the driver has validated but for their kernel numbers.
 * @command_bytes: Of the commands.
 * @preparation_offset: Of the preparing commands, likewise.
 * @preparation_bytes: Of those.
 * @scratch_bytes: As submitted.
 * @cache_bytes: As submitted.
 * @code: The code object.
 */
struct drm_braze_work {
	__u64 ticket;
	__u64 id;
	__u32 kind;
	__u32 flags;
	__u64 slice_ns;
	__u32 first_command;
	__u32 buffer_offset;
	__u32 buffer_stride;
	__u32 buffer_count;
	__u32 parameter_offset;
	__u32 parameter_count;
	__u32 command_offset;
	__u32 command_bytes;
	__u32 preparation_offset;
	__u32 preparation_bytes;
	__u64 scratch_bytes;
	__u64 cache_bytes;
	struct drm_braze_work_buffer code;
};

/**
 * enum drm_braze_outcome - What a worker made of its work. It must have stopped writing.
 * @DRM_BRAZE_OUTCOME_DONE: All of it. The only outcome of FORGET.
 * @DRM_BRAZE_OUTCOME_YIELDED: RUN on a GPU only: the slice is over, and commands are left.
 * @DRM_BRAZE_OUTCOME_FAULT: RUN only: an index in the data was out of range.
 * @DRM_BRAZE_OUTCOME_FAILED: It could not be done. A GPU's job falls back.
 * @DRM_BRAZE_OUTCOME_OVER_QUOTA: GPUs only: it would pass the tenant's quota. The job falls back.
 */
enum drm_braze_outcome {
	DRM_BRAZE_OUTCOME_DONE = 0,
	DRM_BRAZE_OUTCOME_YIELDED = 1,
	DRM_BRAZE_OUTCOME_FAULT = 2,
	DRM_BRAZE_OUTCOME_FAILED = 3,
	DRM_BRAZE_OUTCOME_OVER_QUOTA = 4,
};

/**
 * struct drm_braze_worker_fetch - Argument of DRM_IOCTL_BRAZE_WORKER_FETCH, on a worker fd.
 * @ticket: Of the work to report, or zero. One that has been reported already is ignored.
 * @outcome: An &enum drm_braze_outcome.
 * @next_command: With YIELDED: where to resume, past where this slice began. Otherwise zero.
 * @fault: With FAULT. Otherwise zero.
 * @work: Where the next &struct drm_braze_work and its tables go.
 * @size: In: the room there. Out, with ENOSPC too: the bytes that it takes.
 * @flags: DRM_BRAZE_NONBLOCK, or zero.
 *
 * Reports the last work, then waits for the next. The report stands even if the rest fails, and
 * work is delivered again until it is reported, so the same call can always be repeated. A worker
 * ends when its process closes the fd, or any duplicate of it.
 *
 * EINVAL for a ticket that was never given or an outcome that does not fit; EPERM from another
 * process than the worker; EAGAIN, EINTR, ENOSPC; ESHUTDOWN once the worker has ended. mmap() of
 * the fd fails with EPERM and ESHUTDOWN likewise, and with EACCES for what is not the client's
 * buffer.
 */
struct drm_braze_worker_fetch {
	__u64 ticket;
	__u32 outcome;
	__u32 next_command;
	struct braze_cmd_fault fault;
	__u64 work;
	__u32 size;
	__u32 flags;
};

/**
 * struct drm_braze_worker_announce - Argument of DRM_IOCTL_BRAZE_WORKER_ANNOUNCE, on a worker fd.
 * @ticket: Of the RUN in hand. From now on its job cannot be replayed if it has read-write buffers.
 *
 * EINVAL for another ticket, EPERM, ESHUTDOWN; ECANCELED if the job has been cancelled. After a
 * failure the worker must not write. A CPU's job is never replayed, so its worker may call this at
 * any time, to learn whether to go on.
 */
struct drm_braze_worker_announce {
	__u64 ticket;
};

/* On the node */
#define DRM_BRAZE_QUERY 0x00
#define DRM_BRAZE_BUFFER_CREATE 0x01
#define DRM_BRAZE_BUFFER_SEAL 0x02
#define DRM_BRAZE_BUFFER_INFO 0x03
#define DRM_BRAZE_QUEUE_CREATE 0x04
#define DRM_BRAZE_QUEUE_DESTROY 0x05
#define DRM_BRAZE_QUEUE_ACKNOWLEDGE 0x06
#define DRM_BRAZE_SUBMIT 0x07
#define DRM_BRAZE_WAIT 0x08
#define DRM_BRAZE_WORKER_OPEN 0x09
#define DRM_BRAZE_SHUTDOWN 0x0a
#define DRM_BRAZE_ENGINE_REGISTER 0x0b
#define DRM_BRAZE_TENANT_SET 0x0c
#define DRM_BRAZE_POLICY_SET 0x0d
#define DRM_BRAZE_POLICY_GET 0x0e
#define DRM_BRAZE_NOTICE_SET 0x0f

/* On engine and worker fds, where any other ioctl fails with ENOTTY */
#define DRM_BRAZE_ENGINE_ACCEPT 0x40
#define DRM_BRAZE_ENGINE_ACCOUNT 0x41
#define DRM_BRAZE_WORKER_FETCH 0x50
#define DRM_BRAZE_WORKER_ANNOUNCE 0x51

#define DRM_IOCTL_BRAZE(direction, name, type) \
	DRM_##direction(DRM_COMMAND_BASE + DRM_BRAZE_##name, struct drm_braze_##type)

#define DRM_IOCTL_BRAZE_QUERY DRM_IOCTL_BRAZE(IOWR, QUERY, query)
#define DRM_IOCTL_BRAZE_BUFFER_CREATE DRM_IOCTL_BRAZE(IOWR, BUFFER_CREATE, buffer)
#define DRM_IOCTL_BRAZE_BUFFER_SEAL DRM_IOCTL_BRAZE(IOWR, BUFFER_SEAL, buffer)
#define DRM_IOCTL_BRAZE_BUFFER_INFO DRM_IOCTL_BRAZE(IOWR, BUFFER_INFO, buffer)
#define DRM_IOCTL_BRAZE_QUEUE_CREATE DRM_IOCTL_BRAZE(IOWR, QUEUE_CREATE, queue_create)
#define DRM_IOCTL_BRAZE_QUEUE_DESTROY DRM_IOCTL_BRAZE(IOW, QUEUE_DESTROY, queue)
#define DRM_IOCTL_BRAZE_QUEUE_ACKNOWLEDGE DRM_IOCTL_BRAZE(IOW, QUEUE_ACKNOWLEDGE, queue)
#define DRM_IOCTL_BRAZE_SUBMIT DRM_IOCTL_BRAZE(IOWR, SUBMIT, submit)
#define DRM_IOCTL_BRAZE_WAIT DRM_IOCTL_BRAZE(IOWR, WAIT, wait)
#define DRM_IOCTL_BRAZE_WORKER_OPEN DRM_IOCTL_BRAZE(IOWR, WORKER_OPEN, worker_open)
#define DRM_IOCTL_BRAZE_SHUTDOWN DRM_IOCTL_BRAZE(IOW, SHUTDOWN, shutdown)
#define DRM_IOCTL_BRAZE_ENGINE_REGISTER DRM_IOCTL_BRAZE(IOWR, ENGINE_REGISTER, engine_register)
#define DRM_IOCTL_BRAZE_TENANT_SET DRM_IOCTL_BRAZE(IOW, TENANT_SET, tenant)
#define DRM_IOCTL_BRAZE_POLICY_SET DRM_IOCTL_BRAZE(IOW, POLICY_SET, policy)
#define DRM_IOCTL_BRAZE_POLICY_GET DRM_IOCTL_BRAZE(IOWR, POLICY_GET, policy)
#define DRM_IOCTL_BRAZE_NOTICE_SET DRM_IOCTL_BRAZE(IOW, NOTICE_SET, notice)
#define DRM_IOCTL_BRAZE_ENGINE_ACCEPT DRM_IOCTL_BRAZE(IOWR, ENGINE_ACCEPT, engine_accept)
#define DRM_IOCTL_BRAZE_ENGINE_ACCOUNT DRM_IOCTL_BRAZE(IOWR, ENGINE_ACCOUNT, engine_account)
#define DRM_IOCTL_BRAZE_WORKER_FETCH DRM_IOCTL_BRAZE(IOWR, WORKER_FETCH, worker_fetch)
#define DRM_IOCTL_BRAZE_WORKER_ANNOUNCE DRM_IOCTL_BRAZE(IOW, WORKER_ANNOUNCE, worker_announce)

#if defined(__cplusplus)
}
#endif

#endif
