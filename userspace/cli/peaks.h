/* SPDX-License-Identifier: MIT */
/* The most that a device can do, measured with graphs that have nothing else to wait for. */
#ifndef BZ_CLI_PEAKS_H
#define BZ_CLI_PEAKS_H

#include "cli/cli.h"

struct peaks {
	double operations; /* a second, in float32; a fused multiply-add is two */
	double bytes;	   /* a second, read or written */
	double working_set;
};

/* Of the device that runs @model. Bandwidth depends on how many bytes a run goes through. */
struct peaks measure_peaks(struct cli *cli, const struct braze_model *model, double working_set);

#endif
