// SPDX-License-Identifier: MIT
#include "tests/unit/gpu_fixture.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "firmware-stubs/cuda/backend.h"
#include "firmware-stubs/cuda/nvidia.h"
#include "tests/unit/fixture.h"

static void *load_stand_in(const char *name)
{
	char program[PATH_MAX], path[PATH_MAX + 64];
	void *library = NULL;

	if (realpath("/proc/self/exe", program)) {
		snprintf(path, sizeof(path), "%s/stand-in/%s", dirname(program), name);
		library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	}
	if (!library) {
		fprintf(stderr, "%s; try `make stand-in`\n", dlerror());
		exit(EXIT_FAILURE);
	}
	return library;
}

const struct stand_in_counts *use_test_gpu(void)
{
	const char *real;
	void *driver;

	/* Timings would decide which form a test gets, and on the stand-in they mean nothing. */
	setenv("BRAZE_CUDA_FORMS", "untuned", false);
	real = getenv("BRAZE_TEST_GPU");
	if (real && !strcmp(real, "1"))
		return NULL;
	driver = load_stand_in("libcuda.so.1");
	load_stand_in("libnvrtc.so.13");
	load_stand_in("libcublasLt.so.13");
	use_stand_in_nvml();
	return dlsym(driver, "stand_in_counts");
}

void use_test_gpu_throughout(void)
{
	static struct bz_backend *backend;

	/* If there is no GPU, the tests themselves say so. */
	if (!use_test_gpu())
		braze_error_free(bz_cuda_backend_open(0, bz_nvrtc_compile, NULL, &backend));
}

void use_stand_in_nvml(void)
{
	load_stand_in("libnvidia-ml.so.1");
}

void load_blas(void)
{
	int release;

	expect_success(bz_load_driver(&release));
	expect_success(bz_load_blas(release));
}

void skip_without_landlock(void)
{
	if (syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION) >= 0)
		return;
	print_message("SKIPPED the sandbox needs Landlock, and this kernel has none: %s\n",
		      strerror(errno));
	skip();
}
