// SPDX-License-Identifier: MIT
#include <math.h>
#include <sanitizer/asan_interface.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/printable.h"
#include "tests/fuzz/fuzz.h"

/* LLVM allocates so often that ASan's defaults would take half of the time. */
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1:malloc_context_size=0:quarantine_size_mb=32";
}

uint64_t roll(struct dice *dice, uint64_t sides)
{
	dice->state++;
	return bz_hash(&dice->state, sizeof(dice->state)) % sides;
}

int64_t odd_integer(struct dice *dice, int64_t old)
{
	static const int widths[] = { 4, 5, 6, 7, 8, 12, 16, 20, 24, 31, 32, 40, 48, 62, 63 };
	uint64_t edge = ((uint64_t)1 << pick(dice, widths)) + roll(dice, 3) - 1;

	switch (roll(dice, 8)) {
	case 0:
		return (int64_t)edge;
	case 1:
		return (int64_t)(roll(dice, 2) ? 0 - edge : 0 - roll(dice, 6));
	case 2:
		return (int64_t)((uint64_t)old + roll(dice, 5) - 2);
	case 3:
		return (int64_t)roll(dice, 70);
	default:
		return (int64_t)roll(dice, 6);
	}
}

double odd_real(struct dice *dice)
{
	static const double edges[] = { 0, 1e-40, 1e-6, 0.3, 1e6, 3e9, 1e19, 3e38, INFINITY, NAN };

	if (roll(dice, 2))
		return (double)roll(dice, 33) / 4 - 2;
	return pick(dice, edges) * (roll(dice, 3) ? 1 : -1);
}

void found(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	fputs("FOUND: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	va_end(arguments);
	abort();
}

bool went_well(struct braze_error *error)
{
	if (!error)
		return true;
	if (braze_error_code(error) == BRAZE_ERROR_INTERNAL ||
	    !bz_is_printable(braze_error_message(error)))
		found("%s", braze_error_message(error));
	braze_error_free(error);
	return false;
}

size_t deliver(const struct bz_text *text, uint8_t *out, size_t room)
{
	if (!text->length || text->length > room)
		return 0;
	memcpy(out, text->data, text->length);
	return text->length;
}
