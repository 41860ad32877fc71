// SPDX-License-Identifier: MIT
#include "base/tensor.h"

#include <stdbool.h>

#include "base/error.h"

size_t bz_tensor_elements(const struct bz_tensor *tensor)
{
	bool overflow = false;
	size_t count = 1;

	for (int i = 0; i < tensor->rank; i++) {
		if (tensor->dims[i] == 0)
			return 0;
		overflow |= __builtin_mul_overflow(count, tensor->dims[i], &count);
	}
	if (overflow)
		bz_raise_error(bz_error_no_memory());
	return count;
}
