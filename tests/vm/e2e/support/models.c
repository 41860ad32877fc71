// SPDX-License-Identifier: MIT
#include "tests/vm/e2e/support/models.h"

#include <string.h>

#define MAX_IDS 2048
#define MAX_OUTPUTS 2
#define VOCABULARY 5
#define ROW_BYTES (4 * sizeof(float))

struct braze_model *load_with(const char *program, const struct braze_options *options)
{
	struct braze_model *model;

	expect_success(braze_model_load(program, options, &model));
	return model;
}

/* The ids depend on their count, so that what an earlier run left behind is never right. */
static struct braze_error *run(struct braze_model *model, int64_t count, int64_t last,
			       struct braze_tensor *outputs)
{
	int64_t ids[MAX_IDS];
	struct braze_tensor input = { "ids", ids, BRAZE_INT64, 1, { count }, .flags = 0 };

	for (int64_t i = 0; i < count; i++)
		ids[i] = i + 1 < count ? (i + count) % VOCABULARY : last;
	return braze_model_run(model, &input, 1, outputs, braze_model_output_count(model));
}

static void free_outputs(struct braze_tensor *outputs)
{
	for (size_t i = 0; i < MAX_OUTPUTS; i++)
		braze_output_free(outputs[i].data);
}

struct braze_error *error_of_run(struct braze_model *model, int64_t count, int64_t last)
{
	struct braze_tensor outputs[MAX_OUTPUTS] = { 0 };
	struct braze_error *error = run(model, count, last, outputs);

	free_outputs(outputs);
	return error;
}

bool agree(struct braze_model *a, struct braze_model *b, int64_t count)
{
	struct braze_tensor of_a[MAX_OUTPUTS] = { 0 }, of_b[MAX_OUTPUTS] = { 0 };
	struct braze_error *error = run(a, count, 0, of_a) ?: run(b, count, 0, of_b);
	bool same = !error;

	if (error)
		print_error("%s\n", braze_error_message(error));
	for (size_t i = 0; i < MAX_OUTPUTS && same && of_a[i].data; i++)
		same = of_a[i].shape[0] == count && of_b[i].data &&
		       !memcmp(of_a[i].data, of_b[i].data, count * ROW_BYTES);
	braze_error_free(error);
	free_outputs(of_a);
	free_outputs(of_b);
	return same;
}

void expect_placement(const struct braze_model *model, const char *description)
{
	assert_non_null(braze_model_placement(model));
	assert_string_equal(braze_model_placement(model)->description, description);
}
