/* SPDX-License-Identifier: MIT */
/*
 * What `explain` tells, as JSON:
 *
 * { "nodes": the source model's count,
 *   "kernels": [{ "name", "kind", "target", "stage", "group", "once", "ops": […],
 *                 "nodes": [source nodes], "bytes", "operations", "reads": [kernels' positions]
 * }…], "decisions": [{ "producer", "consumer", "fused", "reason" }…] }
 *
 * "bytes" and "operations" are numbers, or where they depend on named sizes, expressions.
 */
#ifndef BZ_FUSION_REPORT_H
#define BZ_FUSION_REPORT_H

#include "compiler/fusion/fusion.h"

struct bz_report;

/* It goes with the graph's arena. All of these raise. */
struct bz_report *bz_report_new(const struct bz_graph *graph);

/* Once per stage. */
void bz_report_add(struct bz_report *report, const struct bz_fusion *fusion, const char *target);

const char *bz_report_text(const struct bz_report *report);

#endif
