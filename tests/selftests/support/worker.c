// SPDX-License-Identifier: GPL-2.0-only
#include "worker.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "system.h"

const struct drm_braze_engine_info test_engine_info = {
	.target = "test:gpu",
	.memory_bytes = 1ULL << 34,
	.max_workers = 16,
	.max_tenant_workers = 8,
};

int worker_order(struct worker *worker, order_t order)
{
	int answer;

	if (!worker->pid)
		return order(worker);
	if (send(worker->orders, &order, sizeof(order), MSG_NOSIGNAL) < 0 ||
	    read(worker->orders, &answer, sizeof(answer)) <= 0)
		return ESRCH;
	return answer;
}

static void obey_orders(struct worker *worker, int orders)
{
	order_t order;

	close_all_but(worker->fd, orders);
	while (read(orders, &order, sizeof(order)) > 0) {
		int answer = order(worker);

		MUST(write(orders, &answer, sizeof(answer)) > 0);
	}
	_exit(EXIT_SUCCESS);
}

struct engine engine_register_capped(__u32 max_workers, __u32 max_tenant_workers)
{
	struct drm_braze_engine_register engine = { .info = test_engine_info };
	int fd = node_open();

	engine.info.max_workers = max_workers;
	engine.info.max_tenant_workers = max_tenant_workers;
	MUST(!CALL(fd, ENGINE_REGISTER, &engine));
	close(fd);
	return (struct engine){ engine.fd, engine.index };
}

struct engine engine_register(void)
{
	return engine_register_capped(test_engine_info.max_workers,
				      test_engine_info.max_tenant_workers);
}

bool engine_wants_worker(struct engine engine)
{
	struct pollfd wanted = { .fd = engine.fd, .events = POLLIN };

	return poll(&wanted, 1, 0) > 0 && wanted.revents & POLLIN;
}

struct worker *engine_accept(struct engine engine)
{
	struct worker *worker = shared_memory(sizeof(*worker));
	int ends[2];
	pid_t pid;

	MUST(!CALL(engine.fd, ENGINE_ACCEPT, &worker->accepted));
	worker->fd = worker->accepted.fd;
	MUST(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	pid = process_fork();
	if (!pid)
		obey_orders(worker, ends[1]);
	close(ends[1]);
	close(worker->fd);
	worker->pid = pid;
	worker->orders = ends[0];
	return worker;
}

struct worker *engine_start(struct engine engine)
{
	struct worker *worker = engine_accept(engine);

	worker_await_run(worker);
	return worker;
}

struct worker *engine_warm_up(struct engine engine, struct client client)
{
	__u64 point = submit(client);
	struct worker *worker = engine_start(engine);

	worker_done(worker);
	MUST(await_result(client, point).engine_class == DRM_BRAZE_CLASS_GPU);
	return worker;
}

struct worker *cpu_worker_open(struct client client)
{
	struct drm_braze_worker_open opened = { 0 };
	struct worker *worker = shared_memory(sizeof(*worker));

	MUST(!CALL(client.fd, WORKER_OPEN, &opened));
	worker->fd = opened.fd;
	return worker;
}

static int do_ioctl(struct worker *worker)
{
	return ERRNO_OF(ioctl(worker->fd, worker->request, worker->argument));
}

static int worker_ioctl(struct worker *worker, unsigned long request, void *argument)
{
	int error;

	worker->request = request;
	memcpy(worker->argument, argument, _IOC_SIZE(request));
	error = worker_order(worker, do_ioctl);
	memcpy(argument, worker->argument, _IOC_SIZE(request));
	return error;
}

int worker_fetch(struct worker *worker, struct drm_braze_worker_fetch report)
{
	report.work = POINTER(worker->room);
	report.size = sizeof(worker->room);
	report.flags |= DRM_BRAZE_NONBLOCK;
	return worker_ioctl(worker, DRM_IOCTL_BRAZE_WORKER_FETCH, &report);
}

int worker_announce(struct worker *worker, __u64 ticket)
{
	return worker_ioctl(worker, DRM_IOCTL_BRAZE_WORKER_ANNOUNCE,
			    &(struct drm_braze_worker_announce){ ticket });
}

static int do_close_duplicate(struct worker *worker)
{
	return ERRNO_OF(close(dup(worker->fd)));
}

int worker_close_duplicate(struct worker *worker)
{
	return worker_order(worker, do_close_duplicate);
}

static int do_access(struct worker *worker)
{
	const struct drm_braze_work_buffer *entry = &worker->entry;
	unsigned char *data = mmap(NULL, entry->buffer_size, worker->protection, MAP_SHARED,
				   worker->fd, entry->mmap_offset);

	if (data == MAP_FAILED)
		return errno;
	if (worker->protection & PROT_WRITE)
		data[entry->offset] = worker->byte;
	else
		worker->byte = data[entry->offset];
	return munmap(data, entry->buffer_size);
}

int worker_access(struct worker *worker, struct drm_braze_work_buffer entry, int protection)
{
	worker->entry = entry;
	worker->protection = protection;
	return worker_order(worker, do_access);
}

/* Whether work of this kind is waiting. Any that comes before it is answered with DONE. */
static bool worker_has(struct worker *worker, __u32 kind)
{
	int error = FETCH(worker);

	while (!error && worker->work.kind != kind)
		error = FETCH(worker, .ticket = worker->work.ticket);
	errno = error;
	MUST(!error || error == EAGAIN);
	return !error;
}

bool worker_has_run(struct worker *worker)
{
	return worker_has(worker, DRM_BRAZE_WORK_RUN);
}

const struct drm_braze_work *worker_await(struct worker *worker, __u32 kind)
{
	AWAIT(worker_has(worker, kind));
	return &worker->work;
}

const struct drm_braze_work *worker_await_run(struct worker *worker)
{
	return worker_await(worker, DRM_BRAZE_WORK_RUN);
}

struct drm_braze_work_buffer worker_entry(const struct worker *worker, __u32 position)
{
	const struct drm_braze_work *work = &worker->work;
	struct drm_braze_work_buffer entry;

	MUST(position < work->buffer_count);
	memcpy(&entry, worker->room + work->buffer_offset + position * work->buffer_stride,
	       sizeof(entry));
	return entry;
}

unsigned char worker_read(struct worker *worker, __u32 position)
{
	MUST(!worker_access(worker, worker_entry(worker, position), PROT_READ));
	return worker->byte;
}

void worker_write(struct worker *worker, __u32 position, unsigned char byte)
{
	worker->byte = byte;
	MUST(!worker_access(worker, worker_entry(worker, position), PROT_WRITE));
}

/* A report cannot be made without a fetch, but what that delivers comes again. */
static void report(struct worker *worker, __u32 outcome, __u32 next_command)
{
	errno = FETCH(worker, .ticket = worker->work.ticket, .outcome = outcome,
		      .next_command = next_command);
	MUST(errno != EINVAL);
}

void worker_report(struct worker *worker, __u32 outcome)
{
	report(worker, outcome, 0);
}

void worker_yield(struct worker *worker, __u32 next_command)
{
	report(worker, DRM_BRAZE_OUTCOME_YIELDED, next_command);
}

void worker_done(struct worker *worker)
{
	worker_report(worker, DRM_BRAZE_OUTCOME_DONE);
}

void worker_answer(struct worker *worker, __u32 outcome)
{
	worker_await_run(worker);
	worker_report(worker, outcome);
}

void worker_serve(struct worker *worker)
{
	worker_answer(worker, DRM_BRAZE_OUTCOME_DONE);
}

void worker_kill(struct worker *worker)
{
	MUST(worker->pid && !kill(worker->pid, SIGKILL) && worker_was_killed(worker));
}

bool worker_was_killed(struct worker *worker)
{
	return process_reap(worker->pid) == -SIGKILL;
}
