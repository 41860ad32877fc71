// SPDX-License-Identifier: MIT
#include "compiler/text/syntax.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "compiler/ir/scalar.h"

#define HAS(kind) (1u << BZ_ATTRIBUTE_##kind)

const char *const bz_attribute_names[BZ_ATTRIBUTE_COUNT] = {
	[BZ_ATTRIBUTE_AXIS] = "axis",	      [BZ_ATTRIBUTE_AXES] = "axes",
	[BZ_ATTRIBUTE_COMBINER] = "combiner", [BZ_ATTRIBUTE_REDUCED] = "axes",
	[BZ_ATTRIBUTE_STARTS] = "starts",     [BZ_ATTRIBUTE_STEPS] = "steps",
};

const char *const bz_placement_names[] = { [BZ_PLACE_CPU] = "cpu", [BZ_PLACE_GPU] = "gpu" };

enum bz_placement bz_placement_named(const char *name)
{
	for (enum bz_placement kind = BZ_PLACE_CPU; kind <= BZ_PLACE_GPU; kind++)
		if (!strcmp(bz_placement_names[kind], name))
			return kind;
	bz_raise(BRAZE_ERROR_ARGUMENT, "unknown kind of device %s; use cpu or gpu", name);
}

bool bz_op_has_attribute(enum bz_op op, enum bz_attribute_kind kind)
{
	static const unsigned int attributes[BZ_OP_COUNT] = {
		[BZ_OP_CONSTANT] = HAS(DATA),
		[BZ_OP_IOTA] = HAS(AXIS),
		[BZ_OP_SIZES] = HAS(SIZES),
		[BZ_OP_BROADCAST] = HAS(AXES),
		[BZ_OP_TRANSPOSE] = HAS(AXES),
		[BZ_OP_SLICE] = HAS(STARTS) | HAS(STEPS),
		[BZ_OP_WINDOW] = HAS(AXES) | HAS(STEPS),
		[BZ_OP_PAD] = HAS(STARTS),
		[BZ_OP_CONCAT] = HAS(AXIS),
		[BZ_OP_STORE] = HAS(STARTS) | HAS(STEPS),
		[BZ_OP_GATHER] = HAS(AXES),
		[BZ_OP_REDUCE] = HAS(COMBINER) | HAS(REDUCED),
		[BZ_OP_SCAN] = HAS(AXIS) | HAS(COMBINER),
		[BZ_OP_ARGSORT] = HAS(AXIS),
		[BZ_OP_SCATTER] = HAS(AXES) | HAS(COMBINER),
	};

	return attributes[op] >> kind & 1;
}

/* The host program may have chosen a locale with a decimal comma. */
static locale_t enter_c_locale(void)
{
	locale_t locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);

	if (!locale)
		bz_raise_error(bz_error_no_memory());
	return uselocale(locale);
}

static void leave_c_locale(locale_t previous)
{
	freelocale(uselocale(previous));
}

static bool parse_bits(const char *digits, size_t size, void *element)
{
	size_t length = strspn(digits, "0123456789abcdefABCDEF");
	uint64_t bits = strtoull(digits, NULL, 16);

	memcpy(element, &bits, size);
	return length && length <= 2 * size && !digits[length];
}

static bool parse_real(const char *word, union bz_scalar *value)
{
	locale_t previous = enter_c_locale();
	char *end;

	value->real = strtod(word, &end);
	leave_c_locale(previous);
	return end != word && !*end;
}

static bool parse_integer(const char *word, enum braze_dtype dtype, union bz_scalar *value)
{
	char *end;

	errno = 0;
	if (bz_dtype_is(dtype, BZ_CLASS_SIGNED))
		value->integer = strtoll(word, &end, 10);
	else if (bz_is_digit(*word))
		value->natural = strtoull(word, &end, 10);
	else
		return false;
	return !errno && end != word && !*end &&
	       bz_scalar_cast(dtype, BRAZE_UINT64, *value).natural == value->natural;
}

bool bz_element_parse(const char *word, enum braze_dtype dtype, void *element)
{
	union bz_scalar value = { 0 };
	bool valid;

	if (!strncmp(word, "0x", 2))
		return parse_bits(word + 2, bz_dtypes[dtype].size, element);
	if (dtype == BRAZE_BOOL) {
		value.natural = !strcmp(word, "true");
		valid = value.natural || !strcmp(word, "false");
	} else if (bz_dtype_is(dtype, BZ_CLASS_FLOAT)) {
		valid = parse_real(word, &value);
	} else {
		valid = parse_integer(word, dtype, &value);
	}
	bz_scalar_store(dtype, element, 0, value);
	return valid;
}

static void spell(char *word, size_t size, enum braze_dtype dtype, union bz_scalar value,
		  int digits)
{
	locale_t previous = enter_c_locale();

	if (dtype == BRAZE_BOOL)
		snprintf(word, size, "%s", value.natural ? "true" : "false");
	else if (bz_dtype_is(dtype, BZ_CLASS_FLOAT))
		snprintf(word, size, "%.*g", digits, value.real);
	else if (bz_dtype_is(dtype, BZ_CLASS_SIGNED))
		snprintf(word, size, "%" PRId64, value.integer);
	else
		snprintf(word, size, "%" PRIu64, value.natural);
	leave_c_locale(previous);
}

/* Prints the shortest spelling that reads back. For a NaN with a payload, that is its bits. */
void bz_element_print(struct bz_text *text, enum braze_dtype dtype, const void *element)
{
	static const int precisions[] = { FLT_DIG, FLT_DECIMAL_DIG, DBL_DECIMAL_DIG };
	uint64_t bits = 0;

	memcpy(&bits, element, bz_dtypes[dtype].size);
	for (size_t i = 0; i < BZ_COUNT_OF(precisions); i++) {
		uint64_t read_back = 0;
		char word[32];

		spell(word, sizeof(word), dtype, bz_scalar_load(dtype, element, 0), precisions[i]);
		if (bz_element_parse(word, dtype, &read_back) && read_back == bits) {
			bz_text_append(text, word, strlen(word));
			return;
		}
	}
	bz_text_printf(text, "0x%" PRIx64, bits);
}
