// SPDX-License-Identifier: MIT
/* The CLI's .npy reader on bad files. tests/python compares good ones with NumPy's. */
#include <fcntl.h>
#include <string.h>

#include "cli/npy.h"
#include "tests/unit/fixture.h"

struct attempt {
	struct bz_arena *arena;
	struct bz_span file;
	struct braze_tensor tensor;
};

static void parse(void *context)
{
	struct attempt *attempt = context;

	attempt->tensor = npy_parse(attempt->arena, attempt->file);
}

static void only_the_whole_file_is_read(void **state)
{
	struct fixture *f = *state;
	int16_t values[] = { 1, 2, 3, 4, 5, 6 };
	struct braze_tensor tensor = { NULL, values, BRAZE_INT16, 2, .shape = { 2, 3 } };
	struct bz_draft *draft = bz_draft_new(&f->arena, AT_FDCWD, fixture_path(f, "a.npy"), 0600);
	struct attempt attempt = { .arena = &f->arena };
	const char *bytes;
	size_t size;

	npy_write(&f->arena, draft, &tensor);
	bz_draft_close(draft, false);
	bz_draft_publish(draft);
	bytes = fixture_read(f, "a.npy", &size);

	for (size_t cut = 0; cut < size; cut++) {
		attempt.file = (struct bz_span){ bz_memdup(&f->arena, bytes, cut), cut };
		expect_failure(bz_try(parse, &attempt), BRAZE_ERROR_ARGUMENT,
			       cut < 8 ? "not a .npy file" : "truncated");
	}
	attempt.file = (struct bz_span){ bytes, size };
	expect_success(bz_try(parse, &attempt));
	assert_memory_equal(attempt.tensor.shape, tensor.shape, sizeof(tensor.shape));
	assert_memory_equal(attempt.tensor.data, values, sizeof(values));
	assert_int_equal((uintptr_t)attempt.tensor.data % 64, 0);
}

static void bad_headers_are_explained(void **state)
{
	static const char *const cases[][2] = {
		{ "", "expected {" },
		{ "{}", "lacks descr" },
		{ "{'descr", "expected '" },
		{ "{'colour': 1}", "unknown key, colour" },
		{ "{'descr': '<c8'}", "<c8 is not supported" },
		{ "{'descr': [('a', '<f4')]}", "records" },
		{ "{'fortran_order': 1}", "expected False" },
		{ "{'shape': (-1,)}", "expected a size" },
		{ "{'shape': (1 2)}", "expected )" },
		{ "{'shape': (99999999999999999999,)}", "an axis is longer" },
		{ "{'shape': (1,1,1,1,1,1,1,1,1,1,1,1,1)}", "more than 12 axes" },
		{ "{'descr':'<f4','fortran_order':True,'shape':(4294967296,4294967296)}",
		  "too large" },
	};
	struct fixture *f = *state;

	for (size_t i = 0; i < BZ_COUNT_OF(cases); i++) {
		struct bz_text file = { .arena = &f->arena };
		uint16_t length = strlen(cases[i][0]);
		struct attempt attempt = { .arena = &f->arena };

		bz_text_append(&file, "\223NUMPY\1", 8);
		bz_text_append(&file, &length, sizeof(length));
		bz_text_append(&file, cases[i][0], length);
		attempt.file = (struct bz_span){ file.data, file.length };
		expect_failure(bz_try(parse, &attempt), BRAZE_ERROR_ARGUMENT, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(only_the_whole_file_is_read),
		fixture_test(bad_headers_are_explained),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
