/* SPDX-License-Identifier: MIT */
/* The commands and their options: one table of each, from which both parsing and --help work. */
#ifndef BZ_CLI_USAGE_H
#define BZ_CLI_USAGE_H

#include <getopt.h>

#include "cli/cli.h"

struct command {
	const char *name;
	void (*run)(struct cli *cli);
	const char *options; /* the letters of those that it takes */
	bool takes_model;
	const char *synopsis, *purpose;
};

/* Returns NULL if there is none. */
const struct command *usage_find_command(const char *name);

/* Returns the options as getopt_long() takes them. */
const struct option *usage_options(struct bz_arena *arena);

/* Prints the help of @command, or for NULL that of the program. */
void usage_print(const struct command *command);

#endif
