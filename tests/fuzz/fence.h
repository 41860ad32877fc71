/* SPDX-License-Identifier: MIT */
/*
 * Sanitizers do not see into generated code. So each kernel gets copies of its ranges, and its
 * scratch memory, with a page fault on one side of each. The linker puts this in the way of
 * bz_process_slice(), bz_workspace_reserve() and bz_pages_reserve().
 */
#ifndef BZ_TESTS_FUZZ_FENCE_H
#define BZ_TESTS_FUZZ_FENCE_H

#include <braze/braze.h>

/* No tensor gets more memory. */
#define FENCE_MOST_BYTES ((size_t)4 << 20)

enum fence_mode {
	FENCE_AFTER,
	FENCE_BEFORE,
	FENCE_NO_KERNELS, /* for machine code that has been tampered with */
};

/*
 * Sets the @mode of the next call to braze, and gives it @milliseconds of the processor's time.
 * Then the watch stops it, or if need be a jump out of the kernel. Going on for long is a finding.
 */
void fence_allow(enum fence_mode mode, int milliseconds);
void fence_end(void);

#endif
