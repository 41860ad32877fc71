// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/compile.h"

#include <llvm/Config/llvm-config.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/log.h"
#include "compiler/codegen/cpu/llvm.h"
#include "compiler/codegen/cpu/object.h"

#define TASK "compiling kernels"

/* Each has an arena of its own, since any thread may run it. */
struct job {
	struct bz_arena arena;
	struct bz_unit *unit;
	const struct bz_codegen_options *options;
	struct bz_span key;
	struct braze_error *error;
};

struct queue {
	BZ_VEC(struct job *) jobs;
	atomic_size_t next;
};

static void release_job(void *object)
{
	struct job *job = object;

	braze_error_free(job->error);
	bz_arena_release(&job->arena);
}

static void compile_unit(void *context)
{
	struct job *job = context;
	const struct bz_target *target = job->options->target;
	struct bz_text text = { .arena = &job->arena };
	struct bz_unit *unit = job->unit;
	struct bz_span code;

	code = bz_llvm_compile(&job->arena, unit->kir, target, BZ_LLVM_OBJECT);
	code = bz_object_flatten(&job->arena, code);
	unit->blob.code = code.data;
	unit->blob.size = code.size;

	if (job->options->listing == BZ_LIST_KERNEL) {
		bz_kir_print(&text, unit->kir);
		unit->listing = bz_text_string(&text);
	} else if (job->options->listing != BZ_LIST_NOTHING) {
		code = bz_llvm_compile(&job->arena, unit->kir, target,
				       job->options->listing == BZ_LIST_LLVM ? BZ_LLVM_IR :
									       BZ_LLVM_ASSEMBLY);
		unit->listing = bz_strndup(&job->arena, code.data, code.size);
	}
}

static bool run_next_job(struct queue *queue)
{
	size_t i = atomic_fetch_add(&queue->next, 1);

	if (i < queue->jobs.count)
		queue->jobs.items[i]->error = bz_try(compile_unit, queue->jobs.items[i]);
	return i < queue->jobs.count;
}

static void *work(void *queue)
{
	while (run_next_job(queue))
		;
	return NULL;
}

static int longest_first(const void *a, const void *b)
{
	size_t x = (*(struct job *const *)a)->key.size, y = (*(struct job *const *)b)->key.size;

	return (x < y) - (x > y);
}

/* A thread that cannot be started only leaves more to the others. */
static void run_jobs(struct bz_arena *arena, struct queue *queue, int threads)
{
	size_t total = queue->jobs.count, started = 0;
	size_t wanted = BZ_MIN((size_t)BZ_MAX(threads, 1), total);
	pthread_t *helpers = bz_new_array(arena, pthread_t, wanted);

	if (!total)
		return;
	/* The short jobs come last, so that all threads end at about the same time. */
	qsort(queue->jobs.items, total, sizeof(*queue->jobs.items), longest_first);
	while (started + 1 < wanted && !pthread_create(&helpers[started], NULL, work, queue))
		started++;
	while (run_next_job(queue))
		bz_log_progress(TASK, BZ_MIN(atomic_load(&queue->next), total) - 1, total);
	while (started)
		pthread_join(helpers[--started], NULL);
	bz_log_progress(TASK, total, total);
}

/* BZ_CODEGEN_ID is a hash of this back end's source, so no change to it can meet stale code. */
static struct bz_span cache_key(struct bz_arena *arena, const struct bz_unit *unit,
				const char *target)
{
	struct bz_text key = { .arena = arena };

	bz_text_printf(&key, "%s %s %s\n", BZ_CODEGEN_ID, LLVM_VERSION_STRING, target);
	bz_text_append(&key, unit->key.data, unit->key.size);
	return (struct bz_span){ key.data, key.length };
}

/* The kernel's name follows its code, for profilers. */
static void take_code(struct bz_arena *arena, struct bz_unit *unit, const struct bz_unit *source)
{
	struct bz_text named = { .arena = arena };

	bz_text_append(&named, source->blob.code, source->blob.size);
	bz_text_printf(&named, "%c%s%c", '\0', unit->blob.name, '\0');
	unit->blob.code = named.data;
	unit->blob.size = named.length;
	unit->listing = source->listing;
}

static void load_or_queue(struct bz_arena *arena, struct queue *queue, struct bz_unit *unit,
			  const struct bz_codegen_options *options,
			  const struct bz_code_cache *cache)
{
	struct bz_span key = cache_key(arena, unit, options->target->name), code;
	struct job *job;

	if (cache && cache->load(cache->context, arena, key, &code)) {
		unit->blob.code = code.data;
		unit->blob.size = code.size;
		return;
	}
	job = bz_new(arena, struct job);
	*job = (struct job){ .unit = unit, .options = options, .key = key };
	bz_arena_defer(arena, release_job, job);
	bz_vec_push(arena, &queue->jobs, job);
}

void bz_cpu_compile(struct bz_arena *arena, struct bz_unit *const *units, size_t count,
		    const struct bz_codegen_options *options)
{
	const struct bz_code_cache *cache = options->listing ? NULL : options->cache;
	/* Stages repeat each other's kernels. Of equal units, only the first is compiled. */
	struct bz_unit *firsts = bz_new_array(arena, struct bz_unit, count);
	const struct bz_unit **sources = bz_new_array(arena, const struct bz_unit *, count);
	struct bz_map by_key = { 0 };
	struct queue queue = { 0 };

	for (size_t i = 0; i < count; i++) {
		void **first = bz_map_slot(arena, &by_key, units[i]->key.data, units[i]->key.size);

		if (!*first) {
			firsts[i] = *units[i];
			*first = &firsts[i];
			load_or_queue(arena, &queue, *first, options, cache);
		}
		sources[i] = *first;
	}

	run_jobs(arena, &queue, options->threads);
	bz_vec_each(at, &queue.jobs) {
		struct job *job = *at;
		const struct bz_blob *blob = &job->unit->blob;
		struct braze_error *error = job->error;

		job->error = NULL;
		bz_raise_if(bz_error_wrap(error, "kernel %s", blob->name));
		if (cache)
			cache->store(cache->context, job->key,
				     (struct bz_span){ blob->code, blob->size });
	}
	for (size_t i = 0; i < count; i++)
		take_code(arena, units[i], sources[i]);
}
