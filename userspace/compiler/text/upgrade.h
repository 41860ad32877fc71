/* SPDX-License-Identifier: MIT */
/* Migrations of the graphs that earlier releases stored. They may raise. */
#ifndef BZ_TEXT_UPGRADE_H
#define BZ_TEXT_UPGRADE_H

#include "compiler/ir/graph.h"

/* Release 0.1.0 had no `state` lines, and marked state with ports of special names. */
void bz_upgrade_state_ports(struct bz_graph *graph);

#endif
