/* SPDX-License-Identifier: MIT */
#ifndef BZ_PROGRAM_ASSEMBLE_H
#define BZ_PROGRAM_ASSEMBLE_H

#include "codegen/module.h"
#include "program/constants.h"

/* Makes @module, whose code is for @target, into an executable that lives in @arena. Raises. */
struct bz_executable bz_assemble(struct bz_arena *arena, const struct bz_module *module,
				 const char *target, struct bz_constants *constants);

#endif
