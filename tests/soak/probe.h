/* SPDX-License-Identifier: MIT */
#ifndef BZ_TESTS_SOAK_PROBE_H
#define BZ_TESTS_SOAK_PROBE_H

#include <braze/braze.h>

#include "base/util.h"

/* Runs a small @model with each named size and integer set by @size. Allocates nothing itself. */
struct braze_error *probe(struct braze_model *model, int64_t size, uint64_t *digest);

/* Exits, with the message, if there is an @error. */
void must(struct braze_error *error);

#endif
