// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include "braze_engine.h"
#include "braze_place.h"
#include "braze_slice.h"
#include "braze_tenant.h"
#include "braze_user.h"
#include "braze_worker.h"

static void release(struct kref *ref)
{
	kfree(container_of(ref, struct braze_engine, ref));
}

void braze_engine_put(struct braze_engine *engine)
{
	kref_put(&engine->ref, release);
}

void braze_engine_notify_daemon(struct braze_engine *engine)
{
	WRITE_ONCE(engine->events, engine->events + 1);
	wake_up_interruptible_all(&engine->wait);
}

void braze_engine_take_offline(struct braze_engine *engine)
{
	struct braze_device *bdev = engine->bdev;
	struct braze_worker *worker, *next;

	if (!braze_engine_is_online(engine))
		return;
	list_for_each_entry_safe(worker, next, &engine->workers, engine_link)
		braze_worker_end(worker, BRAZE_END_OFFLINE);
	list_for_each_entry_safe(worker, next, &engine->waiting, engine_link)
		braze_worker_end(worker, BRAZE_END_OFFLINE);
	if (engine->running)
		braze_slice_end(engine->running);
	braze_deadline_disarm(bdev, &engine->deadline);
	braze_deadline_disarm(bdev, &engine->review);
	bdev->slots[engine->index].engine = NULL;
	WRITE_ONCE(bdev->online, bdev->online & ~BIT(engine->index));
	braze_engine_notify_daemon(engine);
}

static void hold_ended(struct braze_deadline *deadline)
{
	braze_engine_stir(container_of(deadline, struct braze_engine, deadline));
}

static void review_is_due(struct braze_deadline *deadline)
{
	braze_engine_stir(container_of(deadline, struct braze_engine, review));
}

static struct braze_worker *find_wanted(struct braze_engine *engine)
{
	struct braze_worker *worker;

	if (!braze_engine_is_online(engine))
		return ERR_PTR(-ENODEV);
	list_for_each_entry(worker, &engine->workers, engine_link) {
		if (worker->state == BRAZE_WORKER_WANTED)
			return worker;
	}
	return ERR_PTR(-EAGAIN);
}

/* Returns a reference to a worker that no one else will be given. */
static struct braze_worker *take_wanted(struct braze_engine *engine,
					struct drm_braze_engine_accept *args)
{
	struct braze_worker *worker;

	guard(braze)(engine->bdev);
	while ((worker = find_wanted(engine)) == ERR_PTR(-EAGAIN)) {
		unsigned int events = engine->events;
		int err;

		if (args->flags & DRM_BRAZE_NONBLOCK)
			break;
		braze_unlock(engine->bdev);
		err = wait_event_interruptible(engine->wait, READ_ONCE(engine->events) != events);
		braze_lock(engine->bdev);
		if (err)
			return ERR_PTR(err);
	}
	if (IS_ERR(worker))
		return worker;

	kref_get(&worker->ref);
	worker->state = BRAZE_WORKER_STARTING;
	args->client = worker->client->id;
	args->tenant = worker->client->tenant->policy;
	return worker;
}

static void give_back(struct braze_engine *engine, struct braze_worker *worker)
{
	guard(braze)(engine->bdev);
	if (worker->state == BRAZE_WORKER_STARTING) {
		worker->state = BRAZE_WORKER_WANTED;
		braze_engine_notify_daemon(engine);
	}
	braze_worker_put(worker);
}

static int accept(struct braze_engine *engine, struct drm_braze_engine_accept args,
		  void __user *user)
{
	struct braze_worker *worker;
	struct braze_new_fd new;
	int err;

	if (args.flags & ~DRM_BRAZE_NONBLOCK)
		return braze_refuse(EINVAL, "flags %#x", args.flags);
	err = braze_fd_reserve(&new, "[braze-worker]", &braze_worker_fops);
	if (err)
		return err;

	worker = take_wanted(engine, &args);
	if (IS_ERR(worker)) {
		err = PTR_ERR(worker);
		goto err_discard_fd;
	}
	args.fd = new.fd;
	if (copy_to_user(user, &args, sizeof(args))) {
		err = -EFAULT;
		goto err_give_back;
	}
	braze_worker_own_mappings(worker, new.file);
	braze_fd_install(&new, engine->bdev, worker);
	return 0;

err_give_back:
	give_back(engine, worker);
err_discard_fd:
	braze_fd_discard(&new);
	return err;
}

static int account(struct braze_engine *engine, struct drm_braze_engine_account *args)
{
	struct braze_worker *worker;

	if (args->pad || args->bytes > BRAZE_MAX_MEMORY_BYTES)
		return braze_refuse(EINVAL, "bytes %llu, pad %u", args->bytes, args->pad);

	guard(braze)(engine->bdev);
	list_for_each_entry(worker, &engine->workers, engine_link) {
		if (args->pid && pid_vnr(worker->process) == args->pid) {
			args->freeing_bytes = braze_place_account(worker, args->bytes);
			return 0;
		}
	}
	return braze_refuse(ESRCH, "pid %d", args->pid);
}

static long braze_engine_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct drm_braze_engine_account memory;
	struct drm_braze_engine_accept request;
	void __user *user = (void __user *)arg;
	int err;

	err = braze_ioctl_get(cmd, DRM_IOCTL_BRAZE_ENGINE_ACCEPT, &request, user);
	if (err != -ENOTTY)
		return err ?: accept(file->private_data, request, user);
	err = braze_ioctl_get(cmd, DRM_IOCTL_BRAZE_ENGINE_ACCOUNT, &memory, user);
	if (!err)
		err = account(file->private_data, &memory);
	if (!err && copy_to_user(user, &memory, sizeof(memory)))
		err = -EFAULT;
	return err;
}

static __poll_t braze_engine_poll(struct file *file, poll_table *table)
{
	struct braze_engine *engine = file->private_data;
	int err;

	poll_wait(file, &engine->wait, table);
	guard(braze)(engine->bdev);
	err = PTR_ERR_OR_ZERO(find_wanted(engine));
	if (err == -EAGAIN)
		return 0;
	return err ? EPOLLIN | EPOLLHUP : EPOLLIN;
}

static int braze_engine_release(struct inode *inode, struct file *file)
{
	struct braze_engine *engine = file->private_data;
	struct braze_device *bdev;

	if (!engine)
		return 0;
	bdev = engine->bdev;
	braze_lock(bdev);
	braze_engine_take_offline(engine);
	braze_engine_put(engine);
	braze_unlock(bdev);
	braze_device_put(bdev);
	return 0;
}

static const struct file_operations braze_engine_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = braze_engine_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.poll = braze_engine_poll,
	.release = braze_engine_release,
};

static int bring_online(struct braze_engine *engine)
{
	struct braze_device *bdev = engine->bdev;

	guard(braze)(bdev);
	if (bdev->unbound)
		return -ENODEV;
	engine->index = ffz(bdev->online);
	if (engine->index >= BRAZE_MAX_ENGINES)
		return braze_refuse(ENOSPC, "too many engines");
	bdev->slots[engine->index].engine = engine;
	WRITE_ONCE(bdev->online, bdev->online | BIT(engine->index));
	return 0;
}

int braze_engine_register_ioctl(struct braze_client *client, void *data)
{
	struct braze_device *bdev = client->bdev;
	struct drm_braze_engine_register *args = data;
	struct braze_engine *engine;
	struct braze_new_fd new;
	int err;

	if (args->flags || args->pad)
		return braze_refuse(EINVAL, "flags %#x, pad %u", args->flags, args->pad);
	if (!*args->info.target ||
	    !braze_is_padded_text(args->info.target, sizeof(args->info.target)))
		return braze_refuse(EINVAL, "a malformed target");
	if (!args->info.max_workers || !args->info.max_tenant_workers)
		return braze_refuse(EINVAL, "no room for a worker");

	engine = kzalloc(sizeof(*engine), GFP_KERNEL);
	if (!engine)
		return -ENOMEM;
	kref_init(&engine->ref);
	engine->bdev = bdev;
	engine->info = args->info;
	INIT_LIST_HEAD(&engine->workers);
	INIT_LIST_HEAD(&engine->waiting);
	braze_deadline_init(&engine->review, review_is_due);
	braze_deadline_init(&engine->deadline, hold_ended);
	init_waitqueue_head(&engine->wait);

	err = braze_fd_reserve(&new, "[braze-engine]", &braze_engine_fops);
	if (err)
		goto err_free_engine;
	err = bring_online(engine);
	if (err)
		goto err_discard_fd;
	args->fd = new.fd;
	args->index = engine->index;
	braze_fd_install(&new, bdev, engine);
	return 0;

err_discard_fd:
	braze_fd_discard(&new);
err_free_engine:
	kfree(engine);
	return err;
}
