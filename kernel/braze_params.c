// SPDX-License-Identifier: GPL-2.0-only
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/time64.h>

#include "braze_params.h"

static struct {
	unsigned int count;
	unsigned int unit_ns;
} periods[] = {
	[BRAZE_PERIOD_SLICE] = { 2000, NSEC_PER_USEC },
	[BRAZE_PERIOD_HOLD] = { 500, NSEC_PER_USEC },
	[BRAZE_PERIOD_SLICE_LIMIT] = { 50, NSEC_PER_MSEC },
	[BRAZE_PERIOD_TIME_LIMIT] = { 10000, NSEC_PER_MSEC },
	[BRAZE_PERIOD_START_LIMIT] = { 30000, NSEC_PER_MSEC },
	[BRAZE_PERIOD_PREPARE_LIMIT] = { 120000, NSEC_PER_MSEC },
	[BRAZE_PERIOD_GRACE] = { 5000, NSEC_PER_MSEC },
	[BRAZE_PERIOD_BACKOFF] = { 100, NSEC_PER_MSEC },
	[BRAZE_PERIOD_PLACE_WAIT] = { 1000, NSEC_PER_MSEC },
	[BRAZE_PERIOD_IDLE] = { 5000, NSEC_PER_MSEC },
	[BRAZE_PERIOD_TENURE] = { 60000, NSEC_PER_MSEC },
};

/* A limit of zero would make every worker overdue. */
static int set_limit(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, UINT_MAX);
}

static const struct kernel_param_ops limit_ops = { .set = set_limit, .get = param_get_uint };

module_param_named(slice_us, periods[BRAZE_PERIOD_SLICE].count, uint, 0644);
MODULE_PARM_DESC(slice_us, "How long a job runs on a GPU before it yields, 0 for never");

module_param_named(hold_us, periods[BRAZE_PERIOD_HOLD].count, uint, 0644);
MODULE_PARM_DESC(hold_us, "How long a GPU may idle for the tenant whose turn it is");

module_param_cb(slice_limit_ms, &limit_ops, &periods[BRAZE_PERIOD_SLICE_LIMIT].count, 0644);
MODULE_PARM_DESC(slice_limit_ms, "How long one slice may keep a GPU from other tenants");

module_param_cb(time_limit_ms, &limit_ops, &periods[BRAZE_PERIOD_TIME_LIMIT].count, 0644);
MODULE_PARM_DESC(time_limit_ms, "How long one slice may take before its worker is killed");

module_param_cb(start_limit_ms, &limit_ops, &periods[BRAZE_PERIOD_START_LIMIT].count, 0644);
MODULE_PARM_DESC(start_limit_ms, "How long a GPU worker may take to start");

module_param_cb(prepare_limit_ms, &limit_ops, &periods[BRAZE_PERIOD_PREPARE_LIMIT].count, 0644);
MODULE_PARM_DESC(prepare_limit_ms, "How long a GPU worker may take to prepare a job");

module_param_cb(grace_ms, &limit_ops, &periods[BRAZE_PERIOD_GRACE].count, 0644);
MODULE_PARM_DESC(grace_ms, "How long a killed worker may take to exit");

module_param_named(backoff_ms, periods[BRAZE_PERIOD_BACKOFF].count, uint, 0644);
MODULE_PARM_DESC(backoff_ms, "The wait for a new worker after two crashes in a row; it doubles");

module_param_named(place_wait_ms, periods[BRAZE_PERIOD_PLACE_WAIT].count, uint, 0644);
MODULE_PARM_DESC(place_wait_ms, "How long jobs wait for a place on a full GPU, then fall back");

module_param_named(idle_ms, periods[BRAZE_PERIOD_IDLE].count, uint, 0644);
MODULE_PARM_DESC(idle_ms, "How long a GPU worker must have been idle to be evicted");

module_param_cb(tenure_ms, &limit_ops, &periods[BRAZE_PERIOD_TENURE].count, 0644);
MODULE_PARM_DESC(tenure_ms, "How long a busy GPU worker keeps its place while others wait");

static unsigned int client_memory_mb;
module_param(client_memory_mb, uint, 0644);
MODULE_PARM_DESC(client_memory_mb, "The most that a client's buffers may take, 0 for its tenant's");

static unsigned int tenant_memory_mb;
module_param(tenant_memory_mb, uint, 0644);
MODULE_PARM_DESC(tenant_memory_mb, "The most that a tenant's buffers may take, 0 for half of RAM");

static unsigned int tenant_buffers = 65536;
module_param(tenant_buffers, uint, 0644);
MODULE_PARM_DESC(tenant_buffers, "The most buffers that one tenant's clients may hold together");

static unsigned int tenant_depth = 2;
module_param(tenant_depth, uint, 0644);
MODULE_PARM_DESC(tenant_depth, "The level of the cgroups that are tenants without a policy");

u64 braze_period_ns(enum braze_period period)
{
	return (u64)READ_ONCE(periods[period].count) * periods[period].unit_ns;
}

u64 braze_client_memory_bytes(void)
{
	return (u64)READ_ONCE(client_memory_mb) * SZ_1M;
}

u64 braze_tenant_memory_bytes(void)
{
	u64 megabytes = READ_ONCE(tenant_memory_mb);

	return megabytes ? megabytes * SZ_1M : totalram_pages() / 2 * PAGE_SIZE;
}

unsigned int braze_tenant_buffers(void)
{
	return READ_ONCE(tenant_buffers);
}

unsigned int braze_tenant_depth(void)
{
	return READ_ONCE(tenant_depth);
}
