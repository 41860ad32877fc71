// SPDX-License-Identifier: MIT
/*
 * What models and states share on a node, and what a token moves there. brazed serves the stand-in,
 * and writes its log to the file BRAZED_LOG. Calls to memcpy() are wrapped, to count their bytes.
 */
#include <braze/state.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/stand-in/stand_in.h"
#include "tests/vm/e2e/support/models.h"

#define STAGED "staged.bzp"
#define DECODER "decoder.bzp"
#define WIDTH 256

static atomic_size_t copied_bytes;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
__typeof__(memcpy) __real_memcpy, __wrap_memcpy;

void *__wrap_memcpy(void *to, const void *from, size_t size)
{
	copied_bytes += size;
	return __real_memcpy(to, from, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* A file in /proc has no size, so it is read to its end. */
static const char *text_of(struct fixture *f, const char *path)
{
	FILE *file = path ? fopen(path, "re") : NULL;
	char *text = NULL;

	bz_assert(file);
	if (getdelim(&text, &(size_t){ 0 }, '\0', file) < 0 && text)
		*text = '\0';
	fclose(file);
	bz_arena_defer(&f->arena, free, text);
	return text ?: "";
}

/* Counts this process's clients, and adds up the bytes of their buffers. */
static size_t count_clients(struct fixture *f, size_t *pinned)
{
	static const char field[] = "drm-total-memory:";
	size_t count = 0;

	*pinned = 0;
	for (int fd = 0; fd < 256; fd++) {
		char target[64] = "";
		const char *line;
		char *unit;
		size_t number;

		if (readlink(bz_format(&f->arena, "/proc/self/fd/%d", fd), target,
			     sizeof(target) - 1) < 0 ||
		    strcmp(target, NODE) != 0)
			continue;
		line = strstr(text_of(f, bz_format(&f->arena, "/proc/self/fdinfo/%d", fd)), field);
		assert_non_null(line);
		number = strtoull(line + strlen(field), &unit, 10);
		*pinned += number << (unit[1] == 'K' ? 10 : unit[1] == 'M' ? 20 : 0);
		count++;
	}
	return count;
}

/* Counts the workers that brazed has started, and gives the latest's process id. */
static size_t count_workers(struct fixture *f, pid_t *latest)
{
	static const char start[] = "brazed: worker ";
	size_t count = 0;

	for (const char *at = text_of(f, getenv("BRAZED_LOG")); (at = strstr(at, start));) {
		char *end;
		pid_t worker = (pid_t)strtol(at + strlen(start), &end, 10);

		if (bz_starts_with(end, " serves")) {
			*latest = worker;
			count++;
		}
		at = end;
	}
	return count;
}

/* It reads the stand-in's counters out of the worker's own memory. */
static uint64_t uploaded_bytes(struct fixture *f, pid_t worker)
{
	const char *maps = text_of(f, bz_format(&f->arena, "/proc/%d/maps", worker));
	const char *line = strstr(maps, "libcuda.so.1");
	char *own = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "stand_in_counts");
	int memory = open(bz_format(&f->arena, "/proc/%d/mem", worker), O_RDONLY);
	struct stand_in_counts counts = { 0 };
	Dl_info library = { 0 };

	assert_true(line && own && dladdr(own, &library));
	while (line > maps && line[-1] != '\n')
		line--;
	assert_int_equal(pread(memory, &counts, sizeof(counts),
			       strtoll(line, NULL, 16) + (own - (char *)library.dli_fbase)),
			 sizeof(counts));
	close(memory);
	return counts.uploaded_bytes;
}

static void stages_are_one_client_with_one_worker(void **state)
{
	struct fixture *f = *state;
	pid_t worker;
	size_t before = count_workers(f, &worker), pinned;
	struct braze_model *model = load(STAGED, .device = NODE, .flags = BRAZE_NO_FALLBACK);
	struct stat file;

	for (int i = 0; i < 100; i++)
		expect_success(error_of_run(model, 1, i % 10 == 0));
	expect_placement(model, "ran on the GPU");
	assert_int_equal(count_workers(f, &worker) - before, 1);
	assert_int_equal(count_clients(f, &pinned), 1);
	assert_int_equal(stat(STAGED, &file), 0);
	assert_in_range(pinned, file.st_size / 2, file.st_size * 3 / 2);
	braze_model_free(model);
}

static void models_share_a_client_unless_they_differ_or_ask(void **state)
{
	struct braze_model *models[] = {
		load(ENCODER, .device = NODE),
		load(DECODER, .device = NODE, .threads = 1),
		load(ENCODER, .device = NODE, .priority = "low"),
		load(ENCODER, .device = NODE, .flags = BRAZE_ISOLATED),
	};
	static const size_t clients[] = { 3, 3, 2, 1 };
	size_t pinned;

	for (size_t i = 0; i < BZ_COUNT_OF(models); i++) {
		assert_int_equal(count_clients(*state, &pinned), clients[i]);
		braze_model_free(models[i]);
	}
	assert_int_equal(count_clients(*state, &pinned), 0);
}

struct sequence {
	struct braze_model *model;
	struct braze_state *state;
	float sum; /* Each column of the cache adds up to this. */
};

static struct sequence start_sequence(void)
{
	struct sequence sequence = { .model = load(DECODER, .device = NODE) };

	expect_success(braze_state_new(sequence.model, &sequence.state));
	return sequence;
}

static void end_sequence(struct sequence *sequence)
{
	braze_model_free(sequence->model);
	braze_state_free(sequence->state);
}

/* A zero among the ids counts as a one, for it takes the other branch. */
static bool feed(struct sequence *sequence, int64_t id, int64_t count)
{
	static int64_t ids[1000];
	struct braze_tensor input = { "ids", ids, BRAZE_INT64, 1, .shape = { count } }, y;
	bool is_right = true;

	for (int64_t i = 0; i < count; i++)
		ids[i] = id;
	expect_success(braze_state_run(sequence->state, &input, 1, &y, 1));
	sequence->sum += (float)(count * (id ?: 1));
	for (int column = 0; column < WIDTH; column++)
		is_right &= ((float *)y.data)[column] == sequence->sum;
	braze_output_free(y.data);
	return is_right;
}

/* Gives the bytes that a token copies here, and that it uploads if there is a GPU. */
static void measure_token(struct fixture *f, struct sequence *sequence, uint64_t moved[2])
{
	bool on_gpu = braze_model_placement(sequence->model)->on_gpu;
	uint64_t uploaded;
	pid_t worker = 0;

	count_workers(f, &worker);
	assert_true(feed(sequence, 2, 1));
	uploaded = on_gpu ? uploaded_bytes(f, worker) : 0;
	copied_bytes = 0;
	assert_true(feed(sequence, 2, 1));
	moved[0] = copied_bytes;
	moved[1] = on_gpu ? uploaded_bytes(f, worker) - uploaded : 0;
}

static void a_token_costs_the_same_at_any_length(void **state)
{
	struct sequence sequence = start_sequence();
	uint64_t early[2], late[2];

	assert_true(feed(&sequence, 3, 4));
	measure_token(*state, &sequence, early);
	assert_true(feed(&sequence, 1, 1000));
	measure_token(*state, &sequence, late);
	assert_true(early[0] >= WIDTH * sizeof(float));
	assert_int_equal(late[0], early[0]);
	assert_int_equal(early[1] > 0, braze_model_placement(sequence.model)->on_gpu);
	assert_int_equal(late[1], early[1]);
	end_sequence(&sequence);
}

static void a_sequence_outlives_its_worker(void **state)
{
	struct sequence sequence = start_sequence();
	pid_t worker = 0;

	for (int token = 0; token < 80; token++) {
		assert_true(feed(&sequence, token % 3, 1));
		if (token != 20)
			continue;
		expect_placement(sequence.model, "ran on the GPU");
		count_workers(*state, &worker);
		assert_int_equal(kill(worker, SIGKILL), 0);
	}
	for (int tries = 0; tries < 2000 && !braze_model_placement(sequence.model)->on_gpu;
	     tries++) {
		usleep(10000);
		assert_true(feed(&sequence, 0, 1));
	}
	expect_placement(sequence.model, "ran on the GPU");
	end_sequence(&sequence);
}

static bool goes_on(void *sequence)
{
	return feed(sequence, 5, 1) && feed(sequence, 0, 2);
}

static void a_sequence_goes_on_in_a_child(void **state)
{
	struct sequence sequence = start_sequence();

	(void)state;
	assert_true(feed(&sequence, 3, 7));
	expect_in_child(goes_on, &sequence);
	assert_true(feed(&sequence, 1, 1));
	end_sequence(&sequence);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest anywhere[] = {
		fixture_test(models_share_a_client_unless_they_differ_or_ask),
		fixture_test(a_token_costs_the_same_at_any_length),
		cmocka_unit_test(a_sequence_goes_on_in_a_child),
	};
	const struct CMUnitTest on_gpu[] = {
		fixture_test(stages_are_one_client_with_one_worker),
		fixture_test(a_token_costs_the_same_at_any_length),
		fixture_test(a_sequence_outlives_its_worker),
	};

	if (argc > 1 && !strcmp(argv[1], "gpu"))
		return cmocka_run_group_tests(on_gpu, NULL, NULL);
	return cmocka_run_group_tests(anywhere, NULL, NULL);
}
