/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Workers that do nothing by themselves: the test makes each move, so it decides the order of
 * events. A CPU worker is the test's own process. A GPU worker is a child that awaits its orders.
 */
#ifndef SELFTESTS_WORKER_H
#define SELFTESTS_WORKER_H

#include <sys/types.h>

#include "job.h"

/* In memory that the test shares with the child. */
struct worker {
	int fd;
	pid_t pid; /* zero for a CPU worker */
	int orders;
	struct drm_braze_engine_accept accepted;

	/* The arguments of an order. */
	unsigned long request;
	__u64 argument[16];
	struct drm_braze_work_buffer entry;
	int protection;
	unsigned char byte;

	union {
		struct drm_braze_work work;
		char room[PAGE];
	};
};

struct engine {
	int fd;
	__u32 index;
};

extern const struct drm_braze_engine_info test_engine_info;

struct engine engine_register(void);
struct engine engine_register_capped(__u32 max_workers, __u32 max_tenant_workers);
bool engine_wants_worker(struct engine engine);
/* Waits until a worker is wanted, and starts one, which has yet to fetch. */
struct worker *engine_accept(struct engine engine);
/* Likewise, but it has fetched its first RUN. */
struct worker *engine_start(struct engine engine);
/* Gives the client an idle worker that knows its code object, by running one job. */
struct worker *engine_warm_up(struct engine engine, struct client client);

struct worker *cpu_worker_open(struct client client);

/* Runs in the worker's process. A child is a copy of the test, so the address holds there too. */
typedef int (*order_t)(struct worker *worker);

/* These give zero or an errno, which is ESRCH if the worker's process has died. */
int worker_order(struct worker *worker, order_t order);
int worker_fetch(struct worker *worker, struct drm_braze_worker_fetch report);
#define FETCH(worker, ...) worker_fetch(worker, (struct drm_braze_worker_fetch){ __VA_ARGS__ })
int worker_announce(struct worker *worker, __u64 ticket);
int worker_close_duplicate(struct worker *worker);
/* Maps the entry, and reads its first byte into worker->byte, or with PROT_WRITE the other way. */
int worker_access(struct worker *worker, struct drm_braze_work_buffer entry, int protection);

bool worker_has_run(struct worker *worker);
const struct drm_braze_work *worker_await(struct worker *worker, __u32 kind);
const struct drm_braze_work *worker_await_run(struct worker *worker);

/* Of the work in hand. */
struct drm_braze_work_buffer worker_entry(const struct worker *worker, __u32 position);
unsigned char worker_read(struct worker *worker, __u32 position);
void worker_write(struct worker *worker, __u32 position, unsigned char byte);
void worker_report(struct worker *worker, __u32 outcome);
void worker_yield(struct worker *worker, __u32 next_command);
void worker_done(struct worker *worker);

/* Awaits a RUN and reports it. */
void worker_answer(struct worker *worker, __u32 outcome);
void worker_serve(struct worker *worker);

void worker_kill(struct worker *worker);
/* Waits for the end of its process. */
bool worker_was_killed(struct worker *worker);

#endif
