/* SPDX-License-Identifier: MIT */
/* Device names, and which code suits which device. */
#ifndef BZ_RUNTIME_DEVICE_H
#define BZ_RUNTIME_DEVICE_H

#include "firmware-stubs/cpu/isa.h"
#include "program/program.h"

struct bz_device {
	enum bz_isa isa;  /* to compile for */
	bool exact;	  /* the name gave the instruction set, so lesser code will not do */
	bool automatic;	  /* a node with a GPU is better, if there is one */
	const char *node; /* the path of the node that the name gave, or NULL */
};

/* Raises if this build has no such device. Whether the machine has it is not asked. */
struct bz_device bz_device_parse(const char *name);

/* The best of @program's executables for @device, or NULL. */
const struct bz_executable *bz_device_choose(struct bz_device device,
					     const struct bz_program *program);

/* Its executable for exactly @target, or NULL. */
const struct bz_executable *bz_executable_for(const struct bz_program *program, const char *target);

#endif
