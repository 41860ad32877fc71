// SPDX-License-Identifier: GPL-2.0-only
#include "hog.h"

#include "worker.h"

static int submit_on(struct hog *hog, __u32 queue)
{
	hog->job.submit.queue = queue;
	return job_try(&hog->job);
}

/* Large jobs first, so that few are needed. Queues are numbered in order. */
static void use_up_queued_bytes(struct hog *hog, struct drm_braze_device_info limits)
{
	__s64 *parameters = calloc(limits.max_parameters, sizeof(*parameters));
	__u32 queue = hog->client.queue;

	MUST(parameters);
	hog->job.cpu.parameters = POINTER(parameters);
	for (__u32 count = limits.max_parameters; count >= PARAMETER_COUNT; count /= 2) {
		int error;

		hog->job.cpu.parameter_count = count;
		while ((error = submit_on(hog, queue)) != ENOSPC) {
			MUST(!error || error == EBUSY);
			queue += error == EBUSY;
		}
	}
}

void hog_fill(struct hog *hog)
{
	struct drm_braze_device_info limits;

	hog->client = client_open();
	limits = device_info(hog->client.fd);
	for (__u32 i = 1; i < limits.max_buffers; i++)
		buffer_create(hog->client.fd, 1, 0);
	for (__u32 i = 1; i < limits.max_queues; i++)
		WITH_QUEUE(hog->client);
	for (__u32 i = 0; i < limits.max_cpu_workers; i++)
		cpu_worker_open(hog->client);
	job_init(&hog->job, hog->client);
	job_only_on(&hog->job, &hog->job.cpu);
	use_up_queued_bytes(hog, limits);
}

void hog_ask_for_more(struct hog *hog)
{
	int fd = hog->client.fd;

	MUST(submit_on(hog, hog->client.queue) == EBUSY);
	MUST(submit_on(hog, hog->client.queue + device_info(fd).max_queues - 1) == ENOSPC);
	MUST(TRY(fd, BUFFER_CREATE, buffer, .size = 1) == ENOSPC);
	MUST(TRY(fd, QUEUE_CREATE, queue_create) == ENOSPC);
	MUST(TRY(fd, WORKER_OPEN, worker_open) == ENOSPC);
}
