// SPDX-License-Identifier: GPL-2.0-only
#include "client.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "system.h"

int node_open(void)
{
	int fd = open(NODE, O_RDWR | O_CLOEXEC);

	MUST(fd >= 0);
	return fd;
}

struct client client_open(void)
{
	static const char code[] = "The driver never looks inside.";
	struct client client = { .fd = node_open() };

	client.code = buffer_seal(client.fd, code, sizeof(code)).handle;
	return WITH_QUEUE(client);
}

struct client client_open_in(const char *cgroup)
{
	struct client client;

	cgroup_enter(cgroup);
	client = client_open();
	cgroup_leave();
	return client;
}

struct client client_with(struct client client, struct drm_braze_queue_create queue)
{
	MUST(!CALL(client.fd, QUEUE_CREATE, &queue));
	client.queue = queue.queue;
	return client;
}

int queue_destroy(struct client client)
{
	return TRY(client.fd, QUEUE_DESTROY, queue, .queue = client.queue);
}

int queue_acknowledge(struct client client)
{
	return TRY(client.fd, QUEUE_ACKNOWLEDGE, queue, .queue = client.queue);
}

int query(int fd, __u32 type, __u32 index, void *answer, __u32 size)
{
	return TRY(fd, QUERY, query, .type = type, .index = index, .pointer = POINTER(answer),
		   .size = size);
}

struct drm_braze_device_info device_info(int fd)
{
	struct drm_braze_device_info info = { 0 };

	MUST(!query(fd, DRM_BRAZE_QUERY_DEVICE, 0, &info, sizeof(info)));
	return info;
}

struct drm_braze_tenant tenant_info(int fd)
{
	struct drm_braze_tenant tenant = { 0 };

	MUST(!query(fd, DRM_BRAZE_QUERY_TENANT, 0, &tenant, sizeof(tenant)));
	return tenant;
}

__u64 tenant_create(int fd, const char *cgroup, struct drm_braze_tenant policy)
{
	policy.cgroup = cgroup_create(cgroup);
	MUST(!CALL(fd, TENANT_SET, &policy));
	return policy.cgroup;
}

struct drm_braze_buffer buffer_create(int fd, __u64 size, __u32 flags)
{
	struct drm_braze_buffer buffer = { .size = size, .flags = flags };

	MUST(!CALL(fd, BUFFER_CREATE, &buffer));
	return buffer;
}

struct drm_braze_buffer buffer_seal(int fd, const void *data, __u64 size)
{
	struct drm_braze_buffer buffer = { .size = size, .data = POINTER(data) };

	MUST(!CALL(fd, BUFFER_SEAL, &buffer));
	return buffer;
}

struct drm_braze_buffer buffer_info(int fd, __u32 handle)
{
	struct drm_braze_buffer buffer = { .handle = handle };

	MUST(!CALL(fd, BUFFER_INFO, &buffer));
	return buffer;
}

int buffer_close(int fd, __u32 handle)
{
	return ERRNO_OF(
		ioctl(fd, DRM_IOCTL_GEM_CLOSE, &(struct drm_gem_close){ .handle = handle }));
}

unsigned char *buffer_map(int fd, struct drm_braze_buffer buffer)
{
	int protection = PROT_READ | (buffer.flags & DRM_BRAZE_BUFFER_SEALED ? 0 : PROT_WRITE);
	void *data = mmap(NULL, buffer.size, protection, MAP_SHARED, fd, buffer.mmap_offset);

	MUST(data != MAP_FAILED && !madvise(data, buffer.size, MADV_DONTFORK));
	return data;
}

int try_map(int fd, __u64 offset, __u64 size, int protection, int flags)
{
	void *data = mmap(NULL, size, protection, flags, fd, offset);

	return data == MAP_FAILED ? errno : munmap(data, size);
}

int prime_export(int fd, __u32 handle, int *dmabuf)
{
	struct drm_prime_handle prime = { .handle = handle, .flags = DRM_RDWR | DRM_CLOEXEC };
	int error = ERRNO_OF(ioctl(fd, DRM_IOCTL_PRIME_HANDLE_TO_FD, &prime));

	*dmabuf = prime.fd;
	return error;
}

int prime_import(int fd, int dmabuf, __u32 *handle)
{
	struct drm_prime_handle prime = { .fd = dmabuf };
	int error = ERRNO_OF(ioctl(fd, DRM_IOCTL_PRIME_FD_TO_HANDLE, &prime));

	*handle = prime.handle;
	return error;
}

__u32 buffer_share(int from, __u32 handle, int to)
{
	int dmabuf;

	MUST(!prime_export(from, handle, &dmabuf) && !prime_import(to, dmabuf, &handle));
	close(dmabuf);
	return handle;
}
