/* SPDX-License-Identifier: MIT */
/* Runs the encoder's programs, which lie in the working folder, and compares their outputs. */
#ifndef BZ_TESTS_E2E_MODELS_H
#define BZ_TESTS_E2E_MODELS_H

#include <braze/braze.h>

#include "tests/unit/fixture.h"

#define NODE "/dev/accel/accel0"
#define ENCODER "encoder.bzp"
/* The encoder with a second output, which a later launch reads. */
#define TAPPED_ENCODER "tapped.bzp"

#define load(program, ...) \
	load_with(program, &(struct braze_options){ sizeof(struct braze_options), __VA_ARGS__ })

struct braze_model *load_with(const char *program, const struct braze_options *options);

/* Of a run on @count ids that end in @last. */
struct braze_error *error_of_run(struct braze_model *model, int64_t count, int64_t last);

/* Whether both run on @count ids, to the same bits. Any thread or child may ask. */
bool agree(struct braze_model *a, struct braze_model *b, int64_t count);

void expect_placement(const struct braze_model *model, const char *description);

#endif
