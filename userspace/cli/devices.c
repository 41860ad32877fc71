// SPDX-License-Identifier: MIT
#include "cli/cli.h"

static void print_device(const struct braze_device *device, void *context)
{
	bool *default_is_taken = context;
	const char *status = "unusable";

	if (device->usable) {
		status = *default_is_taken ? "usable" : "default";
		*default_is_taken = true;
	}
	cli_print(stdout, "%-18s %-9s %s", device->name, status, device->description);
}

void cli_devices(struct cli *cli)
{
	bool default_is_taken = false;

	(void)cli;
	braze_list_devices(print_device, &default_is_taken);
}
