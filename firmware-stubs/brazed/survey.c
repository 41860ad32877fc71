// SPDX-License-Identifier: MIT
#include "firmware-stubs/brazed/survey.h"

#include <ctype.h>
#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "firmware-stubs/cuda/nvidia.h"

#define UUID_BYTES 16
#define MINOR_LABEL "Device Minor:"

static void read_uuid(int ordinal, char *text)
{
	void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
	CUresult (*get_uuid)(unsigned char *uuid, CUdevice device) =
		library ? dlsym(library, "cuDeviceGetUuid_v2") : NULL;
	unsigned char uuid[UUID_BYTES];
	CUdevice device;

	if (!get_uuid || bz_cuda.cuDeviceGet(&device, ordinal) || get_uuid(uuid, device))
		return;
	text = stpcpy(text, "GPU-");
	for (int i = 0; i < UUID_BYTES; i++)
		text += sprintf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
				uuid[i]);
}

static int minor_in(const char *path, const char *uuid)
{
	FILE *file = fopen(path, "re");
	char text[4096] = "";
	const char *label;

	if (!file)
		return -1;
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	label = strstr(text, MINOR_LABEL);
	return label && strstr(text, uuid) ? (int)strtol(label + strlen(MINOR_LABEL), NULL, 10) :
					     -1;
}

int bz_find_minor(const char *pattern, const char *uuid)
{
	glob_t found = { 0 };
	int minor = -1;

	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; *uuid && minor < 0 && i < found.gl_pathc; i++)
		minor = minor_in(found.gl_pathv[i], uuid);
	globfree(&found);
	return minor;
}

struct braze_error *bz_survey_take(struct bz_survey *survey)
{
	struct braze_error *error;

	*survey = (struct bz_survey){ 0 };
	error = bz_cuda_count(&survey->count);
	survey->count = BZ_MIN(survey->count, BZ_MAX_GPUS);
	if (!error && !survey->count)
		error = bz_error_new(BRAZE_ERROR_DEVICE, "the NVIDIA driver shows no GPU");
	for (int i = 0; i < survey->count && !error; i++) {
		struct bz_gpu_identity *gpu = &survey->gpus[i];

		error = bz_cuda_describe(i, &gpu->cuda);
		read_uuid(i, gpu->uuid);
		gpu->minor = bz_find_minor(BZ_GPU_INFORMATION, gpu->uuid);
	}
	return error;
}

bool bz_gpu_is_named(const struct bz_gpu_identity *gpu, const char *name)
{
	if (isdigit((unsigned char)*name))
		return strtol(name, NULL, 10) == gpu->cuda.ordinal;
	return !strncasecmp(gpu->uuid, name, strlen(name));
}
