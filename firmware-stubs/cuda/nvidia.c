// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/nvidia.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* The first to take 32 KiB of kernel parameters, in the form of cuDriverGetVersion(). */
#define OLDEST_DRIVER 12010

#define FROM_TOOLKIT "install the CUDA toolkit, or put its libraries in LD_LIBRARY_PATH"

struct symbol {
	const char *name;
	void *slot;
};

struct library {
	const char *title, *stem;
	const struct symbol *symbols;
	const char *remedy;
	void (*finish_loading)(void); /* or NULL */
	bool loaded;
};

struct bz_cuda_driver bz_cuda;
struct bz_nvrtc bz_nvrtc;
struct bz_blas bz_blas;

#define DRIVER_SYMBOL(name, ...) { #name, (void *)&bz_cuda.name },
#define NVRTC_SYMBOL(name, ...) { #name, (void *)&bz_nvrtc.name },
#define BLAS_SYMBOL(name, ...) { #name, (void *)&bz_blas.name },

static const struct symbol driver_symbols[] = { BZ_DRIVER_CALLS(DRIVER_SYMBOL){ 0 } };
static const struct symbol nvrtc_symbols[] = { BZ_NVRTC_CALLS(NVRTC_SYMBOL){ 0 } };
static const struct symbol blas_symbols[] = { BZ_BLAS_CALLS(BLAS_SYMBOL){ 0 } };

/*
 * NVRTC opens its builtins library by name alone, which fails if NVRTC itself had to be opened by
 * its path. The dynamic linker matches a name against the libraries that are already loaded.
 */
static void preload_builtins(void)
{
	char path[PATH_MAX];
	int major, minor;
	Dl_info nvrtc;

	if (bz_nvrtc.nvrtcVersion(&major, &minor) || !dladdr(bz_nvrtc.nvrtcVersion, &nvrtc))
		return;
	snprintf(path, sizeof(path), "%.*slibnvrtc-builtins.so.%d.%d",
		 (int)(basename(nvrtc.dli_fname) - nvrtc.dli_fname), nvrtc.dli_fname, major, minor);
	dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* covers these, and filling the tables */
static struct library driver = { "the NVIDIA driver", "libcuda", driver_symbols,
				 .remedy = "install it, or give the container a GPU" };
static struct library nvrtc = { "NVRTC", "libnvrtc", nvrtc_symbols, FROM_TOOLKIT,
				.finish_loading = preload_builtins };
static struct library blas = { "cuBLASLt", "libcublasLt", blas_symbols, .remedy = FROM_TOOLKIT };

static void take_lock(void)
{
	pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
	pthread_mutex_unlock(&lock);
}

/* A forked child cannot use its parent's GPU, but it must get as far as being told so. */
static __attribute__((constructor)) void hold_lock_across_fork(void)
{
	pthread_atfork(take_lock, drop_lock, drop_lock);
}

static void *open_release(const struct library *library, int release)
{
	char path[64];
	const char *name = path + strlen(BZ_CUDA_TOOLKIT_FOLDER);

	snprintf(path, sizeof(path), BZ_CUDA_TOOLKIT_FOLDER "%s.so.%d", library->stem, release);
	return dlopen(name, RTLD_NOW | RTLD_LOCAL) ?:
		       access(path, F_OK)	   ? NULL :
						     dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static struct braze_error *load_locked(struct library *library, int newest, int oldest)
{
	void *handle = open_release(library, newest);
	struct braze_error *error =
		handle ? NULL :
			 bz_error_new(BRAZE_ERROR_DEVICE, "%s is missing: %s; %s", library->title,
				      dlerror(), library->remedy);

	for (int release = newest - 1; !handle && release >= oldest; release--)
		handle = open_release(library, release);
	if (!handle)
		return error;
	braze_error_free(error);
	for (const struct symbol *symbol = library->symbols; symbol->name; symbol++) {
		void *address = dlsym(handle, symbol->name);

		if (!address)
			return bz_error_new(BRAZE_ERROR_DEVICE, "%s is too old: it lacks %s",
					    library->title, symbol->name);
		*(void **)symbol->slot = address;
	}
	if (library->finish_loading)
		library->finish_loading();
	library->loaded = true;
	return NULL;
}

static struct braze_error *load(struct library *library, int newest, int oldest)
{
	struct braze_error *error;

	take_lock();
	error = library->loaded ? NULL : load_locked(library, newest, oldest);
	drop_lock();
	return error;
}

struct braze_error *bz_load_driver(int *release)
{
	struct braze_error *error = load(&driver, 1, 1);
	int version = 0;

	if (!error)
		error = bz_cuda_error(bz_cuda.cuInit(0) ?: bz_cuda.cuDriverGetVersion(&version),
				      "start the NVIDIA driver");
	if (!error && version < OLDEST_DRIVER)
		error = bz_error_new(BRAZE_ERROR_DEVICE,
				     "the NVIDIA driver is for CUDA %d.%d, and braze needs 12.1",
				     version / 1000, version % 1000 / 10);
	*release = BZ_MIN(version / 1000, BZ_CUDA_NEWEST_RELEASE);
	return error;
}

struct braze_error *bz_load_nvrtc(int release)
{
	return load(&nvrtc, release, BZ_CUDA_OLDEST_RELEASE);
}

struct braze_error *bz_load_blas(int release)
{
	return load(&blas, release, BZ_CUDA_OLDEST_RELEASE);
}

bool bz_cuda_is_sticky(CUresult result)
{
	switch (result) {
	case CUDA_ERROR_ECC_UNCORRECTABLE:
	case CUDA_ERROR_CONTAINED:
	case CUDA_ERROR_ILLEGAL_ADDRESS:
	case CUDA_ERROR_LAUNCH_TIMEOUT:
	case CUDA_ERROR_ASSERT:
	case CUDA_ERROR_HARDWARE_STACK_ERROR:
	case CUDA_ERROR_ILLEGAL_INSTRUCTION:
	case CUDA_ERROR_MISALIGNED_ADDRESS:
	case CUDA_ERROR_INVALID_ADDRESS_SPACE:
	case CUDA_ERROR_INVALID_PC:
	case CUDA_ERROR_LAUNCH_FAILED:
	case CUDA_ERROR_TENSOR_MEMORY_LEAK:
	case CUDA_ERROR_MPS_CLIENT_TERMINATED:
	case CUDA_ERROR_EXTERNAL_DEVICE:
		return true;
	default:
		return false;
	}
}

struct braze_error *bz_cuda_error(CUresult result, const char *action)
{
	const char *cause = NULL;

	if (result == CUDA_SUCCESS)
		return NULL;
	bz_cuda.cuGetErrorString(result, &cause);
	return bz_error_new(
		result == CUDA_ERROR_OUT_OF_MEMORY ? BRAZE_ERROR_MEMORY : BRAZE_ERROR_DEVICE,
		"cannot %s: %s (CUDA error %d)%s", action, cause ?: "unknown cause", result,
		bz_cuda_is_sticky(result) ? "; this process cannot use the GPU again" : "");
}
