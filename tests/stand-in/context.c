// SPDX-License-Identifier: MIT
/* Devices, their primary contexts, and which handles are live. */
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <unistd.h>

#include "tests/stand-in/driver.h"

#define MAX_DEPTH 16

struct stand_in_counts stand_in_counts;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t initialised_by;
static struct nvidia_context contexts[MAX_GPUS];
static void *live_objects;

static __thread CUcontext stack[MAX_DEPTH];
static __thread int depth;

static int gpu_count(void)
{
	return (int)BZ_MIN(setting("BRAZE_STAND_IN_GPUS", 1), MAX_GPUS);
}

int gpu_sm(void)
{
	return (int)setting("BRAZE_STAND_IN_SM", 80);
}

size_t gpu_memory_bytes(void)
{
	return setting("BRAZE_STAND_IN_MEMORY", 4LL << 30);
}

static CUresult check_started(void)
{
	return initialised_by == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult check_device(CUdevice device)
{
	return check_started()				   ?:
		       device < 0 || device >= gpu_count() ? CUDA_ERROR_INVALID_DEVICE :
							     CUDA_SUCCESS;
}

CUcontext current(void)
{
	return depth ? stack[depth - 1] : NULL;
}

CUresult take_lock(void)
{
	pthread_mutex_lock(&lock);
	if (check_started())
		return CUDA_ERROR_NOT_INITIALIZED;
	return current() && current()->references ? current()->sticky : CUDA_ERROR_INVALID_CONTEXT;
}

void drop_lock(const CUresult *unused)
{
	(void)unused;
	pthread_mutex_unlock(&lock);
}

bool stand_in_has_context(void)
{
	return current();
}

static int by_address(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *object_new(enum kind kind, size_t size)
{
	struct object *object = allocated(calloc(1, size));

	*object = (struct object){ kind, current() };
	allocated(tsearch(object, &live_objects, by_address));
	stand_in_counts.objects++;
	return object;
}

bool object_is(const void *handle, enum kind kind)
{
	const struct object *object = handle;

	return object && tfind(handle, &live_objects, by_address) && object->kind == kind &&
	       object->context == current();
}

void object_retire(void *handle)
{
	tdelete(handle, &live_objects, by_address);
	stand_in_counts.objects--;
}

CUresult cuInit(unsigned int flags)
{
	pid_t nobody = 0;

	if (flags)
		return CUDA_ERROR_INVALID_VALUE;
	if (!gpu_count())
		return CUDA_ERROR_NO_DEVICE;
	atomic_compare_exchange_strong(&initialised_by, &nobody, getpid());
	return check_started();
}

CUresult cuDriverGetVersion(int *version)
{
	*version = (int)setting("BRAZE_STAND_IN_VERSION", 13000);
	return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult result, const char **text)
{
	static const char *const texts[] = {
		[CUDA_ERROR_INVALID_VALUE] = "a value is invalid",
		[CUDA_ERROR_OUT_OF_MEMORY] = "out of memory",
		[CUDA_ERROR_NOT_INITIALIZED] = "the driver is not initialised",
		[CUDA_ERROR_NO_DEVICE] = "there is no CUDA device",
		[CUDA_ERROR_INVALID_IMAGE] = "the image is invalid",
		[CUDA_ERROR_INVALID_CONTEXT] = "no context is current",
		[CUDA_ERROR_INVALID_HANDLE] = "a handle is invalid",
		[CUDA_ERROR_NOT_FOUND] = "there is no such symbol",
		[CUDA_ERROR_ILLEGAL_ADDRESS] = "illegal memory access",
		[CUDA_ERROR_LAUNCH_FAILED] = "a kernel failed",
	};

	*text = (size_t)result < BZ_COUNT_OF(texts) ? texts[result] : NULL;
	return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count)
{
	*count = gpu_count();
	return check_started();
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	*device = ordinal;
	return check_device(ordinal);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
	snprintf(name, size, "stand-in (not a GPU)");
	return check_device(device);
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
	if (attribute == CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)
		*value = INT32_MAX;
	else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
		*value = gpu_sm() / 10;
	else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
		*value = gpu_sm() % 10;
	else
		return CUDA_ERROR_INVALID_VALUE;
	return check_device(device);
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
	*bytes = gpu_memory_bytes();
	return check_device(device);
}

static CUresult add_references(CUdevice device, int change)
{
	CUresult result = check_device(device);

	if (result)
		return result;
	pthread_mutex_lock(&lock);
	contexts[device].ordinal = device;
	if (contexts[device].references + change < 0)
		forbid("a primary context was released more often than it was retained");
	contexts[device].references += change;
	if (!contexts[device].references && contexts[device].used_bytes && !contexts[device].sticky)
		forbid("a context was destroyed while %zu bytes of its memory were in use",
		       contexts[device].used_bytes);
	pthread_mutex_unlock(&lock);
	return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	CUresult result = add_references(device, 1);

	if (!result)
		*context = &contexts[device];
	return result;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
	return add_references(device, -1);
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
	if (check_started())
		return CUDA_ERROR_NOT_INITIALIZED;
	if (context < contexts || context >= contexts + MAX_GPUS)
		return CUDA_ERROR_INVALID_CONTEXT;
	if (depth == MAX_DEPTH)
		forbid("contexts are pushed and not popped");
	stack[depth++] = context;
	return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
	if (!depth)
		forbid("a context was popped that was not pushed");
	*context = stack[--depth];
	return CUDA_SUCCESS;
}
