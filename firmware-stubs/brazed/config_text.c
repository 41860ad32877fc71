// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/config_text.h"

#include <ctype.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define DIGITS "0123456789"

/* A smaller size is much more likely to lack its unit than to be meant. */
#define LEAST_SIZE (1 << 20)

/* K, M, G and T alone are powers of two here, though Kubernetes takes them as powers of ten. */
static const struct {
	const char *names[3];
	double bytes;
} units[] = {
	{ { "", "B" }, 1 },
	{ { "k" }, 1e3 },
	{ { "K", "Ki", "KiB" }, 0x1p10 },
	{ { "M", "Mi", "MiB" }, 0x1p20 },
	{ { "G", "Gi", "GiB" }, 0x1p30 },
	{ { "T", "Ti", "TiB" }, 0x1p40 },
};

static bool is_utf16(struct bz_span file)
{
	return file.size >= 2 &&
	       (!memcmp(file.data, "\xff\xfe", 2) || !memcmp(file.data, "\xfe\xff", 2));
}

static struct bz_span from_utf16(struct bz_arena *arena, struct bz_span file)
{
	size_t room = 2 * file.size;
	char *text = bz_alloc(arena, room, 1), *to = text, *from = (char *)file.data;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	bool converted = false;

	if ((intptr_t)converter != -1) {
		converted = iconv(converter, &from, &file.size, &to, &room) != SIZE_MAX;
		iconv_close(converter);
	}
	if (!converted)
		bz_config_mistake(
			"the file looks like UTF-16, but cannot be read; save it as UTF-8");
	return (struct bz_span){ text, to - text };
}

char *bz_config_decode(struct bz_arena *arena, struct bz_span file)
{
	char *text, *to;

	if (is_utf16(file))
		file = from_utf16(arena, file);
	text = to = bz_strndup(arena, file.size ? file.data : "", file.size);
	if (strlen(text) != file.size)
		bz_config_mistake("the file holds a zero byte; save it as UTF-8");
	for (const char *from = text; *from; from++) {
		if (bz_starts_with(from, BYTE_ORDER_MARK)) {
			from += strlen(BYTE_ORDER_MARK) - 1;
		} else if (bz_starts_with(from, NO_BREAK_SPACE)) {
			from += strlen(NO_BREAK_SPACE) - 1;
			*to++ = ' ';
		} else if (*from != '\r') {
			*to++ = *from;
		} else if (from[1] != '\n') {
			*to++ = '\n';
		}
	}
	*to = '\0';
	return text;
}

char *bz_config_trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

uint64_t bz_config_number(const char *key, const char *value, uint64_t most)
{
	char *end;
	uint64_t result = strtoull(value, &end, 10);

	if (!isdigit((unsigned char)*value) || *end || result < 1 || result > most)
		bz_config_mistake("%s: expected a number from 1 to %" PRIu64 ", got \"%s\"", key,
				  most, value);
	return result;
}

/* Returns zero if @name is no unit. */
static double bytes_of_unit(const char *name)
{
	for (size_t i = 0; i < BZ_COUNT_OF(units); i++)
		for (size_t j = 0; j < BZ_COUNT_OF(units[i].names) && units[i].names[j]; j++)
			if (!strcmp(name, units[i].names[j]))
				return units[i].bytes;
	return 0;
}

uint64_t bz_config_size(const char *key, const char *value)
{
	char *end;
	double count = strtod(value, &end), unit = bytes_of_unit(end + strspn(end, " \t"));
	bool is_decimal = isdigit((unsigned char)*value) &&
			  strspn(value, DIGITS ".e") >= (size_t)(end - value);

	if (!is_decimal || unit == 0 || count * unit > (double)BZ_MAX_SIZE)
		bz_config_mistake("%s: expected a size such as 512Mi or 1.5Gi, got \"%s\"", key,
				  value);
	if (count > 0 && count * unit < LEAST_SIZE)
		bz_config_mistake("%s: %s is less than 1Mi; does it lack a unit, such as Gi?", key,
				  value);
	return (uint64_t)(count * unit);
}
