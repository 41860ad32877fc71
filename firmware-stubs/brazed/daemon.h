/* SPDX-License-Identifier: MIT */
#ifndef BZ_BRAZED_DAEMON_H
#define BZ_BRAZED_DAEMON_H

#include "base/error.h"

#define BZ_DEFAULT_CONFIG "/etc/braze/brazed.conf"

/*
 * Serves the machine's GPUs through @node until SIGTERM or SIGINT. Without a @config_path, the
 * default one is read whenever it exists. If its cgroup is @delegated, it divides that among
 * tenants.
 */
struct braze_error *bz_daemon_run(const char *node, const char *config_path, bool delegated);

#endif
