/* SPDX-License-Identifier: MIT */
/* Keeps the driver's policies in step with the configuration, as cgroups come and go. */
#ifndef BZ_BRAZED_TENANTS_H
#define BZ_BRAZED_TENANTS_H

#include "firmware-stubs/brazed/children.h"

/*
 * Sets each policy that has changed since the last call, and returns whether any has. Quotas in
 * percent are of @gpu_bytes.
 */
bool bz_tenants_apply(int node, struct bz_config *config, uint64_t gpu_bytes);

/*
 * Removes the policies that any brazed has set and @config does not have, and gives the workers
 * their tenants' present ones.
 */
void bz_tenants_reconcile(int node, const struct bz_config *config, struct bz_children *children);

#endif
