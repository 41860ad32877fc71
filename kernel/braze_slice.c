// SPDX-License-Identifier: GPL-2.0-only
/*
 * The driver cannot interrupt a kernel, but NVIDIA's driver time-slices between processes. So a
 * slice that passes its limit overruns: it goes on, and the engine is given to other tenants
 * meanwhile. Its tenant is charged for the whole time, and gets no other slice of that GPU until it
 * ends. One tenant therefore delays another by one slice limit at most, whatever it runs.
 */
#include "braze_slice.h"
#include "braze_engine.h"
#include "braze_tenant.h"

/* A job that nothing can be waiting for yields this many times less often. */
#define LONE_SLICES 10

static void add_time(struct braze_worker *worker, u64 ns)
{
	worker->slice.job->result.gpu_ns += ns;
	worker->client->usage.gpu_ns += ns;
	worker->slice.charged_at = worker->client->bdev->now;
	braze_tenant_remember(worker->client->tenant);
}

/* Charges the time since the last call. The first call of a slice also frees the engine. */
static void charge(struct braze_worker *worker)
{
	struct braze_lane *lanes = worker->client->tenant->lanes[worker->engine->index];
	struct braze_runqueue *rq = braze_engine_runqueue(worker->engine);
	struct braze_slice *slice = &worker->slice;
	u64 now = worker->client->bdev->now;

	if (slice->overruns) {
		braze_policy_bill(rq, &lanes[slice->job->class], now - slice->charged_at);
		add_time(worker, now - slice->charged_at);
	} else {
		add_time(worker, braze_policy_charge(rq, now));
		worker->engine->running = NULL;
		braze_engine_stir(worker->engine);
	}
}

/* The worker's engine may have gone offline, and another have taken its index. */
static void set_overrun(struct braze_worker *worker, bool overruns)
{
	struct braze_tenant *tenant = worker->client->tenant;
	unsigned int index = worker->engine->index;
	struct braze_engine *engine = tenant->bdev->slots[index].engine;
	struct braze_worker *sibling;

	if (worker->slice.overruns == overruns)
		return;
	worker->slice.overruns = overruns;
	tenant->overruns[index] += overruns ? 1 : -1;
	if (!engine)
		return;
	list_for_each_entry(sibling, &engine->workers, engine_link) {
		if (sibling->client->tenant == tenant)
			braze_worker_update(sibling);
	}
}

static void arm(struct braze_worker *worker)
{
	struct braze_device *bdev = worker->client->bdev;
	u64 delay = braze_period_ns(BRAZE_PERIOD_SLICE_LIMIT);

	if (worker->state == BRAZE_WORKER_READY)
		delay = min(delay, worker->slice.overdue_at - bdev->now);
	braze_deadline_arm(bdev, &worker->slice.deadline, delay);
}

static void limit_passed(struct braze_deadline *deadline)
{
	struct braze_worker *worker = container_of(deadline, struct braze_worker, slice.deadline);

	charge(worker);
	set_overrun(worker, true);
	if (worker->client->bdev->now >= worker->slice.overdue_at)
		braze_worker_end(worker, BRAZE_END_OVERDUE);
	arm(worker);
}

void braze_slice_init(struct braze_slice *slice)
{
	braze_deadline_init(&slice->deadline, limit_passed);
}

/* The policy has just picked the job's claim. */
void braze_slice_begin(struct braze_job *job)
{
	u64 limit = braze_period_ns(BRAZE_PERIOD_TIME_LIMIT);
	struct braze_worker *worker = job->worker;

	if (job->time_limit_ns)
		limit = job->time_limit_ns - min(job->result.gpu_ns, job->time_limit_ns);
	worker->engine->running = worker;
	worker->has_run = true;
	worker->slice.job = job;
	worker->slice.overdue_at = job->bdev->now + limit;
	arm(worker);
}

/* It does nothing to a worker that has no slice. */
void braze_slice_end(struct braze_worker *worker)
{
	if (!worker->slice.job)
		return;
	charge(worker);
	worker->slice.job = NULL;
	braze_deadline_disarm(worker->client->bdev, &worker->slice.deadline);
	set_overrun(worker, false);
}

/* Returns how long the worker should run. A newcomer's worker takes longer than that to start. */
u64 braze_slice_length(struct braze_worker *worker)
{
	u64 length = braze_period_ns(BRAZE_PERIOD_SLICE);

	if (list_is_singular(&worker->engine->workers) && worker->client->queue_count == 1)
		return length * LONE_SLICES;
	return length;
}
