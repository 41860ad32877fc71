/* SPDX-License-Identifier: MIT */
#ifndef BZ_CODEGEN_CPU_VECTORISE_H
#define BZ_CODEGEN_CPU_VECTORISE_H

#include "compiler/codegen/nest/nest.h"

/* Fills in nest->lanes: which axes run across a vector's lanes, and how many lanes each has. */
void bz_vectorise(struct bz_nest *nest);

/* The same, but leaves the outer loop scalar. */
void bz_vectorise_rows(struct bz_nest *nest);

#endif
