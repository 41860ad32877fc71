/* SPDX-License-Identifier: MIT */
#ifndef BZ_ASSEMBLE_ASSEMBLE_H
#define BZ_ASSEMBLE_ASSEMBLE_H

#include "compiler/assemble/constants.h"
#include "compiler/assemble/stages.h"
#include "compiler/codegen/module.h"

/* The tables live in @arena, and the constants that they need join @constants. Both raise. */
struct bz_executable bz_assemble(struct bz_arena *arena, const struct bz_module *module,
				 struct bz_constants *constants);

/* Assembles the host program of the constants' graph, as yet without the stages' executables. */
struct bz_executable bz_assemble_host_program(struct bz_arena *arena,
					      const struct bz_stages *stages, const char *target,
					      struct bz_constants *constants);

#endif
