// SPDX-License-Identifier: MIT
#include <braze/braze.h>
#include <getopt.h>
#include <stdio.h>

#include "firmware-stubs/brazed/daemon.h"
#include "firmware-stubs/brazed/log.h"
#include "firmware-stubs/brazed/roles.h"
#include "firmware-stubs/node.h"

#define EXIT_USAGE 2

static const char usage[] =
	"Usage: brazed [OPTION...]\n"
	"Serves this machine's NVIDIA GPUs to the clients of a braze device node. Run it as root.\n"
	"\n"
	"  --node PATH       by default " BZ_FIRST_NODE "\n"
	"  --config FILE     by default " BZ_DEFAULT_CONFIG ", if it exists; SIGHUP reloads it\n"
	"  --delegated       its cgroup is its own, to divide among the tenants' workers\n"
	"  -h, --help        show this text\n"
	"  --version         show the version\n";

static const struct option options[] = {
	{ "node", required_argument, NULL, 'n' }, { "config", required_argument, NULL, 'c' },
	{ "delegated", no_argument, NULL, 'd' },  { "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },	  { 0 },
};

int main(int argc, char **argv)
{
	const char *config = NULL, *node = BZ_FIRST_NODE;
	int letter, status = bz_play_role(argc, argv);
	bool delegated = false;

	if (status >= 0)
		return status;
	for (;;) {
		letter = getopt_long(argc, argv, "h", options, NULL);
		if (letter == 'n')
			node = optarg;
		else if (letter == 'c')
			config = optarg;
		else if (letter == 'd')
			delegated = true;
		else
			break;
	}
	if (letter == 'h' || letter == 'V')
		return fputs(letter == 'h' ? usage : "brazed " BRAZE_VERSION "\n", stdout) < 0;
	if (letter != -1 || optind < argc) {
		fputs(usage, stderr);
		return EXIT_USAGE;
	}
	return bz_log_error(bz_daemon_run(node, config, delegated));
}
