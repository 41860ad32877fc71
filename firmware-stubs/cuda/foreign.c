// SPDX-License-Identifier: MIT
/* Memory and ordering on an application's streams. */
#include "firmware-stubs/cuda/context.h"
#include "firmware-stubs/cuda/transfer.h"

/* The pool keeps one part in so many of the GPU's memory. The rest goes back at the next wait. */
#define POOL_SHARE 32

bool bz_cuda_is_capturing(struct bz_backend *backend, void *foreign)
{
	bool is_capturing = false;

	if (foreign && bz_cuda_try_enter((struct bz_cuda_context *)backend)) {
		is_capturing = bz_stream_is_capturing(foreign);
		bz_cuda_leave();
	}
	return is_capturing;
}

bool bz_cuda_holds(struct bz_backend *backend, const void *data)
{
	struct bz_cuda_context *context = (struct bz_cuda_context *)backend;
	int ordinal = -1;

	if (bz_cuda_try_enter(context)) {
		bz_cuda.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
					      bz_cuda_address(data));
		bz_cuda_leave();
	}
	return ordinal == context->gpu.ordinal;
}

/* The device's default pool would give its memory back at every synchronisation. */
static CUresult make_pool(struct bz_cuda_context *context)
{
	CUmemPoolProps properties = { .allocation_type = CU_MEM_ALLOCATION_TYPE_PINNED,
				      .location_type = CU_MEM_LOCATION_TYPE_DEVICE,
				      .location_id = context->gpu.ordinal };
	uint64_t kept_bytes = context->gpu.memory_bytes / POOL_SHARE;

	return bz_cuda.cuMemPoolCreate(&context->pool, &properties) ?:
								      bz_cuda.cuMemPoolSetAttribute(
				      context->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes);
}

struct braze_error *bz_cuda_allocate(struct bz_backend *backend, void *foreign, size_t size,
				     void **data)
{
	struct bz_cuda_context *context = (struct bz_cuda_context *)backend;
	struct braze_error *error = bz_cuda_enter(context);
	CUdeviceptr address = 0;
	CUcontext retained;
	CUresult result;

	*data = NULL;
	if (error)
		return error;
	pthread_mutex_lock(&context->lock);
	result = context->pool ? CUDA_SUCCESS : make_pool(context);
	pthread_mutex_unlock(&context->lock);
	if (!result)
		result = bz_cuda.cuMemAllocFromPoolAsync(&address, BZ_MAX(size, 1), context->pool,
							 foreign);
	if (!result) {
		/* The memory keeps the context alive. It exists, so this cannot fail. */
		bz_cuda.cuDevicePrimaryCtxRetain(&retained, context->device);
		*data = bz_cuda_pointer(address);
	}
	bz_cuda_leave();
	return bz_cuda_check(context, result, "allocate GPU memory");
}

static CUresult enter_primary(int ordinal, CUdevice *device)
{
	CUcontext context;
	CUresult result = bz_cuda.cuDeviceGet(device, ordinal);

	if (!result)
		result = bz_cuda.cuDevicePrimaryCtxRetain(&context, *device);
	if (result)
		return result;
	result = bz_cuda_push(context);
	if (result)
		bz_cuda.cuDevicePrimaryCtxRelease_v2(*device);
	return result;
}

static void leave_primary(CUdevice device)
{
	bz_cuda_leave();
	bz_cuda.cuDevicePrimaryCtxRelease_v2(device);
}

void bz_cuda_free(int ordinal, void *foreign, void *data)
{
	CUdevice device;

	if (enter_primary(ordinal, &device))
		return;
	bz_cuda.cuMemFreeAsync(bz_cuda_address(data), foreign);
	leave_primary(device);
	bz_cuda.cuDevicePrimaryCtxRelease_v2(device); /* the memory's own reference */
}

struct braze_error *bz_cuda_copy(int ordinal, void *foreign, struct bz_buffer to,
				 struct bz_buffer from)
{
	CUdevice device;
	CUresult result = enter_primary(ordinal, &device);

	if (result)
		return bz_cuda_error(result, "use the GPU");
	if (!(to.on_gpu && from.on_gpu) && bz_stream_is_capturing(foreign)) {
		leave_primary(device);
		return bz_error_new(
			BRAZE_ERROR_UNSUPPORTED,
			"the stream is capturing a graph, and the model has a condition, a size or a stage that the host must work out");
	}
	result = bz_copy_directly(to, from, foreign);
	if (!result && !(to.on_gpu && from.on_gpu))
		result = bz_cuda.cuStreamSynchronize(foreign);
	leave_primary(device);
	return bz_cuda_error(result, "copy to or from the GPU");
}

static CUresult order(CUstream waiting, CUstream awaited)
{
	CUevent event;
	CUresult result = bz_cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);

	if (result)
		return result;
	result = bz_cuda.cuEventRecord(event, awaited);
	if (!result)
		result = bz_cuda.cuStreamWaitEvent(waiting, event, 0);
	bz_cuda.cuEventDestroy_v2(event);
	return result;
}

struct braze_error *bz_cuda_order(int ordinal, void *waiting, void *awaited)
{
	int release;
	struct braze_error *error = bz_load_driver(&release);
	CUdevice device;
	CUresult result;

	if (error)
		return error;
	result = enter_primary(ordinal, &device);
	if (!result) {
		result = order(waiting, awaited);
		leave_primary(device);
	}
	return bz_cuda_error(result, "make one stream wait for another");
}
