/* SPDX-License-Identifier: MIT */
/*
 * Tensors that stay on a GPU, for models that run on "cuda" or "cuda:N".
 *
 * A `stream` is a CUstream or a cudaStream_t of the GPU's primary context, which is the one that
 * the CUDA runtime uses. NULL is the default stream.
 */
#ifndef BRAZE_CUDA_H
#define BRAZE_CUDA_H

#include <braze/braze.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The ordinal of the GPU that @model runs on in this process, or -1. */
int braze_model_gpu(const struct braze_model *model);

/**
 * As braze_model_run(), but in order with the other work on @stream. Inputs may be
 * BRAZE_TENSOR_ON_GPU, and are then used in place if they start on a multiple of 16 bytes. Outputs
 * are all on the GPU, for braze_cuda_free().
 *
 * It returns before the GPU is done, unless an input is in the host's memory or the model takes an
 * index from data, which has to be checked.
 *
 * If @stream is capturing a graph, the run is recorded there. All tensors must then be on the GPU,
 * and @model must outlive the graph. A bad index in a replay fails the model's next ordinary run.
 */
struct braze_error *braze_model_run_on_stream(struct braze_model *model, void *stream,
					      const struct braze_tensor *inputs, size_t input_count,
					      struct braze_tensor *outputs, size_t output_count);

/** Frees an output's `data` once the work so far on @stream is done. Accepts NULL. */
void braze_cuda_free(int gpu, void *stream, void *data);

/** Makes later work on @stream wait for the work so far on @earlier. */
struct braze_error *braze_cuda_wait(int gpu, void *stream, void *earlier);

/**
 * Sets *@text to a line for each choice among a kernel's forms that this process has made on the
 * GPU of @model, with the reasons. It is empty for a model on any other device. Free it with
 * free().
 */
struct braze_error *braze_cuda_list_choices(const struct braze_model *model, char **text);

#ifdef __cplusplus
}
#endif

#endif
