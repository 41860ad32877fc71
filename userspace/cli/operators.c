// SPDX-License-Identifier: MIT
/* Lists the operator table in Markdown, as docs/operators.md has it. */
#include "compiler/onnx/operators.h"
#include "cli/cli.h"

void cli_operators(struct cli *cli)
{
	(void)cli;
	puts("| Family | Operators |\n|---|---|");
	for (const struct bz_onnx_family *family = bz_onnx_families; family->title; family++) {
		printf("| %s |", family->title);
		for (const struct bz_onnx_operator *entry = family->operators; entry->name; entry++)
			printf(" %s%s", entry->name, entry[1].name ? "," : "");
		puts(" |");
	}
}
