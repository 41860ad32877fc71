// SPDX-License-Identifier: MIT
/*
 * Usage: threads MODEL
 *
 * For ThreadSanitizer: eight threads run one model at changing sizes, while the first thread
 * specialises and explains it. Each result must be what a model of its own gave before.
 */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "tests/soak/probe.h"

#define THREADS 8
#define RUNS 60

/* The last is enough work to be shared with the pool. */
static const int64_t sizes[] = { 1, 2, 3, 8, 255 };

static uint64_t expected[BZ_COUNT_OF(sizes)];
static struct braze_model *shared;
static pthread_barrier_t start;
static atomic_bool specialised;

/* Relaxed, or it would order the very accesses that are to be checked. */
static bool is_specialised(void)
{
	return atomic_load_explicit(&specialised, memory_order_relaxed);
}

static void *work(void *first)
{
	pthread_barrier_wait(&start);
	for (size_t run = 0; run < RUNS || !is_specialised(); run++) {
		size_t which = (*(size_t *)first + run) % BZ_COUNT_OF(sizes);
		uint64_t digest;

		must(probe(shared, sizes[which], &digest));
		if (digest != expected[which] || !braze_model_placement(shared))
			errx(1, "a result is wrong");
	}
	return NULL;
}

static struct braze_model *load(const char *path)
{
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_model *model;

	options.device = "cpu";
	options.threads = 3;
	must(braze_model_load(path, &options, &model));
	return model;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	size_t numbers[THREADS];
	struct braze_model *own;
	char *shapes;

	if (argc != 2)
		errx(2, "usage: threads MODEL");
	own = load(argv[1]);
	for (size_t i = 0; i < BZ_COUNT_OF(sizes); i++)
		must(probe(own, sizes[i], &expected[i]));
	braze_model_free(own);

	shared = load(argv[1]);
	pthread_barrier_init(&start, NULL, THREADS + 1);
	for (size_t i = 0; i < THREADS; i++) {
		numbers[i] = i;
		if (pthread_create(&threads[i], NULL, work, &numbers[i]))
			errx(1, "cannot start a thread");
	}
	pthread_barrier_wait(&start);
	must(probe(shared, sizes[0], &(uint64_t){ 0 }));
	must(braze_model_specialize(shared));
	braze_error_free(braze_model_explain(shared, "shapes", &shapes));
	free(shapes);
	specialised = true;
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	braze_model_free(shared);
	return 0;
}
