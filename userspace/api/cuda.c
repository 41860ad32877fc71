// SPDX-License-Identifier: MIT
#include <braze/cuda.h>

#include "api/model.h"
#include "firmware-stubs/cuda/backend.h"

int braze_model_gpu(const struct braze_model *model)
{
	return model->site.gpu_ordinal;
}

struct braze_error *braze_model_run_on_stream(struct braze_model *model, void *stream,
					      const struct braze_tensor *inputs, size_t input_count,
					      struct braze_tensor *outputs, size_t output_count)
{
	struct bz_call call = { inputs, input_count, outputs, true, stream };

	if (model->site.gpu_ordinal < 0)
		return bz_error_new(
			BRAZE_ERROR_ARGUMENT,
			"tensors on a GPU need a model that is loaded on cuda, and this one is on %s",
			model->device);
	return bz_model_run(model, &call, output_count);
}

void braze_cuda_free(int gpu, void *stream, void *data)
{
	if (data)
		bz_cuda_free(gpu, stream, data);
}

struct braze_error *braze_cuda_wait(int gpu, void *stream, void *earlier)
{
	return bz_cuda_order(gpu, stream, earlier);
}
