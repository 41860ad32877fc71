// SPDX-License-Identifier: MIT
#include "cli/usage.h"

#include <string.h>

#define OPTION_COLUMNS 22

static const struct {
	const char *name, *value;
	char letter;
	const char *meaning;
} options[] = {
	{ "input", "[NAME=]FILE", 'i', "a .npy or .npz file, or an ONNX tensor in a .pb file" },
	{ "output-dir", "DIR", 'O', "the folder for the outputs" },
	{ "output", "FILE", 'o', "the .bzp file to write; -o for short" },
	{ "target", "TARGET", 'T', "cpu[:ISA] or cuda[:sm_NN] to hold code for; repeatable" },
	{ "json", NULL, 'j', "print JSON" },
	{ "prometheus", NULL, 'M', "print the totals in Prometheus's text format" },
	{ "dot", NULL, 'G', "print a picture for Graphviz" },
	{ "emit", "STAGE", 'e', "print the code: graph, kernel, llvm, asm or cuda" },
	{ "passes", "PASS,...", 'P', "the passes to run, or all" },
	{ "seconds", "S", 's', "how long to measure" },
	{ "profile", NULL, 'r', "list each kernel's time and its share of the peak" },
	{ "trace", "FILE", 'c', "write a timeline for Perfetto" },
	{ "tolerance", "T", 'l', "the largest error that passes" },
	{ "state", "OUT=IN,...", 'S', "outputs that go back to inputs; * is any text" },
	{ "device", "DEVICE", 'd', "auto (default), cpu, cuda, or one of `braze devices`" },
	{ "dim", "NAME=N", 'D', "the value of a named size" },
	{ "threads", "N", 't', "by default, the processors that the process may use" },
	{ "fusion", "LEVEL", 'f', "full (default), loop, basic or none[,cpu=off][,gpu=off]" },
	{ "precision", "TYPE", '6', "float32 (default), or bf16 for a CPU's matmuls" },
	{ "tf32", NULL, '3', "let a GPU's matmuls round float32 to TF32" },
	{ "priority", "CLASS", 'p', "on a node's GPU: low, normal (default) or high" },
	{ "no-fallback", NULL, 'N', "fail rather than fall back to the CPU" },
	{ "no-programs", NULL, 'X', "refuse a .bzp program, which holds machine code" },
	{ "timeout", "S", 'w', "fail if the work takes more than S seconds" },
	{ "help", NULL, 'h', "show this text; -h for short" },
	{ "version", NULL, 'V', "show the version" },
};

#define MODEL_OPTIONS "dtfDpN36wX"

static const struct command commands[] = {
	{ "run", cli_run, MODEL_OPTIONS "iOc", true,
	  "MODEL --input [NAME=]FILE... --output-dir DIR",
	  "run once, and write DIR/NAME.npy for each output" },
	{ "explain", cli_explain, MODEL_OPTIONS "ejGS", true, "MODEL",
	  "show the kernels and the fusion decisions, or the code" },
	{ "opt", cli_opt, "fPw", true, "MODEL", "print the graph after some passes" },
	{ "compile", cli_compile, MODEL_OPTIONS "oTS", true, "MODEL -o FILE.bzp",
	  "write a program that loads without the compiler" },
	{ "bench", cli_bench, MODEL_OPTIONS "isjrSc", true, "MODEL",
	  "time runs; inputs that are not given are made up" },
	{ "check", cli_check, MODEL_OPTIONS "il", true, "MODEL",
	  "compare with a plain evaluator; name the first node that differs" },
	{ "selftest", cli_selftest, "dw", false, "",
	  "check each kind of kernel on a GPU, and print a report" },
	{ "operators", cli_operators, "", false, "", "list the ONNX operators" },
	{ "devices", cli_devices, "", false, "", "list the devices" },
	{ "top", cli_top, "sjM", false, "", "show what the driver's tenants and clients use" },
};

const struct command *usage_find_command(const char *name)
{
	for (size_t i = 0; i < BZ_COUNT_OF(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	return NULL;
}

const struct option *usage_options(struct bz_arena *arena)
{
	struct option *list = bz_new_array(arena, struct option, BZ_COUNT_OF(options) + 1);

	for (size_t i = 0; i < BZ_COUNT_OF(options); i++)
		list[i] = (struct option){ options[i].name,
					   options[i].value ? required_argument : no_argument, NULL,
					   options[i].letter };
	return list;
}

static void print_options(const struct command *command)
{
	puts("\nOptions:");
	for (size_t i = 0; i < BZ_COUNT_OF(options); i++) {
		int width;

		if (command && !strchr(command->options, options[i].letter) &&
		    options[i].letter != 'h')
			continue;
		width = printf("  --%s %s", options[i].name, options[i].value ?: "");
		printf("%*s %s\n", BZ_MAX(OPTION_COLUMNS - width, 0), "", options[i].meaning);
	}
}

void usage_print(const struct command *command)
{
	if (command) {
		printf("Usage: braze %s %s%s[OPTION...]\n\n  %s\n", command->name,
		       command->synopsis, *command->synopsis ? " " : "", command->purpose);
	} else {
		puts("Usage: braze COMMAND [MODEL] [OPTION...]\n");
		for (size_t i = 0; i < BZ_COUNT_OF(commands); i++)
			printf("  %-10s %s\n", commands[i].name, commands[i].purpose);
		puts("\n`braze COMMAND --help` shows what one of them takes.");
	}
	if (!command || command->takes_model)
		puts("\nMODEL is an ONNX file, a text graph or a .bzp program.");
	print_options(command);
}
