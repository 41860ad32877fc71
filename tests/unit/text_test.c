// SPDX-License-Identifier: MIT
#include <string.h>

#include "compiler/ir/verify.h"
#include "compiler/text/parse.h"
#include "compiler/text/print.h"
#include "compiler/text/syntax.h"
#include "graph_fixture.h"
#include "random_data.h"

static const char everything[] =
	"source_nodes 7\n"
	"input x: float32[n, \"past + 1\"] on gpu\n"
	"input \"0\": int64[2] = [1, -9223372036854775808]\n"
	"guard n <= 512 from \"a \\\"b\\\"\xc3\xa9\\\\\"\n"
	"%0: float32[] = constant [-0] from \"zero\"\n"
	"%1: float32[min(n, 512), 1] on cpu = broadcast %0 axes=[]\n"
	"%2: int64[2] = sizes [2*n - 1, -floor_div(n, 3)] after %0, %1\n"
	"%3: int64[2] = add %\"0\", %2\n"
	"%4: float32[\"past + 1\", n] = transpose %x axes=[1, 0]\n"
	"%5: float32[n, \"past + 1\"] = slice %x starts=[n - 1, 0] steps=[-1, 1]\n"
	"%6: float32[n + 2, 3] = pad %x, %0 starts=[1, -1]\n"
	"%7: float32[2*n + 4, 3] = concat %6, %6 axis=0\n"
	"%8: int64[4, 3] = iota axis=0\n"
	"%9: float32[4, 3] = gather %7, %8 axes=[*, 1]\n"
	"%10: float32[] = reduce %9 combiner=max axes=[0, 1]\n"
	"%11: float32[n, n] = contract %x, %4\n"
	"%12: float32[5] = constant [nan, -inf, 0.1, 1.4013e-45, 0x7f800001]\n"
	"%13: bool[3] = constant [true, false, 0x2]\n"
	"output y = %11\n"
	"output \"same as x\" = %x\n";

static void everything_survives(struct bz_arena *arena)
{
	assert_string_equal(graph_text(parse_lines(arena, everything)), everything);
}

static void layout_and_labels_are_free(struct bz_arena *arena)
{
	static const char text[] = "# A comment\r\n\n braze-graph 1\r\n"
				   "input x:int8[ n ]  # another\n\n"
				   "%wide : int8[(n + 1)*2 - 2] = concat %x,%x axis = 0\n"
				   "output y=%wide";

	assert_true(bz_graph_text_recognise(text, strlen(text)));
	assert_string_equal(
		graph_text(bz_graph_parse(arena, text, strlen(text), NULL, 0)),
		"input x: int8[n]\n%0: int8[2*n] = concat %x, %x axis=0\noutput y = %0\n");
	assert_false(bz_graph_text_recognise(NULL, 0));
	assert_false(bz_graph_text_recognise("braze-graphs", 12));
	assert_false(bz_graph_text_recognise("braze-graph", 5));
}

static void a_call_expands_and_guards_its_sizes(struct bz_arena *arena)
{
	static const char text[] =
		"input x: int8[n]\n"
		"input like: int8[m]\n"
		"%y: int8[m] = call max_pool %x taps=[2] strides=[1] dilations=[1] padding=[0, 0]\n"
		"output y = %y\n";
	const char *expanded = graph_text(parse_lines(arena, text));

	assert_non_null(strstr(expanded, "int8[2, n - 1] = window %x axes=[0, 0] steps=[1, 1]"));
	assert_non_null(strstr(expanded, "guard m == n - 1"));
	assert_null(strstr(expanded, "call"));
}

static void elements_keep_every_bit(struct bz_arena *arena)
{
	struct random random = { 1 };

	for (int dtype = 0; dtype < BZ_DTYPE_COUNT; dtype++) {
		for (int i = 0; i < 2000; i++) {
			struct bz_text word = { .arena = arena };
			uint64_t bits = random_bits(&random), read_back = 0;

			bz_element_print(&word, dtype, &bits);
			assert_true(bz_element_parse(bz_text_string(&word), dtype, &read_back));
			assert_memory_equal(&read_back, &bits, bz_dtypes[dtype].size);
		}
	}
}

static bool locate_in_second(void *context, const void *data, size_t size, size_t *segment,
			     size_t *offset)
{
	*segment = 1;
	*offset = (const char *)data - (const char *)context;
	return size > 1;
}

static void constants_point_into_segments(struct bz_arena *arena)
{
	static const char text[] = "braze-graph 1\n"
				   "input x: int8[2] = segment(1, 0)\n"
				   "%0: int16[2] = constant segment(1, 1)\n"
				   "%1: int8[] = constant [3]\n"
				   "output y = %0\n";
	char bytes[5] = { 0 };
	const struct bz_span segments[] = { { NULL, 0 }, { bytes, sizeof(bytes) } };
	struct bz_graph *graph = bz_graph_parse(arena, text, strlen(text), segments, 2);
	struct bz_text printed = { .arena = arena };

	assert_ptr_equal(graph->body.first->attributes.data, bytes + 1);
	assert_int_equal(graph->mappings.count, 2);
	bz_graph_print(&printed, graph, &(struct bz_constant_locator){ locate_in_second, bytes });
	assert_string_equal(bz_text_string(&printed), text);
}

static void parse_and_verify(void *context)
{
	const struct bz_text *text = context;
	const struct bz_span segment = { "abcd", 4 };

	bz_graph_verify(bz_graph_parse(text->arena, text->data, text->length, &segment, 1));
}

/* From a copy of the exact size, so that reading past it is caught. */
static struct braze_error *try_parse(struct bz_arena *arena, const char *text, size_t size)
{
	return bz_try(parse_and_verify,
		      &(struct bz_text){ arena, bz_memdup(arena, text, size), size, size });
}

static void errors_name_the_line_and_cause(struct bz_arena *arena)
{
	static const char *const rows[][2] = {
		{ "", "the graph ends without an output" },
		{ "y = neg %x",
		  "line 3: expected input, guard, output, state or a %value at 'y = neg %x'" },
		{ "%y: float[n] = neg %x", "line 3: expected an element type at 'float[n]" },
		{ "%y: int8[n] = negate %x", "line 3: expected an operation" },
		{ "%y: int8[n] = neg %y", "line 3: %y is not defined above" },
		{ "%x: int8[n] = neg %x", "line 3: %x is defined twice" },
		{ "%y: int8[k] = neg %x", "line 3: nothing above gives a size of [k]" },
		{ "%y: int8[n] = neg %x 5", "line 3: expected the end of the line at '5'" },
		{ "%y: int8[n] = neg %x after %x", "line 3: a node can only be after other nodes" },
		{ "\n%y: int8[n] = exp %x\noutput y = %y", "line 4: exp of int8[n]" },
		{ "%y: int8[n] = call neg %x", "line 3: expected a composite" },
		{ "%y: int8[k] = call relu %x", "line 3: nothing above gives a size of [k]" },
		{ "%y: int8[n] = call relu", "line 3: relu cannot take 0 operands" },
		{ "%y: int8[n], %z: int8[] = call relu %x", "line 3: relu cannot give 2 results" },
		{ "%y: int16[n] = call relu %x", "line 3: relu gives int8[n]" },
		{ "%y: int8[] = call mean %x axes=[n]", "line 3: axes cannot hold n" },
		{ "%y: int8[n] = call update %x, %x starts=[] steps=[1]",
		  "line 3: expected 1 entries in starts, but found 0" },
		{ "%y: int8[n] = call max_pool %x taps=[1] strides=[0] dilations=[1] padding=[0, 0]",
		  "line 3: strides cannot hold 0" },
		{ "%y: int8[2] = constant [1]", "line 3: expected 2 elements, but found 1" },
		{ "%y: int8[1] = constant [128]",
		  "line 3: expected a value of type int8 at '128]'" },
		{ "%y: uint8[1] = constant [-1]", "line 3: expected a value of type uint8" },
		{ "%y: int8[n] = constant []",
		  "line 3: the elements of shape [n] cannot be listed" },
		{ "%y: int8[2] = constant segment(1, 0)", "line 3: there is no segment 1" },
		{ "%y: int8[2] = constant segment(0, 3)", "line 3: 2 bytes at 3 do not fit" },
		{ "%y: int8[n] = transpose %x axes=[]", "line 3: expected 1 axes, but found 0" },
		{ "guard n <= 99999999999999999999", "line 3: a number has more than 64 bits" },
		{ "output \"y = %x", "line 3: expected '\"' before the end of the line" },
	};

	for (size_t i = 0; i < BZ_COUNT_OF(rows); i++) {
		const char *text =
			bz_format(arena, "braze-graph 1\ninput x: int8[n]\n%s", rows[i][0]);

		assert_error(try_parse(arena, text, strlen(text)), BRAZE_ERROR_MODEL, rows[i][1]);
	}
	assert_error(try_parse(arena, "braze-graph 2", 13), BRAZE_ERROR_UNSUPPORTED, "version 2");
}

static void nesting_is_bounded(struct bz_arena *arena)
{
	struct bz_text text = { .arena = arena };

	bz_text_printf(&text, "braze-graph 1\nguard ");
	for (int i = 0; i < 100000; i++)
		bz_text_append(&text, "(", 1);
	assert_error(try_parse(arena, text.data, text.length), BRAZE_ERROR_MODEL,
		     "nested too deeply");
}

static void damage_is_never_an_internal_error(struct bz_arena *arena)
{
	const char *whole = bz_format(arena, "braze-graph 1\n%s", everything);
	size_t size = strlen(whole);
	struct random random = { 1 };

	for (size_t i = 0; i < 4 * size; i++) {
		struct bz_arena scratch = { 0 };
		char *text = bz_strdup(&scratch, whole);
		struct braze_error *error;

		if (i >= size)
			text[i % size] = whole[random_bits(&random) % size];
		error = try_parse(&scratch, text, BZ_MIN(i, size));
		if (error && braze_error_code(error) == BRAZE_ERROR_INTERNAL)
			fail_msg("%s\n%s", braze_error_message(error), text);
		braze_error_free(error);
		bz_arena_release(&scratch);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		arena_test(everything_survives),
		arena_test(layout_and_labels_are_free),
		arena_test(a_call_expands_and_guards_its_sizes),
		arena_test(elements_keep_every_bit),
		arena_test(constants_point_into_segments),
		arena_test(errors_name_the_line_and_cause),
		arena_test(nesting_is_bounded),
		arena_test(damage_is_never_an_internal_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
