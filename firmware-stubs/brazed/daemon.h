/* SPDX-License-Identifier: MIT */
#ifndef BZ_BRAZED_DAEMON_H
#define BZ_BRAZED_DAEMON_H

#include "base/error.h"

/* Serves the machine's GPUs through @node until SIGTERM or SIGINT. @config_path may be NULL. */
struct braze_error *bz_daemon_run(const char *node, const char *config_path);

#endif
