/* SPDX-License-Identifier: GPL-2.0-only */
/* Every test starts with a client and its CPU worker, and must leave the driver holding nothing. */
#ifndef SELFTESTS_FIXTURE_H
#define SELFTESTS_FIXTURE_H

#include <fcntl.h>
#include <kselftest_harness.h>
#include <signal.h>
#include <sys/mman.h>

#include "system.h"
#include "worker.h"

/* Against hangs. The harness's own is too short for the debug kernel under emulation. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT 900

#define NEVER_MS 1000000

FIXTURE(braze)
{
	struct client client;
	struct worker *cpu;
	int fd;
};

FIXTURE_SETUP(braze)
{
	/* A test moves its workers by hand, so no clock may decide unless the test sets it. */
	parameter_set("slice_limit_ms", NEVER_MS);
	parameter_set("tenure_ms", NEVER_MS);
	parameter_set("place_wait_ms", 0);
	parameter_set("idle_ms", 0);
	self->client = client_open();
	self->cpu = cpu_worker_open(self->client);
	self->fd = self->client.fd;
}

/* In the parent, so after the test's process has gone with all that it had open. */
FIXTURE_TEARDOWN_PARENT(braze)
{
	system_restore();
}

#define EXPECT_RESULT(client, point, expected_status, expected_fallback, expected_class) \
	do {                                                                             \
		struct drm_braze_result actual = await_result(client, point);            \
                                                                                         \
		EXPECT_EQ(DRM_BRAZE_STATUS_##expected_status, actual.status);            \
		EXPECT_EQ(DRM_BRAZE_FALLBACK_##expected_fallback, actual.fallback);      \
		EXPECT_EQ(DRM_BRAZE_CLASS_##expected_class, actual.engine_class);        \
	} while (0)

#define EXPECT_STATUS(client, point, expected) \
	EXPECT_EQ(DRM_BRAZE_STATUS_##expected, await_result(client, point).status)

/* Serves the job on the fixture's CPU worker, and checks why it came there. */
#define EXPECT_FALLBACK(point, reason)                                \
	do {                                                          \
		__u64 fallen = (point);                               \
                                                                      \
		worker_serve(self->cpu);                              \
		EXPECT_RESULT(self->client, fallen, OK, reason, CPU); \
	} while (0)

#endif
