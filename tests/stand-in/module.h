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

/* Exported as stand_in_module. */
struct stand_in_module {
	int sm; /* zero if it suits any */
	unsigned char *shared_start, *shared_end;

	/* Set by the driver */
	struct {
		unsigned int x;
	} thread, block;
	void (*barrier)(int line);
	unsigned long long (*shuffle)(int line, unsigned int mask, unsigned long long value,
				      int partner_bits);
};

#endif
