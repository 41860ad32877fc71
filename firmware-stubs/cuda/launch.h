/* SPDX-License-Identifier: MIT */
/* One dispatch as CUDA takes it, in any of its kernel's forms. The context must be current. */
#ifndef BZ_FIRMWARE_CUDA_LAUNCH_H
#define BZ_FIRMWARE_CUDA_LAUNCH_H

#include "firmware-stubs/cuda/engine.h"
#include "firmware-stubs/cuda/gemm.h"

/* Its words are its buffers' addresses, its sizes and, if it has fast forms, the buffers' bytes. */
struct bz_cuda_launch {
	uint32_t kernel, blocks, command;
	uint16_t candidate, unused;
	uint64_t word_count;
	uint64_t words[];
};

static inline size_t bz_launch_bytes(size_t word_count)
{
	return sizeof(struct bz_cuda_launch) + word_count * sizeof(uint64_t);
}

/* Launches lie end to end. */
static inline struct bz_cuda_launch *bz_launch_after(const struct bz_cuda_launch *launch)
{
	return (struct bz_cuda_launch *)(launch->words + launch->word_count);
}

/* One stream's launches share it. */
struct bz_launcher {
	struct bz_cuda_engine *engine;
	struct bz_multiplier *multiplier; /* It is NULL if no kernel is a GEMM. */
	CUdeviceptr fault;
	CUstream stream;
	bool is_capturing;
	const struct braze_placement *slow_path; /* This is the first not yet reported, or NULL. */
	void *parameters[BZ_CUDA_MAX_PARAMETERS];
};

static inline void bz_note_slow_path(struct bz_launcher *launcher,
				     const struct braze_placement *slow_path)
{
	launcher->slow_path = launcher->slow_path ?: slow_path;
}

static inline struct bz_cuda_function *bz_function_of(const struct bz_launcher *launcher,
						      const struct bz_cuda_launch *launch)
{
	return &launcher->engine->functions[launch->kernel];
}

struct bz_gemm_call bz_gemm_call_of(const struct bz_launcher *launcher,
				    const struct bz_cuda_launch *launch);

/* Returns how many kernels the launch's candidate has. cuBLASLt counts as the plain form here. */
uint32_t bz_phase_count(const struct bz_launcher *launcher, const struct bz_cuda_launch *launch);

/* The result points into @launch, and is valid until the next call. */
CUDA_KERNEL_NODE_PARAMS bz_describe_phase(struct bz_launcher *launcher,
					  struct bz_cuda_launch *launch, uint32_t phase);

/* If cuBLASLt is the candidate and fails, the plain form runs. */
CUresult bz_launch(struct bz_launcher *launcher, struct bz_cuda_launch *launch);

#endif
