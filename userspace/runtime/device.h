/* SPDX-License-Identifier: MIT */
/* Device names, and which code suits which device. */
#ifndef BZ_RUNTIME_DEVICE_H
#define BZ_RUNTIME_DEVICE_H

#include "firmware-stubs/cpu/isa.h"
#include "program/program.h"

struct bz_device {
	enum bz_isa isa; /* to compile for */
	bool exact;	 /* the name gave the instruction set, so lesser code will not do */
};

/* Raises if this build has no such device. Whether the machine has it is not asked. */
struct bz_device bz_device_parse(const char *name);

/* The best of @program's executables for @device, or NULL. */
const struct bz_executable *bz_device_choose(struct bz_device device,
					     const struct bz_program *program);

#endif
