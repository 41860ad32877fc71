// SPDX-License-Identifier: MIT
/* Each of the GPU's schedules, at the sizes where it changes its ways, which random graphs seldom
 * reach. */
#include <braze/braze.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/compose/index.h"
#include "firmware-stubs/cuda/nvidia.h"
#include "gpu_fixture.h"
#include "graph_fixture.h"
#include "random_values.h"
#include "trial.h"

/* In place of a size: the symbols, with their values in each run. */
enum {
	N = -1,
	M = -2,
};

static const int64_t symbol_values[][RANDOM_RUNS] = { { 3, 70, 0 }, { 2052, 131, 9 } };

struct example {
	struct bz_value *(*build)(struct bz_builder *b, struct bz_value *x);
	enum braze_dtype dtype;
	int64_t shape[3]; /* ends at a zero */
	size_t kernels;
	const char *feature; /* that its source must have */
};

static uint32_t last_axis(const struct bz_value *x)
{
	return 1u << (x->shape.rank - 1);
}

static struct bz_value *softmax(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_softmax(b, x, last_axis(x));
}

static struct bz_value *normalise_columns(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_normalise(b, x, 1, 1e-3).value;
}

static struct bz_value *sum_all(struct bz_builder *b, struct bz_value *x)
{
	return bz_build_reduce(b, BZ_OP_ADD, x, 2 * last_axis(x) - 1);
}

static struct bz_value *sum_columns(struct bz_builder *b, struct bz_value *x)
{
	return bz_build_reduce(b, BZ_OP_ADD, x, 1);
}

static struct bz_value *max_rows(struct bz_builder *b, struct bz_value *x)
{
	return bz_build_reduce(b, BZ_OP_MAX, x, last_axis(x));
}

static struct bz_value *transpose(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_transpose_matrix(b, x);
}

static struct bz_value *symmetrise(struct bz_builder *b, struct bz_value *x)
{
	return bz_build_binary(b, BZ_OP_MAX, x, transpose(b, x));
}

static struct bz_value *gram(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_matmul(b, x, transpose(b, x));
}

static struct bz_value *dense(struct bz_builder *b, struct bz_value *x)
{
	const struct bz_expr *columns = bz_expr_int(&b->graph->exprs, 200);
	struct bz_shape weights = { 2, { x->shape.dims[x->shape.rank - 1], columns } };

	x = bz_compose_matmul(b, x, bz_graph_add_input(b->graph, "w", x->dtype, &weights));
	return bz_compose_binary(b, BZ_OP_ADD, x,
				 bz_graph_add_input(b->graph, "bias", x->dtype,
						    &(struct bz_shape){ 1, { columns } }));
}

static struct bz_value *input(struct bz_builder *b, const char *name, enum braze_dtype dtype,
			      const struct bz_expr *rows, int64_t columns)
{
	return bz_graph_add_input(
		b->graph, name, dtype,
		&(struct bz_shape){ 2, { rows, bz_expr_int(rows->pool, columns) } });
}

/* With an epilogue, a small matmul is no GEMM for the library. */
static struct bz_value *layer(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_relu(b, dense(b, x));
}

/* Its weights are dense along K, as PyTorch's are. */
static struct bz_value *linear(struct bz_builder *b, struct bz_value *x)
{
	int64_t depth = bz_expr_range(x->shape.dims[1]).high;
	struct bz_value *w = input(b, "w", x->dtype, bz_expr_int(&b->graph->exprs, 67), depth);

	return bz_compose_relu(b, bz_compose_matmul(b, x, transpose(b, w)));
}

static struct bz_value *gram_of_columns(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_relu(b, bz_compose_matmul(b, transpose(b, x), x));
}

static struct bz_value *multiply_bytes(struct bz_builder *b, struct bz_value *x)
{
	return bz_build_byte_product(b, x, input(b, "w", BRAZE_INT8, x->shape.dims[1], 40));
}

static struct bz_value *running_sum(struct bz_builder *b, struct bz_value *x)
{
	return bz_build_scan(b, BZ_OP_ADD, x, x->shape.rank - 1);
}

static struct bz_value *running_max_of_columns(struct bz_builder *b, struct bz_value *x)
{
	return bz_build_scan(b, BZ_OP_MAX, x, 0);
}

static struct bz_value *top_50(struct bz_builder *b, struct bz_value *x)
{
	return bz_compose_narrow(b, bz_compose_argsort(b, x, 1, true), 1,
				 bz_expr_int(&b->graph->exprs, 0),
				 bz_expr_int(&b->graph->exprs, 50));
}

#define SHUFFLES "__shfl_xor_sync"
#define SHARES "__shared__"
#define LIBRARY "cuBLASLt"

static const struct example examples[] = {
	{ softmax, BRAZE_FLOAT32, { 37, 24 }, 1, SHUFFLES },
	{ softmax, BRAZE_FLOAT32, { 3, 1001 }, 1, SHARES },
	{ softmax, BRAZE_FLOAT16, { 5, 768 }, 1, "bz_pack<u16, 8>" },
	{ softmax, BRAZE_FLOAT64, { 2, 20000 }, 1, "bz_pack<double, 2>" },
	{ softmax, BRAZE_FLOAT32, { N, M }, 1, SHARES },
	{ softmax, BRAZE_FLOAT32, { 2, 40003 }, 4, SHARES },
	{ normalise_columns, BRAZE_FLOAT32, { 300, 44 }, 1, SHARES },
	{ normalise_columns, BRAZE_BFLOAT16, { 16, M }, 1, SHARES },
	{ sum_all, BRAZE_INT32, { 70001 }, 2, SHARES },
	{ sum_all, BRAZE_INT64, { 3, 5, 7000 }, 2, SHARES },
	{ sum_all, BRAZE_INT32, { M, N }, 2, SHARES },
	{ sum_columns, BRAZE_INT16, { 3000, 40 }, 2, SHARES },
	{ sum_columns, BRAZE_INT32, { M, 3 }, 2, SHUFFLES },
	{ max_rows, BRAZE_BOOL, { 9, 640 }, 1, SHUFFLES },
	{ transpose, BRAZE_FLOAT32, { 128, 64 }, 1, SHARES },
	{ transpose, BRAZE_BOOL, { 2, 67, 130 }, 1, SHARES },
	{ transpose, BRAZE_FLOAT16, { N, M }, 1, SHARES },
	{ symmetrise, BRAZE_INT64, { 100, 100 }, 1, SHARES },
	{ gram, BRAZE_FLOAT64, { 2, 70, 33 }, 1, LIBRARY },
	{ gram, BRAZE_FLOAT16, { 130, 260 }, 1, LIBRARY },
	{ dense, BRAZE_FLOAT32, { N, 340 }, 1, LIBRARY },
	{ dense, BRAZE_FLOAT32, { 1, 1100 }, 1, "_gemv1_finish(" },
	{ layer, BRAZE_FLOAT16, { N, 77 }, 1, "_gemv8(" },
	{ layer, BRAZE_BFLOAT16, { 5, M }, 1, "_gemv5(" },
	{ linear, BRAZE_FLOAT16, { N, 264 }, 1, "bz_ldmatrix(v" },
	{ linear, BRAZE_FLOAT64, { 2, 1001 }, 1, "_gemv2(" },
	{ gram_of_columns, BRAZE_BFLOAT16, { N, 72 }, 1, "bz_ldmatrix_trans(v" },
	{ multiply_bytes, BRAZE_UINT8, { N, 208 }, 1, "bz_mma_int8(v" },
	{ running_sum, BRAZE_FLOAT32, { 2, M }, 1, "_scan_finish(" },
	{ running_max_of_columns, BRAZE_INT16, { 4999, 3 }, 1, "_scan_finish(" },
	{ top_50, BRAZE_INT8, { 2, 3100 }, 5, "argsort" },
};

static struct random_case build_case(struct bz_arena *arena, const struct example *example)
{
	struct random_case built = { .graph = bz_graph_new(arena) };
	struct bz_builder b = bz_builder_at_end(built.graph);
	const struct bz_expr *symbols[] = { bz_graph_symbol(b.graph, "n"),
					    bz_graph_symbol(b.graph, "m") };
	struct random random = { (uint64_t)(example - examples) };
	struct bz_shape shape = { 0 };

	for (const int64_t *size = example->shape;
	     size < example->shape + BZ_COUNT_OF(example->shape) && *size; size++)
		bz_shape_append(&shape, *size < 0 ? symbols[*size == M] :
						    bz_expr_int(&b.graph->exprs, *size));
	bz_graph_add_output(
		b.graph, "y",
		example->build(&b, bz_graph_add_input(b.graph, "x", example->dtype, &shape)));
	for (int run = 0; run < RANDOM_RUNS; run++)
		for (size_t i = 0; i < BZ_COUNT_OF(symbols); i++)
			bz_bind(arena, &built.runs[run].bindings, bz_expr_atom(symbols[i]),
				symbol_values[i][run]);
	random_inputs(&(struct generator){ arena, &random, &b, .runs = built.runs });
	return built;
}

static size_t occurrences(const char *text, const char *word)
{
	size_t count = 0;

	for (; (text = strstr(text, word)); text++)
		count++;
	return count;
}

static void check_source(struct trial *t, const struct example *example)
{
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_model *model;
	char *source, *report;

	options.device = "cuda:sm_80";
	options.flags = BRAZE_COMPILE_ONLY;
	bz_raise_if(braze_model_load_memory(t->text.data, t->text.length, &options, &model));
	bz_raise_if(braze_model_explain(model, "cuda", &source));
	bz_raise_if(braze_model_explain(model, "json", &report));
	braze_model_free(model);
	bz_arena_defer(t->arena, free, source);
	bz_arena_defer(t->arena, free, report);
	if (!strstr(source, example->feature) ||
	    occurrences(report, "\"kind\"") != example->kernels)
		fail_msg("example %td lacks %s, or has %zu kernels", example - examples,
			 example->feature, occurrences(report, "\"kind\""));
}

static void each_takes_the_intended_schedule(struct bz_arena *arena)
{
	for (size_t i = 0; i < BZ_COUNT_OF(examples); i++) {
		struct trial t = { .arena = arena };

		trial_begin(&t, build_case(arena, &examples[i]));
		check_source(&t, &examples[i]);
	}
}

static void run_example(void *trial)
{
	check_model(trial, "cuda", "full");
}

static void run_examples(struct bz_arena *arena, const char *feature)
{
	for (size_t i = 0; i < BZ_COUNT_OF(examples); i++) {
		struct trial t = { .arena = arena };

		if (feature && strcmp(feature, examples[i].feature) != 0)
			continue;
		trial_begin(&t, build_case(arena, &examples[i]));
		bz_raise_if(bz_error_wrap(bz_try(run_example, &t), "example %zu", i));
		assert_true(t.coverage > 0);
	}
}

static void each_agrees_with_the_evaluator(struct bz_arena *arena)
{
	run_examples(arena, NULL);
}

static int refusals;

static cublasStatus_t refuse_to_start(cublasLtHandle_t *handle)
{
	(void)handle;
	refusals++;
	return CUBLAS_STATUS_NOT_INITIALIZED;
}

/* Replacing the call in braze's table switches the real cuBLASLt off too. This test comes last. */
static void products_agree_without_the_library(struct bz_arena *arena)
{
	load_blas();
	bz_blas.cublasLtCreate = refuse_to_start;
	run_examples(arena, LIBRARY);
	assert_true(refusals > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		arena_test(each_takes_the_intended_schedule),
		arena_test(each_agrees_with_the_evaluator),
		arena_test(products_agree_without_the_library),
	};

	setenv("BRAZE_CACHE_DIR", "", true);
	use_test_gpu_throughout();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
