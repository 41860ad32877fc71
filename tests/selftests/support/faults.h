/* SPDX-License-Identifier: GPL-2.0-only */
/* Fault injection, which only the debug kernel has: allocations and copies of user memory fail. */
#ifndef SELFTESTS_FAULTS_H
#define SELFTESTS_FAULTS_H

#include <stdbool.h>

/* False if the kernel has none. Until a thread asks, nothing fails. */
bool faults_enable(void);

/* While it is on, a quarter of the calling thread's allocations fail, so often several in a row. */
void faults_at_random(bool on);

/* Makes the calling thread's @nth attempt from now on fail. */
void fault_arm(unsigned int nth);
/* Returns whether it has come to that. */
bool fault_disarm(void);

#endif
