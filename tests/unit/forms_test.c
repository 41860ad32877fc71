// SPDX-License-Identifier: MIT
/* Which of a kernel's forms a run dispatches. tests/python/test_decoding.py checks their results.
 */
#include "compiler/codegen/codegen.h"
#include "compiler/eval/eval.h"
#include "compiler/ir/builder.h"
#include "compiler/pipeline.h"
#include "graph_fixture.h"

#define TARGET "cpu:avx2"
#define K 64
#define N 1024
#define PANEL_COLUMNS 16
#define ELEMENTS ((size_t)K * N)

static const char attention[] = "input q: float32[8, n, 64]\n"
				"input k: float32[8, 64, 4096]\n"
				"input v: float32[8, 4096, 64]\n"
				"%0: float32[8, n, 4096] = contract %q, %k\n"
				"%1: float32[8, n] = reduce %0 combiner=max axes=[2]\n"
				"%2: float32[8, n, 4096] = broadcast %1 axes=[0, 1]\n"
				"%3: float32[8, n, 4096] = sub %0, %2\n"
				"%4: float32[8, n, 64] = contract %3, %v\n"
				"output y = %4\n";

static void ask_for_target(void *unused __attribute__((unused)))
{
	bz_codegen_knows(TARGET);
}

static bool has_llvm(void)
{
	struct braze_error *error = bz_try(ask_for_target, NULL);

	braze_error_free(error);
	return !error;
}

static const struct bz_module *compile(struct bz_graph *graph, bool decodes)
{
	struct bz_pass_setup setup = { .target = bz_target_named(graph->arena, TARGET) };
	struct bz_codegen_options options = { setup.target, .decodes = decodes };
	struct bz_module *module;

	bz_run_pipeline(graph, &setup);
	module = bz_codegen(bz_fuse(graph, &(struct bz_fusion_setup){ .target = setup.target }),
			    &options);
	bz_compile_modules(graph->arena, &module, 1, &options);
	assert_int_equal(module->launches.count, 1);
	return module;
}

static int64_t with_rows(const struct bz_module *module, const struct bz_expr *size, int64_t rows)
{
	struct bz_graph *graph = module->graph;
	struct bz_bindings bindings = { 0 };

	bz_bind(graph->arena, &bindings, bz_expr_atom(bz_graph_symbol(graph, "n")), rows);
	return bz_expr_evaluate(graph->arena, &bindings, size);
}

static int64_t tasks(const struct bz_module *module, int64_t rows)
{
	return with_rows(module, module->launches.items->tasks, rows);
}

static int64_t scratch(const struct bz_module *module, int64_t rows)
{
	return with_rows(module, module->launches.items->scratch_bytes, rows);
}

static struct bz_graph *dense_layer(struct bz_arena *arena, bool is_fixed, bool is_int8)
{
	struct bz_graph *graph = bz_graph_new(arena);
	struct bz_exprs *exprs = &graph->exprs;
	struct bz_builder b = bz_builder_at_end(graph);
	const struct bz_expr *rows = is_fixed ? bz_expr_int(exprs, 1) : bz_graph_symbol(graph, "n");
	struct bz_shape input = { 2, { rows, bz_expr_int(exprs, K) } };
	struct bz_shape weights = { 2, { bz_expr_int(exprs, K), bz_expr_int(exprs, N) } };
	struct bz_value *x, *w;

	x = bz_graph_add_input(graph, "x", is_int8 ? BRAZE_UINT8 : BRAZE_FLOAT32, &input);
	w = bz_build_constant(&b, is_int8 ? BRAZE_INT8 : BRAZE_FLOAT32, &weights,
			      bz_new_array(arena, float, ELEMENTS));
	bz_graph_add_output(graph, "y",
			    (is_int8 ? bz_build_byte_product : bz_build_contract)(&b, x, w));
	return graph;
}

static struct bz_blob packing_kernel(const struct bz_module *module)
{
	assert_int_equal(module->preparations.count, 1);
	return module->kernels.items[module->preparations.items->kernel];
}

static void one_row_streams_several_of_the_same_panels(struct bz_arena *arena)
{
	for (int is_int8 = 0; is_int8 < 2; is_int8++) {
		const struct bz_module *plain = compile(dense_layer(arena, false, is_int8), false);
		const struct bz_module *both = compile(dense_layer(arena, false, is_int8), true);
		const struct bz_module *fixed = compile(dense_layer(arena, true, is_int8), false);
		const struct bz_module *others[] = { both, fixed };
		struct bz_blob packing = packing_kernel(plain);

		assert_int_equal(tasks(both, 0), 0);
		assert_int_equal(tasks(both, 1), N / (4 * PANEL_COLUMNS));
		assert_int_not_equal(scratch(both, 1), scratch(plain, 1));
		assert_int_equal(tasks(both, 1), tasks(fixed, 1));
		assert_int_equal(tasks(both, 2), tasks(plain, 2));
		for (size_t i = 0; i < BZ_COUNT_OF(others); i++) {
			assert_int_equal(packing_kernel(others[i]).size, packing.size);
			assert_memory_equal(packing_kernel(others[i]).code, packing.code,
					    packing.size);
		}
	}
}

static void attention_packs_nothing_for_few_rows(struct bz_arena *arena)
{
	const struct bz_module *plain = compile(parse_lines(arena, attention), false);
	const struct bz_module *both = compile(parse_lines(arena, attention), true);
	const int64_t keys_bytes = sizeof(float[4096][64]);

	assert_true(scratch(plain, 1) > 2 * keys_bytes);
	for (int rows = 0; rows <= 4; rows++) {
		assert_int_equal(tasks(both, rows), 8 * rows);
		assert_true(scratch(both, rows) < keys_bytes / 16);
	}
	assert_int_equal(tasks(both, 5), tasks(plain, 5));
	assert_int_equal(scratch(both, 5), scratch(plain, 5));
}

static void skip_without_llvm(void **state __attribute__((unused)))
{
	skip();
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		arena_test(one_row_streams_several_of_the_same_panels),
		arena_test(attention_packs_nothing_for_few_rows),
	};
	const struct CMUnitTest none[] = { cmocka_unit_test(skip_without_llvm) };

	return has_llvm() ? cmocka_run_group_tests(tests, NULL, NULL) :
			    cmocka_run_group_tests(none, NULL, NULL);
}
