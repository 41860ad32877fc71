// SPDX-License-Identifier: MIT
/*
 * Runs a small graph for each kind of kernel on a GPU. Each fast form is checked against its plain
 * one, and the result against the evaluator. The report is printed as it goes, in case of a crash.
 */
#include <braze/cuda.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/cli.h"

/* `check` makes up floats between zero and one, so the graphs make their own bytes of those. */
#define BYTES(name, type, shape, top)                                            \
	"input " name ": float32[" shape "]\n"                                   \
	"%" name "_top: float32[] = constant [" top "]\n"                        \
	"%" name "_tops: float32[" shape "] = broadcast %" name "_top axes=[]\n" \
	"%" name "_wide: float32[" shape "] = mul %" name ", %" name "_tops\n"   \
	"%" name "_bytes: " type "[" shape "] = cast %" name "_wide\n"

#define MATMUL(type, a, b, c)        \
	"input x: " type "[" a "]\n" \
	"input w: " type "[" b "]\n" \
	"%y: " type "[" c "] = contract %x, %w\n"

#define INT4_MATMUL(rows)                                  \
	BYTES("w", "uint8", "72, 80", "255")               \
	"input x: float16[" rows ", 160]\n"                \
	"input scales: float32[72, 5]\n"                   \
	"%zero: uint8[] = constant [8]\n"                  \
	"%zeros: uint8[72, 5] = broadcast %zero axes=[]\n" \
	"%wide: float32[" rows ", 160] = cast %x\n"        \
	"%y: float32[" rows ", 72] = block_contract %wide, %w_bytes, %scales, %zeros\n"

#define ATTENTION(type, rows)                                                    \
	"input q: " type "[2, " rows ", 40]\n"                                   \
	"input k: " type "[2, 150, 40]\n"                                        \
	"input v: " type "[2, 150, 24]\n"                                        \
	"%turned: " type "[2, 40, 150] = transpose %k axes=[0, 2, 1]\n"          \
	"%scores: " type "[2, " rows ", 150] = contract %q, %turned\n"           \
	"%weights: " type "[2, " rows ", 150] = call softmax %scores axes=[2]\n" \
	"%y: " type "[2, " rows ", 24] = contract %weights, %v\n"

#define INT8_MATMUL                          \
	BYTES("x", "uint8", "70, 80", "255") \
	BYTES("w", "int8", "80, 72", "-128") \
	"%y: int32[70, 72] = contract %x_bytes, %w_bytes\n"

static const struct example {
	const char *name, *graph;
} examples[] = {
	{ "softmax", "input x: float32[37, 1001]\n"
		     "%y: float32[37, 1001] = call softmax %x axes=[1]\n" },
	{ "float32 matmul", MATMUL("float32", "70, 50", "50, 90", "70, 90") },
	{ "float16 GEMV", MATMUL("float16", "1, 520", "520, 136", "1, 136") },
	{ "4-bit GEMV", INT4_MATMUL("3") },
	{ "4-bit matmul", INT4_MATMUL("70") },
	{ "bfloat16 matmuls", MATMUL("bfloat16", "67, 20, 16", "67, 16, 72", "67, 20, 72") },
	{ "int8 matmul", INT8_MATMUL },
	{ "float16 convolution",
	  "input x: float16[2, 9, 9, 16]\n"
	  "input w: float16[24, 16, 3, 3]\n"
	  "%planes: float16[2, 16, 9, 9] = transpose %x axes=[0, 3, 1, 2]\n"
	  "%y: float16[2, 24, 9, 9] = call convolution %planes, %w groups=1 strides=[1, 1] dilations=[1, 1] padding=[1, 1, 1, 1]\n" },
	{ "float16 attention", ATTENTION("float16", "70") },
	{ "float16 decoding", ATTENTION("float16", "4") },
	{ "float32 decoding", ATTENTION("float32", "4") },
	{ "scan", "input x: float32[2, 5001]\n"
		  "%y: float32[2, 5001] = scan %x axis=1 combiner=add\n" },
};

struct selftest {
	struct cli *cli;
	const struct example *example;
	int file; /* It holds the graph, since the evaluator reads that by a path. */
	struct braze_model *model; /* This is the last that was loaded. */
};

void cli_print_choices(const struct braze_model *model)
{
	char *text;

	bz_raise_if(braze_cuda_list_choices(model, &text));
	if (*text)
		putchar('\n');
	for (char *rest = text; rest && *rest;)
		cli_print(stdout, "%s", strsep(&rest, "\n"));
	free(text);
}

static void print_gpu(const struct braze_device *device, void *unused)
{
	(void)unused;
	if (bz_starts_with(device->name, "cuda"))
		cli_print(stdout, "%s: %s", device->name, device->description);
}

static void run_example(void *context)
{
	struct selftest *test = context;
	const char *placement;

	if (dprintf(test->file, "braze-graph 1\n%soutput y = %%y\n", test->example->graph) < 0)
		bz_raise(BRAZE_ERROR_FILE, "cannot write the graph: %s", strerror(errno));
	test->cli->model_path = bz_format(&test->cli->arena, "/proc/self/fd/%d", test->file);
	test->model = cli_load_model(test->cli);
	cli_check_model(test->cli, test->model);
	placement = braze_model_placement(test->model)->description;
	if (strstr(placement, " form"))
		bz_raise(BRAZE_ERROR_DEVICE, "a fast form could not be used");
}

static bool passes(struct selftest *test, const struct example *example)
{
	struct braze_error *error;

	printf("%-22s", example->name);
	fflush(stdout);
	test->example = example;
	test->file = memfd_create("graph", MFD_CLOEXEC);
	error = bz_try(run_example, test);
	if (test->file >= 0)
		close(test->file);
	/* Without a first model there is no GPU to report on. */
	if (error && !test->model) {
		putchar('\n');
		bz_raise_error(error);
	}
	if (error)
		cli_print(stdout, "FAILED: %s", braze_error_message(error));
	braze_error_free(error);
	return !error;
}

void cli_selftest(struct cli *cli)
{
	struct selftest test = { .cli = cli };
	size_t failures = 0;

	cli->options.device = cli->options.device ?: "cuda";
	if (!bz_starts_with(cli->options.device, "cuda"))
		bz_raise(BRAZE_ERROR_ARGUMENT, "selftest needs --device cuda or cuda:N, not %s",
			 cli->options.device);
	/* Every candidate is to be checked here and now, whatever an earlier run has found. */
	setenv("BRAZE_CACHE_DIR", "", true);
	setenv("BRAZE_CUDA_FORMS", "tuned", true);
	printf("braze %s\n", braze_version());
	braze_list_devices(print_gpu, NULL);
	putchar('\n');
	for (size_t i = 0; i < BZ_COUNT_OF(examples); i++)
		failures += !passes(&test, &examples[i]);
	cli_print_choices(test.model);
	if (failures)
		bz_raise(BRAZE_ERROR_DEVICE, "%zu of %zu tests failed; please send in this report",
			 failures, BZ_COUNT_OF(examples));
	printf("\nAll %zu tests passed.\n", BZ_COUNT_OF(examples));
}
