// SPDX-License-Identifier: MIT
/* brazed's configuration. What it accepts must be within the ranges that the daemon relies on. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "firmware-stubs/brazed/config.h"
#include "tests/fuzz/fuzz.h"

static bool is_between(uint64_t value, uint64_t least, uint64_t most)
{
	return value >= least && value <= most;
}

static void check(const struct bz_config *config)
{
	if (!is_between(config->first_uid, 1, INT32_MAX) ||
	    !is_between(config->max_workers, 0, BZ_MAX_GPU_WORKERS) ||
	    !is_between(config->max_tenant_workers, 1, BZ_MAX_GPU_WORKERS) ||
	    config->context_bytes > BZ_MAX_SIZE)
		found("a setting is out of range");
	bz_vec_each(tenant, &config->tenants)
		if (*tenant->path != '/' ||
		    !is_between(tenant->policy.tenant.weight, 1, DRM_BRAZE_WEIGHT_MAX) ||
		    tenant->policy.tenant.gpu_memory_bytes > BZ_MAX_SIZE)
			found("a tenant's setting is out of range");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int file = memfd_create("config", MFD_CLOEXEC);
	struct bz_config config;
	char path[32];

	if (write(file, data, size) != (ssize_t)size)
		found("cannot write the file");
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	if (went_well(bz_config_read(path, &config))) {
		check(&config);
		bz_arena_release(&config.arena);
	}
	close(file);
	return 0;
}
