// SPDX-License-Identifier: MIT
#include "api/growing.h"

#include <braze/braze.h>

struct braze_error *bz_read_growing(void *known, size_t size, const void *given, const char *macro)
{
	size_t given_size = *(const size_t *)given;

	if (given_size < size)
		return bz_error_new(BRAZE_ERROR_ARGUMENT, "the struct's size is %zu; start from %s",
				    given_size, macro);
	for (size_t i = size; i < given_size; i++)
		if (((const char *)given)[i])
			return bz_error_new(BRAZE_ERROR_UNSUPPORTED,
					    "an option is set that braze " BRAZE_VERSION
					    " does not have");
	memcpy(known, given, size);
	return NULL;
}
