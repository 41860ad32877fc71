// SPDX-License-Identifier: MIT
/* Reads the command line, runs one command, and reports its error. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "cli/terminal.h"
#include "cli/usage.h"

#define EXIT_USAGE 2

#define misuse(...) bz_raise(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

struct invocation {
	int argc;
	char **argv;
	const struct command *command;
	struct cli cli;
	bool wants_help, wants_version;
};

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

static void check_options(const struct command *command, const struct option *options,
			  const char *given, const struct cli *cli)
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
	const struct option *options = usage_options(&call->cli.arena);
	char **argv = call->argv;
	int letter;

	while ((letter = getopt_long(call->argc, argv, ":ho:", options, NULL)) != -1) {
		if (letter == 'h' || letter == 'V') {
			*(letter == 'h' ? &call->wants_help : &call->wants_version) = true;
			continue;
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
	call->command = optind < call->argc ? usage_find_command(argv[optind]) : NULL;
	if (call->wants_help || call->wants_version)
		return;
	if (optind >= call->argc)
		misuse("no command given");
	if (!call->command)
		misuse("unknown command %s", argv[optind]);
	optind++;
	if (call->command->takes_model) {
		if (optind == call->argc)
			misuse("%s needs a MODEL", call->command->name);
		call->cli.model_path = argv[optind++];
	}
	if (optind < call->argc)
		misuse("unexpected argument %s", argv[optind]);
	check_options(call->command, options, bz_text_string(&given), &call->cli);
}

static void execute(void *context)
{
	struct invocation *call = context;

	if (call->cli.watch.deadline_ns)
		braze_use_watch(&call->cli.watch);
	terminal_show_progress();
	if (call->wants_help)
		usage_print(call->command);
	else if (call->wants_version)
		printf("braze %s\n", braze_version());
	else
		call->command->run(&call->cli);
	if (fflush(stdout) || ferror(stdout))
		bz_raise(BRAZE_ERROR_FILE, "cannot write to standard output: %s", strerror(errno));
}

int main(int argc, char **argv)
{
	struct invocation call = { argc, argv, .cli.options = BRAZE_OPTIONS_INIT };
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
