// SPDX-License-Identifier: MIT
/* The layout of commands, their validation, and the command processor. */
#include <string.h>

#include "firmware-stubs/cpu/engine.h"
#include "firmware-stubs/processor.h"
#include "firmware-stubs/validate.h"
#include "tests/unit/fixture.h"
#include "tests/unit/jump_code.h"

enum {
	ZERO,
	TASKS,
	GRAIN,
	OFFSET,
	BYTES,
	PARAMETER_COUNT
};

struct sample {
	struct braze_cmd_dispatch dispatch;
	struct braze_cmd_range ranges[2];
} __attribute__((aligned(BRAZE_CMD_ALIGN)));

struct recorder {
	struct bz_stream base;
	int calls, faulting_call;
	struct bz_dispatch last;
	void *addresses[2];
};

static const struct sample valid = {
	.dispatch = { .header = { BRAZE_CMD_DISPATCH, sizeof(struct sample) },
		      .kernel = 1,
		      .tasks = TASKS,
		      .grain = GRAIN,
		      .scratch = ZERO,
		      .first_size = OFFSET,
		      .size_count = 2,
		      .range_offset = sizeof(struct braze_cmd_dispatch),
		      .range_stride = sizeof(struct braze_cmd_range),
		      .range_count = 2 },
	.ranges = { { 0, BRAZE_ACCESS_READ, ZERO, BYTES },
		    { 1, BRAZE_ACCESS_WRITE, OFFSET, BYTES } },
};

static struct braze_error *validate(const void *commands, size_t size)
{
	static const uint32_t access[] = { BRAZE_ACCESS_READ,
					   BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE };
	struct bz_job_limits limits = { 2, PARAMETER_COUNT, 2, access };

	return bz_validate_commands((struct bz_span){ commands, size }, &limits);
}

#define assert_at(type, field, offset) assert_int_equal(offsetof(struct type, field), offset)

static void layout_is_pinned(void **state)
{
	(void)state;
	assert_int_equal(BRAZE_CMD_DISPATCH, 1);
	assert_int_equal(BRAZE_CMD_COPY, 2);
	assert_int_equal(BRAZE_ACCESS_READ, 1);
	assert_int_equal(BRAZE_ACCESS_WRITE, 2);
	assert_memory_equal(&(uint32_t){ BRAZE_CODE_MAGIC }, "BZCO", 4);

	assert_int_equal(sizeof(struct braze_cmd_header), 8);
	assert_at(braze_cmd_header, length, 4);

	assert_int_equal(sizeof(struct braze_cmd_range), 16);
	assert_at(braze_cmd_range, access, 4);
	assert_at(braze_cmd_range, offset, 8);
	assert_at(braze_cmd_range, bytes, 12);

	assert_int_equal(sizeof(struct braze_cmd_dispatch), 48);
	assert_at(braze_cmd_dispatch, kernel, 8);
	assert_at(braze_cmd_dispatch, tasks, 12);
	assert_at(braze_cmd_dispatch, grain, 16);
	assert_at(braze_cmd_dispatch, scratch, 20);
	assert_at(braze_cmd_dispatch, first_size, 24);
	assert_at(braze_cmd_dispatch, size_count, 28);
	assert_at(braze_cmd_dispatch, range_offset, 32);
	assert_at(braze_cmd_dispatch, range_stride, 36);
	assert_at(braze_cmd_dispatch, range_count, 40);
	assert_at(braze_cmd_dispatch, flags, 44);

	assert_int_equal(sizeof(struct braze_cmd_copy), 40);
	assert_at(braze_cmd_copy, from, 8);
	assert_at(braze_cmd_copy, to, 24);

	assert_int_equal(sizeof(struct braze_cmd_fault), 24);
	assert_at(braze_cmd_fault, check, 4);
	assert_at(braze_cmd_fault, index, 8);
	assert_at(braze_cmd_fault, extent, 16);

	assert_int_equal(sizeof(struct braze_code_header), 48);
	assert_at(braze_code_header, kernel_offset, 4);
	assert_at(braze_code_header, kernel_stride, 8);
	assert_at(braze_code_header, kernel_count, 12);
	assert_at(braze_code_header, target, 16);
	assert_int_equal(sizeof(struct braze_code_options), 8);
	assert_at(braze_code_options, threads, 4);

	assert_int_equal(sizeof(struct braze_code_kernel), 16);
	assert_at(braze_code_kernel, size, 8);
}

static void each_bad_field_is_refused(void **state)
{
#define FIELD(name) offsetof(struct sample, name)
	static const struct {
		size_t field;
		uint32_t value;
		const char *words;
	} cases[] = {
		{ FIELD(dispatch.header.opcode), 0, "command 1: unknown opcode 0" },
		{ FIELD(dispatch.header.length), 0, "bad length 0" },
		{ FIELD(dispatch.header.length), 76, "bad length 76" },
		{ FIELD(dispatch.header.length), 88, "bad length 88" },
		{ FIELD(dispatch.header.length), 40, "too short" },
		{ FIELD(dispatch.flags), 4, "unknown flags 0x4" },
		{ FIELD(dispatch.kernel), 2, "no kernel 2" },
		{ FIELD(dispatch.tasks), PARAMETER_COUNT, "past the last parameter" },
		{ FIELD(dispatch.grain), PARAMETER_COUNT, "past the last parameter" },
		{ FIELD(dispatch.scratch), PARAMETER_COUNT, "past the last parameter" },
		{ FIELD(dispatch.first_size), UINT32_MAX, "sizes run past" },
		{ FIELD(dispatch.size_count), 3, "sizes run past" },
		{ FIELD(dispatch.range_count), BRAZE_CMD_MAX_RANGES + 1, "more than" },
		{ FIELD(dispatch.range_count), 3, "do not fit" },
		{ FIELD(dispatch.range_offset), 40, "do not fit" },
		{ FIELD(dispatch.range_stride), 0x80000010, "do not fit" },
		{ FIELD(ranges[1].buffer), 2, "range 1: there is no buffer 2" },
		{ FIELD(ranges[0].access), BRAZE_ACCESS_WRITE, "not allowed on buffer 0" },
		{ FIELD(ranges[1].access), 0, "not allowed" },
		{ FIELD(ranges[1].access), 5, "not allowed" },
		{ FIELD(ranges[0].offset), PARAMETER_COUNT, "offset or length" },
		{ FIELD(ranges[0].bytes), PARAMETER_COUNT, "offset or length" },
	};

	(void)state;
	for (size_t i = 0; i < BZ_COUNT_OF(cases); i++) {
		struct sample commands[] = { valid, valid };

		expect_success(validate(commands, sizeof(commands)));
		memcpy((char *)&commands[1] + cases[i].field, &cases[i].value, sizeof(uint32_t));
		expect_failure(validate(commands, sizeof(commands)), BRAZE_ERROR_MODEL,
			       cases[i].words);
	}
}

struct long_copy {
	struct braze_cmd_copy copy;
	uint64_t newer_field;
};

static const struct long_copy valid_copy = {
	.copy = { { BRAZE_CMD_COPY, sizeof(struct long_copy) },
		  { 0, BRAZE_ACCESS_READ, ZERO, BYTES },
		  { 1, BRAZE_ACCESS_WRITE, OFFSET, BYTES } },
};

static void each_bad_copy_is_refused(void **state)
{
#define COPY_FIELD(name) offsetof(struct long_copy, name)
	static const struct {
		size_t field;
		uint32_t value;
		const char *words;
	} cases[] = {
		{ COPY_FIELD(copy.header.length), 32, "too short for a copy" },
		{ COPY_FIELD(newer_field), 1, "unknown fields" },
		{ COPY_FIELD(copy.from.access), 3, "reads one range" },
		{ COPY_FIELD(copy.to.access), 3, "reads one range" },
		{ COPY_FIELD(copy.to.bytes), OFFSET, "of the same length" },
		{ COPY_FIELD(copy.from.buffer), 2, "range 0: there is no buffer 2" },
		{ COPY_FIELD(copy.to.buffer), 0, "range 1: access 0x2 is not allowed" },
		{ COPY_FIELD(copy.to.offset), PARAMETER_COUNT, "offset or length" },
	};

	(void)state;
	expect_success(validate(&valid_copy, sizeof(valid_copy)));
	for (size_t i = 0; i < BZ_COUNT_OF(cases); i++) {
		struct long_copy command = valid_copy;

		memcpy((char *)&command + cases[i].field, &cases[i].value, sizeof(uint32_t));
		expect_failure(validate(&command, sizeof(command)), BRAZE_ERROR_MODEL,
			       cases[i].words);
	}
}

static void truncated_commands_are_refused(void **state)
{
	struct fixture *f = *state;

	expect_success(validate(NULL, 0));
	for (size_t size = 1; size < sizeof(valid); size++)
		expect_failure(validate(bz_memdup(&f->arena, &valid, size), size),
			       BRAZE_ERROR_MODEL,
			       size % BRAZE_CMD_ALIGN ? "not aligned" : "bad length");
}

static void newer_fields_must_be_zero(void **state)
{
	struct {
		struct braze_cmd_dispatch dispatch;
		uint64_t dispatch_field;
		struct braze_cmd_range range;
		uint64_t range_field;
	} newer = { valid.dispatch, 0, valid.ranges[0], 0 };

	(void)state;
	newer.dispatch.header.length = sizeof(newer);
	newer.dispatch.range_offset += sizeof(uint64_t);
	newer.dispatch.range_stride += sizeof(uint64_t);
	newer.dispatch.range_count = 1;
	expect_success(validate(&newer, sizeof(newer)));
	newer.range_field = 1;
	expect_failure(validate(&newer, sizeof(newer)), BRAZE_ERROR_MODEL,
		       "0: it has unknown fields");
	newer.range_field = 0;
	newer.dispatch_field = 1;
	expect_failure(validate(&newer, sizeof(newer)), BRAZE_ERROR_MODEL, "unknown fields");
}

static void code_objects_are_bounded(void **state)
{
	struct {
		struct braze_code_header header;
		struct braze_code_kernel kernel;
		char code[8];
	} object = { { BRAZE_CODE_MAGIC, 48, 16, 1, "cpu:baseline" }, { 64, 8 }, "" };
	struct bz_span code = { &object, sizeof(object) };

	(void)state;
	expect_success(bz_validate_code(code));
	object.kernel.size = UINT64_MAX;
	expect_failure(bz_validate_code(code), BRAZE_ERROR_MODEL, "kernel 0 lies outside");
	object.header.kernel_count = 0x10000000;
	expect_failure(bz_validate_code(code), BRAZE_ERROR_MODEL, "does not fit");
	memset(object.header.target, 'x', sizeof(object.header.target));
	expect_failure(bz_validate_code(code), BRAZE_ERROR_MODEL, "no valid header");
}

static struct braze_error *record(struct bz_stream *stream, const struct bz_dispatch *dispatch,
				  struct braze_cmd_fault *fault)
{
	struct recorder *recorder = (struct recorder *)stream;

	recorder->last = *dispatch;
	memcpy(recorder->addresses, dispatch->buffers, sizeof(recorder->addresses));
	if (++recorder->calls == recorder->faulting_call)
		fault->check = 1;
	return NULL;
}

static char memory[2][32];

static struct braze_error *process(struct recorder *recorder, const int64_t *parameters,
				   struct braze_cmd_fault *fault)
{
	struct sample commands[] = { valid, valid, valid };
	struct bz_buffer buffers[] = { { memory[0], 32, false }, { memory[1], 32, false } };
	struct bz_job job = { { commands, sizeof(commands) }, buffers, .parameters = parameters };

	recorder->base.dispatch = record;
	return bz_issue_slice(&recorder->base, &job, &(struct bz_slice){ 0 }, fault);
}

static void operands_are_looked_up(void **state)
{
	int64_t parameters[] = { 0, 100, 10, 8, 24 };
	struct recorder recorder = { 0 };
	struct braze_cmd_fault fault;

	(void)state;
	expect_success(process(&recorder, parameters, &fault));
	assert_int_equal(recorder.calls, 3);
	assert_int_equal(fault.check, 0);
	assert_int_equal(recorder.last.kernel, 1);
	assert_int_equal(recorder.last.tasks, 100);
	assert_int_equal(recorder.last.grain, 10);
	assert_ptr_equal(recorder.last.sizes, &parameters[OFFSET]);
	assert_ptr_equal(recorder.addresses[0], memory[0]);
	assert_ptr_equal(recorder.addresses[1], memory[1] + 8);

	parameters[TASKS] = 0;
	expect_success(process(&recorder, parameters, &fault));
	assert_int_equal(recorder.calls, 3);
}

static void bad_parameters_reach_no_engine(void **state)
{
	static const int64_t cases[][PARAMETER_COUNT] = {
		{ 0, 1, 1, 9, 24 },	   { 0, 1, 1, -1, 1 }, { 0, 1, 1, 8, -1 },
		{ 0, 1, 1, INT64_MAX, 2 }, { 0, -1, 1, 0, 0 }, { 0, 1, 0, 0, 0 },
	};
	struct recorder recorder = { 0 };
	struct braze_cmd_fault fault;

	(void)state;
	for (size_t i = 0; i < BZ_COUNT_OF(cases); i++)
		expect_failure(process(&recorder, cases[i], &fault), BRAZE_ERROR_ARGUMENT,
			       "command 0: ");
	assert_int_equal(recorder.calls, 0);
}

static void a_fault_ends_the_job(void **state)
{
	struct recorder recorder = { .faulting_call = 2 };
	struct braze_cmd_fault fault;

	(void)state;
	expect_success(process(&recorder, (int64_t[]){ 0, 1, 1, 0, 0 }, &fault));
	assert_int_equal(recorder.calls, 2);
	assert_int_equal(fault.command, 1);
	assert_int_equal(fault.check, 1);
}

static void kernels_get_no_memory_that_is_out_of_their_reach(void **state)
{
	struct recorder recorder = { .base.on_gpu = true };
	struct braze_cmd_fault fault;

	(void)state;
	expect_failure(process(&recorder, (int64_t[]){ 0, 1, 1, 0, 1 }, &fault),
		       BRAZE_ERROR_ARGUMENT, "range 0 is not in the memory that kernels use");
	expect_success(process(&recorder, (int64_t[]){ 0, 1, 1, 0, 0 }, &fault));
	assert_null(recorder.addresses[0]);
}

static void copies_stay_within_their_buffers(void **state)
{
	char from[] = "abcdef", to[] = "......";
	struct bz_buffer buffers[] = { { from, 6, false }, { to, 6, false } };
	int64_t parameters[] = { [OFFSET] = 3, [BYTES] = 4 };
	struct bz_job job = { { &valid_copy, sizeof(valid_copy) },
			      buffers,
			      .parameters = parameters };
	struct jump_code code = jump_code_for(NULL);
	struct braze_cmd_fault fault;
	struct bz_backend *backend;
	struct bz_engine *engine;
	struct bz_stream *stream;

	(void)state;
	expect_success(bz_cpu_backend_open(1, &backend));
	expect_success(backend->load(backend, (struct bz_span){ &code, sizeof(code) }, &engine));
	expect_success(engine->open_stream(engine, &stream));
	expect_failure(bz_process_job(stream, &job, &fault), BRAZE_ERROR_ARGUMENT,
		       "command 0: range 1: 4 bytes at 3");
	parameters[OFFSET] = 1;
	expect_success(bz_process_job(stream, &job, &fault));
	assert_string_equal(to, ".abcd.");
	stream->close(stream);
	engine->close(engine);
	backend->close(backend);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layout_is_pinned),
		cmocka_unit_test(each_bad_field_is_refused),
		cmocka_unit_test(each_bad_copy_is_refused),
		fixture_test(truncated_commands_are_refused),
		cmocka_unit_test(newer_fields_must_be_zero),
		cmocka_unit_test(code_objects_are_bounded),
		cmocka_unit_test(operands_are_looked_up),
		cmocka_unit_test(bad_parameters_reach_no_engine),
		cmocka_unit_test(a_fault_ends_the_job),
		cmocka_unit_test(kernels_get_no_memory_that_is_out_of_their_reach),
		cmocka_unit_test(copies_stay_within_their_buffers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
