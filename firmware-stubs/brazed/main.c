// SPDX-License-Identifier: MIT
#include <braze/braze.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "firmware-stubs/brazed/daemon.h"
#include "firmware-stubs/brazed/gpu_worker.h"
#include "firmware-stubs/brazed/ledger.h"
#include "firmware-stubs/brazed/log.h"
#include "firmware-stubs/node.h"
#include "firmware-stubs/worker/fd_channel.h"

#define EXIT_USAGE 2

static const char usage[] =
	"Usage: brazed [OPTION...]\n"
	"Serves this machine's NVIDIA GPUs to the clients of a braze device node. Run it as root.\n"
	"\n"
	"  --node PATH       by default " BZ_FIRST_NODE "\n"
	"  --config FILE     by default " BZ_DEFAULT_CONFIG ", if it exists; SIGHUP reloads it\n"
	"  -h, --help        show this text\n"
	"  --version         show the version\n";

static const struct option options[] = {
	{ "node", required_argument, NULL, 'n' },
	{ "config", required_argument, NULL, 'c' },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

static int be_worker(char **numbers)
{
	struct bz_ledger_budget budget = bz_ledger_budget(BZ_LEDGER_FD);
	struct bz_fd_channel channel;
	struct bz_gpu_worker worker = {
		.gpu = (int)strtol(numbers[0], NULL, 10),
		.uid = strtoul(numbers[1], NULL, 10),
		.context_bytes = strtoull(numbers[2], NULL, 10),
		.channel = &channel.base,
		.budget = &budget.base,
	};
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	bz_fd_channel_init(&channel, BZ_WORKER_FD);
	return bz_log_error(bz_error_wrap(bz_gpu_worker_run(&worker), "worker %d", getpid()));
}

int main(int argc, char **argv)
{
	const char *config = NULL, *node = BZ_FIRST_NODE;
	int letter;

	if (argc == 5 && !strcmp(argv[1], BZ_WORKER_OPTION))
		return be_worker(argv + 2);
	while ((letter = getopt_long(argc, argv, "h", options, NULL)) == 'n' || letter == 'c')
		*(letter == 'n' ? &node : &config) = optarg;
	if (letter == 'h' || letter == 'V')
		return fputs(letter == 'h' ? usage : "brazed " BRAZE_VERSION "\n", stdout) < 0;
	if (letter != -1 || optind < argc) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	return bz_log_error(bz_daemon_run(node, config));
}
