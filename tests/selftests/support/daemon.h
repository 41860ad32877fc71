/* SPDX-License-Identifier: GPL-2.0-only */
/* Workers that serve by themselves, and sleep for as long as each job says that it takes. */
#ifndef SELFTESTS_DAEMON_H
#define SELFTESTS_DAEMON_H

#include <sys/types.h>

#include "worker.h"

/* Hands the engine to a process that starts its workers, and counts them in @starts. */
pid_t daemon_serve(struct engine engine, _Atomic __u64 *starts);
/* Likewise, for an engine that it registers. */
pid_t daemon_start(void);

/* Forks a CPU worker for the client. */
pid_t cpu_server_start(struct client client);

#endif
