// SPDX-License-Identifier: MIT
#include "base/demand.h"

/* Faulting memory in again then costs little beside the jobs in between. */
#define WINDOW_JOBS 256
#define SLACK_FACTOR 4
#define ALWAYS_KEPT_BYTES ((size_t)4 << 20)

size_t bz_demand_count(struct bz_demand *demand, size_t bytes)
{
	size_t peak = atomic_load_explicit(&demand->peak, memory_order_relaxed);

	while (bytes > peak && !atomic_compare_exchange_weak(&demand->peak, &peak, bytes))
		;
	if ((atomic_fetch_add_explicit(&demand->jobs, 1, memory_order_relaxed) + 1) % WINDOW_JOBS)
		return SIZE_MAX;
	peak = atomic_exchange(&demand->peak, 0);
	return peak > SIZE_MAX / SLACK_FACTOR ? SIZE_MAX :
						BZ_MAX(peak * SLACK_FACTOR, ALWAYS_KEPT_BYTES);
}
