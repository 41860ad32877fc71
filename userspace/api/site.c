// SPDX-License-Identifier: MIT
#include "api/site.h"

#include "runtime/device.h"
#include "runtime/in_process.h"
#include "runtime/in_process_gpu.h"

/* A stage that is placed on the CPU has code for that, whatever its program's target. */
static bool is_for_cpu(const struct bz_executable *executable)
{
	return bz_isa_of_target(bz_executable_target(executable)) != BZ_ISA_COUNT;
}

static struct bz_transport *open_transport(struct bz_arena *arena, const struct bz_site *site,
					   const struct bz_program *program,
					   const struct bz_executable *executable,
					   const struct bz_executable *gpu)
{
	if (site->node.path)
		return bz_node_transport(arena, program, executable, gpu, &site->node);
	if (site->gpu && !is_for_cpu(executable))
		return bz_in_process_gpu_transport(arena, program, executable, site->gpu,
						   site->gpu_ordinal);
	return bz_in_process_transport(arena, program, executable, site->node.threads,
				       site->weights);
}

struct bz_runner *bz_site_open(struct bz_arena *arena, const struct bz_site *site,
			       const struct bz_program *program,
			       const struct bz_executable *executable,
			       const struct bz_executable *gpu)
{
	struct bz_runner **stages =
		bz_new_array(arena, struct bz_runner *, executable->stage_count);

	if (!bz_has_script(executable))
		return bz_runner_new(arena, program, executable,
				     open_transport(arena, site, program, executable, gpu), NULL);
	if (gpu && gpu->stage_count != executable->stage_count)
		bz_raise(BRAZE_ERROR_MODEL,
			 "the program is damaged: its executables differ in their stages");
	for (size_t i = 0; i < executable->stage_count; i++) {
		bool pinned = gpu && is_for_cpu(&gpu->stages[i]) && !is_for_cpu(gpu);
		struct bz_site own = *site;

		own.node.no_fallback &= !pinned;
		stages[i] = bz_site_open(arena, &own, program, &executable->stages[i],
					 gpu && !pinned ? &gpu->stages[i] : NULL);
	}
	return bz_runner_new(arena, program, executable, NULL, stages);
}
