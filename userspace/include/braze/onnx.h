/* SPDX-License-Identifier: MIT */
/*
 * ONNX models that a program holds in memory, with their weights apart. Only libbraze has these.
 *
 * The first of a call's @files is the model. The others are its external data, each under the name
 * that the model's tensors give as their location.
 */
#ifndef BRAZE_ONNX_H
#define BRAZE_ONNX_H

#include <braze/braze.h>

#ifdef __cplusplus
extern "C" {
#endif

struct braze_file {
	const char *name; /**< The model itself needs none. */
	const void *data;
	size_t size;
};

/** As braze_model_load_memory(). Each file is copied once. */
struct braze_error *braze_onnx_load(const struct braze_file *files, size_t count,
				    const struct braze_options *options,
				    struct braze_model **model);

/**
 * Returns the error that loading would give for the model's operators, attributes, types or shapes.
 * It copies and compiles nothing. It sets *@waits if only a run's inputs can settle the model's
 * code, as when one has no declared rank. The nodes may then be refused by that run instead.
 */
struct braze_error *braze_onnx_check(const struct braze_file *files, size_t count, bool *waits);

#ifdef __cplusplus
}
#endif

#endif
