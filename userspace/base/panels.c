// SPDX-License-Identifier: MIT
#include "base/panels.h"

static size_t count_points(const struct bz_panels *panels, size_t first, size_t end)
{
	size_t count = 1;

	for (size_t i = first; i < end; i++)
		count *= (size_t)panels->axes[i].extent;
	return count;
}

/* In a dense tensor, each axis steps over all of the axes that have smaller strides. */
static bool is_dense(const struct bz_panels *panels, int64_t elements)
{
	int64_t covered = 1;
	uint32_t taken = 0;

	for (size_t round = 0; round < panels->rank; round++) {
		for (size_t i = 0; i < panels->rank; i++) {
			const struct bz_panel_axis *axis = &panels->axes[i];

			if (taken >> i & 1 || (axis->stride != covered && axis->extent != 1))
				continue;
			if (axis->extent < 1 || axis->extent > elements / covered)
				return false;
			covered *= axis->extent;
			taken |= 1u << i;
		}
	}
	return taken == (1u << panels->rank) - 1 && covered == elements;
}

bool bz_panels_cover(const struct bz_panels *panels, size_t bytes, size_t packed_bytes)
{
	size_t needed;

	if (!panels->element_bytes || !panels->width || !panels->group ||
	    panels->rank > BRAZE_MAX_RANK || panels->k_rank >= panels->rank ||
	    bytes % panels->element_bytes ||
	    !is_dense(panels, (int64_t)(bytes / panels->element_bytes)) ||
	    count_points(panels, 1, 1 + panels->k_rank) % panels->group)
		return false;
	return !__builtin_mul_overflow(bytes / (size_t)panels->axes[0].extent,
				       bz_round_up((size_t)panels->axes[0].extent, panels->width),
				       &needed) &&
	       needed <= packed_bytes;
}

/* Returns where point @number of all axes but N lies in the unpacked tensor. */
static size_t offset_of(const struct bz_panels *panels, size_t number)
{
	size_t offset = 0;

	for (size_t i = 1; i < panels->rank; i++) {
		offset += number % (size_t)panels->axes[i].extent * (size_t)panels->axes[i].stride;
		number /= (size_t)panels->axes[i].extent;
	}
	return offset;
}

void bz_panels_unpack(const struct bz_panels *panels, const char *packed, char *tensor)
{
	size_t n = (size_t)panels->axes[0].extent, k = count_points(panels, 1, 1 + panels->k_rank);
	size_t width = panels->width, group = panels->group, size = panels->element_bytes;
	size_t rows = count_points(panels, 1, panels->rank),
	       stride = (size_t)panels->axes[0].stride;

	for (size_t batch = 0; batch < rows; batch += k) {
		for (size_t first = 0; first < n; first += width, packed += k * width * size) {
			for (size_t row = 0; row < k; row++) {
				size_t to = offset_of(panels, batch + row) + first * stride;
				size_t from = row / group * group * width + row % group;

				for (size_t i = 0; i < BZ_MIN(width, n - first); i++)
					memcpy(tensor + (to + i * stride) * size,
					       packed + (from + i * group) * size, size);
			}
		}
	}
}
