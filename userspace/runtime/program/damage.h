/* SPDX-License-Identifier: MIT */
#ifndef BZ_RUNTIME_PROGRAM_DAMAGE_H
#define BZ_RUNTIME_PROGRAM_DAMAGE_H

#include "base/error.h"

/* For what holds in any program that braze wrote, but has come from a file. */
static inline void bz_program_expect(bool valid, const char *what)
{
	if (!valid)
		bz_raise(BRAZE_ERROR_MODEL, "the program is damaged: bad %s", what);
}

#endif
