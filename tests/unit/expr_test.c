// SPDX-License-Identifier: MIT
#include <string.h>

#include "compiler/eval/eval.h"
#include "compiler/text/scan.h"
#include "graph_fixture.h"
#include "random_data.h"

static const struct bz_expr *expr(struct bz_graph *graph, const char *text)
{
	struct bz_scanner scanner = { graph, text, text + strlen(text), 1 };

	return bz_scan_expr(&scanner, true);
}

static void equal_values_are_one_expression(struct bz_arena *arena)
{
	static const char *const pairs[][2] = {
		{ "n + m", "m + n" },
		{ "(n + 1) * (n - 1)", "n*n - 1" },
		{ "n - n", "0" },
		{ "floor_div(6*n*m, 2*n)", "3*m" },
		{ "floor_div(4*n + 3, 4)", "n" },
		{ "floor_div(-7, 2)", "-4" },
		{ "floor_div(n, 0)", "0" },
		{ "min(n, 9223372036854775807)", "n" },
		{ "max(n, 0)", "n" },
		{ "min(n, m)", "min(m, n)" },
		{ "min(min(n, 5), n)", "min(n, 5)" },
	};
	struct bz_graph *graph = bz_graph_new(arena);

	for (size_t i = 0; i < BZ_COUNT_OF(pairs); i++)
		if (expr(graph, pairs[i][0]) != expr(graph, pairs[i][1]))
			fail_msg("%s is not %s", pairs[i][0], pairs[i][1]);
}

static void proofs_use_bounds_and_cases(struct bz_arena *arena)
{
	static const struct {
		const char *low, *high;
		bool proven;
	} claims[] = {
		{ "0", "n*m", true },
		{ "min(n, 512)", "n", true },
		{ "max(n - 1, 0)", "n", true },
		{ "2*floor_div(n, 2)", "n", true },
		{ "n", "2*floor_div(n + 1, 2)", true },
		{ "1", "n", false },
		{ "n", "n*m", false },
		{ "n", "min(n, 512)", false },
	};
	struct bz_graph *graph = bz_graph_new(arena);

	for (size_t i = 0; i < BZ_COUNT_OF(claims); i++)
		if (bz_expr_proves_le(expr(graph, claims[i].low), expr(graph, claims[i].high)) !=
		    claims[i].proven)
			fail_msg("%s <= %s is misjudged", claims[i].low, claims[i].high);
}

static void odd_names_are_quoted(struct bz_arena *arena)
{
	struct bz_graph *graph = bz_graph_new(arena);
	const struct bz_expr *e = bz_expr_offset(bz_graph_symbol(graph, "past + \"seq\""), -1);

	assert_string_equal(bz_expr_string(e), "\"past + \\\"seq\\\"\" - 1");
	assert_ptr_equal(expr(graph, bz_expr_string(e)), e);
}

static void overflow(void *graph)
{
	expr(graph, "4611686018427387904 * n * 2");
}

static void overflow_raises(struct bz_arena *arena)
{
	struct braze_error *error = bz_try(overflow, bz_graph_new(arena));

	assert_non_null(error);
	braze_error_free(error);
}

/* Each step mentions the last twice. */
static void double_in_size(void *graph)
{
	const struct bz_expr *e = expr(graph, "n"), *m = expr(graph, "m");

	for (int i = 0; i < 16; i++)
		e = bz_expr_floor_div(bz_expr_offset(e, 1), bz_expr_add(e, m));
}

static void written_size_is_bounded(struct bz_arena *arena)
{
	struct braze_error *error = bz_try(double_in_size, bz_graph_new(arena));

	assert_non_null(error);
	assert_non_null(strstr(braze_error_message(error), "too complex"));
	braze_error_free(error);
}

#define SAMPLES 24

/* An expression beside its values, worked out in plain integers. */
struct sampled {
	const struct bz_expr *e;
	int64_t values[SAMPLES];
};

static struct sampled combine(struct random *random, const struct sampled *a,
			      const struct sampled *b)
{
	enum {
		ADD,
		SUBTRACT,
		SCALE,
		DIVIDE,
		MINIMUM,
		MAXIMUM
	} op = random_between(random, 0, 5);
	int64_t number = random_between(random, 1, 4) * (random_chance(random, 80) ? 1 : -1);
	const struct bz_expr *results[] = {
		bz_expr_add(a->e, b->e),
		bz_expr_sub(a->e, b->e),
		bz_expr_scale(a->e, number),
		bz_expr_floor_div(a->e, bz_expr_int(a->e->pool, number)),
		bz_expr_min(a->e, b->e),
		bz_expr_max(a->e, b->e),
	};
	struct sampled result = { .e = results[op] };

	for (int i = 0; i < SAMPLES; i++) {
		int64_t x = a->values[i], y = b->values[i];
		const int64_t values[] = { x + y,	 x - y,
					   x * number,	 bz_floor_div(x, number),
					   BZ_MIN(x, y), BZ_MAX(x, y) };

		result.values[i] = values[op];
	}
	return result;
}

static void check_samples(struct bz_arena *arena, struct bz_bindings *bindings,
			  const struct sampled *s, const struct sampled *other)
{
	struct bz_range range = bz_expr_range(s->e);
	bool at_most = bz_expr_proves_le(s->e, other->e);

	for (int i = 0; i < SAMPLES; i++)
		if (bz_expr_evaluate(arena, &bindings[i], s->e) != s->values[i] ||
		    s->values[i] < range.low || s->values[i] > range.high ||
		    (at_most && s->values[i] > other->values[i]))
			fail_msg("wrong value, range or proof for %s against %s",
				 bz_expr_string(s->e), bz_expr_string(other->e));
}

static void simplifications_ranges_and_proofs_are_sound(struct bz_arena *arena)
{
	for (uint64_t seed = 0; seed < 300; seed++) {
		struct bz_graph *graph = bz_graph_new(arena);
		struct bz_bindings bindings[SAMPLES] = { 0 };
		struct random random = { seed };
		struct sampled pool[14] = { { .e = expr(graph, "n") },
					    { .e = expr(graph, "m") },
					    { .e = expr(graph, "n*m") },
					    { .e = expr(graph, "3") } };

		for (int i = 0; i < SAMPLES; i++) {
			for (int j = 0; j < 2; j++) {
				pool[j].values[i] = random_between(&random, 0, i);
				bz_bind(arena, &bindings[i], bz_expr_atom(pool[j].e),
					pool[j].values[i]);
			}
			pool[2].values[i] = pool[0].values[i] * pool[1].values[i];
			pool[3].values[i] = 3;
		}
		for (int made = 4; made < (int)BZ_COUNT_OF(pool); made++) {
			const struct sampled *a = &pool[random_between(&random, 0, made - 1)];
			const struct sampled *b = &pool[random_between(&random, 0, made - 1)];

			pool[made] = combine(&random, a, b);
			for (int other = 0; other < made; other++) {
				check_samples(arena, bindings, &pool[made], &pool[other]);
				check_samples(arena, bindings, &pool[other], &pool[made]);
			}
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		arena_test(equal_values_are_one_expression),
		arena_test(proofs_use_bounds_and_cases),
		arena_test(odd_names_are_quoted),
		arena_test(overflow_raises),
		arena_test(written_size_is_bounded),
		arena_test(simplifications_ranges_and_proofs_are_sound),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
