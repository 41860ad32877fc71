// SPDX-License-Identifier: GPL-2.0-only
#include <linux/device.h>
#include <linux/sysfs.h>

#include "braze_device.h"

struct counter_attribute {
	struct device_attribute base;
	enum braze_counter counter;
};

static ssize_t counter_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	enum braze_counter counter = container_of(attr, struct counter_attribute, base)->counter;
	struct braze_device *bdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%ld\n", atomic_long_read(&bdev->counters[counter]));
}

#define COUNTER(name, counter) \
	struct counter_attribute name##_attr = { __ATTR(name, 0444, counter_show, NULL), counter }

static COUNTER(clients, BRAZE_COUNT_CLIENTS);
static COUNTER(buffers, BRAZE_COUNT_BUFFERS);
static COUNTER(jobs, BRAZE_COUNT_JOBS);
static COUNTER(workers, BRAZE_COUNT_WORKERS);
static COUNTER(tenants, BRAZE_COUNT_TENANTS);
static COUNTER(jobs_cpu, BRAZE_COUNT_JOBS_CPU);
static COUNTER(jobs_gpu, BRAZE_COUNT_JOBS_GPU);
static COUNTER(jobs_failed, BRAZE_COUNT_JOBS_FAILED);
static COUNTER(fallbacks, BRAZE_COUNT_FALLBACKS);

static ssize_t engines_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	struct braze_device *bdev = dev_get_drvdata(dev);

	return sysfs_emit(buf, "%lu\n", READ_ONCE(bdev->online));
}
static DEVICE_ATTR_RO(engines);

static struct attribute *braze_attrs[] = {
	&dev_attr_engines.attr,
	&clients_attr.base.attr,
	&buffers_attr.base.attr,
	&jobs_attr.base.attr,
	&workers_attr.base.attr,
	&tenants_attr.base.attr,
	&jobs_cpu_attr.base.attr,
	&jobs_gpu_attr.base.attr,
	&jobs_failed_attr.base.attr,
	&fallbacks_attr.base.attr,
	NULL,
};

static const struct attribute_group braze_group = { .attrs = braze_attrs };

const struct attribute_group *braze_groups[] = { &braze_group, NULL };
