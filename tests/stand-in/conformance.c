// SPDX-License-Identifier: MIT
/* It compiles only if braze's declarations of NVIDIA's interfaces agree with NVIDIA's own. */
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#include "firmware-stubs/cuda/nvidia_names.h"

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
#define SAME_CALL(result, name, ...) \
	_Static_assert(__builtin_types_compatible_p(__typeof__(name), result(__VA_ARGS__)), #name);
#define SAME_DRIVER_CALL(...) SAME_CALL(CUresult, __VA_ARGS__)
#define SAME_NVRTC_CALL(...) SAME_CALL(nvrtcResult, __VA_ARGS__)
#define SAME_BLAS_CALL(...) SAME_CALL(cublasStatus_t, __VA_ARGS__)

BZ_NVIDIA_CONSTANTS(SAME_VALUE)
BZ_DRIVER_CALLS(SAME_DRIVER_CALL)
BZ_NVRTC_CALLS(SAME_NVRTC_CALL)
BZ_BLAS_CALLS(SAME_BLAS_CALL)
SAME_VALUE(sizeof(CUmemPoolProps), BZ_POOL_PROPERTIES_BYTES)
SAME_VALUE(sizeof(cublasLtMatmulHeuristicResult_t), BZ_HEURISTIC_RESULT_BYTES)
SAME_VALUE(sizeof(CUDA_KERNEL_NODE_PARAMS), BZ_KERNEL_NODE_BYTES)
SAME_VALUE(offsetof(CUDA_KERNEL_NODE_PARAMS, kernelParams), BZ_KERNEL_NODE_PARAMETERS_OFFSET)
