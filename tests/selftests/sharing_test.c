// SPDX-License-Identifier: GPL-2.0-only
/* Sealed buffers, and buffers that pass between clients. */
#include <linux/udmabuf.h>

#include "support/fixture.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

/* A cloud kernel has no other exporter, so there it is a file of another kind. */
static int foreign_dmabuf(void)
{
	int memory = memfd_create("foreign", MFD_ALLOW_SEALING);
	int dmabuf;

	if (access("/dev/udmabuf", F_OK))
		return memory;
	MUST(!ftruncate(memory, PAGE) && !fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK));
	dmabuf = ioctl(open("/dev/udmabuf", O_RDWR), UDMABUF_CREATE,
		       &(struct udmabuf_create){ .memfd = memory, .size = PAGE });
	MUST(dmabuf >= 0);
	return dmabuf;
}

TEST_F(braze, seal_takes_a_copy)
{
	unsigned char *source = buffer_map(self->fd, buffer_create(self->fd, 3 * PAGE, 0));
	struct drm_braze_buffer sealed;
	unsigned char *copy;

	for (size_t i = 0; i < 3 * PAGE; i++)
		source[i] = i % 251 + 1;
	sealed = buffer_seal(self->fd, source + 1, 2 * PAGE + 1);
	copy = buffer_map(self->fd, sealed);
	EXPECT_EQ(DRM_BRAZE_BUFFER_SEALED, sealed.flags);
	EXPECT_EQ(0, memcmp(copy, source + 1, sealed.size));
	EXPECT_EQ(0, copy[sealed.size]);
	source[1] = 0;
	EXPECT_EQ(2, copy[0]);
}

TEST_F(braze, sealed_buffer_cannot_be_written_through_the_node)
{
	struct drm_braze_buffer sealed = buffer_seal(self->fd, "a", 1);
	unsigned char *data = buffer_map(self->fd, sealed);

	EXPECT_EQ(EPERM, try_map(self->fd, sealed.mmap_offset, PAGE, READ_WRITE, MAP_SHARED));
	EXPECT_EQ(EACCES, ERRNO_OF(mprotect(data, PAGE, READ_WRITE)));
	EXPECT_EQ(EIO, ERRNO_OF(pwrite(open("/proc/self/mem", O_RDWR), "b", 1, POINTER(data))));
	EXPECT_EQ('a', *data);
}

TEST_F(braze, sealed_buffer_cannot_be_written_through_prime)
{
	int other = node_open(), dmabuf;
	struct drm_braze_buffer imported;
	void *data;

	ASSERT_EQ(0, prime_export(self->fd, self->client.code, &dmabuf));
	EXPECT_EQ(EPERM, try_map(dmabuf, 0, PAGE, READ_WRITE, MAP_SHARED));
	data = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, dmabuf, 0);
	ASSERT_NE(MAP_FAILED, data);
	EXPECT_EQ(EACCES, ERRNO_OF(mprotect(data, PAGE, READ_WRITE)));

	imported = buffer_info(other, buffer_share(self->fd, self->client.code, other));
	EXPECT_EQ(DRM_BRAZE_BUFFER_SEALED, imported.flags);
	EXPECT_EQ(EPERM, try_map(other, imported.mmap_offset, PAGE, READ_WRITE, MAP_SHARED));
}

TEST_F(braze, imported_buffer_is_the_same_and_outlives_its_creator)
{
	int creator = node_open();
	struct drm_braze_buffer made = buffer_create(creator, PAGE, 0), imported;
	unsigned char *data = buffer_map(creator, made);

	*data = 7;
	munmap(data, PAGE);
	imported = buffer_info(self->fd, buffer_share(creator, made.handle, self->fd));
	close(creator);
	EXPECT_EQ(made.id, imported.id);
	EXPECT_EQ(7, *buffer_map(self->fd, imported));

	submit_using(self->client, imported.handle, READ);
	worker_await_run(self->cpu);
	EXPECT_EQ(7, worker_read(self->cpu, 1));
}

TEST_F(braze, client_has_one_handle_for_a_buffer)
{
	EXPECT_EQ(self->client.code, buffer_share(self->fd, self->client.code, self->fd));
	EXPECT_EQ(0, buffer_close(self->fd, self->client.code));
	EXPECT_EQ(EINVAL, buffer_close(self->fd, self->client.code));
	EXPECT_EQ(EINVAL, buffer_close(self->fd, 0));
}

TEST_F(braze, dmabuf_can_be_mapped_from_any_page)
{
	struct drm_braze_buffer buffer = buffer_create(self->fd, 2 * PAGE, 0);
	unsigned char *second_page;
	int dmabuf;

	buffer_map(self->fd, buffer)[PAGE] = 7;
	ASSERT_EQ(0, prime_export(self->fd, buffer.handle, &dmabuf));
	second_page = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, dmabuf, PAGE);
	ASSERT_NE(MAP_FAILED, second_page);
	EXPECT_EQ(7, *second_page);
	EXPECT_EQ(EINVAL, try_map(dmabuf, 0, PAGE, PROT_READ, MAP_PRIVATE));
}

TEST_F(braze, prime_refusals)
{
	__u32 handle = buffer_create(self->fd, PAGE, DRM_BRAZE_BUFFER_RESIDENT).handle;
	int dmabuf;

	EXPECT_EQ(EINVAL, prime_export(self->fd, handle, &dmabuf));
	EXPECT_EQ(ENOENT, prime_export(self->fd, UNKNOWN, &dmabuf));
	EXPECT_EQ(EINVAL, prime_import(self->fd, foreign_dmabuf(), &handle));
}

TEST_F(braze, import_counts_towards_the_limits)
{
	int other = node_open(), dmabuf;
	__u32 handle = buffer_create(other, 1 << 20, 0).handle;

	parameter_set("client_memory_mb", 1);
	ASSERT_EQ(0, prime_export(other, handle, &dmabuf));
	EXPECT_EQ(ENOSPC, prime_import(self->fd, dmabuf, &handle));
	ASSERT_EQ(0, buffer_close(self->fd, self->client.code));
	EXPECT_EQ(0, prime_import(self->fd, dmabuf, &handle));
}

TEST_HARNESS_MAIN
