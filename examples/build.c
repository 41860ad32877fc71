// SPDX-License-Identifier: MIT
/* Builds softmax(x @ weights) by calls, for any number of rows, and runs it on two. */
#include <braze/braze.h>
#include <stdio.h>
#include <stdlib.h>

#define FEATURES 2
#define CLASSES 3

/* No call here needs checking: the graph keeps its first error for braze_graph_compile(). */
static struct braze_graph *classifier(void)
{
	static const float weights[FEATURES][CLASSES] = { { 1, 0, -1 }, { 0, 1, 1 } };
	const struct braze_dim dims[] = { { .name = "rows" }, { .size = FEATURES } };
	const int64_t shape[] = { FEATURES, CLASSES };
	struct braze_graph *g = braze_graph_new();
	struct braze_value *x = braze_graph_input(g, "x", BRAZE_FLOAT32, 2, dims);

	x = braze_graph_matmul(g, x, braze_graph_constant(g, BRAZE_FLOAT32, 2, shape, weights));
	x = braze_graph_binary(g, "sub", x, braze_graph_reduce(g, "max", x, -1, true));
	x = braze_graph_unary(g, "exp", x);
	x = braze_graph_binary(g, "div", x, braze_graph_reduce(g, "add", x, -1, true));
	braze_graph_output(g, "probabilities", x);
	return g;
}

static struct braze_error *classify(struct braze_model *model)
{
	float rows[][FEATURES] = { { 0, 0 }, { 2, 1 } };
	struct braze_tensor output, input = {
		.name = "x",
		.data = rows,
		.dtype = BRAZE_FLOAT32,
		.rank = 2,
		.shape = { 2, FEATURES },
	};
	struct braze_error *error = braze_model_run(model, &input, 1, &output, 1);

	if (error)
		return error;
	for (int64_t row = 0; row < output.shape[0]; row++) {
		const float *p = (const float *)output.data + row * CLASSES;

		printf("%.4f %.4f %.4f\n", p[0], p[1], p[2]);
	}
	braze_output_free(output.data);
	return NULL;
}

int main(void)
{
	struct braze_model *model;
	struct braze_error *error = braze_graph_compile(classifier(), NULL, &model);

	if (!error)
		error = classify(model);
	braze_model_free(model);
	if (!error)
		return EXIT_SUCCESS;
	fprintf(stderr, "%s\n", braze_error_message(error));
	braze_error_free(error);
	return EXIT_FAILURE;
}
