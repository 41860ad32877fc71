/* SPDX-License-Identifier: MIT */
/*
 * Decoding: outputs that go back to inputs from one run to the next, as a key-value cache does.
 *
 * Name them in braze_options.state. A state then holds those tensors for one sequence, on the
 * model's device. A cache that the model appends to starts empty and grows in place; any other
 * tensor starts as zeros. One thread uses a state at a time, and a model may have many states.
 */
#ifndef BRAZE_STATE_H
#define BRAZE_STATE_H

#include <braze/braze.h>

#ifdef __cplusplus
extern "C" {
#endif

struct braze_state;

/** @model must last for as long as the state is run. */
struct braze_error *braze_state_new(struct braze_model *model, struct braze_state **state);

/** Makes a state that is where @state is, and goes its own way from there. */
struct braze_error *braze_state_fork(const struct braze_state *state, struct braze_state **copy);

/** Accepts NULL. */
void braze_state_free(struct braze_state *state);

/** Counts the model's outputs that are not `kept`. A run gives those, in the model's order. */
size_t braze_state_output_count(const struct braze_state *state);

/** The positions that the longest cache holds. */
int64_t braze_state_length(const struct braze_state *state);

/**
 * As braze_model_run(), less the inputs and outputs that the state keeps. Inputs need their names.
 * A run that fails leaves the state as it was.
 */
struct braze_error *braze_state_run(struct braze_state *state, const struct braze_tensor *inputs,
				    size_t input_count, struct braze_tensor *outputs,
				    size_t output_count);

/** Makes @state as it was when it was new. */
void braze_state_reset(struct braze_state *state);

/** Cuts every cache to its first @length positions. It fails if the state keeps anything else. */
struct braze_error *braze_state_rewind(struct braze_state *state, int64_t length);

/**
 * Makes the batch of these @rows of the present one, which may repeat, as beam search needs. A
 * tensor's batch is its first axis whose size another input gives, or else its first.
 */
struct braze_error *braze_state_select(struct braze_state *state, const int64_t *rows,
				       size_t count);

/** Copies the input called @name to the host. Free the data with braze_output_free(). */
struct braze_error *braze_state_get(const struct braze_state *state, const char *name,
				    struct braze_tensor *tensor);

/** Replaces the input that @tensor names by a copy of it. The tensor is in the host's memory. */
struct braze_error *braze_state_set(struct braze_state *state, const struct braze_tensor *tensor);

#ifdef __cplusplus
}
#endif

#endif
