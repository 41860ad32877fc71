/* SPDX-License-Identifier: MIT */
/* What the driver's nodes and clients have used so far, as sysfs and fdinfo tell it. */
#ifndef BZ_CLI_TOP_SAMPLE_H
#define BZ_CLI_TOP_SAMPLE_H

#include <stdint.h>

#include "base/vec.h"

enum top_usage {
	TOP_GPU_NS,
	TOP_CPU_NS,
	TOP_WAIT_NS,
	TOP_JOBS,
	TOP_FALLBACKS,
	TOP_MEMORY_BYTES, /* This and the next are levels, and those before are running totals. */
	TOP_GPU_MEMORY_BYTES,
	TOP_USAGES
};

enum top_total {
	TOP_GPUS,
	TOP_CLIENTS,
	TOP_GPU_JOBS,
	TOP_CPU_JOBS,
	TOP_FAILED_JOBS,
	TOP_ALL_FALLBACKS,
	TOP_TOTALS
};

struct top_metric {
	const char *source; /* a key of fdinfo, or a file in sysfs */
	const char *json_name, *prometheus_name, *help;
};

extern const struct top_metric top_usages[TOP_USAGES], top_totals[TOP_TOTALS];

struct top_node {
	const char *name;
	uint64_t totals[TOP_TOTALS];
};

/* Its names are chosen by strangers, and have been made printable. */
struct top_client {
	uint64_t id, tenant_id;
	const char *tenant, *command;
	int pid; /* the first that has it open */
	uint64_t usage[TOP_USAGES];
};

struct top_sample {
	int64_t time_ns;
	BZ_VEC(struct top_node) nodes;
	BZ_VEC(struct top_client) clients; /* by tenant, then by id */
};

/* Has the clients of those processes that the caller may look into. Raises if there is no node. */
struct top_sample top_take_sample(struct bz_arena *arena);

/* The same client in another sample, or NULL. */
const struct top_client *top_find(const struct top_sample *sample, const struct top_client *client);

#endif
