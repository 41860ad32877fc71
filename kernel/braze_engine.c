// SPDX-License-Identifier: GPL-2.0-only
#include <linux/ctype.h>
#include <linux/poll.h>
#include <linux/slab.h>

#include <drm/drm_drv.h>

#include "braze_engine.h"
#include "braze_sched.h"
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

static void notify_daemon(struct braze_engine *engine)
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
	if (engine->running)
		braze_sched_vacate(engine);
	braze_deadline_disarm(bdev, &engine->deadline);
	bdev->slots[engine->index].engine = NULL;
	WRITE_ONCE(bdev->online, bdev->online & ~BIT(engine->index));
	notify_daemon(engine);
}

static void deadline_passed(struct braze_deadline *deadline)
{
	struct braze_engine *engine = container_of(deadline, struct braze_engine, deadline);

	if (engine->running)
		braze_worker_end(engine->running->worker, BRAZE_END_OVERDUE);
	else
		braze_engine_stir(engine);
}

/* Keeps the workers of @tenant, or of all if it is NULL, below @limit, if need be by evicting. */
static bool make_room(struct braze_engine *engine, struct braze_tenant *tenant, u32 limit)
{
	struct braze_worker *worker, *victim = NULL;
	u32 count = 0;

	list_for_each_entry(worker, &engine->workers, engine_link) {
		if (tenant && worker->client->tenant != tenant)
			continue;
		count++;
		if (!victim && braze_worker_is_idle(worker))
			victim = worker;
	}
	if (count < limit)
		return true;
	if (victim)
		braze_worker_end(victim, BRAZE_END_EVICTED);
	return victim;
}

/* Finds the client's worker, or asks the daemon for one. NULL if it cannot have one now. */
struct braze_worker *braze_engine_worker_for(struct braze_engine *engine,
					     struct braze_client *client)
{
	struct braze_worker *worker;

	list_for_each_entry(worker, &client->workers, client_link) {
		if (worker->engine == engine)
			return worker;
	}

	if (engine->bdev->now < client->retry_at ||
	    !make_room(engine, client->tenant, engine->info.max_tenant_workers) ||
	    !make_room(engine, NULL, engine->info.max_workers))
		return NULL;
	worker = braze_worker_create(client, engine);
	if (worker)
		notify_daemon(engine);
	return worker;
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
		notify_daemon(engine);
	}
	braze_worker_put(worker);
}

static long braze_engine_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct braze_engine *engine = file->private_data;
	struct drm_braze_engine_accept args;
	void __user *user = (void __user *)arg;
	struct braze_worker *worker;
	struct braze_new_fd new;
	int err;

	err = braze_ioctl_get(cmd, DRM_IOCTL_BRAZE_ENGINE_ACCEPT, &args, user);
	if (err)
		return err;
	if (args.flags & ~DRM_BRAZE_NONBLOCK)
		return braze_refuse(engine->bdev, EINVAL, "flags %#x", args.flags);
	err = braze_fd_reserve(&new, "[braze-worker]", &braze_worker_fops, BRAZE_INODE_OWN);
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
	braze_fd_install(&new, engine->bdev, worker);
	return 0;

err_give_back:
	give_back(engine, worker);
err_discard_fd:
	braze_fd_discard(&new);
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
	drm_dev_put(&bdev->drm);
	return 0;
}

static const struct file_operations braze_engine_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = braze_engine_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.poll = braze_engine_poll,
	.release = braze_engine_release,
};

static bool is_valid_target(const char *target, size_t size)
{
	size_t length = 0;

	while (length < size && isascii(target[length]) && isprint(target[length]))
		length++;
	return length && length < size && !memchr_inv(target + length, 0, size - length);
}

static int bring_online(struct braze_engine *engine)
{
	struct braze_device *bdev = engine->bdev;

	guard(braze)(bdev);
	if (bdev->unbound)
		return -ENODEV;
	engine->index = ffz(bdev->online);
	if (engine->index >= BRAZE_MAX_ENGINES)
		return braze_refuse(bdev, ENOSPC, "too many engines");
	bdev->slots[engine->index].engine = engine;
	WRITE_ONCE(bdev->online, bdev->online | BIT(engine->index));
	return 0;
}

int braze_engine_register_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct braze_device *bdev = to_braze_device(drm);
	struct drm_braze_engine_register *args = data;
	struct braze_engine *engine;
	struct braze_new_fd new;
	int err;

	if (args->flags || args->pad)
		return braze_refuse(bdev, EINVAL, "flags %#x, pad %u", args->flags, args->pad);
	if (!is_valid_target(args->info.target, sizeof(args->info.target)))
		return braze_refuse(bdev, EINVAL, "a malformed target");
	if (!args->info.max_workers || !args->info.max_tenant_workers)
		return braze_refuse(bdev, EINVAL, "no room for a worker");

	engine = kzalloc(sizeof(*engine), GFP_KERNEL);
	if (!engine)
		return -ENOMEM;
	kref_init(&engine->ref);
	engine->bdev = bdev;
	engine->info = args->info;
	INIT_LIST_HEAD(&engine->workers);
	braze_deadline_init(&engine->deadline, deadline_passed);
	init_waitqueue_head(&engine->wait);

	err = braze_fd_reserve(&new, "[braze-engine]", &braze_engine_fops, BRAZE_INODE_SHARED);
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
