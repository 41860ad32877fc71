// SPDX-License-Identifier: MIT
#include "cli/report.h"

const struct braze_report *report_of(const struct braze_model *model)
{
	const struct braze_report *report;

	bz_raise_if(braze_model_report(model, &report));
	return report;
}

const char *report_list(struct bz_arena *arena, const char *const *names, size_t count, size_t most)
{
	struct bz_text text = { .arena = arena };

	for (size_t i = 0; i < BZ_MIN(count, most); i++)
		bz_text_printf(&text, "%s%s", i ? " " : "", names[i]);
	if (count > most)
		bz_text_printf(&text, " and %zu more", count - most);
	return bz_text_string(&text);
}

int64_t report_amount(const struct cli *cli, const struct braze_amount *amount)
{
	return braze_amount_at(amount, cli->dims.items, cli->dims.count);
}

const char *report_rounded(struct bz_arena *arena, double number)
{
	const char *prefix = "kMGTPEZY";

	if (number < 1e4)
		return bz_format(arena, "%.0f", number);
	for (number /= 1e3; number >= 999.5 && prefix[1]; prefix++)
		number /= 1e3;
	return bz_format(arena, "%.3g%c", number, *prefix);
}

const char *report_amount_text(struct cli *cli, const struct braze_amount *amount)
{
	int64_t number = report_amount(cli, amount);

	return number < 0 ? braze_amount_text(amount) : report_rounded(&cli->arena, (double)number);
}

const char *report_result(struct cli *cli, const struct braze_kernel *kernel)
{
	struct braze_port port = { .dtype = kernel->dtype, .rank = (int)kernel->rank };

	for (int axis = 0; axis < port.rank; axis++) {
		port.dims[axis].size = report_amount(cli, kernel->shape[axis]);
		if (port.dims[axis].size < 0)
			port.dims[axis].name = braze_amount_text(kernel->shape[axis]);
	}
	return cli_port_type(&cli->arena, &port);
}
