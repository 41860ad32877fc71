// SPDX-License-Identifier: MIT
/*
 * A whole runtime: it squares some numbers through the driver's ioctls, and checks the result.
 *
 *     ioctl [/dev/accel/accelN]
 *
 * Of libbraze-rt it uses only the CPU workers. docs/uapi.md walks through the same steps.
 */
#include <braze/workers.h>
#include <err.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <xf86drm.h>

#include "uapi/braze_accel.h"

#define COUNT 1000
#define BYTES (COUNT * sizeof(float))

#define call(fd, name, argument)                                    \
	do {                                                        \
		if (drmIoctl(fd, DRM_IOCTL_BRAZE_##name, argument)) \
			err(EXIT_FAILURE, #name);                   \
	} while (0)

/* One kernel, called as firmware-stubs/cpu/abi.h says: for task i, out[i] = in[i] * in[i]. */
static const struct code {
	struct braze_code_header header;
	struct braze_code_kernel kernel;
	unsigned char text[40];
} code = {
	{ BRAZE_CODE_MAGIC, offsetof(struct code, kernel), sizeof(code.kernel), 1, "cpu:baseline" },
	{ offsetof(struct code, text), sizeof(code.text) },
	"\x48\x8b\x07"	       /*    mov   (%rdi), %rax          call->buffers */
	"\x48\x8b\x08"	       /*    mov   (%rax), %rcx          in */
	"\x48\x8b\x40\x08"     /*    mov   8(%rax), %rax         out */
	"\xf3\x0f\x10\x04\xb1" /* 1: movss (%rcx,%rsi,4), %xmm0 */
	"\xf3\x0f\x59\xc0"     /*    mulss %xmm0, %xmm0 */
	"\xf3\x0f\x11\x04\xb0" /*    movss %xmm0, (%rax,%rsi,4) */
	"\x48\xff\xc6"	       /*    inc   %rsi                  begin */
	"\x48\x39\xd6"	       /*    cmp   %rdx, %rsi            end */
	"\x7c\xea"	       /*    jl    1b */
	"\xc3",		       /*    ret */
};

/* Commands name sizes and buffers by position, so they would serve for any count. */
enum parameter {
	ZERO,
	TASKS,
	GRAIN,
	LENGTH,
	PARAMETER_COUNT
};
enum entry {
	IN,
	OUT,
	ENTRY_COUNT
};

static const struct command {
	struct braze_cmd_dispatch dispatch;
	struct braze_cmd_range ranges[2];
} command = {
	{
		.header = { BRAZE_CMD_DISPATCH, sizeof(command) },
		.kernel = 0,
		.tasks = TASKS,
		.grain = GRAIN,
		.scratch = ZERO,
		.range_offset = offsetof(struct command, ranges),
		.range_stride = sizeof(command.ranges[0]),
		.range_count = 2,
	},
	{ { IN, BRAZE_ACCESS_READ, ZERO, LENGTH }, { OUT, BRAZE_ACCESS_WRITE, ZERO, LENGTH } },
};

static void check(struct braze_error *error)
{
	if (error)
		errx(EXIT_FAILURE, "%s", braze_error_message(error));
}

static float *create_array(int fd, __u32 access, struct drm_braze_job_buffer *entry)
{
	struct drm_braze_buffer buffer = { .size = BYTES };
	float *data;

	call(fd, BUFFER_CREATE, &buffer);
	data = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)buffer.mmap_offset);
	if (data == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	*entry = (struct drm_braze_job_buffer){ buffer.handle, access, 0, BYTES };
	return data;
}

static struct drm_braze_result run(int fd, __u32 queue, __u32 code_handle,
				   const struct drm_braze_job_buffer *table)
{
	const __s64 parameters[PARAMETER_COUNT] = {
		[TASKS] = COUNT, [GRAIN] = 256, [LENGTH] = BYTES
	};
	struct drm_braze_stream stream = {
		.engine_class = DRM_BRAZE_CLASS_CPU,
		.code = code_handle,
		.commands = (uintptr_t)&command,
		.command_bytes = sizeof(command),
		.parameters = (uintptr_t)parameters,
		.parameter_count = PARAMETER_COUNT,
	};
	struct drm_braze_submit submit = {
		.queue = queue,
		.streams = { (uintptr_t)&stream, 1, sizeof(stream) },
		.buffers = { (uintptr_t)table, ENTRY_COUNT, sizeof(*table) },
		.waits = { 0, 0, sizeof(struct drm_braze_point) },
	};
	struct drm_braze_wait wait = { .job.queue = queue, .deadline_ns = DRM_BRAZE_NO_DEADLINE };

	call(fd, SUBMIT, &submit);
	wait.job.point = submit.point;
	call(fd, WAIT, &wait);
	return wait.result;
}

int main(int argc, char **argv)
{
	const char *path = argc > 1 ? argv[1] : "/dev/accel/accel0";
	struct drm_braze_buffer sealed = { .size = sizeof(code), .data = (uintptr_t)&code };
	struct drm_braze_queue_create queue = { .priority = DRM_BRAZE_PRIORITY_NORMAL };
	struct drm_braze_job_buffer table[ENTRY_COUNT];
	struct drm_braze_result result;
	struct braze_workers *workers;
	int fd = open(path, O_RDWR | O_CLOEXEC);
	float *in, *out;

	if (fd < 0)
		err(EXIT_FAILURE, "%s", path);
	check(braze_workers_start(fd, 1, 0, &workers));
	call(fd, BUFFER_SEAL, &sealed);
	call(fd, QUEUE_CREATE, &queue);
	in = create_array(fd, BRAZE_ACCESS_READ, &table[IN]);
	out = create_array(fd, BRAZE_ACCESS_WRITE, &table[OUT]);

	for (int i = 0; i < COUNT; i++)
		in[i] = (float)i;
	result = run(fd, queue.queue, sealed.handle, table);
	check(braze_workers_stop(workers));

	if (result.status != DRM_BRAZE_STATUS_OK)
		errx(EXIT_FAILURE, "the job ended with status %u", result.status);
	for (int i = 0; i < COUNT; i++)
		if (out[i] != (float)(i * i))
			errx(EXIT_FAILURE, "the square of %d came out as %g", i, out[i]);
	printf("%d squares are right, after %llu ns on the CPU\n", COUNT, result.cpu_ns);
	return EXIT_SUCCESS;
}
