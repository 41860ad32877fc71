// SPDX-License-Identifier: MIT
/* The worker loop on the CPU back end, with a script in place of the driver. */
#include "firmware-stubs/cpu/engine.h"
#include "firmware-stubs/worker/worker.h"
#include "tests/unit/fixture.h"
#include "tests/unit/jump_code.h"

#define MAX_STEPS 8
#define READ BRAZE_ACCESS_READ
#define WRITE BRAZE_ACCESS_WRITE

/* Buffers and jobs */
enum id {
	CODE = 1,
	WEIGHTS,
	INPUTS,
	OUTPUTS,
	JOB_A,
	JOB_B
};

enum entry {
	SCRATCH,
	CACHE,
	WEIGHT,
	INPUT,
	FROM_INPUT,
	FROM_WEIGHT,
	EMPTY,
	ENTRY_COUNT
};
enum parameter {
	ZERO,
	ONE,
	WORD,
	PARAMETER_COUNT
};

/* Sets one word to another plus one. */
struct command {
	struct braze_cmd_dispatch dispatch;
	struct braze_cmd_range from, to;
};

struct message {
	struct drm_braze_work work;
	struct drm_braze_work_buffer table[ENTRY_COUNT];
	int64_t parameters[PARAMETER_COUNT];
	struct command preparation, commands[3];
};

/* All that the client has, and what the worker did with it. */
static struct client {
	struct jump_code code;
	int64_t weight, inputs[2], outputs[2][2];
	int preparations, maps, unmaps, announcements;
	bool refuses_announcements, refuses_maps;
	struct bz_library library;
} client;

struct script {
	struct bz_channel base;
	struct message *messages;
	size_t count, fetched;
	struct braze_error *(*at_end)(void);

	/* Per message, once it is dealt with */
	struct bz_report reports[MAX_STEPS];
	struct braze_error *failures[MAX_STEPS];
	int mapped[MAX_STEPS];
};

static void add_one(struct bz_cpu_call *call, int64_t begin, int64_t end)
{
	const int64_t *from = call->buffers[0];

	(void)begin;
	(void)end;
	client.preparations += from == &client.weight;
	if (*from >= 0) {
		*(int64_t *)call->buffers[1] = *from + 1;
		return;
	}
	call->failed_check = 1;
	call->failed_index = *from;
	call->failed_extent = 5;
}

static struct braze_error *fetch(struct bz_channel *base, const struct bz_report *report,
				 struct drm_braze_work **work)
{
	struct script *script = (struct script *)base;

	assert_int_equal(report->ticket, script->fetched);
	if (script->fetched) {
		script->reports[script->fetched - 1] = *report;
		script->mapped[script->fetched - 1] = client.maps - client.unmaps;
	}
	*work = NULL;
	if (script->fetched == script->count)
		return script->at_end ? script->at_end() : NULL;
	*work = &script->messages[script->fetched].work;
	(*work)->ticket = ++script->fetched;
	return NULL;
}

static struct braze_error *announce(struct bz_channel *base, uint64_t ticket)
{
	assert_int_equal(ticket, ((struct script *)base)->fetched);
	client.announcements++;
	return client.refuses_announcements ? bz_error_new(BRAZE_ERROR_DEVICE, "too late") : NULL;
}

static struct braze_error *map(struct bz_channel *base, const struct drm_braze_work_buffer *entry,
			       void **address)
{
	void *const memory[] = { NULL, &client.code, &client.weight, client.inputs,
				 client.outputs };

	(void)base;
	if (client.refuses_maps)
		return bz_error_new(BRAZE_ERROR_MEMORY, "no room");
	client.maps++;
	*address = memory[entry->id];
	return NULL;
}

static void unmap(struct bz_channel *base, void *address, size_t size)
{
	(void)base;
	assert_true(address && size);
	client.unmaps++;
}

static void note_failure(void *context, struct braze_error *error)
{
	struct script *script = context;

	script->failures[script->fetched - 1] = error;
}

static struct command command(enum entry from, enum entry to)
{
	return (struct command){
		{ { BRAZE_CMD_DISPATCH, sizeof(struct command) },
		  .tasks = ONE,
		  .grain = ONE,
		  .range_offset = offsetof(struct command, from),
		  .range_stride = sizeof(struct braze_cmd_range),
		  .range_count = 2 },
		{ from, READ, ZERO, WORD },
		{ to, WRITE, ZERO, WORD },
	};
}

/* Its outputs are its input plus two, by way of scratch, and the weight plus two, by the cache. */
static struct message job(enum id id, enum drm_braze_work_kind kind)
{
	size_t row = id - JOB_A, word = sizeof(int64_t), code = sizeof(client.code);

	return (struct message){
		.work = {
			.id = id,
			.kind = kind,
			.buffer_offset = offsetof(struct message, table),
			.buffer_stride = sizeof(struct drm_braze_work_buffer),
			.buffer_count = ENTRY_COUNT,
			.parameter_offset = offsetof(struct message, parameters),
			.parameter_count = PARAMETER_COUNT,
			.command_offset = offsetof(struct message, commands),
			.command_bytes = 3 * sizeof(struct command),
			.preparation_offset = offsetof(struct message, preparation),
			.preparation_bytes = sizeof(struct command),
			.scratch_bytes = word,
			.cache_bytes = word,
			.code = { CODE, 0, code, 0, code, READ, DRM_BRAZE_BUFFER_SEALED },
		},
		.table = {
			[SCRATCH] = { .access = DRM_BRAZE_ACCESS_SCRATCH },
			[CACHE] = { .access = DRM_BRAZE_ACCESS_CACHE },
			[WEIGHT] = { WEIGHTS, 0, word, 0, word, READ, DRM_BRAZE_BUFFER_SEALED },
			[INPUT] = { INPUTS, 0, 2 * word, row * word, word, READ, 0 },
			[FROM_INPUT] = { OUTPUTS, 0, 4 * word, 2 * row * word, word, WRITE, 0 },
			[FROM_WEIGHT] = { OUTPUTS, 0, 4 * word, (2 * row + 1) * word, word, WRITE, 0 },
			[EMPTY] = { .access = READ },
		},
		.parameters = { 0, 1, (int64_t)word },
		.preparation = command(WEIGHT, CACHE),
		.commands = { command(INPUT, SCRATCH), command(CACHE, FROM_WEIGHT),
			      command(SCRATCH, FROM_INPUT) },
	};
}

static struct message run(enum id id)
{
	return job(id, DRM_BRAZE_WORK_RUN);
}

/* Too short for more than one command. */
static struct message slice(enum id id, uint32_t first_command)
{
	struct message message = run(id);

	message.work.slice_ns = 1;
	message.work.first_command = first_command;
	return message;
}

static struct message forget(enum id id)
{
	return (struct message){ .work = { .id = id, .kind = DRM_BRAZE_WORK_FORGET } };
}

#define SCRIPT(...)                                                      \
	((struct script){ { fetch, announce, map, unmap },               \
			  .messages = (struct message[]){ __VA_ARGS__ }, \
			  .count = BZ_COUNT_OF(((struct message[]){ __VA_ARGS__ })) })

static struct braze_error *serve(struct script *script)
{
	return bz_worker_serve(&script->base, &client.library, note_failure, script);
}

static void expect_report(const struct script *script, size_t step, enum drm_braze_outcome outcome,
			  uint32_t next_command)
{
	struct bz_report expected = { step + 1, outcome, next_command, { 0 } };

	assert_memory_equal(&script->reports[step], &expected, sizeof(expected));
}

static void expect_failed(const struct script *script, size_t step, enum braze_error_code code,
			  const char *words)
{
	expect_report(script, step, DRM_BRAZE_OUTCOME_FAILED, 0);
	expect_failure(script->failures[step], code, words);
}

static void expect_outputs(enum id id, int64_t from_input, int64_t from_weight)
{
	assert_int_equal(client.outputs[id - JOB_A][0], from_input);
	assert_int_equal(client.outputs[id - JOB_A][1], from_weight);
}

static int set_up(void **state)
{
	struct bz_backend *backend;

	(void)state;
	expect_success(bz_cpu_backend_open(1, &backend));
	client = (struct client){ jump_code_for(add_one), .weight = 100, .inputs = { 10, 20 },
				  .library = BZ_LIBRARY_INIT(backend) };
	return 0;
}

/* However it ended, a worker holds nothing afterwards. */
static int tear_down(void **state)
{
	(void)state;
	client.library.backend->close(client.library.backend);
	return client.maps != client.unmaps || client.library.loaded;
}

static void buffers_and_code_are_kept_between_jobs(void **state)
{
	struct script script = SCRIPT(run(JOB_A), run(JOB_B));

	(void)state;
	expect_success(serve(&script));
	expect_report(&script, 1, DRM_BRAZE_OUTCOME_DONE, 0);
	expect_outputs(JOB_A, 12, 102);
	expect_outputs(JOB_B, 22, 102);
	assert_int_equal(client.maps, 4);
	assert_int_equal(client.preparations, 1);
	assert_int_equal(client.announcements, 0);
}

static void what_is_forgotten_is_set_up_again(void **state)
{
	struct script script =
		SCRIPT(run(JOB_A), forget(INPUTS), forget(INPUTS), forget(CODE), run(JOB_B));

	(void)state;
	expect_success(serve(&script));
	assert_memory_equal(script.mapped, ((int[]){ 4, 3, 3, 2, 4 }), 5 * sizeof(int));
	expect_report(&script, 2, DRM_BRAZE_OUTCOME_DONE, 0);
	expect_outputs(JOB_B, 22, 102);
	assert_int_equal(client.preparations, 2);
}

static void preparing_leaves_the_clients_buffers_alone(void **state)
{
	struct script script =
		SCRIPT(job(JOB_A, DRM_BRAZE_WORK_PREPARE), job(JOB_A, DRM_BRAZE_WORK_PREPARE));

	(void)state;
	expect_success(serve(&script));
	expect_report(&script, 1, DRM_BRAZE_OUTCOME_DONE, 0);
	expect_outputs(JOB_A, 0, 0);
	assert_int_equal(client.preparations, 1);
}

static void interleaved_jobs_keep_their_own_scratch(void **state)
{
	struct script script =
		SCRIPT(slice(JOB_A, 0), slice(JOB_B, 0), job(JOB_A, DRM_BRAZE_WORK_PREPARE),
		       slice(JOB_A, 1), slice(JOB_B, 1), slice(JOB_B, 2), slice(JOB_A, 2));

	(void)state;
	expect_success(serve(&script));
	expect_report(&script, 0, DRM_BRAZE_OUTCOME_YIELDED, 1);
	expect_report(&script, 4, DRM_BRAZE_OUTCOME_YIELDED, 2);
	expect_report(&script, 6, DRM_BRAZE_OUTCOME_DONE, 0);
	expect_outputs(JOB_A, 12, 102);
	expect_outputs(JOB_B, 22, 102);
}

static void a_long_slice_does_not_yield(void **state)
{
	struct script script = SCRIPT(run(JOB_A));

	(void)state;
	script.messages[0].work.slice_ns = UINT64_MAX;
	expect_success(serve(&script));
	expect_report(&script, 0, DRM_BRAZE_OUTCOME_DONE, 0);
}

static void only_a_job_that_yielded_resumes(void **state)
{
	struct script script = SCRIPT(slice(JOB_A, 0), forget(JOB_A), slice(JOB_A, 1),
				      slice(JOB_B, 0), run(JOB_B), slice(JOB_B, 1));

	(void)state;
	expect_success(serve(&script));
	expect_failed(&script, 2, BRAZE_ERROR_DEVICE, "did not yield");
	expect_failed(&script, 5, BRAZE_ERROR_DEVICE, "did not yield");
	expect_outputs(JOB_A, 0, 0);
	expect_outputs(JOB_B, 22, 102);
}

static void writes_wait_for_their_announcement(void **state)
{
	struct script refused = SCRIPT(run(JOB_A)), granted = refused;

	(void)state;
	refused.messages[0].work.flags = DRM_BRAZE_WORK_ANNOUNCE;
	client.refuses_announcements = true;
	expect_success(serve(&refused));
	expect_failed(&refused, 0, BRAZE_ERROR_DEVICE, "too late");
	expect_outputs(JOB_A, 0, 0);

	client.refuses_announcements = false;
	expect_success(serve(&granted));
	expect_outputs(JOB_A, 12, 102);
	assert_int_equal(client.announcements, 2);
}

static void a_bad_index_ends_its_job_alone(void **state)
{
	struct script script = SCRIPT(run(JOB_A), run(JOB_B));
	struct bz_report fault = { 1, DRM_BRAZE_OUTCOME_FAULT, 0, { 1, 1, -7, 5 } };

	(void)state;
	client.inputs[0] = -7;
	script.messages[0].commands[0] = command(CACHE, SCRATCH);
	script.messages[0].commands[1] = command(INPUT, SCRATCH);
	expect_success(serve(&script));
	assert_memory_equal(&script.reports[0], &fault, sizeof(fault));
	expect_outputs(JOB_A, 0, 0);
	expect_outputs(JOB_B, 22, 102);
}

static void bad_work_fails_and_the_worker_carries_on(void **state)
{
	struct script script = SCRIPT(run(JOB_A), run(JOB_A), run(JOB_A), run(JOB_A), run(JOB_A),
				      job(JOB_A, 99), run(JOB_B));

	(void)state;
	script.messages[0].preparation = command(INPUT, CACHE);
	script.messages[1].work.cache_bytes = UINT64_MAX;
	script.messages[2].work.scratch_bytes = UINT64_MAX;
	script.messages[3].commands[2].dispatch.kernel = 1;
	script.messages[4].commands[2] = command(INPUT, CACHE);
	expect_success(serve(&script));
	expect_failed(&script, 0, BRAZE_ERROR_MODEL, "preparation: command 0: range 0: access");
	expect_failed(&script, 1, BRAZE_ERROR_MEMORY, "bytes for weights");
	expect_failed(&script, 2, BRAZE_ERROR_MEMORY, "bytes for intermediate results");
	expect_failed(&script, 3, BRAZE_ERROR_MODEL, "command 2: there is no kernel 1");
	expect_failed(&script, 4, BRAZE_ERROR_MODEL, "command 2: range 1: access");
	expect_failed(&script, 5, BRAZE_ERROR_UNSUPPORTED, "kind of work 99");
	expect_outputs(JOB_A, 0, 0);
	expect_outputs(JOB_B, 22, 102);
}

static void code_that_cannot_be_set_up_fails_its_job(void **state)
{
	struct script faulting = SCRIPT(run(JOB_A)), damaged = faulting, unmapped = faulting;

	(void)state;
	client.weight = -3;
	expect_success(serve(&faulting));
	expect_failed(&faulting, 0, BRAZE_ERROR_INDEX, "preparation: command 0: index -3");
	client.code.header.magic = 0;
	expect_success(serve(&damaged));
	expect_failed(&damaged, 0, BRAZE_ERROR_MODEL, "no valid header");
	client.refuses_maps = true;
	expect_success(serve(&unmapped));
	expect_failed(&unmapped, 0, BRAZE_ERROR_MEMORY, "no room");
}

static struct braze_error *serve_as_second_worker(void)
{
	struct braze_error *error = serve(&SCRIPT(run(JOB_B), forget(CODE)));

	assert_non_null(client.library.loaded);
	return error;
}

static void workers_share_prepared_code(void **state)
{
	struct script first = SCRIPT(run(JOB_A));

	(void)state;
	first.at_end = serve_as_second_worker;
	expect_success(serve(&first));
	expect_outputs(JOB_B, 22, 102);
	assert_int_equal(client.preparations, 1);
}

static void a_broken_channel_ends_the_loop(void **state)
{
	struct script script = SCRIPT(slice(JOB_A, 0));

	(void)state;
	script.at_end = bz_error_no_memory;
	expect_failure(serve(&script), BRAZE_ERROR_MEMORY, "out of memory");
}

#define worker_test(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		worker_test(buffers_and_code_are_kept_between_jobs),
		worker_test(what_is_forgotten_is_set_up_again),
		worker_test(preparing_leaves_the_clients_buffers_alone),
		worker_test(interleaved_jobs_keep_their_own_scratch),
		worker_test(a_long_slice_does_not_yield),
		worker_test(only_a_job_that_yielded_resumes),
		worker_test(writes_wait_for_their_announcement),
		worker_test(a_bad_index_ends_its_job_alone),
		worker_test(bad_work_fails_and_the_worker_carries_on),
		worker_test(code_that_cannot_be_set_up_fails_its_job),
		worker_test(workers_share_prepared_code),
		worker_test(a_broken_channel_ends_the_loop),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
