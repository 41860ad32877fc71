/* SPDX-License-Identifier: MIT */
#ifndef BZ_BRAZED_LOG_H
#define BZ_BRAZED_LOG_H

#include "base/error.h"

/* Replaces all but printable ASCII with spaces. */
void bz_make_plain(char *text);

/* One line on standard error. Clients have a hand in the text, so it gets no control characters. */
void bz_log(const char *format, ...) BZ_PRINTF(1, 2);

/* Consumes @error, and says whether there was one. */
bool bz_log_error(struct braze_error *error);

/* "cannot @action: " and what errno says. */
struct braze_error *bz_system_error(const char *action);

#endif
