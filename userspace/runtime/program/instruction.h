/* SPDX-License-Identifier: MIT */
/*
 * The host program: what runs between jobs. A graph with control flow, sizes from data or values on
 * several devices is partitioned into stages, which are plain executables, and this runs them.
 *
 * Its slots hold tensors, and the first ones are the model's inputs. Its symbols are those of the
 * executable that it belongs to.
 */
#ifndef BZ_RUNTIME_PROGRAM_INSTRUCTION_H
#define BZ_RUNTIME_PROGRAM_INSTRUCTION_H

#include <stdbool.h>
#include <stdint.h>

/* Programs store these numbers. */
enum bz_host_op {
	BZ_HOST_PASS,	   /* `from` is the next stage's next input */
	BZ_HOST_PASS_SIZE, /* the value of `symbol`, as an int64[], is */
	BZ_HOST_RUN,	   /* stage `number` */
	BZ_HOST_TAKE,	   /* `to` gets that stage's output `number` */
	BZ_HOST_MOVE,	   /* `to` gets `from` */
	BZ_HOST_APPEND,	   /* `to` gets `from` as one more row */
	BZ_HOST_ZERO,	   /* `to` gets an int64[] of 0 */
	BZ_HOST_INCREMENT, /* `to` gets the int64[] in `from`, plus 1 */
	BZ_HOST_JUMP,	   /* to instruction `number` */
	BZ_HOST_UNLESS,	   /* jumps likewise, unless the bool[] in `from` is true */
	BZ_HOST_UNTIL,	   /* jumps likewise, if the int64[] in `from` has reached that in `to` */
	BZ_HOST_SIZE,	   /* `symbol` gets the int64[] in `from` */
	BZ_HOST_AXIS,	   /* `symbol` gets the size of axis `number` of `from` */
	BZ_HOST_OUTPUT,	   /* the model's output `number` is `from` */
	BZ_HOST_OP_COUNT
};

/* Unused fields are zero. */
struct bz_instruction {
	uint32_t op;
	uint32_t to, from; /* slots */
	uint32_t number, symbol;
	uint32_t checks; /* the symbol has its value already, and must get the same */
	uint32_t origin; /* string: the node to blame */
};

static inline bool bz_host_op_jumps(enum bz_host_op op)
{
	return op == BZ_HOST_JUMP || op == BZ_HOST_UNLESS || op == BZ_HOST_UNTIL;
}

#endif
