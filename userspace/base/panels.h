/* SPDX-License-Identifier: MIT */
/*
 * The layout of a matmul's prepacked B operand, as far as is needed to undo the packing.
 *
 * Each batch is a row of panels. A panel holds `width` columns side by side, for each `group`
 * consecutive elements of K in turn.
 */
#ifndef BZ_BASE_PANELS_H
#define BZ_BASE_PANELS_H

#include <braze/types.h>

#include "base/util.h"

struct bz_panels {
	uint32_t element_bytes, width, group;
	/* The axes are N, then `k_rank` that make up K, then the batches, each list fastest first.
	 */
	uint16_t rank, k_rank;
	struct bz_panel_axis {
		int64_t extent;
		int64_t stride; /* This counts elements of the unpacked tensor. */
	} axes[BRAZE_MAX_RANK];
};

/* Whether @packed_bytes hold every element of a dense tensor of @bytes, each exactly once. */
bool bz_panels_cover(const struct bz_panels *panels, size_t bytes, size_t packed_bytes);

/* Writes the tensor that @panels cover. */
void bz_panels_unpack(const struct bz_panels *panels, const char *packed, char *tensor);

#endif
