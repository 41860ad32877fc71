/* SPDX-License-Identifier: GPL-2.0-only */
/* Workers that serve by themselves, and sleep for as long as each job says that it takes. */
#ifndef SELFTESTS_DAEMON_H
#define SELFTESTS_DAEMON_H

#include <sys/types.h>

#include "client.h"

/* Registers an engine, and forks a process that starts its workers. */
pid_t daemon_start(void);

/* Forks a CPU worker for the client. */
pid_t cpu_server_start(struct client client);

#endif
