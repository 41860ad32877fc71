// SPDX-License-Identifier: MIT
#include "firmware-stubs/cuda/launch.h"

static bool is_fast_form(int candidate)
{
	return candidate >= BZ_FIRST_FORM && candidate < BZ_PLAIN;
}

struct bz_gemm_call bz_gemm_call_of(const struct bz_launcher *launcher,
				    const struct bz_cuda_launch *launch)
{
	const struct bz_cuda_kernel *kernel = &bz_function_of(launcher, launch)->kernel;

	return (struct bz_gemm_call){ kernel, launch->words,
				      (const int64_t *)launch->words + kernel->buffer_count,
				      launcher->is_capturing };
}

uint32_t bz_phase_count(const struct bz_launcher *launcher, const struct bz_cuda_launch *launch)
{
	const struct bz_cuda_form *forms = bz_function_of(launcher, launch)->kernel.forms;

	return is_fast_form(launch->candidate) ?
		       forms[launch->candidate - BZ_FIRST_FORM].phase_count :
		       1;
}

CUDA_KERNEL_NODE_PARAMS bz_describe_phase(struct bz_launcher *launcher,
					  struct bz_cuda_launch *launch, uint32_t phase)
{
	const struct bz_cuda_function *function = bz_function_of(launcher, launch);
	const struct bz_cuda_kernel *kernel = &function->kernel;
	CUDA_KERNEL_NODE_PARAMS node = { function->handle,
					 { launch->blocks, 1, 1 },
					 { kernel->threads, 1, 1 },
					 .parameters = launcher->parameters };

	if (is_fast_form(launch->candidate)) {
		int form = launch->candidate - BZ_FIRST_FORM;
		const struct bz_cuda_phase *own = &kernel->forms[form].phases[phase];

		node.function = function->forms[form].phases[phase];
		node.blocks[0] = (uint32_t)launch->words[kernel->buffer_count + own->blocks];
		node.threads[0] = own->threads;
		node.shared_bytes = own->shared_bytes;
	}
	launcher->parameters[0] = &launcher->fault;
	launcher->parameters[1] = &launch->command;
	for (size_t i = 0; i < kernel->buffer_count + kernel->size_count; i++)
		launcher->parameters[BZ_CUDA_FIXED_PARAMETERS + i] = &launch->words[i];
	return node;
}

CUresult bz_launch(struct bz_launcher *launcher, struct bz_cuda_launch *launch)
{
	CUresult result = CUDA_SUCCESS;

	if (launch->candidate == BZ_LIBRARY) {
		struct bz_gemm_call call = bz_gemm_call_of(launcher, launch);
		const struct braze_placement *failure =
			bz_multiply(launcher->multiplier, &call, launcher->stream);

		if (!failure)
			return CUDA_SUCCESS;
		bz_note_slow_path(launcher, failure);
	}
	for (uint32_t phase = 0; phase < bz_phase_count(launcher, launch) && !result; phase++) {
		CUDA_KERNEL_NODE_PARAMS node = bz_describe_phase(launcher, launch, phase);

		result = bz_cuda.cuLaunchKernel(node.function, node.blocks[0], 1, 1,
						node.threads[0], 1, 1, node.shared_bytes,
						launcher->stream, node.parameters, NULL);
	}
	return result;
}
