// SPDX-License-Identifier: GPL-2.0-only
/* What a client can ask of the device, and the rules that all ioctls share. */
#include <sys/sysinfo.h>

#include "support/fixture.h"
#include "support/offered.h"

TEST_F(braze, driver_has_its_name)
{
	char name[16] = { 0 };
	struct drm_version version = { .name = name, .name_len = sizeof(name) };

	ASSERT_EQ(0, ioctl(self->fd, DRM_IOCTL_VERSION, &version));
	EXPECT_STREQ("braze", name);
}

TEST_F(braze, device_info_follows_the_parameters)
{
	struct drm_braze_device_info info = device_info(self->fd);
	struct sysinfo system;

	ASSERT_EQ(0, sysinfo(&system));
	EXPECT_EQ(DRM_BRAZE_VERSION, info.version);
	EXPECT_EQ(0, info.engines);
	EXPECT_EQ(system.totalram / (2 * PAGE) * PAGE, info.max_buffer_bytes);
	EXPECT_EQ(10 * SECOND, info.max_time_limit_ns);
	EXPECT_EQ(2 * MS, info.slice_ns);

	parameter_set("client_memory_mb", 3);
	parameter_set("time_limit_ms", 5);
	parameter_set("slice_us", 7);
	info = device_info(self->fd);
	EXPECT_EQ(3 << 20, info.max_buffer_bytes);
	EXPECT_EQ(5 * MS, info.max_time_limit_ns);
	EXPECT_EQ(7 * US, info.slice_ns);
}

TEST_F(braze, notice_lasts_as_long_as_the_client_that_set_it)
{
	struct drm_braze_notice seen, unpadded;
	int daemon = node_open();

	memset(&unpadded, 'x', sizeof(unpadded));
	EXPECT_EQ(EINVAL, CALL(daemon, NOTICE_SET, &unpadded));
	EXPECT_EQ(EINVAL, TRY(daemon, NOTICE_SET, notice, "\033[2J"));
	ASSERT_EQ(0, TRY(daemon, NOTICE_SET, notice, "no NVRTC"));
	drop_privileges();
	EXPECT_EQ(EACCES, TRY(self->fd, NOTICE_SET, notice, "a forgery"));
	ASSERT_EQ(0, query(self->fd, DRM_BRAZE_QUERY_NOTICE, 0, &seen, sizeof(seen)));
	EXPECT_STREQ("no NVRTC", seen.text);
	close(daemon);
	ASSERT_EQ(0, query(self->fd, DRM_BRAZE_QUERY_NOTICE, 0, &seen, sizeof(seen)));
	EXPECT_STREQ("", seen.text);
}

TEST_F(braze, answer_is_cut_to_the_room)
{
	__u32 room[2] = { ~0U, ~0U };
	struct drm_braze_query ask = { .pointer = POINTER(room), .size = sizeof(*room) };

	ASSERT_EQ(0, CALL(self->fd, QUERY, &ask));
	EXPECT_EQ(sizeof(struct drm_braze_device_info), ask.size);
	EXPECT_EQ(DRM_BRAZE_VERSION, room[0]);
	EXPECT_EQ(~0U, room[1]);
}

TEST_F(braze, excess_room_is_zeroed)
{
	static const char zeros[PAGE];
	size_t known = sizeof(struct drm_braze_device_info);
	char room[PAGE];

	memset(room, 0xff, sizeof(room));
	ASSERT_EQ(0, query(self->fd, DRM_BRAZE_QUERY_DEVICE, 0, room, sizeof(room)));
	EXPECT_EQ(0, memcmp(room + known, zeros, sizeof(room) - known));
}

TEST_F(braze, query_refusals)
{
	char room[2 * PAGE];

	EXPECT_EQ(EINVAL, query(self->fd, DRM_BRAZE_QUERY_NOTICE + 1, 0, room, PAGE));
	EXPECT_EQ(EINVAL, query(self->fd, DRM_BRAZE_QUERY_DEVICE, 1, room, PAGE));
	EXPECT_EQ(EINVAL, query(self->fd, DRM_BRAZE_QUERY_TENANT, 1, room, PAGE));
	EXPECT_EQ(EINVAL, query(self->fd, DRM_BRAZE_QUERY_DEVICE, 0, room, PAGE + 1));
	EXPECT_EQ(ENOENT, query(self->fd, DRM_BRAZE_QUERY_ENGINE, 0, room, PAGE));
	EXPECT_EQ(ENOENT, query(self->fd, DRM_BRAZE_QUERY_ENGINE, ~0U, room, PAGE));
	EXPECT_EQ(EINVAL, TRY(self->fd, QUERY, query, .pointer = POINTER(room), .pad = 1));
	EXPECT_EQ(EFAULT, TRY(self->fd, QUERY, query, .pointer = BAD_POINTER, .size = 8));
}

TEST_F(braze, unreadable_arguments_are_refused)
{
	int engine = engine_register().fd;

	EXPECT_EQ(EFAULT, CALL(self->fd, QUERY, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, BUFFER_CREATE, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, BUFFER_SEAL, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, BUFFER_INFO, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, QUEUE_CREATE, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, QUEUE_DESTROY, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, QUEUE_ACKNOWLEDGE, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, SUBMIT, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, WAIT, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, WORKER_OPEN, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, SHUTDOWN, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, ENGINE_REGISTER, NULL));
	EXPECT_EQ(EFAULT, CALL(self->fd, TENANT_SET, NULL));
	EXPECT_EQ(EFAULT, CALL(engine, ENGINE_ACCEPT, NULL));
	EXPECT_EQ(EFAULT, CALL(self->cpu->fd, WORKER_FETCH, NULL));
	EXPECT_EQ(EFAULT, CALL(self->cpu->fd, WORKER_ANNOUNCE, NULL));
}

TEST_F(braze, each_kind_of_fd_has_only_its_own_ioctls)
{
	int engine = engine_register().fd;

	EXPECT_EQ(ENOTTY, TRY(engine, QUERY, query));
	EXPECT_EQ(ENOTTY, TRY(engine, WORKER_FETCH, worker_fetch));
	EXPECT_EQ(ENOTTY, TRY(self->cpu->fd, QUERY, query));
	EXPECT_EQ(ENOTTY, TRY(self->cpu->fd, ENGINE_ACCEPT, engine_accept));
	EXPECT_EQ(EINVAL, TRY(self->fd, WORKER_FETCH, worker_fetch));
}

TEST_F(braze, of_drms_own_ioctls_only_five_are_offered)
{
	for (unsigned int number = 0; number <= _IOC_NRMASK; number++) {
		char argument[128] = { 0 };
		int error = ERRNO_OF(ioctl(self->fd, DRM_IOWR(number, argument), argument));

		EXPECT_EQ(is_offered(number), error != ENOTTY)
		TH_LOG("number %#x", number);
	}
}

TEST_F(braze, a_32_bit_program_runs_a_job)
{
	char program[FORMAT_BYTES] = { 0 };
	pid_t pid;

	ASSERT_LT(0, readlink("/proc/self/exe", program, sizeof(program) - 1));
	*strrchr(program, '/') = 0;
	pid = process_fork();
	if (!pid)
		MUST(!execl(FORMAT("%s/caller32", program), "caller32", NULL));
	EXPECT_EQ(0, process_reap(pid));
}

TEST_HARNESS_MAIN
