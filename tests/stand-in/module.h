/* SPDX-License-Identifier: MIT */
/* Between the stand-in driver and the modules that its NVRTC makes. It is C and C++. */
#ifndef BZ_STAND_IN_MODULE_H
#define BZ_STAND_IN_MODULE_H

/* Exported as stand_in_kernel_NAME. */
struct stand_in_kernel {
	void (*call)(const unsigned long long *arguments);
	const char *parameters; /* a character each: 'p' for a pointer, or else a size in bytes */
	int most_threads;
};

/* These instructions take all 32 lanes of a warp. */
enum stand_in_opcode {
	STAND_IN_MMA_FLOAT16,
	STAND_IN_MMA_BFLOAT16,
	STAND_IN_MMA_INT8,
	STAND_IN_LDMATRIX,
	STAND_IN_LDMATRIX_TRANS,
};

/* One lane's operands. The results replace `c`. */
struct stand_in_lane {
	enum stand_in_opcode opcode;
	unsigned int a[4], b[2], c[4];
	const void *row;
};

/* Exported as stand_in_module. */
struct stand_in_module {
	int sm; /* zero if it suits any */
	unsigned char *shared_start, *shared_end;

	/* Set by the driver */
	struct {
		unsigned int x;
	} thread, block;
	unsigned char *dynamic_shared;
	int (*barrier)(int line, int vote); /* It returns whether any thread's vote is not zero. */
	void (*collective)(int line, struct stand_in_lane *lane);
	void (*copy_async)(int line, void *to, const void *from, int bytes);
	void (*commit_copies)(void);
	void (*wait_copies)(int pending);
	unsigned long long (*shuffle)(int line, unsigned int mask, unsigned long long value,
				      int partner_bits);
};

#endif
