// SPDX-License-Identifier: MIT
/* Modules are shared objects for the host, from the stand-in's NVRTC. */
#include <dlfcn.h>
#include <elf.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/stand-in/driver.h"

#define MAX_PARAMETER_BYTES 32764

/* A function must ask for more shared memory than the first, and sm_86 has only the last. */
#define DEFAULT_SHARED_BYTES (48 * 1024)
#define MAX_SHARED_BYTES (99 * 1024)

struct nvidia_function {
	CUmodule module;
	const struct stand_in_kernel *kernel;
	CUfunction next;
	unsigned int most_shared_bytes;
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
	*function =
		(struct nvidia_function){ module, kernel, module->functions, DEFAULT_SHARED_BYTES };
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

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
	ENTER();
	if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 ||
	    value > MAX_SHARED_BYTES)
		return CUDA_ERROR_INVALID_VALUE;
	function->most_shared_bytes = value;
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

/* braze's kernels have one axis, so nothing else is taken. */
static bool is_valid(const CUDA_KERNEL_NODE_PARAMS *node)
{
	const unsigned int *blocks = node->blocks, *threads = node->threads;

	return blocks[0] && blocks[0] <= INT32_MAX && blocks[1] == 1 && blocks[2] == 1 &&
	       threads[0] && threads[0] <= (unsigned int)node->function->kernel->most_threads &&
	       threads[1] == 1 && threads[2] == 1 &&
	       node->shared_bytes <= node->function->most_shared_bytes && node->parameters &&
	       !node->zero[0] && !node->zero[1] && !node->zero[2];
}

CUresult make_launch(const CUDA_KERNEL_NODE_PARAMS *node, struct operation **operation)
{
	CUfunction function = node->function;
	size_t size, bytes = 0;
	struct launch *launch;
	const char *kinds;

	if (!function || !object_is(function->module, MODULE))
		return CUDA_ERROR_INVALID_HANDLE;
	if (!is_valid(node))
		return CUDA_ERROR_INVALID_VALUE;
	kinds = function->kernel->parameters;
	size = sizeof(struct launch) + strlen(kinds) * sizeof(unsigned long long);
	launch = allocated(calloc(1, size));
	*launch =
		(struct launch){ { run_launch, size },
				 function->module,
				 { function->name, function->module->shared, function->kernel, NULL,
				   node->blocks[0], node->threads[0], node->shared_bytes } };
	for (size_t i = 0; kinds[i]; i++) {
		size_t width = kinds[i] == 'p' ? sizeof(void *) : (size_t)(kinds[i] - '0');

		memcpy(&launch->arguments[i], node->parameters[i], width);
		bytes = bz_round_up(bytes, width) + BZ_MAX(width, sizeof(int));
	}
	if (bytes > MAX_PARAMETER_BYTES) {
		free(launch);
		return CUDA_ERROR_INVALID_VALUE;
	}
	*operation = &launch->base;
	return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
			unsigned int grid_z, unsigned int block_x, unsigned int block_y,
			unsigned int block_z, unsigned int shared_bytes, CUstream stream,
			void **parameters, void **extra)
{
	CUDA_KERNEL_NODE_PARAMS node = {
		function,   { grid_x, grid_y, grid_z }, { block_x, block_y, block_z }, shared_bytes,
		parameters, { (void *)extra }
	};
	struct operation *operation;
	CUresult result;

	ENTER();
	result = make_launch(&node, &operation);
	if (result)
		return result;
	stand_in_counts.kernel_launches += !is_capturing(stream);
	result = enqueue(stream, operation);
	free(operation);
	return result;
}
