// SPDX-License-Identifier: MIT
/*
 * What LLVM's static libraries take from a glibc newer than the wheel's tag allows. These
 * definitions stay inside the wheel's library.
 */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>

/* glibc has it from 2.36 on. LLVM calls it only to name temporary files. */
uint32_t arc4random(void)
{
	uint32_t number = 0;

	while (getrandom(&number, sizeof(number), 0) < 0 && errno == EINTR)
		;
	return number;
}
