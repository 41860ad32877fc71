// SPDX-License-Identifier: MIT
/* The memory plan, size arithmetic, and where constants go. */
#include <stdlib.h>
#include <string.h>

#include "compiler/assemble/constants.h"
#include "compiler/assemble/flatten.h"
#include "compiler/assemble/plan.h"
#include "tests/unit/fixture.h"

#define MAX_STEPS 4096

struct world {
	struct bz_arena *arena;
	struct bz_module module;
	const struct bz_expr *n, *m;
};

static struct world new_world(struct fixture *f)
{
	struct bz_graph *graph = bz_graph_new(&f->arena);

	return (struct world){ &f->arena,
			       { .graph = graph },
			       bz_graph_symbol(graph, "n"),
			       bz_graph_symbol(graph, "m") };
}

static const struct bz_expr *number(struct world *w, int64_t value)
{
	return bz_expr_int(&w->module.graph->exprs, value);
}

/* As a program would compute it. False on overflow. */
static bool try_evaluate(struct world *w, const struct bz_expr *e, int64_t n, int64_t m,
			 int64_t *value)
{
	static int64_t parameters[MAX_STEPS];
	struct bz_flattener sizes = { .arena = w->arena };
	uint32_t parameter;
	bool fits;

	bz_flatten_symbol(&sizes, w->n);
	bz_flatten_symbol(&sizes, w->m);
	parameter = bz_flatten(&sizes, e);
	assert_true(sizes.steps.count <= MAX_STEPS);
	assert_true(bz_steps_valid(sizes.steps.items, sizes.steps.count, 2));
	parameters[0] = n;
	parameters[1] = m;
	fits = bz_steps_evaluate(sizes.steps.items, sizes.steps.count, parameters);
	*value = parameters[parameter];
	return fits;
}

static int64_t evaluate(struct world *w, const struct bz_expr *e, int64_t n, int64_t m)
{
	int64_t value;

	assert_true(try_evaluate(w, e, n, m, &value));
	return value;
}

/* Launch i writes storage i, and reads storage @source unless that is negative. */
static void add_launch(struct world *w, const struct bz_expr *bytes, long source)
{
	struct bz_storage *storage = bz_new(w->arena, struct bz_storage);
	struct bz_launch launch = { 0 };

	*storage = (struct bz_storage){ w->module.storages.count, BZ_STORAGE_TEMPORARY, bytes, 0,
					NULL };
	bz_vec_push(w->arena, &w->module.storages, storage);
	bz_vec_push(w->arena, &launch.bindings, (struct bz_binding){ storage, true });
	for (int twice = 0; twice < 2 && source >= 0; twice++)
		bz_vec_push(w->arena, &launch.bindings,
			    (struct bz_binding){ w->module.storages.items[source], false });
	bz_vec_push(w->arena, &w->module.launches, launch);
}

static struct bz_plan plan_of(const struct world *w)
{
	return bz_plan_memory(&w->module, w->module.launches.items, w->module.launches.count);
}

static void sizes_evaluate_as_written(void **state)
{
	struct world w = new_world(*state);
	const struct bz_expr *difference = bz_expr_sub(w.n, bz_expr_scale(w.m, 3));
	const struct bz_expr *e =
		bz_expr_add(bz_expr_mul(bz_expr_min(w.n, number(&w, 5)), bz_expr_max(w.n, w.m)),
			    bz_expr_floor_div(difference, bz_expr_offset(w.m, 2)));
	int64_t value;

	for (int64_t n = 0; n < 12; n++)
		for (int64_t m = 0; m < 12; m++)
			assert_int_equal(evaluate(&w, e, n, m),
					 BZ_MIN(n, 5) * BZ_MAX(n, m) +
						 bz_floor_div(n - 3 * m, m + 2));
	assert_false(try_evaluate(&w, bz_expr_mul(w.n, w.m), BZ_MAX_SIZE, BZ_MAX_SIZE, &value));
}

static void steps_may_only_look_back(void **state)
{
	struct bz_step steps[] = { { .op = BZ_STEP_SYMBOL }, { .op = BZ_STEP_ADD } };

	(void)state;
	assert_true(bz_steps_valid(steps, 2, 1));
	assert_false(bz_steps_valid(steps, 2, 0));
	assert_false(bz_steps_valid(steps, 1, 2));
	steps[1].right = 1;
	assert_false(bz_steps_valid(steps, 2, 1));
	steps[1] = (struct bz_step){ .op = BZ_STEP_COUNT };
	assert_false(bz_steps_valid(steps, 2, 1));
}

static void a_chain_needs_two_slots(void **state)
{
	struct world w = new_world(*state);

	for (long i = 0; i < 20; i++)
		add_launch(&w, bz_expr_scale(w.n, i % 4 ? 64 : 128), i - 1);
	assert_int_equal(evaluate(&w, plan_of(&w).bytes, 10, 0), 10 * (128 + 64));
}

static void the_last_freed_is_reused_first(void **state)
{
	struct world w = new_world(*state);
	struct bz_plan plan;

	add_launch(&w, w.n, -1);
	add_launch(&w, w.n, -1);
	add_launch(&w, w.m, 1);
	add_launch(&w, w.m, 0);
	add_launch(&w, w.n, -1);
	plan = plan_of(&w);
	assert_ptr_not_equal(plan.offsets[0], plan.offsets[1]);
	assert_ptr_equal(plan.offsets[4], plan.offsets[0]);
}

static void check_apart(struct world *w, const size_t *last_use, int64_t n, int64_t m)
{
	size_t count = w->module.storages.count;
	int64_t *begin = bz_new_array(w->arena, int64_t, count);
	int64_t *end = bz_new_array(w->arena, int64_t, count);
	struct bz_plan plan = plan_of(w);
	int64_t total = evaluate(w, plan.bytes, n, m);

	for (size_t i = 0; i < count; i++) {
		begin[i] = evaluate(w, plan.offsets[i], n, m);
		end[i] = begin[i] + evaluate(w, w->module.storages.items[i]->bytes, n, m);
		assert_int_equal(begin[i] % BZ_CACHE_LINE, 0);
		assert_true(begin[i] >= 0 && end[i] <= total);
		for (size_t earlier = 0; earlier < i; earlier++)
			if (last_use[earlier] >= i)
				assert_true(end[earlier] <= begin[i] || end[i] <= begin[earlier]);
	}
}

static void live_temporaries_never_overlap(void **state)
{
	unsigned short seed[3] = { 1, 2, 3 };

	for (int round = 0; round < 20; round++) {
		struct world w = new_world(*state);
		const struct bz_expr *bases[] = { number(&w, 33),
						  w.n,
						  w.m,
						  bz_expr_mul(w.n, w.m),
						  bz_expr_mul(w.n, w.n),
						  bz_expr_min(w.n, w.m) };
		size_t last_use[40];

		for (long i = 0; i < (long)BZ_COUNT_OF(last_use); i++) {
			long source = i ? nrand48(seed) % i : -1;
			const struct bz_expr *base = bases[nrand48(seed) % BZ_COUNT_OF(bases)];

			add_launch(&w, bz_expr_scale(base, 1 + nrand48(seed) % 9), source);
			last_use[i] = i;
			if (source >= 0)
				last_use[source] = i;
		}
		check_apart(&w, last_use, 0, 5);
		check_apart(&w, last_use, 1, 1000);
		check_apart(&w, last_use, 777, 3);
	}
}

static void only_large_mapped_constants_stay_in_place(void **state)
{
	static char file[200000], unused[16], loose[100000];
	struct world w = new_world(*state);
	struct bz_constants constants = { .graph = w.module.graph };
	struct bz_location large, small, outside;
	struct bz_program program = { 0 };
	const char *pool;

	bz_vec_push(w.arena, &constants.graph->mappings,
		    (struct bz_span){ unused, sizeof(unused) });
	bz_vec_push(w.arena, &constants.graph->mappings, (struct bz_span){ file, sizeof(file) });
	memset(file, 'f', sizeof(file));
	memset(loose, 'l', sizeof(loose));
	small = bz_constants_place(&constants, file + 1, 3);
	large = bz_constants_place(&constants, file + 7, 65536);
	outside = bz_constants_place(&constants, loose, sizeof(loose));
	assert_int_equal(bz_constants_place(&constants, file + 1, 3).offset, small.offset);
	bz_constants_seal(&constants, w.arena, &program);

	assert_int_equal(program.segments.count, BZ_POOL_COUNT + 1);
	assert_ptr_equal((const char *)program.segments.items[large.segment].data + large.offset,
			 file + 7);
	assert_int_equal(small.segment, 0);
	assert_int_equal(outside.segment, 1);
	assert_memory_equal((const char *)program.segments.items[0].data + small.offset, "fff", 3);
	pool = program.segments.items[1].data;
	assert_int_equal((uintptr_t)(pool + outside.offset) % BZ_CACHE_LINE, 0);
	assert_memory_equal(pool + outside.offset, loose, sizeof(loose));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		fixture_test(sizes_evaluate_as_written),
		cmocka_unit_test(steps_may_only_look_back),
		fixture_test(a_chain_needs_two_slots),
		fixture_test(the_last_freed_is_reused_first),
		fixture_test(live_temporaries_never_overlap),
		fixture_test(only_large_mapped_constants_stay_in_place),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
