/* SPDX-License-Identifier: GPL-2.0-only */
/* A client of the node, on raw ioctls. What returns no errno ends the test if it fails. */
#ifndef SELFTESTS_CLIENT_H
#define SELFTESTS_CLIENT_H

#include <stdint.h>
#include <sys/ioctl.h>

#include "must.h"
#include "uapi/braze_accel.h"

#define NODE "/dev/accel/accel0"
#define PAGE 4096ULL
#define POINTER(pointer) ((__u64)(uintptr_t)(pointer))
#define BAD_POINTER 8
#define UNKNOWN 0x4321 /* as a handle, a queue or an fd */
#define UNKNOWN_FLAG (1U << 31)

/* These give zero or an errno. TRY() builds the argument from its type and an initialiser. */
#define CALL(fd, name, argument) ERRNO_OF(ioctl(fd, DRM_IOCTL_BRAZE_##name, argument))
#define TRY(fd, name, type, ...) CALL(fd, name, (&(struct drm_braze_##type){ __VA_ARGS__ }))

/* An open node, with the queue and the code object that its jobs use. */
struct client {
	int fd;
	__u32 queue;
	__u32 code;
};

int node_open(void);
struct client client_open(void);
struct client client_open_in(const char *cgroup);
/* The same client, on a new queue. */
struct client client_with(struct client client, struct drm_braze_queue_create queue);
#define WITH_QUEUE(client, ...) client_with(client, (struct drm_braze_queue_create){ __VA_ARGS__ })
int queue_destroy(struct client client);
int queue_acknowledge(struct client client);

int query(int fd, __u32 type, __u32 index, void *answer, __u32 size);
struct drm_braze_device_info device_info(int fd);
struct drm_braze_tenant tenant_info(int fd);
/* Creates the cgroup, and gives it a policy. */
__u64 tenant_create(int fd, const char *cgroup, struct drm_braze_tenant policy);
#define TENANT(fd, cgroup, ...) tenant_create(fd, cgroup, (struct drm_braze_tenant){ __VA_ARGS__ })

struct drm_braze_buffer buffer_create(int fd, __u64 size, __u32 flags);
struct drm_braze_buffer buffer_seal(int fd, const void *data, __u64 size);
struct drm_braze_buffer buffer_info(int fd, __u32 handle);
int buffer_close(int fd, __u32 handle);
/* Children do not inherit the mapping, which would keep the client open. */
unsigned char *buffer_map(int fd, struct drm_braze_buffer buffer);
int try_map(int fd, __u64 offset, __u64 size, int protection, int flags);

int prime_export(int fd, __u32 handle, int *dmabuf);
int prime_import(int fd, int dmabuf, __u32 *handle);
/* Returns the buffer's handle in @to. */
__u32 buffer_share(int from, __u32 handle, int to);

#endif
