/* SPDX-License-Identifier: GPL-2.0-only */
/* The course of a job from ready to finished. */
#ifndef BRAZE_SCHED_H
#define BRAZE_SCHED_H

#include "braze_job.h"

void braze_sched_settle(struct braze_device *bdev);
void braze_sched_offer(struct braze_job *job);
void braze_sched_requeue(struct braze_job *job);
void braze_sched_fall_back(struct braze_job *job, enum drm_braze_fallback reason);
void braze_sched_finish(struct braze_job *job, enum drm_braze_status status);

#endif
