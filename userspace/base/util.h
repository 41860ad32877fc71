/* SPDX-License-Identifier: MIT */
#ifndef BZ_BASE_UTIL_H
#define BZ_BASE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define BZ_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define BZ_SWAP(a, b)                      \
	do {                               \
		__auto_type swapped = (a); \
		(a) = (b);                 \
		(b) = swapped;             \
	} while (0)

#define BZ_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BZ_MAX(a, b) ((a) > (b) ? (a) : (b))
#define BZ_PRINTF(string, first) __attribute__((format(printf, string, first)))

#define BZ_CACHE_LINE 64
#define BZ_CGROUP_ROOT "/sys/fs/cgroup"

/*
 * No size is larger, and no tensor has as many bytes; binding inputs checks both. It lets
 * min(n, INT64_MAX) simplify to n, and leaves the arithmetic of indices room to spare.
 */
#define BZ_MAX_SIZE ((int64_t)1 << 48)

/* Read-only bytes that belong to someone else. */
struct bz_span {
	const void *data;
	size_t size;
};

static inline bool bz_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

static inline size_t bz_round_up(size_t value, size_t multiple)
{
	return (value + multiple - 1) / multiple * multiple;
}

/* The division of size arithmetic, at compile time and at run time. It never traps. */
static inline int64_t bz_floor_div(int64_t a, int64_t b)
{
	if (b == 0)
		return 0;
	if (b == -1)
		return (int64_t)(0 - (uint64_t)a);
	return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* Rounds @a to @bits significant bits, with ties to even, as a conversion to a float does. */
static inline int64_t bz_round_bits(int64_t a, int64_t bits)
{
	uint64_t size = a < 0 ? 0 - (uint64_t)a : (uint64_t)a, unit;
	int64_t excess = size && bits > 0 ? 64 - __builtin_clzll(size) - bits : 0;

	/* A number of 63 bits could round up to one that does not fit. */
	if (excess <= 0 || size >> 62)
		return a;
	unit = (uint64_t)1 << excess;
	size = (size + unit / 2 - !(size & unit)) & (0 - unit);
	return a < 0 ? -(int64_t)size : (int64_t)size;
}

#endif
