// SPDX-License-Identifier: GPL-2.0-only
/* The file through which a worker fetches work and maps its client's buffers. */
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "braze_holding.h"
#include "braze_slice.h"
#include "braze_user.h"
#include "braze_worker.h"

/* Only the process that will be killed and waited for may touch the client's memory. */
static int check_caller(struct braze_worker *worker)
{
	struct braze_device *bdev = worker->client->bdev;

	if (bdev->unbound)
		return -ENODEV;
	if (worker->state > BRAZE_WORKER_READY)
		return -ESHUTDOWN;
	if (worker->process != task_tgid(current))
		return braze_refuse(EPERM, "the caller is not the worker");
	return 0;
}

static int check_fetch(const struct drm_braze_worker_fetch *args)
{
	if (args->flags & ~DRM_BRAZE_NONBLOCK)
		return braze_refuse(EINVAL, "flags %#x", args->flags);
	if (args->outcome > (args->ticket ? DRM_BRAZE_OUTCOME_OVER_QUOTA : 0))
		return braze_refuse(EINVAL, "outcome %u", args->outcome);
	if (args->outcome != DRM_BRAZE_OUTCOME_YIELDED && args->next_command)
		return braze_refuse(EINVAL, "next_command without a yield");
	if (args->outcome != DRM_BRAZE_OUTCOME_FAULT &&
	    memchr_inv(&args->fault, 0, sizeof(args->fault)))
		return braze_refuse(EINVAL, "a fault without that outcome");
	return 0;
}

/* Releases the lock while it waits for memory. */
static int take_work(struct braze_worker *worker)
{
	struct braze_device *bdev = worker->client->bdev;
	int err;

	while ((err = check_caller(worker) ?: braze_work_take(worker)) == -ENOMEM) {
		u64 id = worker->unknown;

		braze_unlock(bdev);
		err = xa_reserve(&worker->known, id, GFP_KERNEL);
		braze_lock(bdev);
		if (err)
			break;
	}
	return err;
}

/* Releases the lock while it sleeps. Once woken it looks for work even if there is a signal. */
static int wait_for_work(struct braze_worker *worker, bool block)
{
	struct braze_device *bdev = worker->client->bdev;
	int err;

	while ((err = take_work(worker)) == -EAGAIN && block) {
		if (signal_pending(current))
			return -ERESTARTSYS;
		worker->asleep = true;
		braze_unlock(bdev);
		err = wait_event_interruptible(worker->wait, !READ_ONCE(worker->asleep));
		braze_lock(bdev);
		if (err)
			braze_worker_wake(worker);
	}
	return err;
}

/* What a fetch copies out, once it has released the lock. */
struct delivery {
	struct drm_braze_work header;
	struct braze_job *job;
	const struct braze_stream *stream;
	u32 size;
};

static void describe(struct braze_worker *worker, struct delivery *d)
{
	struct drm_braze_work *header = &d->header;
	struct braze_job *job = worker->work.job;

	header->ticket = worker->work.ticket;
	header->id = worker->work.id;
	header->kind = worker->work.kind;
	d->size = sizeof(*header);
	if (!job)
		return;

	refcount_inc(&job->ref);
	d->job = job;
	d->stream = &job->streams[worker->engine ? BRAZE_GPU : BRAZE_CPU];
	if (worker->engine && header->kind == DRM_BRAZE_WORK_RUN) {
		header->flags = job->in_place ? DRM_BRAZE_WORK_ANNOUNCE : 0;
		header->slice_ns = braze_slice_length(worker);
	}
	header->first_command = job->first_command;
	header->buffer_offset = sizeof(*header);
	header->buffer_stride = sizeof(*job->table);
	header->buffer_count = job->buffer_count;
	header->parameter_offset = sizeof(*header) + flex_array_size(job, table, job->buffer_count);
	header->parameter_count = d->stream->parameter_count;
	header->command_offset = header->parameter_offset + header->parameter_count * sizeof(s64);
	header->command_bytes = d->stream->command_bytes;
	header->preparation_offset = header->command_offset + header->command_bytes;
	header->preparation_bytes = d->stream->preparation_bytes;
	header->scratch_bytes = d->stream->scratch_bytes;
	header->cache_bytes = d->stream->cache_bytes;
	header->code = braze_whole_buffer(d->stream->code, BRAZE_ACCESS_READ);
	d->size = header->preparation_offset + header->preparation_bytes;
}

static int exchange(struct braze_worker *worker, const struct drm_braze_worker_fetch *args,
		    struct delivery *delivery)
{
	int err;

	guard(braze)(worker->client->bdev);
	if (worker->state == BRAZE_WORKER_STARTING && !args->ticket)
		braze_worker_bind(worker);
	else if (worker->state == BRAZE_WORKER_STARTING)
		return braze_refuse(EINVAL, "ticket %llu", args->ticket);

	err = check_caller(worker);
	if (!err)
		err = braze_work_report(worker, args);
	if (!err)
		err = wait_for_work(worker, !(args->flags & DRM_BRAZE_NONBLOCK));
	if (!err)
		describe(worker, delivery);
	return err;
}

static int deliver(const struct delivery *d, void __user *to)
{
	const struct drm_braze_work *header = &d->header;
	size_t table_bytes = header->parameter_offset - header->buffer_offset;

	if (copy_to_user(to, header, sizeof(*header)))
		return -EFAULT;
	if (!d->job)
		return 0;
	if (copy_to_user(to + header->buffer_offset, d->job->table, table_bytes) ||
	    copy_to_user(to + header->parameter_offset, d->stream->data,
			 braze_stream_bytes(d->stream)))
		return -EFAULT;
	return 0;
}

static int fetch(struct braze_worker *worker, const struct drm_braze_worker_fetch *args,
		 struct drm_braze_worker_fetch __user *user)
{
	struct delivery delivery = {};
	int err;

	err = check_fetch(args) ?: exchange(worker, args, &delivery);
	if (err)
		return err;
	err = put_user(delivery.size, &user->size);
	if (!err && delivery.size > args->size)
		err = -ENOSPC;
	if (!err)
		err = deliver(&delivery, u64_to_user_ptr(args->work));
	if (delivery.job)
		braze_job_put_unlocked(delivery.job);
	return err;
}

static int announce(struct braze_worker *worker, const struct drm_braze_worker_announce *args)
{
	struct braze_device *bdev = worker->client->bdev;
	int err;

	guard(braze)(bdev);
	err = check_caller(worker);
	if (err)
		return err;
	if (worker->work.kind != DRM_BRAZE_WORK_RUN || args->ticket != worker->work.ticket)
		return braze_refuse(EINVAL, "ticket %llu", args->ticket);
	if (worker->work.job->verdict)
		return -ECANCELED;
	worker->work.job->announced = true;
	return 0;
}

static long braze_worker_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct drm_braze_worker_announce announcement;
	struct drm_braze_worker_fetch report;
	void __user *user = (void __user *)arg;
	int err;

	err = braze_ioctl_get(cmd, DRM_IOCTL_BRAZE_WORKER_FETCH, &report, user);
	if (err != -ENOTTY)
		return err ?: fetch(file->private_data, &report, user);
	err = braze_ioctl_get(cmd, DRM_IOCTL_BRAZE_WORKER_ANNOUNCE, &announcement, user);
	return err ?: announce(file->private_data, &announcement);
}

static struct braze_buffer *get_buffer(struct braze_worker *worker, u64 id)
{
	struct braze_device *bdev = worker->client->bdev;
	struct braze_holding *holding;
	int err;

	guard(braze)(bdev);
	err = check_caller(worker);
	if (err)
		return ERR_PTR(err);
	holding = braze_holding_find(worker->client, id);
	if (!holding)
		return ERR_PTR(braze_refuse(EACCES, "buffer %llu is not the client's", id));
	braze_buffer_get(holding->buffer);
	return holding->buffer;
}

/*
 * madvise() can undo VM_DONTCOPY, and another process can share the worker's memory. So only the
 * worker itself gets pages, which leaves no fault in flight when its mappings are revoked.
 */
static vm_fault_t braze_gpu_worker_fault(struct vm_fault *vmf)
{
	struct braze_worker *worker = vmf->vma->vm_file->private_data;

	return worker->process == task_tgid(current) ? braze_buffer_fault(vmf) : VM_FAULT_SIGBUS;
}

static const struct vm_operations_struct braze_gpu_worker_vm_ops = {
	.fault = braze_gpu_worker_fault,
	.open = braze_buffer_vm_open,
	.close = braze_buffer_vm_close,
};

/* All anonymous files share one address space, in which one worker's mappings cannot be found. */
void braze_worker_own_mappings(struct braze_worker *worker, struct file *file)
{
	worker->mappings.host = file->f_mapping->host;
	worker->mappings.a_ops = file->f_mapping->a_ops;
	file->f_mapping = &worker->mappings;
}

static int braze_worker_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct braze_worker *worker = file->private_data;
	struct braze_buffer *buffer = get_buffer(worker, vma->vm_pgoff);
	int err;

	if (IS_ERR(buffer))
		return PTR_ERR(buffer);
	vma->vm_pgoff = 0;
	/* A child would keep the buffer alive. */
	vm_flags_set(vma, VM_DONTCOPY);
	err = braze_buffer_mmap(buffer, vma);
	if (!err && worker->engine)
		vma->vm_ops = &braze_gpu_worker_vm_ops;
	braze_buffer_put(buffer);
	return err;
}

static __poll_t braze_worker_poll(struct file *file, poll_table *table)
{
	struct braze_worker *worker = file->private_data;

	poll_wait(file, &worker->wait, table);
	guard(braze)(worker->client->bdev);
	if (worker->state > BRAZE_WORKER_READY)
		return EPOLLIN | EPOLLHUP;
	return braze_work_is_waiting(worker) ? EPOLLIN : 0;
}

/* A mapping, or a copy of the fd in the daemon or in a child, puts the release off. */
static int braze_worker_flush(struct file *file, fl_owner_t owner)
{
	struct braze_worker *worker = file->private_data;

	guard(braze)(worker->client->bdev);
	if (worker->process == task_tgid(current))
		braze_worker_end(worker, BRAZE_END_CLOSED);
	return 0;
}

static int braze_worker_release(struct inode *inode, struct file *file)
{
	struct braze_worker *worker = file->private_data;
	struct braze_device *bdev;

	if (!worker)
		return 0;
	file->f_mapping = inode->i_mapping;
	bdev = worker->client->bdev;
	braze_lock(bdev);
	braze_worker_end(worker, BRAZE_END_CLOSED);
	braze_worker_put(worker);
	braze_unlock(bdev);
	braze_device_put(bdev);
	return 0;
}

const struct file_operations braze_worker_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = braze_worker_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = braze_worker_mmap,
	.poll = braze_worker_poll,
	.flush = braze_worker_flush,
	.release = braze_worker_release,
};

static struct braze_worker *create_for_cpu(struct braze_client *client)
{
	struct braze_worker *worker;

	guard(braze)(client->bdev);
	if (braze_client_is_shut_down(client))
		return ERR_PTR(-ESHUTDOWN);
	if (client->cpu_workers == BRAZE_MAX_CPU_WORKERS)
		return ERR_PTR(braze_refuse(ENOSPC, "too many workers"));
	worker = braze_worker_create(client, NULL);
	if (!worker)
		return ERR_PTR(-ENOMEM);
	braze_worker_bind(worker);
	kref_get(&worker->ref);
	return worker;
}

int braze_worker_open_ioctl(struct braze_client *client, void *data)
{
	struct braze_device *bdev = client->bdev;
	struct drm_braze_worker_open *args = data;
	struct braze_worker *worker;
	struct braze_new_fd new;
	int err;

	if (args->flags)
		return braze_refuse(EINVAL, "flags %#x", args->flags);
	err = braze_fd_reserve(&new, "[braze-worker]", &braze_worker_fops);
	if (err)
		return err;
	worker = create_for_cpu(client);
	if (IS_ERR(worker)) {
		braze_fd_discard(&new);
		return PTR_ERR(worker);
	}
	args->fd = new.fd;
	braze_fd_install(&new, bdev, worker);
	return 0;
}
