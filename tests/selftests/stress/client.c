// SPDX-License-Identifier: GPL-2.0-only
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "../support/chance.h"
#include "../support/job.h"
#include "../support/system.h"
#include "actors.h"
#include "attempt.h"

#define THREADS 4
#define CPU_WORKERS 2
#define SLOTS 3

/* What a field names may be gone at any moment, or be another by now. An fd of zero is none. */
static struct node {
	_Atomic int fd, workers[CPU_WORKERS];
	_Atomic __u32 code, handles[SLOTS], queues[SLOTS];
	_Atomic __u64 points[SLOTS];
} nodes[2];

static _Atomic int dmabuf;
static void *_Atomic mapping;
static int events, watcher;

static void replace_fd(_Atomic int *place, int fd)
{
	int old = atomic_exchange(place, fd > 0 ? fd : 0);

	if (old)
		close(old);
}

static void replace_handle(struct node *node, _Atomic __u32 *place, __u32 handle)
{
	struct drm_gem_close old = { .handle = atomic_exchange(place, handle) };

	ATTEMPT(node->fd, GEM_CLOSE, &old);
}

static struct client on_queue(const struct node *node, __u32 slot)
{
	return (struct client){ node->fd, node->queues[slot], node->code };
}

static void seal_code(struct node *node, __u32 slot)
{
	struct drm_braze_buffer code = { .size = 1 + below(2 * PAGE), .data = POINTER(room()) };

	(void)slot;
	if (!ATTEMPT(node->fd, BRAZE_BUFFER_SEAL, &code))
		replace_handle(node, &node->code, code.handle);
}

static void create_buffer(struct node *node, __u32 slot)
{
	struct drm_braze_buffer buffer = {
		.size = PAGE + below(3 * PAGE),
		.flags = one_in(8) ? DRM_BRAZE_BUFFER_RESIDENT : 0,
	};

	if (!ATTEMPT(node->fd, BRAZE_BUFFER_CREATE, &buffer))
		replace_handle(node, &node->handles[slot], buffer.handle);
}

static void map_buffer(struct node *node, __u32 slot)
{
	struct drm_braze_buffer buffer = { .handle = node->handles[slot] };
	bool shared = one_in(4);
	char *data;

	if (ATTEMPT(node->fd, BRAZE_BUFFER_INFO, &buffer))
		return;
	data = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
		    shared ? dmabuf : node->fd, shared ? 0 : buffer.mmap_offset);
	data = atomic_exchange(&mapping, data == MAP_FAILED ? NULL : data);
	if (data)
		munmap(data, PAGE);
}

static void export_buffer(struct node *node, __u32 slot)
{
	struct drm_prime_handle prime = { .handle = node->handles[slot], .flags = DRM_RDWR };

	if (one_in(4))
		prime.handle = node->code;
	if (!ATTEMPT(node->fd, PRIME_HANDLE_TO_FD, &prime))
		replace_fd(&dmabuf, prime.fd);
}

static void import_buffer(struct node *node, __u32 slot)
{
	struct drm_prime_handle prime = { .fd = dmabuf };

	if (!ATTEMPT(node->fd, PRIME_FD_TO_HANDLE, &prime) && prime.handle != node->handles[slot])
		replace_handle(node, &node->handles[slot], prime.handle);
}

/* Any number but the driver's own, whose answers the other moves keep track of. */
static void call_drm_itself(struct node *node, __u32 slot)
{
	__u32 number = below(_IOC_NRMASK + 1), argument[16] = { node->handles[slot] };

	garble(argument, sizeof(argument));
	if ((number < DRM_COMMAND_BASE || number >= DRM_COMMAND_END) &&
	    number != _IOC_NR(DRM_IOCTL_PRIME_HANDLE_TO_FD))
		ioctl(node->fd, DRM_IOWR(number, argument), argument);
}

static void create_queue(struct node *node, __u32 slot)
{
	struct drm_braze_queue_create queue = { .priority = (__s32)PICK(-1, 0, 0, 0, 1) };
	struct drm_braze_queue old = { 0 };

	if (one_in(4)) {
		queue.flags |= DRM_BRAZE_QUEUE_EVENTFD;
		queue.eventfd = events;
	}
	if (one_in(4)) {
		queue.flags |= DRM_BRAZE_QUEUE_ENGINE;
		queue.engine = below(3);
	}
	if (ATTEMPT(node->fd, BRAZE_QUEUE_CREATE, &queue))
		return;
	old.queue = atomic_exchange(&node->queues[slot], queue.queue);
	node->points[slot] = 0;
	ATTEMPT(node->fd, BRAZE_QUEUE_DESTROY, &old);
}

static void garble_job(struct job *job)
{
	const struct {
		void *start;
		size_t size;
	} parts[] = {
		{ &job->cpu, 2 * sizeof(job->cpu) },
		{ job->buffers, job->submit.buffers.count * sizeof(*job->buffers) },
		{ job->waits, sizeof(*job->waits) },
		{ job->commands, sizeof(job->commands) },
		{ job->parameters, sizeof(job->parameters) },
	}, *part = &ANY_OF(parts);

	garble(part->start, part->size);
}

static void submit_job(struct node *node, __u32 slot)
{
	__u32 other = below(SLOTS);
	struct job job;

	if (!one_in(4))
		ATTEMPT(node->fd, BRAZE_QUEUE_ACKNOWLEDGE,
			&(struct drm_braze_queue){ .queue = node->queues[slot] });
	job_init(&job, on_queue(node, slot));
	for (__u32 count = below(3); count; count--)
		job_add_buffer(&job, ANY_OF(node->handles), PICK(READ, WRITE, READ | WRITE));
	if (one_in(4) && node->points[other])
		job_add_wait(&job, on_queue(node, other), node->points[other]);
	if (one_in(4)) {
		job.gpu.preparation = job.gpu.commands;
		job.gpu.preparation_bytes = sizeof(struct command);
	}
	if (one_in(8))
		job_only_on(&job, one_in(2) ? &job.cpu : &job.gpu);
	job.submit.flags = one_in(8) ? DRM_BRAZE_SUBMIT_NO_FALLBACK : 0;
	job.submit.time_limit_ns = one_in(128) ? below(2 * tick_ns) : 0;
	job.submit.wait_limit_ns = one_in(8) ? below(20 * tick_ns) : 0;
	if (one_in(6))
		garble_job(&job);
	if (!ATTEMPT(node->fd, BRAZE_SUBMIT, &job.submit))
		node->points[slot] = job.submit.point;
}

static void wait_for_job(struct node *node, __u32 slot)
{
	struct drm_braze_wait wait = {
		.job = { .queue = node->queues[slot], .point = node->points[slot] },
		.deadline_ns = PICK(0, now_ns() + below(20 * tick_ns), DRM_BRAZE_NO_DEADLINE),
	};

	if (one_in(8))
		wait.job.point = 1;
	if (!ATTEMPT(node->fd, BRAZE_WAIT, &wait))
		tally_result(&wait.result);
}

static void open_worker(struct node *node, __u32 slot)
{
	struct drm_braze_worker_open worker = { 0 };

	if (ATTEMPT(node->fd, BRAZE_WORKER_OPEN, &worker))
		worker.fd = 0;
	else if (one_in(2))
		epoll_ctl(watcher, EPOLL_CTL_ADD, worker.fd, &(struct epoll_event){ EPOLLIN, {} });
	replace_fd(&node->workers[slot % CPU_WORKERS], worker.fd);
}

static void look(struct node *node, __u32 slot)
{
	struct drm_braze_query query = { .type = slot, .pointer = POINTER(room()), .size = PAGE };
	int fdinfo = open(FORMAT("/proc/self/fdinfo/%d", node->fd), O_RDONLY);

	ATTEMPT(node->fd, BRAZE_QUERY, &query);
	epoll_wait(watcher, room(), 1, 0);
	if (fdinfo >= 0) {
		MUST(read(fdinfo, room(), PAGE) != 0);
		close(fdinfo);
	}
}

static void set_policy(struct node *node, __u32 slot)
{
	struct drm_braze_policy policy = { 0 };
	struct drm_braze_tenant *tenant = &policy.tenant;

	query(node->fd, DRM_BRAZE_QUERY_TENANT, 0, tenant, sizeof(*tenant));
	tenant->weight = PICK(0, 1, DRM_BRAZE_WEIGHT_DEFAULT, DRM_BRAZE_WEIGHT_MAX);
	tenant->max_priority = tenant->weight ? (__s32)PICK(-1, 0, 1, 1) : 0;
	tenant->gpu_memory_bytes = 0;
	policy.flags = tenant->weight ? DRM_BRAZE_POLICY_EACH_CHILD : 0;
	if (slot)
		ATTEMPT(node->fd, BRAZE_TENANT_SET, tenant);
	else
		ATTEMPT(node->fd, BRAZE_POLICY_SET, &policy);
	ATTEMPT(node->fd, BRAZE_POLICY_GET, &policy);
	ATTEMPT(node->fd, BRAZE_NOTICE_SET, &(struct drm_braze_notice){ "a notice" });
}

static void reopen(struct node *node, __u32 slot)
{
	if (one_in(2))
		ATTEMPT(node->fd, BRAZE_SHUTDOWN, &(struct drm_braze_shutdown){ 0 });
	replace_fd(&node->fd, open(NODE, O_RDWR));
	node->code = 0;
	for (slot = 0; slot < SLOTS; slot++)
		node->queues[slot] = node->handles[slot] = 0;
	for (slot = 0; slot < CPU_WORKERS; slot++)
		open_worker(node, slot);
}

static void make_a_move(struct node *node, __u32 slot)
{
	static const struct {
		void (*make)(struct node *node, __u32 slot);
		__u32 odds;
	} moves[] = {
		{ reopen, 256 },	 { open_worker, 64 },
		{ set_policy, 64 },	 { seal_code, 64 },
		{ call_drm_itself, 64 }, { export_buffer, 48 },
		{ import_buffer, 48 },	 { look, 48 },
		{ map_buffer, 32 },	 { create_queue, 32 },
		{ create_buffer, 16 },	 { wait_for_job, 3 },
		{ submit_job, 1 },
	};
	size_t move = 0;

	if (!node->fd)
		reopen(node, slot);
	if (!node->fd) {
		sleep_ns(tick_ns);
		return;
	}
	if (!node->code)
		seal_code(node, slot);
	if (!node->queues[slot])
		create_queue(node, slot);
	if (!node->handles[slot])
		create_buffer(node, slot);
	while (!one_in(moves[move].odds))
		move++;
	moves[move].make(node, slot);
}

static void meddle(void)
{
	while (!stage->calm)
		make_a_move(&ANY_OF(nodes), below(SLOTS));
}

static void serve(void)
{
	while (!stage->calm) {
		int error = act_as_worker(ANY_OF(nodes).workers[below(CPU_WORKERS)]);

		if (error && error != EAGAIN)
			sleep_ns(tick_ns);
	}
}

static void ignore(int signal)
{
	(void)signal;
}

static void interrupt(pthread_t thread)
{
	struct sigaction action = { .sa_handler = ignore, .sa_flags = one_in(4) ? SA_RESTART : 0 };

	sleep_ns(below(8 * tick_ns));
	MUST(!sigaction(SIGUSR1, &action, NULL));
	pthread_kill(thread, SIGUSR1);
}

_Noreturn void act_as_client(bool privileged)
{
	pthread_t threads[THREADS + CPU_WORKERS];

	if (!privileged) {
		drop_privileges();
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		attempts_stop_injecting();
	}
	events = eventfd(0, 0);
	watcher = epoll_create1(0);
	for (size_t i = 0; i < COUNT_OF(threads); i++)
		threads[i] = seeded_thread(i < THREADS ? meddle : serve);
	while (!stage->calm)
		interrupt(ANY_OF(threads));

	for (size_t i = 0; i < COUNT_OF(threads); i++)
		while (pthread_tryjoin_np(threads[i], NULL))
			interrupt(threads[i]);
	close_all_but(nodes[0].fd, nodes[1].fd);
	stage->calm_clients++;
	for (;;)
		pause();
}
