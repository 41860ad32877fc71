// SPDX-License-Identifier: MIT
/* A build without LLVM has this file in place of codegen/cpu/. */
#include "compiler/codegen/generator.h"

const struct bz_generator bz_cpu_generator = { 0 };
