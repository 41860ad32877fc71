/* SPDX-License-Identifier: MIT */
/* The work on the lines of a serial group, which every target does in the same way. */
#ifndef BZ_CODEGEN_NEST_SERIAL_H
#define BZ_CODEGEN_NEST_SERIAL_H

#include "compiler/codegen/nest/nest.h"

static inline enum bz_op bz_serial_op(const struct bz_body *body)
{
	return body->group->members.items[0]->node->op;
}

/* A running sum or product of float32s is carried in float64, as in PyTorch. */
enum braze_dtype bz_scan_carry_type(const struct bz_body *body);

/* About how many elements one part of a line has. */
const struct bz_expr *bz_serial_length(const struct bz_body *body);

/* Into how many parts a line falls that can be worked on at the same time. At least one. */
const struct bz_expr *bz_serial_parts(const struct bz_body *body);

/* The outer axis whose lines can go through the lanes of a vector side by side, or NULL. */
const struct bz_axis *bz_serial_vector_axis(const struct bz_body *body);

/*
 * With the outer axes bound, does the part of a line that the bz_kir_ref @part numbers. A sort is
 * shared by all the threads of its task; anything else is left to one.
 */
void bz_serial_line(struct bz_nest *nest, void *part);

#endif
