// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/backend.h"

#include <stdlib.h>
#include <unistd.h>

#include "firmware-stubs/cuda/engine.h"
#include "firmware-stubs/cuda/target.h"

static struct bz_cuda_context *context_of(struct bz_backend *backend)
{
	return (struct bz_cuda_context *)backend;
}

static struct braze_error *load(struct bz_backend *backend, struct bz_span code,
				struct bz_engine **engine)
{
	return bz_cuda_engine_load(context_of(backend), code, engine);
}

static void release(struct bz_backend *backend, struct bz_buffer *memory)
{
	if (memory->size && bz_cuda_try_enter(context_of(backend))) {
		bz_cuda.cuMemFree_v2(bz_cuda_address(memory->data));
		bz_cuda_leave();
	}
	if (memory->size && backend->budget)
		backend->budget->refund(backend->budget, memory->size);
	*memory = (struct bz_buffer){ 0 };
}

static struct braze_error *allocate(struct bz_cuda_context *context, size_t size,
				    CUdeviceptr *address)
{
	struct braze_error *error = bz_cuda_enter(context);

	if (error)
		return error;
	error = bz_cuda_check(context, bz_cuda.cuMemAlloc_v2(address, size), "allocate GPU memory");
	bz_cuda_leave();
	return error;
}

static struct braze_error *reserve(struct bz_backend *backend, struct bz_buffer *memory,
				   size_t size, const char *purpose)
{
	struct bz_budget *budget = backend->budget;
	struct braze_error *error;
	CUdeviceptr address = 0;

	if (size <= memory->size)
		return NULL;
	release(backend, memory);
	if (budget && !budget->charge(budget, size)) {
		budget->refused = true;
		return bz_error_new(BRAZE_ERROR_MEMORY,
				    "%zu bytes for %s would pass the quota of GPU memory", size,
				    purpose);
	}
	error = allocate(context_of(backend), size, &address);
	if (!error)
		*memory = (struct bz_buffer){ bz_cuda_pointer(address), size, true };
	else if (budget)
		budget->refund(budget, size);
	return bz_error_wrap(error, "%zu bytes for %s", size, purpose);
}

static bool pin(struct bz_backend *backend, void *data, size_t size)
{
	bool pinned;

	if (!bz_cuda_try_enter(context_of(backend)))
		return false;
	pinned = !bz_cuda.cuMemHostRegister_v2(data, size, 0);
	bz_cuda_leave();
	return pinned;
}

static void unpin(struct bz_backend *backend, void *data)
{
	if (bz_cuda_try_enter(context_of(backend))) {
		bz_cuda.cuMemHostUnregister(data);
		bz_cuda_leave();
	}
}

static bool is_lost(struct bz_backend *backend)
{
	return context_of(backend)->sticky;
}

static void close_backend(struct bz_backend *backend)
{
	struct bz_cuda_context *context = context_of(backend);

	if (bz_cuda_try_enter(context)) {
		if (context->blas)
			bz_blas.cublasLtDestroy(context->blas);
		/* The driver keeps the pool until the last of its memory is back. */
		if (context->pool)
			bz_cuda.cuMemPoolDestroy(context->pool);
		bz_cuda_leave();
		bz_cuda.cuDevicePrimaryCtxRelease_v2(context->device);
	}
	free(context->choices);
	free(context);
}

void bz_cuda_set_policy(struct bz_backend *backend, struct bz_cuda_policy policy)
{
	context_of(backend)->policy = policy;
}

char *bz_cuda_list_choices(struct bz_backend *backend)
{
	struct bz_cuda_context *context = context_of(backend);
	char *copy;

	pthread_mutex_lock(&context->lock);
	copy = strdup(context->choices ?: "");
	pthread_mutex_unlock(&context->lock);
	return copy;
}

struct braze_error *bz_cuda_count(int *count)
{
	int release;

	*count = 0;
	return bz_load_driver(&release) ?:
		       bz_cuda_error(bz_cuda.cuDeviceGetCount(count), "count the GPUs");
}

static CUresult query(CUdevice device, struct bz_cuda_gpu *gpu)
{
	int major = 0, minor = 0;
	CUresult result = bz_cuda.cuDeviceGetName(gpu->name, sizeof(gpu->name) - 1, device);

	if (!result)
		result = bz_cuda.cuDeviceTotalMem_v2(&gpu->memory_bytes, device);
	if (!result)
		result = bz_cuda.cuDeviceGetAttribute(
			&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
	if (!result)
		result = bz_cuda.cuDeviceGetAttribute(
			&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
	gpu->sm = major * 10 + minor;
	return result;
}

struct braze_error *bz_cuda_describe(int ordinal, struct bz_cuda_gpu *gpu)
{
	int count;
	struct braze_error *error = bz_cuda_count(&count);
	CUdevice device;

	*gpu = (struct bz_cuda_gpu){ .ordinal = ordinal };
	if (error)
		return error;
	if (ordinal >= count)
		return bz_error_new(BRAZE_ERROR_DEVICE, "there is no GPU %d: the driver shows %d",
				    ordinal, count);
	return bz_cuda_error(bz_cuda.cuDeviceGet(&device, ordinal) ?: query(device, gpu),
			     "describe the GPU");
}

struct braze_error *bz_cuda_check_age(const struct bz_cuda_gpu *gpu)
{
	if (gpu->sm >= BZ_CUDA_OLDEST_SM)
		return NULL;
	return bz_error_new(BRAZE_ERROR_DEVICE, "the %s is sm_%d, and braze needs sm_%d or later",
			    gpu->name, gpu->sm, BZ_CUDA_OLDEST_SM);
}

static struct braze_error *start(struct bz_cuda_context *context, int ordinal)
{
	struct braze_error *error = bz_load_driver(&context->release);
	CUresult result;

	if (!error)
		error = bz_cuda_describe(ordinal, &context->gpu) ?:
								   bz_cuda_check_age(&context->gpu);
	if (error)
		return error;
	result = bz_cuda.cuDeviceGet(&context->device, ordinal);
	if (!result)
		result = bz_cuda.cuDeviceGetAttribute(
			&context->max_blocks, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, context->device);
	if (!result)
		result = bz_cuda.cuDevicePrimaryCtxRetain(&context->handle, context->device);
	return bz_cuda_error(result, "open the GPU");
}

struct braze_error *bz_cuda_backend_open(int ordinal, bz_cuda_compile_fn *compile,
					 void *compile_context, struct bz_backend **backend)
{
	struct bz_cuda_context *context = malloc(sizeof(*context));
	struct braze_error *error;

	if (!context)
		return bz_error_no_memory();
	*context = (struct bz_cuda_context){
		.base = { .load = load,
			  .reserve = reserve,
			  .release = release,
			  .close = close_backend,
			  .on_gpu = true,
			  .pin = pin,
			  .unpin = unpin,
			  .is_lost = is_lost },
		.compile = compile,
		.compile_context = compile_context,
		.owner = getpid(),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	error = start(context, ordinal);
	if (error)
		free(context);
	else
		*backend = &context->base;
	return error;
}
