// SPDX-License-Identifier: MIT
#include "runtime/device/node/workers.h"

#include <braze/braze.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <xf86drm.h>

#include "base/clock.h"
#include "base/thread.h"
#include "firmware-stubs/cpu/engine.h"
#include "firmware-stubs/cpu/quota.h"
#include "firmware-stubs/node.h"
#include "firmware-stubs/worker/fd_channel.h"
#include "firmware-stubs/worker/worker.h"
#include "runtime/device/node/private_fd.h"

#define CHECK_INTERVAL_NS 10000000

struct member {
	struct braze_workers *workers;
	pthread_t thread;
	struct bz_private_fd channel; /* the thread's to close */
	/* A duplicate. Closing it ends the worker, and takes no fd from under the thread. */
	struct bz_private_fd leash;
	struct member *next;
};

struct braze_workers {
	struct bz_library library;
	pthread_mutex_t lock; /* held to add members */
	struct member *members;
	atomic_int alive;
	_Atomic(struct braze_error *) failure;
};

static void keep_failure(void *context, struct braze_error *error)
{
	struct braze_workers *workers = context;

	/* Nobody waits for a cancelled job, and its error would hide another's. */
	if (braze_error_code(error) != BRAZE_ERROR_CANCELLED)
		error = atomic_exchange(&workers->failure, error);
	braze_error_free(error);
}

struct braze_error *bz_workers_take_failure(struct braze_workers *workers)
{
	return atomic_exchange(&workers->failure, NULL);
}

/* A worker's watch, which asks the driver now and then whether the job is still wanted. */
struct lookout {
	struct bz_fd_channel *channel;
	int64_t next_check;
	uint64_t cancelled_ticket;
};

static bool job_is_cancelled(void *context)
{
	struct lookout *lookout = context;
	const struct drm_braze_work *work = lookout->channel->inbox;
	struct drm_braze_worker_announce call = { .ticket = work->ticket };
	int64_t now = bz_nanoseconds();

	if (now >= lookout->next_check) {
		lookout->next_check = now + CHECK_INTERVAL_NS;
		if (drmIoctl(lookout->channel->fd, DRM_IOCTL_BRAZE_WORKER_ANNOUNCE, &call))
			lookout->cancelled_ticket = work->ticket;
	}
	return lookout->cancelled_ticket == work->ticket;
}

static void *serve(void *argument)
{
	struct member *member = argument;
	struct braze_workers *workers = member->workers;
	struct bz_fd_channel channel;
	struct lookout lookout = { .channel = &channel };
	struct braze_watch watch = { .cancelled = job_is_cancelled, .context = &lookout };
	struct braze_error *error;

	bz_fd_channel_init(&channel, member->channel.fd);
	braze_use_watch(&watch);
	error = bz_worker_serve(&channel.base, &workers->library, keep_failure, workers);
	braze_use_watch(NULL);
	if (error)
		keep_failure(workers, error);
	bz_fd_channel_release(&channel);

	/* If the channel broke, this fails the jobs that would otherwise wait for ever. */
	workers->alive--;
	bz_private_fd_close(&member->channel);
	return NULL;
}

static struct braze_error *start_member(struct member *member, int fd)
{
	struct drm_braze_worker_open call = { 0 };
	struct braze_error *error;
	int leash;

	if (drmIoctl(fd, DRM_IOCTL_BRAZE_WORKER_OPEN, &call))
		return bz_node_error("open a CPU worker");
	bz_private_fd_adopt(&member->channel, call.fd);
	leash = fcntl(call.fd, F_DUPFD_CLOEXEC, 0);
	bz_private_fd_adopt(&member->leash, leash);
	if (leash >= 0) {
		errno = bz_thread_start(&member->thread, "braze-job", serve, member);
		if (!errno)
			return NULL;
	}
	error = bz_node_error("start a CPU worker");
	bz_private_fd_close(&member->leash);
	bz_private_fd_close(&member->channel);
	return error;
}

static struct braze_error *add_member(struct braze_workers *workers, int fd)
{
	struct member *member = malloc(sizeof(*member));
	struct braze_error *error;

	if (!member)
		return bz_error_no_memory();
	*member = (struct member){ .workers = workers, .next = workers->members };
	error = start_member(member, fd);
	if (error) {
		free(member);
		return error;
	}
	workers->members = member;
	workers->alive++;
	return NULL;
}

struct braze_error *bz_workers_ensure(struct braze_workers *workers, int fd, int count)
{
	struct braze_error *error = NULL;

	pthread_mutex_lock(&workers->lock);
	for (int missing = count - workers->alive; missing > 0 && !error; missing--)
		error = add_member(workers, fd);
	pthread_mutex_unlock(&workers->lock);
	return error;
}

struct braze_error *braze_workers_start(int fd, int count, int threads,
					struct braze_workers **result)
{
	struct braze_workers *workers;
	struct bz_backend *backend;
	struct braze_error *error;

	*result = NULL;
	if (count < 1)
		return bz_error_new(BRAZE_ERROR_ARGUMENT, "cannot start %d workers", count);
	error = bz_choose_threads(threads, &threads) ?: bz_cpu_backend_open(threads, &backend);
	if (error)
		return error;
	workers = malloc(sizeof(*workers));
	if (!workers) {
		backend->close(backend);
		return bz_error_no_memory();
	}
	*workers = (struct braze_workers){
		.library = BZ_LIBRARY_INIT(backend),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	error = bz_workers_ensure(workers, fd, count);
	if (error)
		braze_error_free(braze_workers_stop(workers));
	else
		*result = workers;
	return error;
}

struct braze_error *braze_workers_stop(struct braze_workers *workers)
{
	struct braze_error *failure;

	/*
	 * Only a fork closes a leash before this does. The child has none of the threads, and what
	 * they held may have been caught halfway through a change, so it is left as it is.
	 */
	if (!workers || (workers->members && workers->members->leash.fd < 0))
		return NULL;

	while (workers->members) {
		struct member *member = workers->members;

		workers->members = member->next;
		bz_private_fd_close(&member->leash);
		pthread_join(member->thread, NULL);
		free(member);
	}
	failure = bz_workers_take_failure(workers);
	workers->library.backend->close(workers->library.backend);
	free(workers);
	return failure;
}
