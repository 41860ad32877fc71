// SPDX-License-Identifier: MIT
/* Modules are shared objects for the host, from the stand-in's NVRTC. */
#include <dlfcn.h>
#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/stand-in/driver.h"

#define MAX_PARAMETER_BYTES 32764

struct nvidia_function {
	CUmodule module;
	const struct stand_in_kernel *kernel;
	CUfunction next;
	char name[];
};

struct nvidia_module {
	struct object object;
	int fd; /* stays open, for the dynamic linker knows a library by its path */
	void *library;
	struct stand_in_module *shared;
	CUfunction functions;
};

struct launch {
	struct operation base;
	CUmodule module;
	struct grid grid;
	unsigned long long arguments[];
};

static void unload(CUmodule module)
{
	for (CUfunction function = module->functions, next; function; function = next) {
		next = function->next;
		free(function);
	}
	if (module->library)
		dlclose(module->library);
	close(module->fd);
	object_retire(module);
	free(module);
}

static CUresult link_image(CUmodule module, const Elf64_Ehdr *image)
{
	ssize_t size = (ssize_t)image->e_shoff + image->e_shnum * image->e_shentsize;
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", module->fd);
	if (write(module->fd, image, size) != size)
		return CUDA_ERROR_OUT_OF_MEMORY;
	module->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	module->shared = module->library ? dlsym(module->library, "stand_in_module") : NULL;
	if (!module->shared) {
		complain("%s", dlerror());
		return CUDA_ERROR_INVALID_IMAGE;
	}
	return module->shared->sm && module->shared->sm != gpu_sm() ? CUDA_ERROR_NO_BINARY_FOR_GPU :
								      CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *result, const void *image)
{
	const Elf64_Ehdr *header = image;
	CUresult outcome;
	CUmodule module;

	ENTER();
	if (strncmp(image, ELFMAG, SELFMAG) != 0 || header->e_machine != EM_X86_64)
		return CUDA_ERROR_INVALID_IMAGE;
	module = object_new(MODULE, sizeof(*module));
	module->fd = memfd_create("stand-in module", MFD_CLOEXEC);
	outcome = link_image(module, header);
	if (outcome)
		unload(module);
	else
		*result = module;
	return outcome;
}

CUresult cuModuleUnload(CUmodule module)
{
	ENTER();
	if (!object_is(module, MODULE))
		return CUDA_ERROR_INVALID_HANDLE;
	unload(module);
	return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *result, CUmodule module, const char *name)
{
	const struct stand_in_kernel *kernel;
	CUfunction function;
	char symbol[256];

	ENTER();
	if (!object_is(module, MODULE))
		return CUDA_ERROR_INVALID_HANDLE;
	snprintf(symbol, sizeof(symbol), "stand_in_kernel_%s", name);
	kernel = dlsym(module->library, symbol);
	if (!kernel)
		return CUDA_ERROR_NOT_FOUND;
	function = allocated(malloc(sizeof(*function) + strlen(name) + 1));
	*function = (struct nvidia_function){ module, kernel, module->functions };
	memcpy(function->name, name, strlen(name) + 1);
	*result = module->functions = function;
	return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
	ENTER();
	if (attribute != CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
		return CUDA_ERROR_INVALID_VALUE;
	*value = function->kernel->most_threads;
	return CUDA_SUCCESS;
}

/* A pointer to anything but the GPU's memory becomes NULL, so following it faults. */
static CUresult run_launch(const struct operation *operation)
{
	const struct launch *launch = (const struct launch *)operation;
	unsigned long long arguments[MAX_PARAMETER_BYTES / sizeof(int)];
	struct grid grid = launch->grid;

	if (!object_is(launch->module, MODULE))
		forbid("a module was unloaded before its kernel had run");
	for (size_t i = 0; grid.kernel->parameters[i]; i++) {
		arguments[i] = launch->arguments[i];
		if (grid.kernel->parameters[i] == 'p')
			arguments[i] = bz_cuda_address(stand_in_resolve(arguments[i], 0));
	}
	grid.arguments = arguments;
	return run_grid(&grid);
}

static CUresult enqueue_launch(CUfunction function, struct grid grid, CUstream stream,
			       void **parameters)
{
	const char *kinds = function->kernel->parameters;
	size_t size = sizeof(struct launch) + strlen(kinds) * sizeof(unsigned long long), bytes = 0;
	struct launch *launch = allocated(calloc(1, size));
	CUresult result;

	*launch = (struct launch){ { run_launch, size }, function->module, grid };
	for (size_t i = 0; kinds[i]; i++) {
		size_t width = kinds[i] == 'p' ? sizeof(void *) : (size_t)(kinds[i] - '0');

		memcpy(&launch->arguments[i], parameters[i], width);
		bytes = bz_round_up(bytes, width) + BZ_MAX(width, sizeof(int));
	}
	result = bytes > MAX_PARAMETER_BYTES ? CUDA_ERROR_INVALID_VALUE :
					       enqueue(stream, &launch->base);
	free(launch);
	return result;
}

/* braze's kernels have one axis and no dynamic shared memory, so nothing else is taken. */
CUresult cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
			unsigned int grid_z, unsigned int block_x, unsigned int block_y,
			unsigned int block_z, unsigned int shared_bytes, CUstream stream,
			void **parameters, void **extra)
{
	ENTER();
	if (!function || !object_is(function->module, MODULE))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!grid_x || grid_x > INT32_MAX || grid_y != 1 || grid_z != 1 || !block_x ||
	    block_x > (unsigned int)function->kernel->most_threads || block_y != 1 ||
	    block_z != 1 || shared_bytes || !parameters || extra)
		return CUDA_ERROR_INVALID_VALUE;
	stand_in_counts.kernel_launches += !is_capturing(stream);
	return enqueue_launch(function,
			      (struct grid){ function->name, function->module->shared,
					     function->kernel, NULL, grid_x, block_x },
			      stream, parameters);
}
