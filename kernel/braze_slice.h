/* SPDX-License-Identifier: GPL-2.0-only */
/* One turn of a job on a GPU, from its dispatch to its worker's report. */
#ifndef BRAZE_SLICE_H
#define BRAZE_SLICE_H

#include "braze_worker.h"

void braze_slice_init(struct braze_slice *slice);
void braze_slice_begin(struct braze_job *job);
void braze_slice_end(struct braze_worker *worker);
u64 braze_slice_length(struct braze_worker *worker);

#endif
