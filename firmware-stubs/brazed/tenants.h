/* SPDX-License-Identifier: MIT */
/* Keeps the driver's policies in step with the configuration, as cgroups come and go. */
#ifndef BZ_BRAZED_TENANTS_H
#define BZ_BRAZED_TENANTS_H

#include "firmware-stubs/brazed/children.h"

/* Sets the policy of each configured cgroup that is new since the last call. */
void bz_tenants_apply(int node, struct bz_config *config, struct bz_children *children);

/* Removes the policies of @old that @config, once applied, has not replaced. */
void bz_tenants_withdraw(int node, const struct bz_config *old, const struct bz_config *config,
			 struct bz_children *children);

#endif
