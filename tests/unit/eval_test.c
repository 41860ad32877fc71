// SPDX-License-Identifier: MIT
/* The evaluator is the oracle of other tests, so here it meets results worked out by hand. */
#include "compiler/eval/eval.h"

#include "compiler/text/syntax.h"
#include "graph_fixture.h"

static const int64_t one_to_six[] = { 1, 2, 3, 4, 5, 6 };
static const struct bz_tensor matrix = { BRAZE_INT64, 2, { 2, 3 }, one_to_six };

struct attempt {
	struct bz_graph *graph;
	const struct bz_tensor *inputs;
	struct bz_tensor output;
};

static void evaluate(void *context)
{
	struct attempt *attempt = context;

	bz_graph_evaluate(attempt->graph->arena, attempt->graph, attempt->inputs, &attempt->output);
}

/* @lines make %y out of %x, which is `matrix`. */
static struct attempt on_matrix(struct bz_arena *arena, const char *lines)
{
	return (struct attempt){
		.graph = parse_lines(
			arena, bz_format(arena, "input x: int64[n, m]\n%s\noutput y = %%y", lines)),
		.inputs = &matrix,
	};
}

static const char *elements_of(struct bz_arena *arena, const struct bz_tensor *tensor)
{
	struct bz_text text = { .arena = arena };

	for (size_t i = 0; i < bz_tensor_elements(tensor); i++) {
		bz_text_printf(&text, "%s", i ? " " : "");
		bz_element_print(&text, tensor->dtype,
				 (const char *)tensor->data + i * bz_dtypes[tensor->dtype].size);
	}
	return bz_text_string(&text);
}

static void primitives(struct bz_arena *arena)
{
	static const char *const rows[][2] = {
		{ "%y: int64[n, m] = iota axis=1", "0 1 2 0 1 2" },
		{ "%y: int64[2] = sizes [n*m, min(m, 2) - 5]", "6 -3" },
		{ "%y: int64[n, 2, m] = broadcast %x axes=[0, 2]", "1 2 3 1 2 3 4 5 6 4 5 6" },
		{ "%y: int64[m, n] = reshape %x", "1 2 3 4 5 6" },
		{ "%y: int64[m, n] = transpose %x axes=[1, 0]", "1 4 2 5 3 6" },
		{ "%y: int64[n, 2] = slice %x starts=[0, m - 1] steps=[1, -2]", "3 1 6 4" },
		{ "%y: int64[n, 0] = slice %x starts=[0, 7] steps=[1, 1]", "" },
		{ "%f: int64[] = constant [9]\n"
		  "%y: int64[n, m] = pad %x, %f starts=[-1, 1]",
		  "9 4 5 9 9 9" },
		{ "%e: int64[n, 0] = iota axis=0\n"
		  "%i: int64[n, 1] = iota axis=0\n"
		  "%y: int64[n, m + 1] = concat %x, %e, %i axis=1",
		  "1 2 3 0 4 5 6 1" },
		{ "%i: int64[2, 2] = constant [2, -3, -1, 1]\n"
		  "%y: int64[2, 2] = gather %x, %i axes=[0, *]",
		  "3 1 6 5" },
		{ "%r: int64[2] = constant [1, 0]\n"
		  "%c: int64[2] = constant [0, 2]\n"
		  "%y: int64[2] = gather %x, %r, %c axes=[*, *]",
		  "4 3" },
		{ "%y: int64[n, m - 1, 2] = window %x axes=[0, 1, 1] steps=[1, 1, 1]",
		  "1 2 2 3 4 5 5 6" },
		{ "%y: int64[n, m] = scan %x axis=0 combiner=mul", "1 2 3 4 10 18" },
		{ "%d: bfloat16[1] = constant [256]\n"
		  "%u: bfloat16[2] = constant [1, 1]\n"
		  "%i: int64[2] = constant [0, 0]\n"
		  "%y: bfloat16[1] = scatter %d, %u, %i axes=[*] combiner=add",
		  "258" },
		{ "%k: int8[5] = constant [3, -1, 3, -7, -1]\n"
		  "%y: int64[5] = argsort %k axis=0",
		  "3 1 4 0 2" },
		{ "%i: int64[3] = constant [-1, 0, 2]\n"
		  "%j: int64[n, 3] = broadcast %i axes=[1]\n"
		  "%u: int64[n, 3] = iota axis=1\n"
		  "%y: int64[n, m] = scatter %x, %u, %j axes=[0, *] combiner=copy",
		  "1 2 2 1 5 2" },
		{ "%f: float32[] = constant [-2]\n"
		  "%y: uint32[] = bitcast %f",
		  "3221225472" },
		{ "%y: int64[m] = reduce %x combiner=add axes=[0]", "5 7 9" },
		{ "%y: int64[] = reduce %x combiner=mul axes=[0, 1]", "720" },
		{ "%e: float32[2, 0] = constant []\n"
		  "%y: float32[2] = reduce %e combiner=max axes=[1]",
		  "-inf -inf" },
		{ "%v: float32[3] = constant [1e8, 1, -1e8]\n"
		  "%y: float32[] = reduce %v combiner=add axes=[0]",
		  "1" },
		{ "%t: int64[m, n] = transpose %x axes=[1, 0]\n"
		  "%y: int64[n, n] = contract %x, %t",
		  "14 32 32 77" },
		{ "%c: int64[n, m, 1] = reshape %x\n"
		  "%y: int64[n, 1] = contract %x, %c",
		  "14 77" },
		{ "%a: float32[2, 0] = constant []\n"
		  "%b: float32[0, 1] = constant []\n"
		  "%y: float32[2, 1] = contract %a, %b",
		  "0 0" },
		{ "%i: int64[n, m] = iota axis=1\n"
		  "%c: bool[n, m] = cast %i\n"
		  "%y: int64[n, m] = select %c, %i, %x",
		  "1 1 2 4 1 2" },
	};

	for (size_t i = 0; i < BZ_COUNT_OF(rows); i++) {
		struct attempt attempt = on_matrix(arena, rows[i][0]);

		evaluate(&attempt);
		assert_string_equal(elements_of(arena, &attempt.output), rows[i][1]);
	}
}

static void bad_index_names_its_node(struct bz_arena *arena)
{
	struct attempt attempt =
		on_matrix(arena, "%i: int64[1] = constant [-4]\n"
				 "%y: int64[1] = gather %x, %i axes=[0, *] from lookup");

	assert_error(bz_try(evaluate, &attempt), BRAZE_ERROR_INDEX,
		     "lookup: index -4 is out of range for an axis of size 3");
}

static void failed_checks_name_their_nodes(struct bz_arena *arena)
{
	struct attempt divisor = on_matrix(arena, "%i: int64[2] = constant [-4, 0]\n"
						  "%y: int64[2] = check_divisor %i from share");
	struct attempt index = on_matrix(arena, "%i: int64[2] = constant [0, -4]\n"
						"%y: int64[2] = check_index %i from lookup");

	assert_error(bz_try(evaluate, &divisor), BRAZE_ERROR_VALUE,
		     "share: integer division by zero");
	assert_error(bz_try(evaluate, &index), BRAZE_ERROR_INDEX,
		     "lookup: index -4 must not be negative");
}

static void guards_are_checked(struct bz_arena *arena)
{
	struct attempt attempt =
		on_matrix(arena, "guard m <= n from add\n%y: int64[n, m] = neg %x");

	assert_error(bz_try(evaluate, &attempt), BRAZE_ERROR_ARGUMENT,
		     "add needs m <= n, but they are 3 and 2");
}

static void inputs_are_checked(struct bz_arena *arena)
{
	static const char *const rows[][2] = {
		{ "int32[n, m]", "x: expected int32, got int64" },
		{ "int64[n]", "x: expected 1 axes, got 2" },
		{ "int64[2, 4]", "x: expected size 4 on axis 1, got 3" },
		{ "int64[n, n]", "x: expected size 2 on axis 1, got 3" },
	};

	for (size_t i = 0; i < BZ_COUNT_OF(rows); i++) {
		struct attempt attempt = {
			.graph = parse_lines(
				arena, bz_format(arena, "input x: %s\noutput y = %%x", rows[i][0])),
			.inputs = &matrix,
		};

		assert_error(bz_try(evaluate, &attempt), BRAZE_ERROR_ARGUMENT, rows[i][1]);
	}
}

static void missing_input_takes_its_fallback(struct bz_arena *arena)
{
	struct attempt attempt = {
		.graph = parse_lines(arena, "input x: int8[2] = [7, 8]\noutput y = %x"),
		.inputs = &(struct bz_tensor){ 0 },
	};

	evaluate(&attempt);
	assert_string_equal(elements_of(arena, &attempt.output), "7 8");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		arena_test(primitives),
		arena_test(bad_index_names_its_node),
		arena_test(failed_checks_name_their_nodes),
		arena_test(guards_are_checked),
		arena_test(inputs_are_checked),
		arena_test(missing_input_takes_its_fallback),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
