/* SPDX-License-Identifier: MIT */
/* Tells when memory that is kept from job to job has grown too large, as after one huge request. */
#ifndef BZ_BASE_DEMAND_H
#define BZ_BASE_DEMAND_H

#include <stdatomic.h>

#include "base/util.h"

/* A zeroed one is ready. Any thread may use it. */
struct bz_demand {
	atomic_size_t peak;
	atomic_uint jobs;
};

/*
 * Counts a job that needed @bytes. Once in every few hundred jobs it returns the most that is worth
 * keeping for jobs like those, and otherwise SIZE_MAX.
 */
size_t bz_demand_count(struct bz_demand *demand, size_t bytes);

#endif
