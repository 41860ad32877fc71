/* SPDX-License-Identifier: MIT */
/* For all three of the stand-in's libraries. Unlike braze, they may print and abort. */
#ifndef BZ_STAND_IN_COMMON_H
#define BZ_STAND_IN_COMMON_H

#include <stdio.h>
#include <stdlib.h>

#include "firmware-stubs/cuda/nvidia.h"

#define EXPORT __attribute__((visibility("default")))
#define DECLARE_CALL(name, ...) EXPORT int name(__VA_ARGS__);

#define complain(format, ...) fprintf(stderr, "CUDA stand-in: " format "\n", ##__VA_ARGS__)

/* For what NVIDIA leaves undefined: no caller may get away with it. */
#define forbid(...) (complain(__VA_ARGS__), abort())

static inline void *allocated(void *memory)
{
	if (!memory)
		forbid("out of memory");
	return memory;
}

static inline long long setting(const char *name, long long otherwise)
{
	const char *text = getenv(name);

	return text && *text ? strtoll(text, NULL, 0) : otherwise;
}

#endif
