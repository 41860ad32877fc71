/* SPDX-License-Identifier: MIT */
/*
 * Quotas of GPU memory. A tenant's covers all its workers on all GPUs, so the daemon keeps the
 * accounts, and a worker asks before it allocates. The driver is told each worker's sum, by which
 * it places and evicts.
 */
#ifndef BZ_BRAZED_LEDGER_H
#define BZ_BRAZED_LEDGER_H

#include "firmware-stubs/brazed/children.h"
#include "firmware-stubs/engine.h"

/* The worker's side */
struct bz_ledger_budget {
	struct bz_budget base;
	int socket;
};

struct bz_ledger_budget bz_ledger_budget(int socket);

/*
 * Answers one request of @child, if there is one. It never blocks: while the child is waiting, call
 * it again soon.
 */
void bz_ledger_answer(struct bz_children *children, struct bz_child *child);

/*
 * A kernel's globals, stack and heap are never asked for. This measures what workers really hold,
 * and kills one that keeps its tenant over quota with more than @leeway bytes beyond its charges.
 */
void bz_ledger_audit(struct bz_children *children, uint64_t leeway);

#endif
