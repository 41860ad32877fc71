/* SPDX-License-Identifier: MIT */
/*
 * The compositions by name, for the text form's `call`. A call is no node: it stands for the
 * primitives that it expands to.
 */
#ifndef BZ_TEXT_COMPOSITE_H
#define BZ_TEXT_COMPOSITE_H

#include "compiler/ir/builder.h"
#include "compiler/text/scan.h"

struct bz_composite_call;

/* Reads a composite's name. */
struct bz_composite_call *bz_composite_scan(struct bz_scanner *s);

/* Reads its parameters, which follow the operands. */
void bz_composite_scan_parameters(struct bz_scanner *s, struct bz_composite_call *call);

/*
 * Expands @call on the operands of @plan, and returns a value for each of its results. Where a
 * result's size is spelt otherwise than the composition has it, their equality becomes a guard.
 */
struct bz_value **bz_composite_build(struct bz_builder *b, struct bz_composite_call *call,
				     const struct bz_blueprint *plan);

#endif
