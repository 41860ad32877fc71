/* SPDX-License-Identifier: MIT */
/* The calling thread's struct braze_watch, which work that may take long looks at as it goes. */
#ifndef BZ_BASE_WATCH_H
#define BZ_BASE_WATCH_H

#include "base/error.h"

bool bz_watching(void);

/* NULL, or the error to stop with. It may run the caller's code, so hold no lock. */
struct braze_error *bz_watch_poll(void);

#endif
