// SPDX-License-Identifier: GPL-2.0-only
/* Making and mapping buffers, and what limits them. */
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "support/fixture.h"

#define MIB (1ULL << 20)

TEST_F(braze, buffer_starts_zeroed_and_is_shared_by_its_mappings)
{
	static const char zeros[2 * PAGE + 1];
	struct drm_braze_buffer buffer = buffer_create(self->fd, sizeof(zeros), 0);
	unsigned char *data = buffer_map(self->fd, buffer);

	EXPECT_EQ(0, memcmp(data, zeros, sizeof(zeros)));
	data[2 * PAGE] = 7;
	EXPECT_EQ(7, buffer_map(self->fd, buffer)[2 * PAGE]);
}

TEST_F(braze, info_repeats_what_create_gave)
{
	struct drm_braze_buffer made = buffer_create(self->fd, 100, DRM_BRAZE_BUFFER_RESIDENT);
	struct drm_braze_buffer info = buffer_info(self->fd, made.handle);

	EXPECT_EQ(100, info.size);
	EXPECT_EQ(DRM_BRAZE_BUFFER_RESIDENT, info.flags);
	EXPECT_EQ(0, memcmp(&made, &info, sizeof(info)));
}

TEST_F(braze, id_is_never_used_again)
{
	struct drm_braze_buffer first = buffer_create(self->fd, PAGE, 0), second;

	ASSERT_EQ(0, buffer_close(self->fd, first.handle));
	second = buffer_create(self->fd, PAGE, 0);
	EXPECT_EQ(first.handle, second.handle);
	EXPECT_NE(first.id, second.id);
}

TEST_F(braze, create_refusals)
{
	EXPECT_EQ(EINVAL, TRY(self->fd, BUFFER_CREATE, buffer, .size = 0));
	EXPECT_EQ(EINVAL, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1, .data = 1));
	EXPECT_EQ(EINVAL, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1, .handle = 1));
	EXPECT_EQ(EINVAL, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1, .flags = UNKNOWN_FLAG));
	EXPECT_EQ(EINVAL, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1,
			      .flags = DRM_BRAZE_BUFFER_SEALED));
	EXPECT_EQ(ENOSPC, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1ULL << 62));
	EXPECT_EQ(ENOSPC, TRY(self->fd, BUFFER_CREATE, buffer, .size = ~0ULL));
	EXPECT_EQ(1, sysfs_number("buffers"));
}

TEST_F(braze, seal_refusals)
{
	__u64 data = POINTER("data");

	EXPECT_EQ(EINVAL, TRY(self->fd, BUFFER_SEAL, buffer, .size = 0, .data = data));
	EXPECT_EQ(EINVAL, TRY(self->fd, BUFFER_SEAL, buffer, .size = 1, .data = data, .handle = 1));
	EXPECT_EQ(EINVAL, TRY(self->fd, BUFFER_SEAL, buffer, .size = 1, .data = data,
			      .flags = DRM_BRAZE_BUFFER_RESIDENT));
	EXPECT_EQ(ENOSPC, TRY(self->fd, BUFFER_SEAL, buffer, .size = ~0ULL, .data = data));
	EXPECT_EQ(EFAULT, TRY(self->fd, BUFFER_SEAL, buffer, .size = 1, .data = BAD_POINTER));
	EXPECT_EQ(1, sysfs_number("buffers"));
}

TEST_F(braze, info_refusals)
{
	__u32 handle = self->client.code;

	EXPECT_EQ(ENOENT, TRY(self->fd, BUFFER_INFO, buffer, .handle = 0));
	EXPECT_EQ(ENOENT, TRY(self->fd, BUFFER_INFO, buffer, .handle = UNKNOWN));
	EXPECT_EQ(ENOENT, TRY(node_open(), BUFFER_INFO, buffer, .handle = handle));
	EXPECT_EQ(EINVAL, TRY(self->fd, BUFFER_INFO, buffer, .handle = handle, .data = 1));
	EXPECT_EQ(EINVAL,
		  TRY(self->fd, BUFFER_INFO, buffer, .handle = handle, .flags = UNKNOWN_FLAG));
}

TEST_F(braze, mmap_refusals)
{
	__u64 offset = buffer_create(self->fd, PAGE, 0).mmap_offset;

	EXPECT_EQ(0, try_map(self->fd, offset, PAGE, PROT_READ, MAP_SHARED));
	EXPECT_EQ(EINVAL, try_map(self->fd, offset, PAGE, PROT_READ, MAP_PRIVATE));
	EXPECT_EQ(EINVAL, try_map(self->fd, offset, 2 * PAGE, PROT_READ, MAP_SHARED));
	EXPECT_EQ(EINVAL, try_map(self->fd, 0, PAGE, PROT_READ, MAP_SHARED));
	EXPECT_EQ(EACCES, try_map(node_open(), offset, PAGE, PROT_READ, MAP_SHARED));
}

TEST_F(braze, mapping_can_neither_punch_holes_nor_grow)
{
	unsigned char *data = buffer_map(self->fd, buffer_create(self->fd, PAGE, 0));

	*data = 7;
	EXPECT_EQ(-1, madvise(data, PAGE, MADV_REMOVE));
	EXPECT_EQ(EFAULT, ERRNO_OF(mremap(data, PAGE, 2 * PAGE, MREMAP_MAYMOVE)));
	EXPECT_EQ(7, *data);
}

TEST_F(braze, rest_of_a_partly_unmapped_buffer_has_the_right_pages)
{
	struct drm_braze_buffer buffer = buffer_create(self->fd, 3 * PAGE, 0);
	unsigned char *untouched = buffer_map(self->fd, buffer);

	buffer_map(self->fd, buffer)[2 * PAGE] = 7;
	ASSERT_EQ(0, munmap(untouched, PAGE));
	EXPECT_EQ(0, untouched[PAGE]);
	EXPECT_EQ(7, untouched[2 * PAGE]);
}

/* A GPU driver pins them for DMA in the way that io_uring and process_vm_writev() do. */
TEST_F(braze, pages_can_be_pinned)
{
	struct iovec range = { buffer_map(self->fd, buffer_create(self->fd, PAGE, 0)), PAGE };
	int ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });
	int error =
		ERRNO_OF(syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &range, 1));

	/* Before Linux 6.5, io_uring pins the pages and then refuses those of any device file. */
	if (error == EOPNOTSUPP)
		error = ERRNO_OF(
			process_vm_writev(getpid(), &(struct iovec){ "x", 1 }, 1, &range, 1, 0));
	EXPECT_EQ(0, error);
	EXPECT_EQ(0, ERRNO_OF(syscall(SYS_futex, range.iov_base, FUTEX_WAKE, 1)));
}

TEST_F(braze, mapping_outlives_its_handle)
{
	struct drm_braze_buffer buffer = buffer_create(self->fd, PAGE, 0);
	unsigned char *data = buffer_map(self->fd, buffer);

	ASSERT_EQ(0, buffer_close(self->fd, buffer.handle));
	EXPECT_EQ(0, *data);
	EXPECT_EQ(2, sysfs_number("buffers"));
	munmap(data, PAGE);
	AWAIT(sysfs_number("buffers") == 1);
}

TEST_F(braze, client_has_a_limit_of_bytes)
{
	int fd = node_open();
	__u32 handle;

	parameter_set("client_memory_mb", 1);
	handle = buffer_create(fd, MIB, 0).handle;
	EXPECT_EQ(ENOSPC, TRY(fd, BUFFER_CREATE, buffer, .size = 1));
	EXPECT_EQ(ENOSPC, TRY(fd, BUFFER_SEAL, buffer, .size = 1, .data = POINTER("")));
	EXPECT_EQ(0, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1));
	ASSERT_EQ(0, buffer_close(fd, handle));
	EXPECT_EQ(0, TRY(fd, BUFFER_CREATE, buffer, .size = MIB));
}

TEST_F(braze, tenant_has_a_limit_of_bytes_until_the_pages_are_gone)
{
	int fd = (cgroup_create("a"), cgroup_enter("a"), node_open()), dmabuf;

	parameter_set("tenant_memory_mb", 1);
	ASSERT_EQ(0, prime_export(fd, buffer_create(fd, MIB, 0).handle, &dmabuf));
	close(fd);
	fd = node_open();
	EXPECT_EQ(ENOSPC, TRY(fd, BUFFER_CREATE, buffer, .size = 1));
	EXPECT_EQ(0, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1));
	close(dmabuf);
	AWAIT(!TRY(fd, BUFFER_CREATE, buffer, .size = MIB));
}

/*
 * Each tenant stays within its own limit, and together they would take all. tests/vm/run fails
 * if the OOM killer strikes.
 */
TEST_F(braze, tenants_outside_any_memory_limit_cannot_starve_the_host)
{
	__u64 ram = file_number("/proc/meminfo", "MemTotal:") << 10;
	__u64 taken = 0;
	int error = ENOSPC;

	EXPECT_EQ(ENOSPC, TRY(self->fd, BUFFER_CREATE, buffer, .size = ram / 2 + PAGE));
	for (int i = 0; error == ENOSPC; i++) {
		int fd = (cgroup_create(FORMAT("%d", i)), client_open_in(FORMAT("%d", i)).fd);

		while (!(error = TRY(fd, BUFFER_CREATE, buffer, .size = 16 * MIB)))
			taken += 16 * MIB;
	}
	EXPECT_EQ(ENOMEM, error);
	EXPECT_LT(ram / 4, taken);
	EXPECT_LT(ram / 32, file_number("/proc/meminfo", "MemAvailable:") << 10);
}

TEST_F(braze, client_has_a_limit_of_buffers)
{
	for (__u32 left = device_info(self->fd).max_buffers - 1; left; left--)
		buffer_create(self->fd, 1, 0);
	EXPECT_EQ(ENOSPC, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1));
	ASSERT_EQ(0, buffer_close(self->fd, self->client.code));
	EXPECT_EQ(0, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1));
}

TEST_F(braze, buffer_is_charged_to_its_creator_not_to_who_touches_it)
{
	struct drm_braze_buffer buffer;

	cgroup_create("creator");
	cgroup_create("user");
	cgroup_enter("creator");
	buffer = buffer_create(self->fd, 8 * MIB, 0);
	cgroup_enter("user");
	memset(buffer_map(self->fd, buffer), 1, buffer.size);
	EXPECT_LE(8 * MIB, file_number(CGROUP_PATH("creator", "memory.current"), ""));
	EXPECT_GT(2 * MIB, file_number(CGROUP_PATH("user", "memory.current"), ""));
}

TEST_F(braze, buffer_past_the_cgroup_limit_fails_without_an_oom_kill)
{
	cgroup_create("small");
	file_write(CGROUP_PATH("small", "memory.max"), "8M");
	cgroup_enter("small");
	EXPECT_EQ(ENOMEM, TRY(self->fd, BUFFER_CREATE, buffer, .size = 16 * MIB));
	EXPECT_EQ(0, TRY(self->fd, BUFFER_CREATE, buffer, .size = 4 * MIB));
	EXPECT_EQ(0, file_number(CGROUP_PATH("small", "memory.events"), "oom_kill "));
}

/* As on a machine with that much memory. tests/vm/run fails if the kernel warns. */
TEST_F(braze, page_list_of_a_vast_buffer_is_within_the_cgroup_limit_too)
{
	parameter_set("tenant_memory_mb", 4 << 20);
	cgroup_create("small");
	file_write(CGROUP_PATH("small", "memory.max"), "8M");
	cgroup_enter("small");
	EXPECT_EQ(ENOMEM, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1ULL << 41));
	EXPECT_EQ(ENOMEM, TRY(self->fd, BUFFER_CREATE, buffer, .size = 1ULL << 39));
	EXPECT_EQ(0, file_number(CGROUP_PATH("small", "memory.events"), "oom_kill "));
}

TEST_HARNESS_MAIN
