/* SPDX-License-Identifier: MIT */
/*
 * What runs between jobs. A graph with control flow, sizes from data or values on several devices
 * is cut into stages, which are plain executables, and a script runs them.
 *
 * Its slots hold tensors in the host's memory, and the first ones are the model's inputs. Its
 * symbols are those of the executable that it belongs to.
 */
#ifndef BZ_RUNTIME_PROGRAM_SCRIPT_H
#define BZ_RUNTIME_PROGRAM_SCRIPT_H

#include <stdbool.h>
#include <stdint.h>

/* Programs store these numbers. */
enum bz_script_op {
	BZ_SCRIPT_PASS,	     /* `from` is the next stage's next input */
	BZ_SCRIPT_PASS_SIZE, /* an empty tensor, bool[0, `symbol`], is */
	BZ_SCRIPT_RUN,	     /* stage `number` */
	BZ_SCRIPT_TAKE,	     /* `to` gets that stage's output `number` */
	BZ_SCRIPT_MOVE,	     /* `to` gets `from` */
	BZ_SCRIPT_APPEND,    /* `to` gets `from` as one more row */
	BZ_SCRIPT_ZERO,	     /* `to` gets an int64[] of 0 */
	BZ_SCRIPT_INCREMENT, /* `to` gets the int64[] in `from`, plus 1 */
	BZ_SCRIPT_JUMP,	     /* to instruction `number` */
	BZ_SCRIPT_UNLESS,    /* jumps likewise, unless the bool[] in `from` is true */
	BZ_SCRIPT_UNTIL,     /* jumps likewise, if the int64[] in `from` has reached that in `to` */
	BZ_SCRIPT_SIZE,	     /* `symbol` gets the int64[] in `from` */
	BZ_SCRIPT_AXIS,	     /* `symbol` gets the size of axis `number` of `from` */
	BZ_SCRIPT_OUTPUT,    /* the model's output `number` is `from` */
	BZ_SCRIPT_OP_COUNT
};

/* Unused fields are zero. */
struct bz_instruction {
	uint32_t op;
	uint32_t to, from; /* slots */
	uint32_t number, symbol;
	uint32_t checks; /* the symbol has its value already, and must get the same */
	uint32_t origin; /* string: the node to blame */
};

static inline bool bz_script_jumps(enum bz_script_op op)
{
	return op == BZ_SCRIPT_JUMP || op == BZ_SCRIPT_UNLESS || op == BZ_SCRIPT_UNTIL;
}

#endif
