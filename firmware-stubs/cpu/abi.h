/* SPDX-License-Identifier: MIT */
/* How the CPU engine calls generated code. Stored programs depend on it. */
/* After its code, a kernel may have a zero, its name and another zero, for profilers. */
#ifndef BZ_FIRMWARE_CPU_ABI_H
#define BZ_FIRMWARE_CPU_ABI_H

#include <stdint.h>

/* Code has no relocations, so it reaches the C library through a table. */
enum bz_cpu_routine {
	BZ_ROUTINE_EXP,
	BZ_ROUTINE_LOG,
	BZ_ROUTINE_TANH,
	BZ_ROUTINE_ERF,
	BZ_ROUTINE_SIN,
	BZ_ROUTINE_COS,
	BZ_ROUTINE_POW,
	BZ_ROUTINE_FMOD,
	BZ_ROUTINE_COUNT
};

/* A routine of one argument ignores the second. */
typedef double bz_cpu_routine_fn(double x, double y);

/* A thread may call a kernel several times in one dispatch. */
struct bz_cpu_call {
	void *const *buffers;
	const int64_t *sizes;
	void *scratch; /* It starts on a cache line. */
	bz_cpu_routine_fn *const *routines;

	/* A kernel that meets a bad index fills these in and returns at once. */
	int64_t failed_check; /* the check's number plus one; the engine clears it */
	int64_t failed_index;
	int64_t failed_extent;

	/*
	 * The kernel may note here what its scratch memory holds. Both last until the thread's next
	 * call in the same dispatch. In a first call this is zero, and the memory holds anything.
	 */
	int64_t memo;
};

/*
 * Runs tasks [begin, end), with begin < end. Tasks are independent, and their results do not
 * depend on how they are divided among calls. Neighbouring tasks touch neighbouring memory.
 */
typedef void bz_cpu_kernel_fn(struct bz_cpu_call *call, int64_t begin, int64_t end);

#endif
