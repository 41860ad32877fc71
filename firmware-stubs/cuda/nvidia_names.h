/* SPDX-License-Identifier: MIT */
/*
 * The part of NVIDIA's interfaces that braze uses, so that building it takes no CUDA toolkit. All
 * of it is in CUDA 12.1 and later. tests/stand-in/conformance.c holds it against NVIDIA's headers.
 */
#ifndef BZ_FIRMWARE_CUDA_NVIDIA_NAMES_H
#define BZ_FIRMWARE_CUDA_NVIDIA_NAMES_H

/* clang-format off */

#define BZ_DRIVER_CALLS(X) \
	X(cuInit, unsigned int flags) \
	X(cuDriverGetVersion, int *version) \
	X(cuGetErrorString, CUresult result, const char **text) \
	X(cuDeviceGetCount, int *count) \
	X(cuDeviceGet, CUdevice *device, int ordinal) \
	X(cuDeviceGetName, char *name, int size, CUdevice device) \
	X(cuDeviceGetAttribute, int *value, CUdevice_attribute attribute, CUdevice device) \
	X(cuDeviceTotalMem_v2, size_t *bytes, CUdevice device) \
	X(cuDevicePrimaryCtxRetain, CUcontext *context, CUdevice device) \
	X(cuDevicePrimaryCtxRelease_v2, CUdevice device) \
	X(cuCtxPushCurrent_v2, CUcontext context) \
	X(cuCtxPopCurrent_v2, CUcontext *context) \
	X(cuMemAlloc_v2, CUdeviceptr *address, size_t size) \
	X(cuMemFree_v2, CUdeviceptr address) \
	X(cuMemPoolCreate, CUmemoryPool *pool, const CUmemPoolProps *properties) \
	X(cuMemPoolSetAttribute, CUmemoryPool pool, CUmemPool_attribute attribute, void *value) \
	X(cuMemPoolDestroy, CUmemoryPool pool) \
	X(cuMemAllocFromPoolAsync, CUdeviceptr *address, size_t size, CUmemoryPool pool, \
	  CUstream stream) \
	X(cuMemFreeAsync, CUdeviceptr address, CUstream stream) \
	X(cuMemHostAlloc, void **data, size_t size, unsigned int flags) \
	X(cuMemFreeHost, void *data) \
	X(cuMemHostRegister_v2, void *data, size_t size, unsigned int flags) \
	X(cuMemHostUnregister, void *data) \
	X(cuPointerGetAttribute, void *value, CUpointer_attribute attribute, CUdeviceptr address) \
	X(cuMemcpyHtoDAsync_v2, CUdeviceptr to, const void *from, size_t size, CUstream stream) \
	X(cuMemcpyDtoHAsync_v2, void *to, CUdeviceptr from, size_t size, CUstream stream) \
	X(cuMemcpyDtoDAsync_v2, CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) \
	X(cuMemsetD8Async, CUdeviceptr to, unsigned char value, size_t size, CUstream stream) \
	X(cuModuleLoadData, CUmodule *module, const void *image) \
	X(cuModuleUnload, CUmodule module) \
	X(cuModuleGetFunction, CUfunction *function, CUmodule module, const char *name) \
	X(cuFuncGetAttribute, int *value, CUfunction_attribute attribute, CUfunction function) \
	X(cuFuncSetAttribute, CUfunction function, CUfunction_attribute attribute, int value) \
	X(cuLaunchKernel, CUfunction function, unsigned int grid_x, unsigned int grid_y, \
	  unsigned int grid_z, unsigned int block_x, unsigned int block_y, unsigned int block_z, \
	  unsigned int shared_bytes, CUstream stream, void **parameters, void **extra) \
	X(cuStreamCreate, CUstream *stream, unsigned int flags) \
	X(cuStreamDestroy_v2, CUstream stream) \
	X(cuStreamSynchronize, CUstream stream) \
	X(cuStreamWaitEvent, CUstream stream, CUevent event, unsigned int flags) \
	X(cuStreamIsCapturing, CUstream stream, CUstreamCaptureStatus *status) \
	X(cuThreadExchangeStreamCaptureMode, CUstreamCaptureMode *mode) \
	X(cuEventCreate, CUevent *event, unsigned int flags) \
	X(cuEventDestroy_v2, CUevent event) \
	X(cuEventRecord, CUevent event, CUstream stream) \
	X(cuEventSynchronize, CUevent event) \
	X(cuEventElapsedTime, float *milliseconds, CUevent start, CUevent end) \
	X(cuGraphCreate, CUgraph *graph, unsigned int flags) \
	X(cuGraphAddKernelNode_v2, CUgraphNode *node, CUgraph graph, const CUgraphNode *after, \
	  size_t after_count, const CUDA_KERNEL_NODE_PARAMS *launch) \
	X(cuGraphExecKernelNodeSetParams_v2, CUgraphExec executable, CUgraphNode node, \
	  const CUDA_KERNEL_NODE_PARAMS *launch) \
	X(cuGraphInstantiateWithFlags, CUgraphExec *executable, CUgraph graph, \
	  unsigned long long flags) \
	X(cuGraphDestroy, CUgraph graph) \
	X(cuGraphExecDestroy, CUgraphExec executable) \
	X(cuGraphLaunch, CUgraphExec executable, CUstream stream)

#define BZ_NVRTC_CALLS(X) \
	X(nvrtcVersion, int *major, int *minor) \
	X(nvrtcGetNumSupportedArchs, int *count) \
	X(nvrtcGetSupportedArchs, int *architectures) \
	X(nvrtcCreateProgram, nvrtcProgram *program, const char *source, const char *name, \
	  int header_count, const char *const *headers, const char *const *header_names) \
	X(nvrtcDestroyProgram, nvrtcProgram *program) \
	X(nvrtcCompileProgram, nvrtcProgram program, int count, const char *const *options) \
	X(nvrtcGetProgramLogSize, nvrtcProgram program, size_t *size) \
	X(nvrtcGetProgramLog, nvrtcProgram program, char *log) \
	X(nvrtcGetCUBINSize, nvrtcProgram program, size_t *size) \
	X(nvrtcGetCUBIN, nvrtcProgram program, char *image) \
	X(nvrtcGetPTXSize, nvrtcProgram program, size_t *size) \
	X(nvrtcGetPTX, nvrtcProgram program, char *image)

#define BZ_BLAS_CALLS(X) \
	X(cublasLtCreate, cublasLtHandle_t *handle) \
	X(cublasLtDestroy, cublasLtHandle_t handle) \
	X(cublasLtMatmulDescCreate, cublasLtMatmulDesc_t *operation, cublasComputeType_t compute, \
	  cudaDataType_t scale) \
	X(cublasLtMatmulDescDestroy, cublasLtMatmulDesc_t operation) \
	X(cublasLtMatmulDescSetAttribute, cublasLtMatmulDesc_t operation, \
	  cublasLtMatmulDescAttributes_t attribute, const void *value, size_t size) \
	X(cublasLtMatrixLayoutCreate, cublasLtMatrixLayout_t *layout, cudaDataType_t type, \
	  uint64_t rows, uint64_t columns, int64_t pitch) \
	X(cublasLtMatrixLayoutDestroy, cublasLtMatrixLayout_t layout) \
	X(cublasLtMatrixLayoutSetAttribute, cublasLtMatrixLayout_t layout, \
	  cublasLtMatrixLayoutAttribute_t attribute, const void *value, size_t size) \
	X(cublasLtMatmulPreferenceCreate, cublasLtMatmulPreference_t *preference) \
	X(cublasLtMatmulPreferenceDestroy, cublasLtMatmulPreference_t preference) \
	X(cublasLtMatmulPreferenceSetAttribute, cublasLtMatmulPreference_t preference, \
	  cublasLtMatmulPreferenceAttributes_t attribute, const void *value, size_t size) \
	X(cublasLtMatmulAlgoGetHeuristic, cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, \
	  cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, \
	  cublasLtMatrixLayout_t d, cublasLtMatmulPreference_t preference, int wanted, \
	  cublasLtMatmulHeuristicResult_t *results, int *found) \
	X(cublasLtMatmul, cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, \
	  const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout, const void *b, \
	  cublasLtMatrixLayout_t b_layout, const void *beta, const void *c, \
	  cublasLtMatrixLayout_t c_layout, void *d, cublasLtMatrixLayout_t d_layout, \
	  const cublasLtMatmulAlgo_t *algorithm, void *workspace, size_t workspace_bytes, \
	  CUstream stream)

#define BZ_NVIDIA_CONSTANTS(X) \
	X(CUDA_SUCCESS, 0) \
	X(CUDA_ERROR_INVALID_VALUE, 1) \
	X(CUDA_ERROR_OUT_OF_MEMORY, 2) \
	X(CUDA_ERROR_NOT_INITIALIZED, 3) \
	X(CUDA_ERROR_NO_DEVICE, 100) \
	X(CUDA_ERROR_INVALID_DEVICE, 101) \
	X(CUDA_ERROR_INVALID_IMAGE, 200) \
	X(CUDA_ERROR_INVALID_CONTEXT, 201) \
	X(CUDA_ERROR_NO_BINARY_FOR_GPU, 209) \
	X(CUDA_ERROR_ECC_UNCORRECTABLE, 214) \
	X(CUDA_ERROR_CONTAINED, 226) \
	X(CUDA_ERROR_INVALID_HANDLE, 400) \
	X(CUDA_ERROR_ILLEGAL_STATE, 401) \
	X(CUDA_ERROR_NOT_FOUND, 500) \
	X(CUDA_ERROR_NOT_READY, 600) \
	X(CUDA_ERROR_ILLEGAL_ADDRESS, 700) \
	X(CUDA_ERROR_LAUNCH_TIMEOUT, 702) \
	X(CUDA_ERROR_ASSERT, 710) \
	X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, 712) \
	X(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, 713) \
	X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714) \
	X(CUDA_ERROR_ILLEGAL_INSTRUCTION, 715) \
	X(CUDA_ERROR_MISALIGNED_ADDRESS, 716) \
	X(CUDA_ERROR_INVALID_ADDRESS_SPACE, 717) \
	X(CUDA_ERROR_INVALID_PC, 718) \
	X(CUDA_ERROR_LAUNCH_FAILED, 719) \
	X(CUDA_ERROR_TENSOR_MEMORY_LEAK, 721) \
	X(CUDA_ERROR_NOT_SUPPORTED, 801) \
	X(CUDA_ERROR_MPS_CLIENT_TERMINATED, 810) \
	X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900) \
	X(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, 901) \
	X(CUDA_ERROR_EXTERNAL_DEVICE, 911) \
	X(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5) \
	X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
	X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
	X(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0) \
	X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
	X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2) \
	X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9) \
	X(CU_MEMORYTYPE_HOST, 1) \
	X(CU_MEMORYTYPE_DEVICE, 2) \
	X(CU_MEM_ALLOCATION_TYPE_PINNED, 1) \
	X(CU_MEM_LOCATION_TYPE_DEVICE, 1) \
	X(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 4) \
	X(CU_STREAM_NON_BLOCKING, 1) \
	X(CU_STREAM_CAPTURE_MODE_GLOBAL, 0) \
	X(CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
	X(CU_STREAM_CAPTURE_STATUS_NONE, 0) \
	X(CU_STREAM_CAPTURE_STATUS_ACTIVE, 1) \
	X(CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2) \
	X(CU_EVENT_DISABLE_TIMING, 2) \
	X(NVRTC_SUCCESS, 0) \
	X(NVRTC_ERROR_OUT_OF_MEMORY, 1) \
	X(NVRTC_ERROR_INVALID_INPUT, 3) \
	X(NVRTC_ERROR_INVALID_PROGRAM, 4) \
	X(NVRTC_ERROR_INVALID_OPTION, 5) \
	X(NVRTC_ERROR_COMPILATION, 6) \
	X(CUDA_R_32F, 0) \
	X(CUDA_R_64F, 1) \
	X(CUDA_R_16F, 2) \
	X(CUDA_R_16BF, 14) \
	X(CUBLAS_STATUS_SUCCESS, 0) \
	X(CUBLAS_STATUS_NOT_INITIALIZED, 1) \
	X(CUBLAS_STATUS_INVALID_VALUE, 7) \
	X(CUBLAS_STATUS_EXECUTION_FAILED, 13) \
	X(CUBLAS_STATUS_NOT_SUPPORTED, 15) \
	X(CUBLAS_OP_N, 0) \
	X(CUBLAS_OP_T, 1) \
	X(CUBLAS_COMPUTE_32F, 68) \
	X(CUBLAS_COMPUTE_64F, 70) \
	X(CUBLAS_COMPUTE_32F_FAST_TF32, 77) \
	X(CUBLASLT_MATMUL_DESC_TRANSA, 3) \
	X(CUBLASLT_MATMUL_DESC_TRANSB, 4) \
	X(CUBLASLT_MATMUL_DESC_EPILOGUE, 7) \
	X(CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8) \
	X(CUBLASLT_EPILOGUE_DEFAULT, 1) \
	X(CUBLASLT_EPILOGUE_BIAS, 4) \
	X(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5) \
	X(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6) \
	X(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1) \
	X(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) \
	X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5) \
	X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6) \
	X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7) \
	X(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8) \
	X(CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)

/* clang-format on */

/* The sizes of the structs that cross the interface */
#define BZ_POOL_PROPERTIES_BYTES 88
#define BZ_KERNEL_NODE_BYTES 72
#define BZ_KERNEL_NODE_PARAMETERS_OFFSET 40
#define BZ_HEURISTIC_RESULT_BYTES 96

#endif
