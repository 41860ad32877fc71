/* SPDX-License-Identifier: GPL-2.0-only */
/* A client that has all that the driver allows one, and asks for more. */
#ifndef SELFTESTS_HOG_H
#define SELFTESTS_HOG_H

#include "job.h"

/* Its jobs are for the CPU, and no worker of its takes them. */
struct hog {
	struct client client; /* on a queue that is full */
	struct job job;
};

void hog_fill(struct hog *hog);

/* Asks once for each thing that it is at the limit of, and checks that it is refused. */
void hog_ask_for_more(struct hog *hog);

#endif
