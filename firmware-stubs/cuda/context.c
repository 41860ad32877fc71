// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/context.h"

#include <unistd.h>

static __thread struct {
	int depth;
	CUstreamCaptureMode outside;
} entered;

/*
 * While any thread captures a graph, as PyTorch does, CUDA by default fails an allocation or a wait
 * in every thread, and the capture with it. No graph depends on braze's, so they are let through.
 */
CUresult bz_cuda_push(CUcontext context)
{
	CUresult result = bz_cuda.cuCtxPushCurrent_v2(context);

	if (!result && !entered.depth++) {
		entered.outside = CU_STREAM_CAPTURE_MODE_RELAXED;
		bz_cuda.cuThreadExchangeStreamCaptureMode(&entered.outside);
	}
	return result;
}

struct braze_error *bz_cuda_enter(struct bz_cuda_context *context)
{
	if (getpid() != context->owner)
		return bz_error_new(BRAZE_ERROR_DEVICE,
				    "CUDA does not work in a child forked after it has started");
	if (context->sticky)
		return bz_cuda_error(context->sticky, "go on after an earlier fault");
	return bz_cuda_check(context, bz_cuda_push(context->handle), "use the GPU");
}

bool bz_cuda_try_enter(struct bz_cuda_context *context)
{
	return getpid() == context->owner && !bz_cuda_push(context->handle);
}

void bz_cuda_leave(void)
{
	CUcontext left;

	if (!--entered.depth)
		bz_cuda.cuThreadExchangeStreamCaptureMode(&entered.outside);
	bz_cuda.cuCtxPopCurrent_v2(&left);
}

bool bz_stream_is_capturing(CUstream stream)
{
	CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;

	return stream && !bz_cuda.cuStreamIsCapturing(stream, &status) &&
	       status != CU_STREAM_CAPTURE_STATUS_NONE;
}

struct braze_error *bz_cuda_check(struct bz_cuda_context *context, CUresult result,
				  const char *action)
{
	if (bz_cuda_is_sticky(result))
		context->sticky = result;
	return bz_cuda_error(result, action);
}
