// SPDX-License-Identifier: GPL-2.0-only
#include <poll.h>
#include <sys/mman.h>

#include "../support/chance.h"
#include "../support/job.h"
#include "actors.h"
#include "attempt.h"

/* What was fetched last, from whichever worker. */
static _Thread_local struct drm_braze_work in_hand;

static void use_buffer(int fd, const struct drm_braze_work *work)
{
	const struct drm_braze_work_buffer *table = (const void *)(work + 1);
	struct drm_braze_work_buffer entry = table[below(work->buffer_count)];
	static _Thread_local volatile char *kept;
	volatile char *data;

	if (one_in(8))
		entry.mmap_offset += PICK(-1, 1) * PAGE;
	data = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, entry.mmap_offset);
	if (data == MAP_FAILED)
		return;
	(*data)++;
	if (kept)
		munmap((void *)kept, PAGE);
	kept = data;
}

static struct drm_braze_worker_fetch make_report(void)
{
	struct drm_braze_worker_fetch report = { .ticket = in_hand.ticket };

	if (one_in(8)) {
		report.outcome = PICK(DRM_BRAZE_OUTCOME_FAULT, DRM_BRAZE_OUTCOME_FAILED,
				      DRM_BRAZE_OUTCOME_OVER_QUOTA);
	} else if (in_hand.slice_ns && one_in(2)) {
		report.outcome = DRM_BRAZE_OUTCOME_YIELDED;
		report.next_command = in_hand.first_command + below(JOB_COMMANDS / 2);
	}
	if (report.outcome == DRM_BRAZE_OUTCOME_FAULT)
		garble(&report.fault, sizeof(report.fault));
	return report;
}

static int fetch(int fd, struct drm_braze_worker_fetch report)
{
	int error;

	report.work = POINTER(room());
	report.size = ROOM_BYTES;
	report.flags = one_in(2) ? DRM_BRAZE_NONBLOCK : 0;
	error = ATTEMPT(fd, BRAZE_WORKER_FETCH, &report);
	/* A garbled pointer may have put it a byte aside. */
	return error ?: (report.work == POINTER(room()) ? 0 : EFAULT);
}

int act_as_worker(int fd)
{
	const struct drm_braze_work *work = room();
	int error = fetch(fd, (struct drm_braze_worker_fetch){ 0 });

	if (error == EAGAIN)
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 5 * tick_ns / MS);
	if (error)
		return error;

	in_hand = *work;
	MUST(in_hand.ticket && in_hand.id);
	if (in_hand.flags & DRM_BRAZE_WORK_ANNOUNCE || one_in(8))
		ATTEMPT(fd, BRAZE_WORKER_ANNOUNCE,
			&(struct drm_braze_worker_announce){ in_hand.ticket });
	if (in_hand.buffer_count && one_in(4))
		use_buffer(fd, work);
	if (one_in(16))
		sleep_ns(below(4 * tick_ns));
	return fetch(fd, make_report());
}
