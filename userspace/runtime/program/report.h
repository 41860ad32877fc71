/* SPDX-License-Identifier: MIT */
/*
 * The tables of what `explain` tells. An executable that has stages holds those for all of them.
 * A word is a uint32_t of BZ_TABLE_REPORT_WORDS, and a string an offset into
 * BZ_TABLE_REPORT_STRINGS.
 */
#ifndef BZ_RUNTIME_PROGRAM_REPORT_H
#define BZ_RUNTIME_PROGRAM_REPORT_H

#include <stdint.h>

struct bz_word_list {
	uint32_t first, count;
};

/* Its value is the last of these steps of BZ_TABLE_REPORT_STEPS, which count from their own first.
 */
struct bz_amount_record {
	uint32_t text;		     /* string */
	struct bz_word_list symbols; /* These strings name the first steps. */
	uint32_t first_step, step_count;
};

struct bz_kernel_record {
	uint32_t name, kind, target; /* strings */
	uint32_t stage;
	uint16_t group, once;
	struct bz_word_list ops, nodes; /* strings */
	struct bz_word_list reads;
	struct bz_amount_record bytes, operations;
	struct bz_word_list inputs, outputs; /* strings */
	uint32_t dtype;
	struct bz_word_list shape; /* The words of an amount record for each axis. */
};

struct bz_decision_record {
	uint32_t producer, consumer, reason; /* strings */
	uint32_t fused;
};

#endif
