/* SPDX-License-Identifier: MIT */
/*
 * How a model's ports tell the runtime what a state keeps, so that a stored program needs no more.
 * These outputs come last. Each name is a prefix and then that of the input.
 */
#ifndef BZ_BASE_STATE_PORTS_H
#define BZ_BASE_STATE_PORTS_H

/* An output: the input's value in the next run. */
#define BZ_STATE_NEXT "state.next:"

/*
 * For a cache, the input has room to spare on its first axis, and the model writes to it. Two empty
 * tensors have sizes to tell: an input, of the positions in use, and an output, of those added.
 */
#define BZ_STATE_LENGTH "state.length:"
#define BZ_STATE_ADDED "state.added:"

#endif
