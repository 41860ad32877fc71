// SPDX-License-Identifier: MIT
/* .bzp files: whole, damaged, and from other releases. */
#include <braze/braze.h>
#include <string.h>

#include "base/hash.h"
#include "runtime/program/format.h"
#include "runtime/program/report.h"
#include "tests/unit/fixture.h"

static const char graph[] =
	"braze-graph 1\n"
	"input at: int64[n]\n"
	"input bias: float32[] = [0.5]\n"
	"guard n <= 8\n"
	"%0: float32[20] = constant [0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19]\n"
	"%1: float32[n] = gather %0, %at axes=[*] from \"lookup\"\n"
	"%2: float32[n] = broadcast %bias axes=[]\n"
	"%3: float32[n] = add %1, %2\n"
	"output y = %3\n";

struct saved {
	char *bytes;
	size_t size;
	struct bz_program program; /* points into the bytes */
};

static struct saved save(struct fixture *f)
{
	struct braze_model *model;
	struct saved saved;

	expect_success(braze_model_load_memory(graph, strlen(graph), NULL, &model));
	expect_success(braze_model_save(model, fixture_path(f, "a.bzp"), NULL, 0));
	braze_model_free(model);
	saved.bytes = fixture_read(f, "a.bzp", &saved.size);
	saved.program = bz_program_read(&f->arena, (struct bz_span){ saved.bytes, saved.size });
	return saved;
}

static void *table_of(const struct saved *saved, enum bz_table table)
{
	return (void *)saved->program.executables.items[0].tables[table].data;
}

static struct braze_error *load_and_check(const void *bytes, size_t size)
{
	struct braze_tensor y, at = {
		.data = (int64_t[]){ 17, -1 }, .dtype = BRAZE_INT64, .rank = 1, .shape = { 2 }
	};
	struct braze_model *model;
	struct braze_error *error = braze_model_load_memory(bytes, size, NULL, &model);

	if (error)
		return error;
	expect_success(braze_model_run(model, &at, 1, &y, 1));
	assert_memory_equal(y.data, ((float[]){ 17.5F, 19.5F }), 2 * sizeof(float));
	braze_output_free(y.data);
	braze_model_free(model);
	return NULL;
}

/* With fresh checksums, so that only the contents are at fault. */
static struct braze_error *load_rewritten(struct fixture *f, const struct saved *saved)
{
	const char *bytes;
	size_t size;

	bz_program_write(&f->arena, &saved->program, fixture_path(f, "b.bzp"));
	bytes = fixture_read(f, "b.bzp", &size);
	return load_and_check(bytes, size);
}

static void layout_is_pinned(void **state)
{
	struct saved saved = save(*state);

	assert_memory_equal(saved.bytes,
			    "\x89"
			    "BZP\r\n\x1a\n\1\0\0\0",
			    12);
	assert_int_equal(sizeof(struct bz_file_header), 40);
	assert_int_equal(sizeof(struct bz_section), 32);

	/* A change to any of these needs a new revision. */
	assert_int_equal(BZ_EXECUTABLE_REVISION, 4);
	assert_int_equal(sizeof(struct bz_summary), 40);
	assert_int_equal(sizeof(struct bz_port), 136);
	assert_int_equal(sizeof(struct bz_step), 24);
	assert_int_equal(sizeof(struct bz_size_guard), 24);
	assert_int_equal(sizeof(struct bz_blame), 12);
	assert_int_equal(sizeof(struct bz_state_port), 52);
	assert_int_equal(sizeof(struct bz_instruction), 28);
	assert_int_equal(sizeof(struct bz_kernel_record), 112);
	assert_int_equal(sizeof(struct bz_decision_record), 16);
}

static void saving_is_repeatable(void **state)
{
	struct saved first = save(*state), second = save(*state);

	expect_success(load_and_check(first.bytes, first.size));
	assert_int_equal(first.size, second.size);
	assert_memory_equal(first.bytes, second.bytes, first.size);
}

static void every_truncation_is_refused(void **state)
{
	struct saved saved = save(*state);

	for (size_t size = 1; size < saved.size; size++)
		expect_failure(load_and_check(saved.bytes, size), BRAZE_ERROR_MODEL, "truncated");
	expect_failure(load_and_check(saved.bytes, saved.size + 1), BRAZE_ERROR_MODEL,
		       "past its end");
}

static bool is_padding(const struct saved *saved, size_t position)
{
	const struct bz_file_header *header = (void *)saved->bytes;
	const struct bz_section *sections = (void *)(saved->bytes + header->directory_offset);

	for (size_t i = 0; i < header->section_count; i++)
		if (position - sections[i].offset < sections[i].size)
			return false;
	return position >= header->directory_offset + header->section_count * sizeof(*sections);
}

static void every_changed_byte_is_noticed(void **state)
{
	struct saved saved = save(*state);

	for (size_t i = 0; i < saved.size; i++) {
		struct braze_error *error;

		if (is_padding(&saved, i))
			continue;
		saved.bytes[i] ^= 0x10;
		error = load_and_check(saved.bytes, saved.size);
		assert_non_null(error);
		braze_error_free(error);
		saved.bytes[i] ^= 0x10;
	}
}

static void references_are_checked(void **state)
{
#define FIELD(table, type, name) BZ_TABLE_##table, offsetof(struct type, name)
	static const struct {
		enum bz_table table;
		size_t offset;
		const char *words;
	} cases[] = {
		{ FIELD(SUMMARY, bz_summary, target), "bad summary" },
		{ FIELD(SUMMARY, bz_summary, input_count), "bad summary" },
		{ FIELD(SUMMARY, bz_summary, workspace_bytes), "bad summary" },
		{ FIELD(SUMMARY, bz_summary, symbol_count), "bad size arithmetic" },
		{ FIELD(SUMMARY, bz_summary, slot_count), "bad host program" },
		{ FIELD(STEPS, bz_step, left), "bad size arithmetic" },
		{ FIELD(PORTS, bz_port, dtype), "bad input or output" },
		{ FIELD(PORTS, bz_port, rank), "bad input or output" },
		{ FIELD(PORTS, bz_port, dims), "bad axis" },
		{ FIELD(PORTS, bz_port, has_default), "bad default" },
		{ FIELD(GUARDS, bz_size_guard, right), "bad guard" },
		{ FIELD(BLAME, bz_blame, origin), "bad index check" },
		{ BZ_TABLE_RUN, 0, "unknown opcode" },
		{ BZ_TABLE_CODE, 0, "no valid header" },
	};

	for (size_t i = 0; i < BZ_COUNT_OF(cases); i++) {
		struct saved saved = save(*state);

		memset((char *)table_of(&saved, cases[i].table) + cases[i].offset, 0x7f, 4);
		expect_failure(load_rewritten(*state, &saved), BRAZE_ERROR_MODEL, cases[i].words);
	}
}

/* What loading cannot tell shows when the model is run, or compiled again for its sizes. */
static struct braze_error *use_rewritten(struct fixture *f, const struct saved *saved)
{
	struct braze_tensor y, at = { .data = &(int64_t){ 0 }, BRAZE_INT64, 1, .shape = { 1 } };
	struct braze_model *model;
	struct braze_error *error;

	bz_program_write(&f->arena, &saved->program, fixture_path(f, "b.bzp"));
	error = braze_model_load(fixture_path(f, "b.bzp"), NULL, &model);
	if (!error)
		error = braze_model_run(model, &at, 1, &y, 1);
	if (!error) {
		braze_output_free(y.data);
		error = braze_model_specialize(model);
	}
	braze_model_free(model);
	return error;
}

static void tables_must_agree_with_each_other(void **state)
{
	struct fixture *f = *state;
	struct saved saved = save(f);
	struct bz_port *ports = table_of(&saved, BZ_TABLE_PORTS);
	struct bz_span *text = &saved.program.graph;

	expect_success(use_rewritten(f, &saved));
	text->data = bz_format(&f->arena, "%.*soutput z = %%at\n", (int)text->size,
			       (const char *)text->data);
	text->size = strlen(text->data);
	expect_failure(use_rewritten(f, &saved), BRAZE_ERROR_MODEL, "other outputs or caches");
	ports[2].dtype = BRAZE_FLOAT64;
	expect_failure(use_rewritten(f, &saved), BRAZE_ERROR_MODEL, "bytes of y do not fit");
	ports[0].dims[0].parameter = ports[1].bytes;
	expect_failure(use_rewritten(f, &saved), BRAZE_ERROR_MODEL, "bad axis");
}

static void code_of_another_release_is_compiled_again(void **state)
{
	struct saved saved = save(*state);

	((struct bz_summary *)table_of(&saved, BZ_TABLE_SUMMARY))->revision++;
	memset(table_of(&saved, BZ_TABLE_PORTS), 0xff, sizeof(struct bz_port));
	expect_success(load_rewritten(*state, &saved));
}

static void code_for_another_machine_is_compiled_again(void **state)
{
	struct saved saved = save(*state);

	*(char *)bz_executable_target(saved.program.executables.items) = 'x';
	memset(table_of(&saved, BZ_TABLE_CODE), 0xff, 4);
	expect_success(load_rewritten(*state, &saved));
}

static void a_newer_format_is_named(void **state)
{
	struct saved saved = save(*state);

	((struct bz_file_header *)saved.bytes)->version = 9;
	expect_failure(load_and_check(saved.bytes, saved.size), BRAZE_ERROR_UNSUPPORTED,
		       "format version 9");
}

static void a_missing_table_is_empty(void **state)
{
	struct fixture *f = *state;
	struct saved saved = save(f);
	struct bz_file_header *header = (void *)saved.bytes;
	struct bz_section *section = (void *)(header + 1), *end = section + header->section_count;

	for (; section < end; section++)
		if (section->kind == BZ_SECTION_TABLE + BZ_TABLE_GUARDS)
			section->kind = UINT32_MAX;
	header->checksum = bz_hash(&header->file_size, (char *)end - (char *)&header->file_size);
	saved.program = bz_program_read(&f->arena, (struct bz_span){ saved.bytes, saved.size });
	assert_non_null(table_of(&saved, BZ_TABLE_GUARDS));
	assert_int_equal(saved.program.executables.items[0].tables[BZ_TABLE_GUARDS].size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(layout_is_pinned),
		fixture_test(saving_is_repeatable),
		fixture_test(every_truncation_is_refused),
		fixture_test(every_changed_byte_is_noticed),
		fixture_test(references_are_checked),
		fixture_test(tables_must_agree_with_each_other),
		fixture_test(code_of_another_release_is_compiled_again),
		fixture_test(code_for_another_machine_is_compiled_again),
		fixture_test(a_newer_format_is_named),
		fixture_test(a_missing_table_is_empty),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
