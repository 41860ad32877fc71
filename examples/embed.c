// SPDX-License-Identifier: MIT
/*
 * Loads a BERT-like model and prints its hidden state for each token, one to a line:
 *
 *     embed model.onnx 101,7592,2088,102 101,2742,102
 *
 * Each argument is one sentence's token ids. Linked to libbraze-rt, it takes a .bzp file.
 */
#include <braze/braze.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_SENTENCES 16
#define MAX_TOKENS 512

static int64_t ids[MAX_SENTENCES * MAX_TOKENS];
static int64_t mask[MAX_SENTENCES * MAX_TOKENS];
static int64_t types[MAX_SENTENCES * MAX_TOKENS];

static int64_t count_tokens(const char *sentence)
{
	int64_t count = 1;

	for (; *sentence; sentence++)
		count += *sentence == ',';
	return count;
}

/* What a short sentence leaves of its row stays zero, which is padding. */
static void read_tokens(char *sentence, int64_t position)
{
	do {
		mask[position] = 1;
		ids[position++] = strtoll(sentence, &sentence, 10);
	} while (*sentence++ == ',');
}

static struct braze_tensor matrix(const char *name, int64_t *data, int64_t rows, int64_t columns)
{
	return (struct braze_tensor){
		.name = name,
		.data = data,
		.dtype = BRAZE_INT64,
		.rank = 2,
		.shape = { rows, columns },
	};
}

static struct braze_error *embed(struct braze_model *model, int64_t batch, int64_t length)
{
	struct braze_tensor states, inputs[] = {
		matrix("input_ids", ids, batch, length),
		matrix("attention_mask", mask, batch, length),
		matrix("token_type_ids", types, batch, length),
	};
	struct braze_error *error = braze_model_run(model, inputs, 3, &states, 1);
	const float *value;

	if (error)
		return error;
	value = states.data;
	for (int64_t token = 0; token < batch * length; token++)
		for (int64_t i = 1; i <= states.shape[2]; i++)
			printf("%.8g%c", *value++, i < states.shape[2] ? ' ' : '\n');
	braze_output_free(states.data);
	return NULL;
}

int main(int argc, char **argv)
{
	int64_t batch = argc - 2, length = 0;
	struct braze_model *model;
	struct braze_error *error;

	for (int64_t i = 0; i < batch; i++)
		if (count_tokens(argv[2 + i]) > length)
			length = count_tokens(argv[2 + i]);
	if (batch < 1 || batch > MAX_SENTENCES || length > MAX_TOKENS) {
		fprintf(stderr, "usage: %s MODEL ID,ID,... (up to %d sentences of %d tokens)\n",
			argv[0], MAX_SENTENCES, MAX_TOKENS);
		return EXIT_FAILURE;
	}
	for (int64_t i = 0; i < batch; i++)
		read_tokens(argv[2 + i], i * length);

	error = braze_model_load(argv[1], NULL, &model);
	if (!error)
		error = embed(model, batch, length);
	braze_model_free(model);
	if (!error)
		return EXIT_SUCCESS;
	fprintf(stderr, "%s\n", braze_error_message(error));
	braze_error_free(error);
	return EXIT_FAILURE;
}
