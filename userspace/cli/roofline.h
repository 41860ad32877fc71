/* SPDX-License-Identifier: MIT */
/* A profile beside the device's peaks: how near each kernel comes to what its work must take. */
#ifndef BZ_CLI_ROOFLINE_H
#define BZ_CLI_ROOFLINE_H

#include "cli/peaks.h"
#include "cli/profile.h"

struct roofline_kernel {
	const struct profile_entry *entry;
	double bytes, operations; /* zero where they are not known */
	double limit;		  /* seconds, at whichever peak holds it back more */
	bool bound_by_memory;
};

struct roofline {
	struct peaks peaks;
	BZ_VEC(struct roofline_kernel) kernels;
	double seconds, limit; /* of all kernels */
};

/* @profile is of runs with the sizes in @cli's `dims`. */
struct roofline roofline_of(struct cli *cli, const struct braze_model *model,
			    const profile_entries *profile);

#endif
