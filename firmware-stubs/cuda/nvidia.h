/* SPDX-License-Identifier: MIT */
/* NVIDIA's three libraries, loaded when they are first needed and never unloaded. */
#ifndef BZ_FIRMWARE_CUDA_NVIDIA_H
#define BZ_FIRMWARE_CUDA_NVIDIA_H

#include "base/error.h"
#include "firmware-stubs/cuda/nvidia_names.h"

#define BZ_NVIDIA_CONSTANT(name, value) name = value,
enum {
	BZ_NVIDIA_CONSTANTS(BZ_NVIDIA_CONSTANT)
};

/* Enumerations, in NVIDIA's headers */
typedef int CUresult, CUdevice_attribute, CUfunction_attribute, CUpointer_attribute,
	CUmemPool_attribute, CUstreamCaptureMode, CUstreamCaptureStatus, nvrtcResult,
	cudaDataType_t, cublasStatus_t, cublasComputeType_t, cublasLtMatmulDescAttributes_t,
	cublasLtMatrixLayoutAttribute_t, cublasLtMatmulPreferenceAttributes_t;

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct nvidia_context *CUcontext;
typedef struct nvidia_pool *CUmemoryPool;
typedef struct nvidia_module *CUmodule;
typedef struct nvidia_function *CUfunction;
typedef struct nvidia_stream *CUstream;
typedef struct nvidia_event *CUevent;
typedef struct nvidia_graph *CUgraph, *CUgraphExec;
typedef struct nvidia_node *CUgraphNode;
typedef struct nvidia_program *nvrtcProgram;
typedef struct nvidia_blas *cublasLtHandle_t;
typedef struct nvidia_matmul *cublasLtMatmulDesc_t;
typedef struct nvidia_layout *cublasLtMatrixLayout_t;
typedef struct nvidia_preference *cublasLtMatmulPreference_t;

typedef struct {
	int allocation_type, handle_types, location_type, location_id;
	uint64_t zero[9];
} CUmemPoolProps;

typedef struct {
	CUfunction function;
	unsigned int blocks[3], threads[3], shared_bytes;
	void **parameters;
	void *zero[3];
} CUDA_KERNEL_NODE_PARAMS;

typedef struct {
	uint64_t data[8];
} cublasLtMatmulAlgo_t;

typedef struct {
	cublasLtMatmulAlgo_t algorithm;
	size_t workspace_bytes;
	cublasStatus_t state;
	float waves;
	int reserved[4];
} cublasLtMatmulHeuristicResult_t;

_Static_assert(sizeof(CUmemPoolProps) == BZ_POOL_PROPERTIES_BYTES, "NVIDIA's layout");
_Static_assert(sizeof(cublasLtMatmulHeuristicResult_t) == BZ_HEURISTIC_RESULT_BYTES, "likewise");
_Static_assert(sizeof(CUDA_KERNEL_NODE_PARAMS) == BZ_KERNEL_NODE_BYTES, "likewise");
_Static_assert(offsetof(CUDA_KERNEL_NODE_PARAMS, parameters) == BZ_KERNEL_NODE_PARAMETERS_OFFSET,
	       "likewise");

#define BZ_NVIDIA_POINTER(name, ...) int (*name)(__VA_ARGS__);

/* Each is filled in by the first success of its function below. Any thread may call those. */
extern struct bz_cuda_driver {
	BZ_DRIVER_CALLS(BZ_NVIDIA_POINTER)
} bz_cuda;

extern struct bz_nvrtc {
	BZ_NVRTC_CALLS(BZ_NVIDIA_POINTER)
} bz_nvrtc;

extern struct bz_blas {
	BZ_BLAS_CALLS(BZ_NVIDIA_POINTER)
} bz_blas;

/* NVIDIA's installer does not always tell the dynamic linker of this folder. */
#define BZ_CUDA_TOOLKIT_FOLDER "/usr/local/cuda/lib64/"

/* The major releases of CUDA that braze can use. A driver runs none later than its own. */
#define BZ_CUDA_OLDEST_RELEASE 12
#define BZ_CUDA_NEWEST_RELEASE 13

/* Initialises the driver too, and gives its major @release. */
struct braze_error *bz_load_driver(int *release);

/* These take the latest library that is no later than @release. */
struct braze_error *bz_load_nvrtc(int release);
struct braze_error *bz_load_blas(int release);

/* Whether the process can do nothing more on a GPU that has given this @result. */
bool bz_cuda_is_sticky(CUresult result);

/* NULL for success; otherwise "cannot @action: " and the cause. */
struct braze_error *bz_cuda_error(CUresult result, const char *action);

static inline CUdeviceptr bz_cuda_address(const void *data)
{
	return (uintptr_t)data;
}

static inline char *bz_cuda_pointer(CUdeviceptr address)
{
	return (char *)(uintptr_t)address;
}

#endif
