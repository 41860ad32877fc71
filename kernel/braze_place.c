// SPDX-License-Identifier: GPL-2.0-only
/*
 * A GPU has places for only so many workers, and only so much memory. A worker that finds no place
 * waits in line, by class and then by arrival.
 *
 * Starting a worker costs a CUDA context and a compilation, so eviction is slow on purpose. A
 * worker goes when it has been idle for a while, or between two jobs once its tenure is over. Each
 * place therefore changes hands at a bounded rate, however many clients compete.
 */
#include "braze_place.h"
#include "braze_queue.h"
#include "braze_tenant.h"

/* The line is reviewed between slices, but no more often than this, and at least that often. */
#define MIN_REVIEW_NS (10 * NSEC_PER_MSEC)
#define MAX_REVIEW_NS (100 * NSEC_PER_MSEC)

static struct braze_worker *worker_of(struct braze_client *client, struct braze_engine *engine)
{
	struct braze_worker *worker;

	list_for_each_entry(worker, &client->workers, client_link) {
		if (worker->engine == engine)
			return worker;
	}
	return NULL;
}

static bool has_place(struct braze_client *client, struct braze_engine *engine)
{
	struct braze_worker *worker = worker_of(client, engine);

	return worker && worker->state != BRAZE_WORKER_WAITING;
}

/* Counts the workers of @tenant, or of all if it is NULL. */
static u32 count_workers(struct braze_engine *engine, struct braze_tenant *tenant)
{
	struct braze_worker *worker;
	u32 count = 0;

	list_for_each_entry(worker, &engine->workers, engine_link)
		count += !tenant || worker->client->tenant == tenant;
	return count;
}

static bool tenant_is_full(struct braze_engine *engine, struct braze_tenant *tenant)
{
	return count_workers(engine, tenant) >= engine->info.max_tenant_workers;
}

static bool has_free_place(struct braze_engine *engine, struct braze_tenant *tenant)
{
	return !tenant_is_full(engine, tenant) &&
	       count_workers(engine, NULL) < engine->info.max_workers;
}

static u64 free_bytes(struct braze_engine *engine)
{
	return engine->info.memory_bytes - min(engine->used_bytes, engine->info.memory_bytes);
}

/* It estimates what the job takes on a GPU that has nothing of its client's. */
static u64 bytes_needed(struct braze_job *job)
{
	const struct braze_stream *stream = &job->streams[BRAZE_GPU];
	u64 bytes = size_add(stream->scratch_bytes, stream->cache_bytes);

	for (u32 i = 0; i < job->buffer_count; i++)
		bytes = size_add(bytes, job->table[i].size);
	return bytes;
}

/* Memory matters most, then a place, then few other queues, and then more memory. */
static bool is_better(struct braze_slot *a, struct braze_slot *b, struct braze_client *client,
		      u64 needed)
{
	u64 a_free = free_bytes(a->engine), b_free = free_bytes(b->engine);
	bool a_fits = a_free >= needed, b_fits = b_free >= needed;
	bool a_admits = has_place(client, a->engine) || has_free_place(a->engine, client->tenant);
	bool b_admits = has_place(client, b->engine) || has_free_place(b->engine, client->tenant);

	if (a_fits != b_fits)
		return a_fits;
	if (a_admits != b_admits)
		return a_admits;
	return a->queues != b->queues ? a->queues < b->queues : a_free > b_free;
}

/* A queue stays where its weights are, for as long as its client has a worker there. */
struct braze_engine *braze_place_choose(struct braze_job *job, struct braze_worker *home)
{
	struct braze_queue *queue = job->queue;
	struct braze_device *bdev = job->bdev;
	struct braze_slot *best = NULL;
	unsigned long index;
	u64 needed;

	if (home)
		return !queue->pinned || queue->slot->engine == home->engine ? home->engine : NULL;
	if (queue->pinned ||
	    (queue->slot && queue->slot->engine && has_place(queue->client, queue->slot->engine)))
		return queue->slot->engine;
	if (!bdev->online)
		return NULL;

	needed = bytes_needed(job);
	braze_queue_attach(queue, NULL);
	for_each_set_bit(index, &bdev->online, BRAZE_MAX_ENGINES) {
		if (!best || is_better(&bdev->slots[index], best, queue->client, needed))
			best = &bdev->slots[index];
	}
	braze_queue_attach(queue, best);
	return best->engine;
}

static bool has_idled_for(struct braze_worker *worker, enum braze_period period)
{
	return !braze_worker_has_jobs(worker) &&
	       worker->client->bdev->now - worker->used_at >= braze_period_ns(period);
}

static bool would_lose_nothing(struct braze_worker *worker, unsigned int class)
{
	return worker->class <= class && list_empty(&worker->residents);
}

/* After a whole tenure without a job, neither its class nor its resident buffers keep a worker. */
static bool is_idle_victim(struct braze_worker *worker, unsigned int class)
{
	if (worker->state != BRAZE_WORKER_READY)
		return false;
	return has_idled_for(worker, would_lose_nothing(worker, class) ? BRAZE_PERIOD_IDLE :
									 BRAZE_PERIOD_TENURE);
}

/* Among equals, each worker gets to run a job, or they could all do nothing but start. */
static bool is_busy_victim(struct braze_worker *worker, unsigned int class)
{
	u64 tenure = braze_period_ns(BRAZE_PERIOD_TENURE);

	if (worker->class < class)
		tenure = min(tenure, braze_period_ns(BRAZE_PERIOD_IDLE));
	else if (!worker->has_run)
		return false;
	return worker->state == BRAZE_WORKER_READY && would_lose_nothing(worker, class) &&
	       worker->client->bdev->now - worker->ready_at >= tenure &&
	       braze_worker_is_between_jobs(worker);
}

/* It is the worker that has been idle for longest, or else the one that has been there longest. */
static struct braze_worker *find_victim(struct braze_worker *waiter)
{
	struct braze_tenant *tenant = waiter->client->tenant;
	bool own_only = tenant_is_full(waiter->engine, tenant);
	struct braze_worker *worker, *busy = NULL;

	list_for_each_entry(worker, &waiter->engine->workers, engine_link) {
		if (own_only && worker->client->tenant != tenant)
			continue;
		if (is_idle_victim(worker, waiter->class))
			return worker;
		if ((!busy || worker->ready_at < busy->ready_at) &&
		    is_busy_victim(worker, waiter->class))
			busy = worker;
	}
	return busy;
}

static void try_to_admit(struct braze_worker *waiter)
{
	if (!has_free_place(waiter->engine, waiter->client->tenant)) {
		struct braze_worker *victim = find_victim(waiter);

		if (!victim)
			return;
		braze_worker_end(victim, BRAZE_END_EVICTED);
	}
	braze_worker_admit(waiter);
}

/* A client that has gone quiet is passed over, and in the end leaves the line. */
static void review(struct braze_engine *engine, struct braze_worker *asking)
{
	struct braze_device *bdev = engine->bdev;
	struct braze_worker *waiter, *next;

	for (int i = BRAZE_CLASSES - 1; i >= 0; i--) {
		list_for_each_entry_safe(waiter, next, &engine->waiting, engine_link) {
			if (waiter->class != i)
				continue;
			if (waiter == asking || !has_idled_for(waiter, BRAZE_PERIOD_IDLE))
				try_to_admit(waiter);
			else if (has_idled_for(waiter, BRAZE_PERIOD_TENURE))
				braze_worker_end(waiter, BRAZE_END_RETIRED);
		}
	}
	engine->review_from = bdev->now + MIN_REVIEW_NS;
	if (!list_empty(&engine->waiting))
		braze_deadline_arm(bdev, &engine->review, MAX_REVIEW_NS);
}

void braze_place_review(struct braze_engine *engine)
{
	if (!list_empty(&engine->waiting) && engine->bdev->now >= engine->review_from)
		review(engine, NULL);
}

/* Returns the worker that the job should wait on, which may have no place yet, or else NULL. */
struct braze_worker *braze_place_worker(struct braze_engine *engine, struct braze_job *job)
{
	struct braze_client *client = job->queue->client;
	struct braze_worker *worker = worker_of(client, engine);
	bool is_news = !worker;

	if (!worker && engine->bdev->now >= client->backoff.retry_at)
		worker = braze_worker_create(client, engine);
	if (!worker)
		return NULL;
	worker->class = max(worker->class, job->class);
	if (worker->state != BRAZE_WORKER_WAITING)
		return worker;

	is_news |= has_idled_for(worker, BRAZE_PERIOD_IDLE);
	worker->used_at = engine->bdev->now;
	if (is_news)
		review(engine, worker);
	if (worker->state == BRAZE_WORKER_WAITING && worker->waited && !job->no_fallback)
		return NULL;
	return worker;
}

static bool is_overcommitted(struct braze_engine *engine, u64 spare_bytes)
{
	return engine->used_bytes - spare_bytes > engine->info.memory_bytes;
}

static bool frees_memory_for(struct braze_worker *victim, struct braze_worker *worker)
{
	return victim != worker && victim->gpu_bytes && is_idle_victim(victim, worker->class);
}

/* None is evicted in vain, so a request that cannot be met harms no one. */
static void reclaim(struct braze_worker *worker)
{
	struct braze_engine *engine = worker->engine;
	u64 spare_bytes = engine->freeing_bytes;
	struct braze_worker *victim, *next;

	list_for_each_entry(victim, &engine->workers, engine_link) {
		if (frees_memory_for(victim, worker))
			spare_bytes += victim->gpu_bytes;
	}
	if (is_overcommitted(engine, spare_bytes))
		return;
	list_for_each_entry_safe(victim, next, &engine->workers, engine_link) {
		if (is_overcommitted(engine, engine->freeing_bytes) &&
		    frees_memory_for(victim, worker))
			braze_worker_end(victim, BRAZE_END_EVICTED);
	}
}

/* Notes that the worker holds @bytes. Returns those of dying workers that it should wait for. */
u64 braze_place_account(struct braze_worker *worker, u64 bytes)
{
	struct braze_engine *engine = worker->engine;

	engine->used_bytes += bytes - worker->gpu_bytes;
	worker->gpu_bytes = bytes;
	if (!is_overcommitted(engine, 0))
		return 0;
	reclaim(worker);
	return engine->freeing_bytes;
}
