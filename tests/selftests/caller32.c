// SPDX-License-Identifier: GPL-2.0-only
/* Runs a job as an i386 program. It does without a C library, so that no multilib is needed. */
#include <asm/errno.h>
#include <asm/fcntl.h>
#include <asm/unistd.h>

#include "support/offered.h"

static long system_call(long number, long first, long second, long third)
{
	long result;

	asm volatile("int $0x80"
		     : "=a"(result)
		     : "a"(number), "b"(first), "c"(second), "d"(third)
		     : "memory");
	return result;
}

/* The exit status is the line that failed. */
#define CHECK(condition) system_call((condition) ? __NR_getpid : __NR_exit, __LINE__, 0, 0)
#define CALL(fd, name, argument) \
	CHECK(!system_call(__NR_ioctl, fd, DRM_IOCTL_BRAZE_##name, (long)&(argument)))

static struct drm_braze_buffer code = { .size = 1 };
static struct drm_braze_queue_create queue;
static struct drm_braze_worker_open worker;
static struct drm_braze_stream stream = { .engine_class = DRM_BRAZE_CLASS_CPU };
static struct drm_braze_submit submit = { .streams = { .count = 1, .stride = sizeof(stream) } };
static struct drm_braze_work work;
static struct drm_braze_worker_fetch fetch = { .size = sizeof(work), .flags = DRM_BRAZE_NONBLOCK };
static struct drm_braze_wait wait;
static char name[8];
static struct drm_version version = { .name = name, .name_len = sizeof(name) };

void run_job(void)
{
	long fd = system_call(__NR_open, (long)"/dev/accel/accel0", O_RDWR, 0);

	for (unsigned int number = 0; number <= _IOC_NRMASK; number++)
		CHECK(is_offered(number) ||
		      system_call(__NR_ioctl, fd, DRM_IOWR(number, work), (long)&work) == -ENOTTY);

	CHECK(!system_call(__NR_ioctl, fd, DRM_IOCTL_VERSION, (long)&version));
	CHECK(version.name_len == sizeof("braze") - 1 && name[0] == 'b' && version.desc_len);

	code.data = (unsigned long)"";
	CALL(fd, BUFFER_SEAL, code);
	CALL(fd, QUEUE_CREATE, queue);
	CALL(fd, WORKER_OPEN, worker);

	stream.code = code.handle;
	submit.queue = queue.queue;
	submit.streams.pointer = (unsigned long)&stream;
	CALL(fd, SUBMIT, submit);

	fetch.work = (unsigned long)&work;
	CALL(worker.fd, WORKER_FETCH, fetch);
	CHECK(work.code.id == code.id);
	fetch.ticket = work.ticket;
	system_call(__NR_ioctl, worker.fd, DRM_IOCTL_BRAZE_WORKER_FETCH, (long)&fetch);

	wait.job.queue = queue.queue;
	wait.job.point = submit.point;
	CALL(fd, WAIT, wait);
	CHECK(wait.result.status == DRM_BRAZE_STATUS_OK);
	CHECK(wait.result.engine_class == DRM_BRAZE_CLASS_CPU);
	system_call(__NR_exit, 0, 0, 0);
}
