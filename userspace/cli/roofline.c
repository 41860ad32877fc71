// SPDX-License-Identifier: MIT
#include "cli/roofline.h"

/* It is zero if it depends on a size that no input has. */
static double amount_of(const struct cli *cli, const struct braze_amount *amount)
{
	int64_t number = amount ? report_amount(cli, amount) : 0;

	return (double)BZ_MAX(number, 0);
}

struct roofline roofline_of(struct cli *cli, const struct braze_model *model,
			    const profile_entries *profile)
{
	struct roofline roofline = { .seconds = profile_seconds(profile) };
	double working_set = 0;

	bz_vec_each(entry, profile) {
		struct roofline_kernel kernel = { entry, .bytes = amount_of(cli, entry->bytes),
						  .operations = amount_of(cli, entry->operations) };

		working_set += kernel.bytes;
		bz_vec_push(&cli->arena, &roofline.kernels, kernel);
	}

	roofline.peaks = measure_peaks(cli, model, working_set);
	bz_vec_each(kernel, &roofline.kernels) {
		double moving = kernel->bytes / roofline.peaks.bytes;
		double computing = kernel->operations / roofline.peaks.operations;

		kernel->bound_by_memory = moving > computing;
		kernel->limit = BZ_MAX(moving, computing);
		roofline.limit += kernel->limit;
	}
	return roofline;
}
