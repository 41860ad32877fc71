// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/context.h"

#include <unistd.h>

struct braze_error *bz_cuda_enter(struct bz_cuda_context *context)
{
	if (getpid() != context->owner)
		return bz_error_new(BRAZE_ERROR_DEVICE,
				    "CUDA does not work in a child forked after it has started");
	if (context->sticky)
		return bz_cuda_error(context->sticky, "go on after an earlier fault");
	return bz_cuda_check(context, bz_cuda.cuCtxPushCurrent_v2(context->handle), "use the GPU");
}

bool bz_cuda_try_enter(struct bz_cuda_context *context)
{
	return getpid() == context->owner && !bz_cuda.cuCtxPushCurrent_v2(context->handle);
}

void bz_cuda_leave(void)
{
	CUcontext left;

	bz_cuda.cuCtxPopCurrent_v2(&left);
}

struct braze_error *bz_cuda_check(struct bz_cuda_context *context, CUresult result,
				  const char *action)
{
	if (bz_cuda_is_sticky(result))
		context->sticky = result;
	return bz_cuda_error(result, action);
}
