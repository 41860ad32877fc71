/* SPDX-License-Identifier: GPL-2.0-only */
/* Which GPU a job goes to, and which clients have a worker there. */
#ifndef BRAZE_PLACE_H
#define BRAZE_PLACE_H

#include "braze_engine.h"
#include "braze_worker.h"

struct braze_engine *braze_place_choose(struct braze_job *job, struct braze_worker *home);
struct braze_worker *braze_place_worker(struct braze_engine *engine, struct braze_job *job);
void braze_place_review(struct braze_engine *engine);
u64 braze_place_account(struct braze_worker *worker, u64 bytes);

#endif
