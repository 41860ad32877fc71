// SPDX-License-Identifier: GPL-2.0-only
/* The node's file operations. Ioctls follow DRM's conventions, so libdrm works on any front. */
#include <linux/capability.h>
#include <linux/compat.h>
#include <linux/nospec.h>
#include <linux/seq_file.h>
#include <linux/uaccess.h>

#include "braze_engine.h"
#include "braze_holding.h"
#include "braze_node.h"
#include "braze_prime.h"
#include "braze_query.h"
#include "braze_queue.h"
#include "braze_tenant.h"
#include "braze_worker.h"

#define MAX_ARGUMENT_BYTES 256

struct node_ioctl {
	unsigned int cmd;
	bool needs_admin;
	int (*handle)(struct braze_client *client, void *data);
};

#define IOCTL(name, handler, admin)                                                             \
	[_IOC_NR(DRM_IOCTL_##name)] = { DRM_IOCTL_##name +                                      \
						BUILD_BUG_ON_ZERO(_IOC_SIZE(DRM_IOCTL_##name) > \
								  MAX_ARGUMENT_BYTES),          \
					admin, handler }

static const struct node_ioctl node_ioctls[] = {
	IOCTL(VERSION, braze_version_ioctl, false),
	IOCTL(GEM_CLOSE, braze_handle_close_ioctl, false),
	IOCTL(GET_CAP, braze_get_cap_ioctl, false),
	IOCTL(PRIME_HANDLE_TO_FD, braze_prime_export_ioctl, false),
	IOCTL(PRIME_FD_TO_HANDLE, braze_prime_import_ioctl, false),
	IOCTL(BRAZE_QUERY, braze_query_ioctl, false),
	IOCTL(BRAZE_BUFFER_CREATE, braze_buffer_create_ioctl, false),
	IOCTL(BRAZE_BUFFER_SEAL, braze_buffer_seal_ioctl, false),
	IOCTL(BRAZE_BUFFER_INFO, braze_buffer_info_ioctl, false),
	IOCTL(BRAZE_QUEUE_CREATE, braze_queue_create_ioctl, false),
	IOCTL(BRAZE_QUEUE_DESTROY, braze_queue_destroy_ioctl, false),
	IOCTL(BRAZE_QUEUE_ACKNOWLEDGE, braze_queue_acknowledge_ioctl, false),
	IOCTL(BRAZE_SUBMIT, braze_submit_ioctl, false),
	IOCTL(BRAZE_WAIT, braze_wait_ioctl, false),
	IOCTL(BRAZE_WORKER_OPEN, braze_worker_open_ioctl, false),
	IOCTL(BRAZE_SHUTDOWN, braze_shutdown_ioctl, false),
	IOCTL(BRAZE_ENGINE_REGISTER, braze_engine_register_ioctl, true),
	IOCTL(BRAZE_TENANT_SET, braze_tenant_set_ioctl, true),
	IOCTL(BRAZE_POLICY_SET, braze_policy_set_ioctl, true),
	IOCTL(BRAZE_POLICY_GET, braze_policy_get_ioctl, true),
	IOCTL(BRAZE_NOTICE_SET, braze_notice_set_ioctl, true),
};

static const struct node_ioctl *find_ioctl(unsigned int cmd)
{
	unsigned int nr = _IOC_NR(cmd);

	if (_IOC_TYPE(cmd) != DRM_IOCTL_BASE)
		return ERR_PTR(-ENOTTY);
	if (nr < ARRAY_SIZE(node_ioctls)) {
		nr = array_index_nospec(nr, ARRAY_SIZE(node_ioctls));
		if (node_ioctls[nr].handle)
			return &node_ioctls[nr];
	}
	return ERR_PTR(nr >= DRM_COMMAND_BASE && nr < DRM_COMMAND_END ? -EINVAL : -ENOTTY);
}

/* The number alone picks the ioctl. An argument shorter than ours is extended with zeros. */
long braze_node_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	struct braze_client *client = braze_front_client(file);
	const struct node_ioctl *ioctl = find_ioctl(cmd);
	u64 data[MAX_ARGUMENT_BYTES / sizeof(u64)];
	void __user *user = (void __user *)arg;
	size_t size, given;
	int err;

	if (IS_ERR(ioctl))
		return PTR_ERR(ioctl);
	if (READ_ONCE(client->bdev->unbound))
		return -ENODEV;
	if (ioctl->needs_admin && !capable(CAP_SYS_ADMIN))
		return -EACCES;

	size = min_t(size_t, _IOC_SIZE(cmd), _IOC_SIZE(ioctl->cmd));
	given = cmd & IOC_IN ? size : 0;
	if (copy_from_user(data, user, given))
		return -EFAULT;
	if (given < _IOC_SIZE(ioctl->cmd))
		memset((void *)data + given, 0, _IOC_SIZE(ioctl->cmd) - given);
	err = ioctl->handle(client, data);
	if (!err && cmd & ioctl->cmd & IOC_OUT && copy_to_user(user, data, size))
		return -EFAULT;
	return err;
}

int braze_node_mmap(struct file *file, struct vm_area_struct *vma)
{
	struct braze_client *client = braze_front_client(file);
	unsigned long handle = vma->vm_pgoff / BRAZE_PAGES_PER_HANDLE;
	struct braze_buffer *buffer;
	int err;

	if (READ_ONCE(client->bdev->unbound))
		return -ENODEV;
	if (!handle || handle > U32_MAX || vma->vm_pgoff % BRAZE_PAGES_PER_HANDLE)
		return braze_refuse(EINVAL, "page offset %#lx", vma->vm_pgoff);
	buffer = braze_buffer_lookup(client, handle);
	if (!buffer)
		return braze_refuse(EACCES, "the client has no buffer at that offset");
	vma->vm_pgoff = 0;
	err = braze_buffer_mmap(buffer, vma);
	braze_buffer_put(buffer);
	return err;
}

/* The keys are those of Documentation/gpu/drm-usage-stats.rst, and then the driver's own. */
void braze_node_show_fdinfo(struct seq_file *m, struct file *file)
{
	struct braze_client *client = braze_front_client(file);
	u64 shared_bytes = braze_handles_shared_bytes(client);
	u64 host_bytes, gpu_bytes = 0, tenant;
	unsigned int cpus, gpus;
	struct braze_worker *worker;
	struct braze_usage usage;

	braze_lock(client->bdev);
	usage = client->usage;
	host_bytes = client->buffer_bytes;
	list_for_each_entry(worker, &client->workers, client_link)
		gpu_bytes += worker->gpu_bytes;
	cpus = client->cpu_workers;
	gpus = hweight_long(client->bdev->online);
	tenant = client->tenant->policy.cgroup;
	braze_unlock(client->bdev);

	seq_puts(m, "drm-driver:\t" BRAZE_NAME "\n");
	seq_printf(m, "drm-client-id:\t%llu\n", client->id);
	seq_printf(m, "drm-engine-cpu:\t%llu ns\n", usage.cpu_ns);
	seq_printf(m, "drm-engine-gpu:\t%llu ns\n", usage.gpu_ns);
	seq_printf(m, "drm-engine-capacity-cpu:\t%u\n", cpus ?: 1);
	seq_printf(m, "drm-engine-capacity-gpu:\t%u\n", gpus ?: 1);
	seq_printf(m, "drm-total-memory:\t%llu KiB\n", host_bytes / SZ_1K);
	seq_printf(m, "drm-shared-memory:\t%llu KiB\n", shared_bytes / SZ_1K);
	seq_printf(m, "drm-resident-memory:\t%llu KiB\n", host_bytes / SZ_1K);
	seq_printf(m, "drm-total-vram:\t%llu KiB\n", DIV_ROUND_UP(gpu_bytes, SZ_1K));
	seq_printf(m, "braze-tenant:\t%llu\n", tenant);
	seq_printf(m, "braze-jobs:\t%llu\n", usage.jobs);
	seq_printf(m, "braze-fallbacks:\t%llu\n", usage.fallbacks);
	seq_printf(m, "braze-wait-ns:\t%llu\n", usage.wait_ns);
}
