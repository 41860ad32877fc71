/* SPDX-License-Identifier: MIT */
/* The transport that calls the command processor directly. */
#ifndef BZ_RUNTIME_IN_PROCESS_H
#define BZ_RUNTIME_IN_PROCESS_H

#include "runtime/transport.h"
#include "runtime/weights.h"

/* Runs the preparing commands. Raises. */
struct bz_transport *bz_in_process_transport(struct bz_arena *arena,
					     const struct bz_program *program,
					     const struct bz_executable *executable, int threads,
					     struct bz_weights *weights);

#endif
