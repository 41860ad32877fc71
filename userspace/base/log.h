/* SPDX-License-Identifier: MIT */
/*
 * Tells the process's struct braze_log_hook what braze is doing. These run the caller's code, so
 * call them only on the caller's thread, and hold no lock. They do not raise.
 */
#ifndef BZ_BASE_LOG_H
#define BZ_BASE_LOG_H

#include "base/util.h"

void bz_log_line(const char *format, ...) BZ_PRINTF(1, 2);
void bz_log_progress(const char *task, size_t done, size_t total);

#endif
