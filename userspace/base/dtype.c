// SPDX-License-Identifier: MIT
#include "base/dtype.h"

const struct bz_dtype_info bz_dtypes[BZ_DTYPE_COUNT] = {
	[BRAZE_BOOL] = { "bool", 1, BZ_CLASS_BOOL },
	[BRAZE_INT8] = { "int8", 1, BZ_CLASS_SIGNED },
	[BRAZE_INT16] = { "int16", 2, BZ_CLASS_SIGNED },
	[BRAZE_INT32] = { "int32", 4, BZ_CLASS_SIGNED },
	[BRAZE_INT64] = { "int64", 8, BZ_CLASS_SIGNED },
	[BRAZE_UINT8] = { "uint8", 1, BZ_CLASS_UNSIGNED },
	[BRAZE_UINT16] = { "uint16", 2, BZ_CLASS_UNSIGNED },
	[BRAZE_UINT32] = { "uint32", 4, BZ_CLASS_UNSIGNED },
	[BRAZE_UINT64] = { "uint64", 8, BZ_CLASS_UNSIGNED },
	[BRAZE_FLOAT16] = { "float16", 2, BZ_CLASS_FLOAT },
	[BRAZE_BFLOAT16] = { "bfloat16", 2, BZ_CLASS_FLOAT },
	[BRAZE_FLOAT32] = { "float32", 4, BZ_CLASS_FLOAT },
	[BRAZE_FLOAT64] = { "float64", 8, BZ_CLASS_FLOAT },
};
