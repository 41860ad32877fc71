// SPDX-License-Identifier: MIT
/* The public interface, as a C program meets it. */
#include <braze/braze.h>
#include <braze/state.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/fixture.h"

#define MAX_ROWS 4096
#define WIDTH 32

/* y = table[ids] + x, where every element of row i of the table is i. */
static struct braze_model *lookup_model(void)
{
	const struct braze_dim dims[] = { { .name = "rows" }, { .size = WIDTH } };
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_graph *g = braze_graph_new();
	struct braze_value *ids = braze_graph_input(g, "ids", BRAZE_INT64, 1, dims);
	struct braze_value *x = braze_graph_input(g, "x", BRAZE_FLOAT32, 2, dims), *rows;
	struct braze_model *model;
	float table[10][WIDTH];

	for (int row = 0; row < 10; row++)
		for (int column = 0; column < WIDTH; column++)
			table[row][column] = (float)row;
	rows = braze_graph_take(
		g, braze_graph_constant(g, BRAZE_FLOAT32, 2, (int64_t[]){ 10, WIDTH }, table), ids,
		0);
	braze_graph_output(g, "y", braze_graph_binary(g, "add", rows, x));
	options.threads = 3;
	expect_success(braze_graph_compile(g, &options, &model));
	return model;
}

static void lookup_inputs(struct braze_tensor *inputs, int64_t rows)
{
	static float x[MAX_ROWS][WIDTH] = { [1] = { [2] = 0.5F } };
	static int64_t ids[MAX_ROWS] = { 3, 9, -2 };

	inputs[0] = (struct braze_tensor){ "ids", ids, BRAZE_INT64, 1, { rows }, .flags = 0 };
	inputs[1] = (struct braze_tensor){ "x", x, BRAZE_FLOAT32, 2, { rows, WIDTH }, .flags = 0 };
}

static bool looks_up(struct braze_model *model, int64_t rows)
{
	static const float first_rows[] = { 3, 9, 8 };
	struct braze_tensor inputs[2], y;
	struct braze_error *error;
	bool right;

	lookup_inputs(inputs, rows);
	error = braze_model_run(model, inputs, 2, &y, 1);
	if (error) {
		braze_error_free(error);
		return false;
	}
	right = y.rank == 2 && y.shape[0] == rows && (uintptr_t)y.data % 64 == 0;
	for (int64_t i = 0; right && i < rows * WIDTH; i++)
		right = ((float *)y.data)[i] ==
			(i / WIDTH < 3 ? first_rows[i / WIDTH] : 0) + (i == WIDTH + 2 ? 0.5F : 0);
	braze_output_free(y.data);
	return right;
}

static void a_request_plans_and_fills_the_callers_memory(void **state)
{
	struct braze_model *model = lookup_model();
	struct braze_request request = BRAZE_REQUEST_INIT;
	struct braze_tensor inputs[2], y = { .name = "y" };
	float rows[3][WIDTH] = { 0 };

	(void)state;
	lookup_inputs(inputs, 3);
	inputs[0].data = inputs[1].data = NULL;
	request.inputs = inputs;
	request.input_count = 2;
	request.outputs = &y;
	request.output_count = 1;
	expect_success(braze_model_plan(model, &request));
	assert_true(!y.data && y.dtype == BRAZE_FLOAT32 && y.rank == 2 && y.shape[0] == 3);

	y.data = rows;
	expect_failure(braze_model_run_request(model, &request), BRAZE_ERROR_ARGUMENT, "no data");
	lookup_inputs(inputs, 2);
	expect_failure(braze_model_run_request(model, &request), BRAZE_ERROR_ARGUMENT,
		       "y: expected shape [2, 32], got [3, 32]");
	assert_true(rows[0][0] == 0);
	lookup_inputs(inputs, 3);
	expect_success(braze_model_run_request(model, &request));
	assert_true(y.data == rows && rows[1][2] == 9.5F && rows[2][WIDTH - 1] == 8);

	request.flags = BRAZE_ON_STREAM << 1;
	expect_failure(braze_model_run_request(model, &request), BRAZE_ERROR_ARGUMENT,
		       "unknown flag");
	request.size = 0;
	expect_failure(braze_model_plan(model, &request), BRAZE_ERROR_ARGUMENT,
		       "BRAZE_REQUEST_INIT");
	braze_model_free(model);
}

static void layout_is_pinned(void **state)
{
	(void)state;
	assert_int_equal(sizeof(struct braze_dim), 16);
	assert_int_equal(sizeof(struct braze_tensor), 152);
	assert_int_equal(offsetof(struct braze_tensor, shape), 24);
	assert_int_equal(offsetof(struct braze_options, threads), 24);
	assert_int_equal(offsetof(struct braze_port, optional), 208);
}

static void the_signature_is_described(void **state)
{
	struct braze_model *model = lookup_model();
	const struct braze_port *x = braze_model_input(model, 1);

	(void)state;
	assert_int_equal(braze_model_input_count(model), 2);
	assert_int_equal(braze_model_output_count(model), 1);
	assert_string_equal(x->name, "x");
	assert_string_equal(braze_dtype_name(x->dtype), "float32");
	assert_string_equal(x->dims[0].name, "rows");
	assert_int_equal(x->dims[0].size, -1);
	assert_int_equal(x->dims[1].size, WIDTH);
	assert_null(x->dims[1].name);
	assert_false(x->optional);
	assert_string_equal(braze_model_output(model, 0)->name, "y");
	assert_null(braze_model_input(model, 2));
	assert_null(braze_model_output(model, 1));
	braze_model_free(model);
}

static void *run_many_sizes(void *model)
{
	for (int64_t i = 0; i < 200; i++)
		if (!looks_up(model, i * 577 % MAX_ROWS))
			return NULL;
	return model;
}

static bool child_runs(void *model)
{
	return looks_up(model, MAX_ROWS);
}

static void threads_and_children_share_a_model(void **state)
{
	struct braze_model *model = lookup_model();
	pthread_t threads[4];

	(void)state;
	for (size_t i = 0; i < BZ_COUNT_OF(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, run_many_sizes, model), 0);
	for (size_t i = 0; i < BZ_COUNT_OF(threads); i++) {
		void *result;

		pthread_join(threads[i], &result);
		assert_non_null(result);
	}
	expect_in_child(child_runs, model);
	braze_model_free(model);
}

static void large_outputs_reuse_their_memory(void **state)
{
	struct braze_model *model = lookup_model();
	struct braze_tensor inputs[2], first, second;

	(void)state;
	lookup_inputs(inputs, MAX_ROWS);
	expect_success(braze_model_run(model, inputs, 2, &first, 1));
	braze_output_free(first.data);
	expect_success(braze_model_run(model, inputs, 2, &second, 1));
	braze_model_free(model);
	assert_ptr_equal(first.data, second.data);
	assert_true(*(float *)second.data == 3);
	braze_output_free(second.data);
}

/* Spoils valid inputs by a statement. The model must refuse them, and still work afterwards. */
#define expect_refusal(spoil, code, words)                                                     \
	do {                                                                                   \
		struct braze_tensor in[3], out;                                                \
		size_t count = 2;                                                              \
                                                                                               \
		lookup_inputs(in, 3);                                                          \
		(void)(spoil);                                                                 \
		expect_failure(braze_model_run(model, in, count, &out, 1), BRAZE_ERROR_##code, \
			       words);                                                         \
		assert_true(looks_up(model, 3));                                               \
	} while (0)

static void wrong_inputs_are_explained(void **state)
{
	struct braze_model *model = lookup_model();
	int64_t bad_ids[] = { 1, 10, -11 };

	(void)state;
	expect_refusal(in[0].name = "id", ARGUMENT, "no input called id; it takes ids, x");
	expect_refusal(in[0].name = "x", ARGUMENT, "x: given twice");
	expect_refusal(count = 1, ARGUMENT, "x: this input is missing");
	expect_refusal(in[count++].name = NULL, ARGUMENT, "takes 2 inputs, got 3");
	expect_refusal(in[0].dtype = BRAZE_INT32, ARGUMENT, "ids: expected int64, got int32");
	expect_refusal(in[0].dtype = BRAZE_FLOAT64 + count, ARGUMENT, "got an unknown type");
	expect_refusal(in[1].rank = 1, ARGUMENT, "x: expected shape [rows, 32], got [3]");
	expect_refusal(in[1].rank = 13, ARGUMENT, "x: a tensor has at most 12 axes, got 13");
	expect_refusal(in[1].shape[1] = 4, ARGUMENT, "x: expected shape [rows, 32], got [3, 4]");
	expect_refusal(in[1].shape[0] = 2, ARGUMENT, "rows is 3 in ids but 2 in x");
	expect_refusal(in[0].shape[0] = -1, ARGUMENT, "ids: rows is -1, but sizes run from 0");
	expect_refusal(in[0].shape[0] = BZ_MAX_SIZE + 1, ARGUMENT, "but sizes run from 0");
	expect_refusal(in[0].shape[0] = in[1].shape[0] = BZ_MAX_SIZE, ARGUMENT, "256 TiB");
	expect_refusal(in[0].shape[0] = in[1].shape[0] = BZ_MAX_SIZE / 300, MEMORY, "bytes for y");
	expect_refusal(in[1].data = NULL, ARGUMENT, "x: the tensor has no data");
	expect_refusal(in[1].reserved[2] = 1, ARGUMENT, "reserved");
	expect_refusal(in[0].data = bad_ids, INDEX,
		       "node take#4: index 10 is out of range [-10, 9]");
	expect_failure(braze_model_run(model, NULL, 0, NULL, 0), BRAZE_ERROR_ARGUMENT,
		       "has 1 outputs, not 0");
	braze_model_free(model);
}

static struct braze_error *load_with(const void *options)
{
	static const char text[] = "braze-graph 1\ninput x: int8[n]\noutput y = %x\n";
	struct braze_model *model;
	struct braze_error *error = braze_model_load_memory(text, strlen(text), options, &model);

	assert_true(!error != !model);
	braze_model_free(model);
	return error;
}

#define OPTIONS(...) (&(struct braze_options){ .size = sizeof(struct braze_options), __VA_ARGS__ })

static void options_are_checked(void **state)
{
	struct {
		struct braze_options known;
		int64_t newer;
	} future = { .known.size = sizeof(future) };

	(void)state;
	expect_success(load_with(OPTIONS(.device = "cpu:baseline", .fusion = "none")));
	expect_failure(load_with(OPTIONS(.device = "tpu")), BRAZE_ERROR_ARGUMENT,
		       "unknown device tpu");
	expect_failure(load_with(OPTIONS(.device = "cuda:999")), BRAZE_ERROR_DEVICE, "cuda:999: ");
	expect_failure(load_with(OPTIONS(.device = "/dev/null")), BRAZE_ERROR_DEVICE,
		       "/dev/null: this is not an accelerator's device node");
	expect_failure(load_with(OPTIONS(.device = "/dev/accel/absent")), BRAZE_ERROR_DEVICE,
		       "/dev/accel/absent: cannot open the node: No such file");
	expect_success(load_with(
		OPTIONS(.device = "cpu", .priority = "high", .flags = BRAZE_NO_FALLBACK)));
	expect_failure(load_with(OPTIONS(.priority = "top")), BRAZE_ERROR_ARGUMENT, "priority top");
	expect_failure(load_with(OPTIONS(.flags = 1 << 20)), BRAZE_ERROR_UNSUPPORTED,
		       "a flag is set");
	expect_failure(
		load_with(&(struct braze_options){ .size = offsetof(struct braze_options, state) }),
		BRAZE_ERROR_ARGUMENT, "BRAZE_OPTIONS_INIT");
	expect_failure(load_with(OPTIONS(.fusion = "most")), BRAZE_ERROR_ARGUMENT, "level most");
	expect_failure(load_with(OPTIONS(.threads = -1)), BRAZE_ERROR_ARGUMENT, "threads");
	expect_failure(load_with(&(struct braze_options){ 0 }), BRAZE_ERROR_ARGUMENT,
		       "BRAZE_OPTIONS_INIT");
	expect_success(load_with(&future));
	future.newer = 1;
	expect_failure(load_with(&future), BRAZE_ERROR_UNSUPPORTED, "does not have");
}

static void every_builder_call_works(void **state)
{
	static const int32_t expected[] = { 2, 5, 20, 30 };
	struct braze_tensor y,
		input = { NULL,	     (float[]){ 1, -2, 3, -4, 5, -6 }, BRAZE_FLOAT32, 1, { 6 },
			  .flags = 0 };
	struct braze_graph *g = braze_graph_new();
	struct braze_value *x, *column, *product, *zero = braze_graph_scalar(g, BRAZE_FLOAT32, 0);
	struct braze_model *model;

	(void)state;
	x = braze_graph_input(g, "x", BRAZE_FLOAT32, 1, &(struct braze_dim){ .size = 6 });
	x = braze_graph_select(g, braze_graph_binary(g, "lt", x, zero),
			       braze_graph_unary(g, "neg", x), x);
	x = braze_graph_reshape(g, x, 2, (struct braze_dim[]){ { .size = -1 }, { .size = 3 } });
	column = braze_graph_reduce(g, "max", braze_graph_slice(g, x, -1, 0, 2), 1, false);
	product = braze_graph_matmul(
		g, braze_graph_transpose(g, x, 2, (int[]){ 1, 0 }),
		braze_graph_constant(g, BRAZE_FLOAT32, 1, (int64_t[]){ 2 }, (float[]){ 10, 0 }));
	x = braze_graph_concat(
		g, (struct braze_value *[]){ column, braze_graph_slice(g, product, 0, 1, 2) }, 2,
		0);
	braze_graph_output(g, "y", braze_graph_cast(g, x, BRAZE_INT32));
	expect_success(braze_graph_compile(g, NULL, &model));

	expect_success(braze_model_run(model, &input, 1, &y, 1));
	assert_int_equal(y.dtype, BRAZE_INT32);
	assert_int_equal(y.shape[0], BZ_COUNT_OF(expected));
	assert_memory_equal(y.data, expected, sizeof(expected));
	braze_output_free(y.data);
	braze_model_free(model);
}

/* Doubles the second row of x in place, and gives the sum of x after that. */
static struct braze_model *doubling_model(void)
{
	const struct braze_dim dims[] = { { .size = 2 }, { .name = "n" } };
	struct braze_graph *g = braze_graph_new();
	struct braze_value *x = braze_graph_input(g, "x", BRAZE_FLOAT32, 2, dims);
	struct braze_value *row = braze_graph_slice(g, x, 0, 1, 1), *sums;
	struct braze_value *twice = braze_graph_binary(g, "add", row, row);
	struct braze_model *model;

	braze_graph_write(g, row, braze_graph_profile(g, "twice", twice));
	sums = braze_graph_reduce(g, "add", x, 0, false);
	braze_graph_place(g, sums, "cpu");
	braze_graph_after(g, sums, twice);
	braze_graph_output(g, "sums", sums);
	expect_success(braze_graph_compile(g, NULL, &model));
	return model;
}

static void effects_gradients_and_hot_shapes(void **state __attribute__((unused)))
{
	struct braze_model *model = doubling_model(), *gradient;
	float x[] = { 1, 2, 3, 4 }, seed[] = { 1, 10 };
	struct braze_tensor inputs[] = {
		{ "x", x, BRAZE_FLOAT32, 2, { 2, 2 }, .flags = 0 },
		{ "grad_sums", seed, BRAZE_FLOAT32, 1, { 2 }, .flags = 0 },
	}, output;
	char *shapes;

	assert_true(braze_model_input(model, 0)->written);
	for (int run = 0; run < 2; run++) {
		expect_success(braze_model_run(model, inputs, 1, &output, 1));
		assert_memory_equal(output.data, ((float[]){ x[0] + x[2], x[1] + x[3] }),
				    2 * sizeof(float));
		braze_output_free(output.data);
		expect_success(braze_model_specialize(model));
	}
	assert_memory_equal(x, ((float[]){ 1, 2, 12, 16 }), sizeof(x));
	expect_success(braze_model_explain(model, "shapes", &shapes));
	assert_non_null(
		strstr(shapes,
		       "{\"name\": \"x\", \"shape\": [2, 2], \"runs\": 2, \"specialised\": true,"));
	free(shapes);

	expect_success(braze_model_grad(model, (const char *[]){ "x" }, 1, NULL, &gradient));
	braze_model_free(model);
	expect_success(braze_model_run(gradient, inputs, 2, &output, 1));
	assert_memory_equal(output.data, ((float[]){ 1, 10, 2, 20 }), sizeof(x));
	braze_output_free(output.data);
	braze_model_free(gradient);
}

static void a_graph_keeps_its_first_error(void **state)
{
	struct braze_graph *g = braze_graph_new(), *other = braze_graph_new();
	struct braze_value *x = braze_graph_scalar(g, BRAZE_FLOAT32, 1);
	struct braze_model *model;

	(void)state;
	assert_null(braze_graph_unary(other, "exp", x));
	expect_failure(braze_graph_compile(other, NULL, &model), BRAZE_ERROR_ARGUMENT,
		       "not a value of this graph");

	assert_null(braze_graph_unary(g, "add", x));
	assert_null(braze_graph_unary(g, "nonsense", x));
	expect_failure(braze_graph_compile(g, NULL, &model), BRAZE_ERROR_ARGUMENT,
		       "unary#2: add takes 2 operands");
	assert_null(model);

	expect_failure(braze_graph_compile(braze_graph_new(), NULL, &model), BRAZE_ERROR_ARGUMENT,
		       "no outputs");
	assert_null(braze_graph_scalar(NULL, BRAZE_FLOAT32, 1));
	expect_failure(braze_graph_compile(NULL, NULL, &model), BRAZE_ERROR_MEMORY,
		       "out of memory");
}

static void models_are_explained_and_saved(void **state)
{
	static const char *const stages[] = { "json", "graph", "kernel", "llvm", "asm" };
	static const char *const targets[] = { "cpu:baseline", "cpu:avx512" };
	struct braze_model *model = lookup_model();
	const char *path = fixture_path(*state, "lookup.bzp");
	char *text;

	expect_failure(braze_model_save(model, fixture_path(*state, "absent/a.bzp"), NULL, 0),
		       BRAZE_ERROR_FILE, "absent/a.bzp: No such file");
	expect_success(braze_model_save(model, path, targets, BZ_COUNT_OF(targets)));
	braze_model_free(model);

	expect_success(braze_model_load(path, OPTIONS(.device = "cpu:baseline"), &model));
	assert_string_equal(braze_model_device(model), "cpu:baseline");
	assert_true(looks_up(model, 5));
	for (size_t i = 0; i < BZ_COUNT_OF(stages); i++) {
		expect_success(braze_model_explain(model, stages[i], &text));
		assert_non_null(strstr(text, "add"));
		free(text);
	}
	expect_failure(braze_model_explain(model, "verse", &text), BRAZE_ERROR_ARGUMENT, "verse");
	braze_model_free(model);
}

static void a_state_grows_from_nothing(void **unused)
{
	static const char text[] = "braze-graph 1\ninput past: int32[seen]\ninput x: int32[n]\n"
				   "%all: int32[n + seen] = concat %past, %x axis=0\n"
				   "%sum: int32[] = reduce %all combiner=add axes=[0]\n"
				   "output present = %all\noutput sum = %sum\n";
	struct braze_options options = BRAZE_OPTIONS_INIT;
	struct braze_model *model;
	struct braze_state *state;

	(void)unused;
	options.state = "present=past";
	expect_success(braze_model_load_memory(text, strlen(text), &options, &model));
	expect_success(braze_state_new(model, &state));
	for (int32_t step = 1; step <= 300; step++) {
		struct braze_tensor sum, x = { "x", &step, BRAZE_INT32, 1, { 1 }, .flags = 0 };

		expect_failure(braze_state_run(state, &x, 0, &sum, 1), BRAZE_ERROR_ARGUMENT,
			       "x: this input is missing");
		expect_success(braze_state_run(state, &x, 1, &sum, 1));
		assert_int_equal(*(int32_t *)sum.data, step * (step + 1) / 2);
		assert_int_equal(braze_state_length(state), step);
		braze_output_free(sum.data);
	}
	braze_state_free(state);
	braze_model_free(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(layout_is_pinned),
		cmocka_unit_test(a_request_plans_and_fills_the_callers_memory),
		fixture_test(the_signature_is_described),
		fixture_test(threads_and_children_share_a_model),
		fixture_test(large_outputs_reuse_their_memory),
		fixture_test(wrong_inputs_are_explained),
		fixture_test(options_are_checked),
		fixture_test(every_builder_call_works),
		fixture_test(effects_gradients_and_hot_shapes),
		fixture_test(a_graph_keeps_its_first_error),
		fixture_test(models_are_explained_and_saved),
		fixture_test(a_state_grows_from_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
