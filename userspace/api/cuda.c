// SPDX-License-Identifier: MIT
#include <braze/cuda.h>

#include "firmware-stubs/cuda/backend.h"
#include "runtime/model/model.h"

int braze_model_gpu(const struct braze_model *model)
{
	return model->site.device ? model->site.device->id.gpu : -1;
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

struct braze_error *braze_cuda_list_choices(const struct braze_model *model, char **text)
{
	*text = braze_model_gpu(model) < 0 ? strdup("") :
					     bz_cuda_list_choices(model->site.device->backend);
	return *text ? NULL : bz_error_no_memory();
}
