// SPDX-License-Identifier: MIT
/*
 * Usage: sabotage IN.bzp OUT.bzp STATEMENT
 *
 * Makes the program's first CUDA kernel start with the statement. Its code for the CPU stays right.
 */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "firmware-stubs/validate.h"
#include "runtime/device/name.h"
#include "runtime/program/format.h"

static struct bz_arena arena;

static void sabotage(void *context)
{
	char **argv = context;
	struct bz_program program = bz_program_read(&arena, bz_read_file(&arena, argv[1]));
	struct bz_span *code =
		(struct bz_span *)&bz_executable_for(&program, "cuda:sm_80")->tables[BZ_TABLE_CODE];
	const struct braze_code_kernel *first = bz_kernel_at(code->data, 0);
	const char *start = (const char *)code->data + first->offset, *end = start + first->size;
	const char *body = memmem(start, first->size, "__global__", strlen("__global__"));
	struct bz_text text = { .arena = &arena };

	/* The longer kernel goes at the end of the code object. */
	body = (char *)memchr(body, '{', end - body) + 1;
	bz_text_append(&text, code->data, code->size);
	bz_text_append(&text, start, body - start);
	bz_text_printf(&text, "%s", argv[3]);
	bz_text_append(&text, body, end - body);
	*(struct braze_code_kernel *)bz_kernel_at((void *)text.data, 0) =
		(struct braze_code_kernel){ code->size, text.length - code->size };
	*code = (struct bz_span){ text.data, text.length };
	bz_program_write(&arena, &program, argv[2]);
}

int main(int argc, char **argv)
{
	struct braze_error *error;

	if (argc != 4)
		errx(EXIT_FAILURE, "usage: sabotage IN.bzp OUT.bzp STATEMENT");
	error = bz_try(sabotage, argv);
	if (error)
		errx(EXIT_FAILURE, "%s", braze_error_message(error));
	return EXIT_SUCCESS;
}
