// SPDX-License-Identifier: MIT
#include "runtime/model/site.h"

#include "runtime/device/name.h"
#include "runtime/device/weights.h"
#include "runtime/executor/host_program.h"
#include "runtime/job/commands.h"
#include "runtime/program/damage.h"

/* A stage that is placed on the CPU has code for that, whatever its program's target. */
static bool is_for_cpu(const struct bz_executable *executable)
{
	return bz_cpu_target_parse(bz_executable_target(executable), &(struct bz_cpu_target){ 0 });
}

static void check_commands(struct bz_arena *arena, const struct bz_program *program,
			   const struct bz_executable *executable)
{
	if (!bz_has_host_program(executable))
		bz_commands_check(arena, program, executable);
	for (size_t i = 0; i < executable->stage_count; i++) {
		bz_program_expect(!bz_has_host_program(&executable->stages[i]), "stage");
		check_commands(arena, program, &executable->stages[i]);
	}
}

static struct bz_runner *load_job(const struct bz_site *site, struct bz_arena *arena,
				  const struct bz_loadable *loadable)
{
	struct bz_device *device =
		site->cpu && is_for_cpu(loadable->executable) ? site->cpu : site->device;

	return bz_runner_new(arena, loadable->program, loadable->executable,
			     device->load(device, arena, loadable));
}

static struct bz_runner *load_stage(const struct bz_site *site, struct bz_arena *arena,
				    struct bz_loadable loadable, size_t stage)
{
	const struct bz_executable *gpu = loadable.gpu_executable;
	bool stays_on_cpu = gpu && is_for_cpu(&gpu->stages[stage]) && !is_for_cpu(gpu);

	loadable.executable = &loadable.executable->stages[stage];
	loadable.gpu_executable = gpu && !stays_on_cpu ? &gpu->stages[stage] : NULL;
	loadable.no_fallback &= !stays_on_cpu;
	return load_job(site, arena, &loadable);
}

void bz_site_load(const struct bz_site *site, struct bz_arena *arena, struct bz_compiled *compiled,
		  struct bz_weights **weights)
{
	const struct bz_executable *executable = compiled->executable,
				   *gpu = compiled->gpu_executable;
	struct bz_loadable loadable = { &compiled->program, executable,	       site->threads, gpu,
					&site->gpus,	    site->no_fallback, NULL };

	check_commands(arena, &compiled->program, executable);
	if (gpu)
		check_commands(arena, &compiled->program, gpu);
	if (gpu && (gpu->stage_count != executable->stage_count ||
		    bz_has_host_program(gpu) != bz_has_host_program(executable)))
		bz_raise(BRAZE_ERROR_MODEL,
			 "the program is damaged: its executables differ in their stages");
	if (weights && site->device == site->cpu)
		*weights = loadable.weights =
			bz_weights_plan(arena, &compiled->program, executable);
	if (!bz_has_host_program(executable)) {
		compiled->runner = load_job(site, arena, &loadable);
		return;
	}
	compiled->stages = bz_new_array(arena, struct bz_runner *, executable->stage_count);
	for (size_t i = 0; i < executable->stage_count; i++)
		compiled->stages[i] = load_stage(site, arena, loadable, i);
	compiled->runner = bz_runner_new(
		arena, &compiled->program, executable,
		bz_host_program_load(site->device, arena, executable, compiled->stages));
}
