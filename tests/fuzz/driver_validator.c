// SPDX-License-Identifier: GPL-2.0-only
/* The driver's validator, with the little that it needs of Linux. */
#include <errno.h>
#include <linux/types.h>

#include "base/util.h"
#include "tests/fuzz/driver_validator.h"

typedef __u32 u32;
typedef __s64 s64;
typedef __u64 u64;

#define max(a, b) BZ_MAX(a, b)
#define max3(a, b, c) max(max(a, b), c)
#define IS_ALIGNED(value, unit) ((value) % (unit) == 0)

static const void *memchr_inv(const void *start, int byte, size_t size)
{
	for (const unsigned char *at = start; size; at++, size--)
		if (*at != byte)
			return at;
	return NULL;
}

#include "kernel/braze_validate.c" /* NOLINT(bugprone-suspicious-include) */

bool driver_accepts(struct bz_span data, uint32_t parameter_count,
		    const struct drm_braze_work_buffer *table, uint32_t buffer_count)
{
	struct braze_stream stream = {
		.data = (void *)data.data,
		.parameter_count = parameter_count,
		.command_bytes = (u32)(data.size - parameter_count * sizeof(s64)),
	};

	return !braze_validate(&(struct braze_validation){
		.table = table, .buffer_count = buffer_count, .stream = &stream });
}
