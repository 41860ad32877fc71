// SPDX-License-Identifier: MIT
/* Reads the command line, runs one command, and reports its error. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cli/cli.h"

#define EXIT_USAGE 2

#define misuse(...) bz_raise(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

struct command {
	const char *name;
	void (*run)(struct cli *cli);
	const char *options; /* the letters of those that it takes */
	bool takes_model;
};

struct invocation {
	int argc;
	char **argv;
	const struct command *command;
	struct cli cli;
};

static const char usage[] =
	"Usage: braze COMMAND [OPTION...]\n"
	"\n"
	"  run MODEL --input [NAME=]FILE... --output-dir DIR [--trace FILE]\n"
	"                    run once, and write DIR/NAME.npy for each output\n"
	"  explain MODEL [--json | --dot | --emit graph|kernel|llvm|asm|cuda]\n"
	"                    show the kernels and the fusion decisions, or the code\n"
	"  opt GRAPH [--passes PASS,...]\n"
	"                    print an ONNX file or a text graph after those passes\n"
	"  compile MODEL -o FILE.bzp [--target cpu[:ISA]|cuda[:sm_NN]...]\n"
	"                    write a program that loads without the compiler\n"
	"  bench MODEL [--input [NAME=]FILE...] [--seconds S] [--json] [--profile]\n"
	"        [--trace FILE]\n"
	"                    time runs; inputs that are not given are made up\n"
	"  check MODEL [--input [NAME=]FILE...] [--tolerance T]\n"
	"                    compare with a plain evaluator; name the first node that differs\n"
	"  selftest [--device cuda:N]\n"
	"                    check each kind of kernel on a GPU, and print a report\n"
	"  operators         list the ONNX operators\n"
	"  devices           list the devices\n"
	"  top [--seconds S] [--json | --prometheus]\n"
	"                    show what the driver's tenants and clients use\n"
	"\n"
	"FILE is a .npy or .npz file, or an ONNX tensor in a .pb file.\n"
	"MODEL is an ONNX file, a text graph or a .bzp program. With any MODEL:\n"
	"  --device DEVICE   auto (the default), cpu, cuda, or one from `braze devices`\n"
	"  --priority CLASS  on a node's GPU: low, normal (the default) or high\n"
	"  --no-fallback     fail rather than fall back to the CPU\n"
	"  --tf32            let a GPU's matrix products round float32 to TF32\n"
	"  --precision TYPE  float32 (the default), or bf16 to let a CPU's round to that\n"
	"  --threads N       by default, the processors that this process may use\n"
	"  --fusion LEVEL    full (the default), loop, basic or none; add ,cpu=off or\n"
	"                    ,gpu=off to stop fusion on that kind of device\n"
	"  --dim NAME=N      the value of a named size\n"
	"  --no-programs     refuse a .bzp program, which holds machine code\n"
	"  --timeout S       fail if loading and running take more than S seconds\n"
	"With explain, compile and bench:\n"
	"  --state OUT=IN    outputs that a state takes back to inputs; * is any text\n"
	"\n"
	"  -h, --help        show this text\n"
	"  --version         show the version\n";

static const struct option options[] = {
	{ "device", required_argument, NULL, 'd' },
	{ "threads", required_argument, NULL, 't' },
	{ "fusion", required_argument, NULL, 'f' },
	{ "state", required_argument, NULL, 'S' },
	{ "dim", required_argument, NULL, 'D' },
	{ "input", required_argument, NULL, 'i' },
	{ "output-dir", required_argument, NULL, 'O' },
	{ "output", required_argument, NULL, 'o' },
	{ "target", required_argument, NULL, 'T' },
	{ "emit", required_argument, NULL, 'e' },
	{ "json", no_argument, NULL, 'j' },
	{ "prometheus", no_argument, NULL, 'M' },
	{ "dot", no_argument, NULL, 'G' },
	{ "passes", required_argument, NULL, 'P' },
	{ "seconds", required_argument, NULL, 's' },
	{ "profile", no_argument, NULL, 'r' },
	{ "timeout", required_argument, NULL, 'w' },
	{ "trace", required_argument, NULL, 'c' },
	{ "tolerance", required_argument, NULL, 'l' },
	{ "help", no_argument, NULL, 'h' },
	{ "priority", required_argument, NULL, 'p' },
	{ "no-fallback", no_argument, NULL, 'N' },
	{ "no-programs", no_argument, NULL, 'X' },
	{ "precision", required_argument, NULL, '6' },
	{ "tf32", no_argument, NULL, '3' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

#define MODEL_OPTIONS "dtfDpN36wX"

static const struct command commands[] = {
	{ "run", cli_run, MODEL_OPTIONS "iOc", true },
	{ "explain", cli_explain, MODEL_OPTIONS "ejGS", true },
	{ "opt", cli_opt, "fPw", true },
	{ "compile", cli_compile, MODEL_OPTIONS "oTS", true },
	{ "bench", cli_bench, MODEL_OPTIONS "isjrSc", true },
	{ "check", cli_check, MODEL_OPTIONS "il", true },
	{ "selftest", cli_selftest, "dw", false },
	{ "operators", cli_operators, "", false },
	{ "devices", cli_devices, "", false },
	{ "top", cli_top, "sjM", false },
};

static void show_help(struct cli *cli)
{
	(void)cli;
	fputs(usage, stdout);
}

static void show_version(struct cli *cli)
{
	(void)cli;
	printf("braze %s\n", braze_version());
}

static const struct command help = { .run = show_help }, version = { .run = show_version };

static int64_t parse_integer(const char *option, const char *text, int64_t least)
{
	char *end;
	int64_t value;

	errno = 0;
	value = strtoll(text, &end, 10);
	if (errno || end == text || *end || value < least)
		misuse("--%s: expected a whole number of at least %d, got \"%s\"", option,
		       (int)least, text);
	return value;
}

static double parse_positive(const char *option, const char *text, double most)
{
	char *end;
	double value = strtod(text, &end);

	if (*end || !(value > 0 && value <= most))
		misuse("--%s: expected a positive number, up to %g, got \"%s\"", option, most,
		       text);
	return value;
}

static struct braze_dim parse_dim(struct bz_arena *arena, const char *text)
{
	const char *equals = strrchr(text, '=');

	if (!equals)
		misuse("--dim: expected NAME=N, got \"%s\"", text);
	return (struct braze_dim){ parse_integer("dim", equals + 1, 0),
				   bz_strndup(arena, text, equals - text) };
}

static uint64_t parse_precision(const char *name)
{
	if (!strcmp(name, "bf16"))
		return BRAZE_ALLOW_BF16;
	if (strcmp(name, "float32") != 0)
		bz_raise(BRAZE_ERROR_ARGUMENT, "unknown precision %s; use float32 or bf16", name);
	return 0;
}

static void take_option(struct cli *cli, int letter, const char *value)
{
	switch (letter) {
	case 'd':
		cli->options.device = value;
		break;
	case 't':
		cli->options.threads = parse_integer("threads", value, 1);
		break;
	case 'f':
		cli->options.fusion = value;
		break;
	case 'S':
		cli->options.state = value;
		break;
	case 'p':
		cli->options.priority = value;
		break;
	case 'N':
		cli->options.flags |= BRAZE_NO_FALLBACK;
		break;
	case 'X':
		cli->options.flags |= BRAZE_NO_PROGRAMS;
		break;
	case '3':
		cli->options.flags |= BRAZE_ALLOW_TF32;
		break;
	case '6':
		cli->options.flags &= ~(uint64_t)BRAZE_ALLOW_BF16;
		cli->options.flags |= parse_precision(value);
		break;
	case 'D':
		bz_vec_push(&cli->arena, &cli->dims, parse_dim(&cli->arena, value));
		break;
	case 'i':
		bz_vec_push(&cli->arena, &cli->inputs, value);
		break;
	case 'O':
		cli->output_folder = value;
		break;
	case 'o':
		cli->output = value;
		break;
	case 'T':
		bz_vec_push(&cli->arena, &cli->targets, value);
		break;
	case 'e':
		cli->emit = value;
		break;
	case 'G':
		cli->dot = true;
		break;
	case 'P':
		cli->passes = value;
		break;
	case 's':
		cli->seconds = parse_positive("seconds", value, 86400);
		break;
	case 'w':
		cli->watch.deadline_ns =
			bz_nanoseconds() + (int64_t)(parse_positive("timeout", value, 1e9) * 1e9);
		break;
	case 'c':
		cli->trace = value;
		break;
	case 'l':
		cli->tolerance = parse_positive("tolerance", value, 1);
		break;
	case 'r':
		cli->profile = true;
		break;
	case 'M':
		cli->prometheus = true;
		break;
	default:
		cli->json = true;
	}
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < BZ_COUNT_OF(commands); i++)
		if (!strcmp(commands[i].name, name))
			return &commands[i];
	misuse("unknown command %s", name);
}

static void check_options(const struct command *command, const char *given, const struct cli *cli)
{
	for (const struct option *option = options; option->name; option++)
		if (strchr(given, option->val) && !strchr(command->options, option->val))
			misuse("%s does not take --%s", command->name, option->name);
	if (command->run == cli_run && (!cli->output_folder || !*cli->output_folder))
		misuse("run needs --output-dir DIR");
	if (command->run == cli_compile && (!cli->output || !*cli->output))
		misuse("compile needs -o FILE.bzp");
	if (cli->json + cli->dot + !!cli->emit > 1)
		misuse("--json, --dot and --emit exclude each other");
	if (cli->json && cli->prometheus)
		misuse("--json and --prometheus exclude each other");
}

static void parse(void *context)
{
	struct invocation *call = context;
	struct bz_text given = { .arena = &call->cli.arena };
	char **argv = call->argv;
	int letter;

	while ((letter = getopt_long(call->argc, argv, ":ho:", options, NULL)) != -1) {
		if (letter == 'h' || letter == 'V') {
			call->command = letter == 'h' ? &help : &version;
			return;
		}
		if (letter == ':')
			misuse("%s needs a value", argv[optind - 1]);
		if (letter == '?' && optopt && strncmp(argv[optind - 1], "--", 2) != 0)
			misuse("unknown option -%c", optopt);
		if (letter == '?')
			misuse("unknown option %s", argv[optind - 1]);
		bz_text_printf(&given, "%c", letter);
		take_option(&call->cli, letter, optarg);
	}
	if (optind >= call->argc)
		misuse("no command given");
	call->command = find_command(argv[optind++]);
	if (call->command->takes_model) {
		if (optind == call->argc)
			misuse("%s needs a MODEL", call->command->name);
		call->cli.model_path = argv[optind++];
	}
	if (optind < call->argc)
		misuse("unexpected argument %s", argv[optind]);
	check_options(call->command, bz_text_string(&given), &call->cli);
}

static void execute(void *context)
{
	struct invocation *call = context;

	if (call->cli.watch.deadline_ns)
		braze_use_watch(&call->cli.watch);
	call->command->run(&call->cli);
	if (fflush(stdout) || ferror(stdout))
		bz_raise(BRAZE_ERROR_FILE, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
	struct invocation call = { argc, argv, NULL, { .options = BRAZE_OPTIONS_INIT } };
	struct braze_error *error = bz_try(parse, &call);
	int status = EXIT_SUCCESS;

	if (error) {
		cli_print(stderr, "braze: %s (see braze --help)", braze_error_message(error));
		status = EXIT_USAGE;
	} else {
		error = bz_try(execute, &call);
		if (error) {
			cli_print(stderr, "braze: %s", braze_error_message(error));
			status = EXIT_FAILURE;
		}
	}
	braze_error_free(error);
	bz_arena_release(&call.cli.arena);
	return status;
}
