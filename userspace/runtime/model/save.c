// SPDX-License-Identifier: MIT
#include "runtime/model/save.h"

#include "runtime/device/name.h"
#include "runtime/model/variant.h"
#include "runtime/program/format.h"

static const char *target_named(const struct braze_model *model, struct bz_arena *arena,
				const char *name)
{
	struct bz_device_name device = bz_device_parse(name);

	if (device.node)
		bz_raise(
			BRAZE_ERROR_ARGUMENT,
			"%s: a node is no target; name what its GPU runs, or load the model on it and name none",
			name);
	if (device.gpu >= 0 && strcmp(name, "cuda") != 0 && !device.cuda.sm)
		bz_raise(BRAZE_ERROR_ARGUMENT, "%s: a GPU is no target; use cuda or cuda:sm_NN",
			 name);
	device.cuda.tf32 |= model->tf32;
	device.cpu.bf16 |= model->bf16;
	return bz_target_of_name(arena, device);
}

void bz_model_save(const struct braze_model *model, struct bz_arena *scratch, const char *path,
		   const char *const *target_names, size_t target_count)
{
	const struct bz_program *held = &model->own.program;
	struct bz_program program = { held->graph, held->fusion, .segments = held->segments };
	struct bz_source source = bz_stored_source(model, scratch);
	bz_targets targets = target_count ? (bz_targets){ 0 } : model->targets;

	for (size_t i = 0; i < target_count; i++)
		bz_vec_push(scratch, &targets, target_named(model, scratch, target_names[i]));
	source.orders_caches = true;
	bz_vec_each(target, &targets)
		source.orders_caches &= bz_device_parse(*target).gpu < 0;
	bz_vec_each(target, &targets) {
		const struct bz_executable *executable = bz_executable_for(held, *target);

		if (!executable) {
			program = model->compiler->compile(scratch, &source, &targets);
			break;
		}
		if (!bz_executable_for(&program, *target))
			bz_vec_push(scratch, &program.executables, *executable);
	}
	bz_program_write(scratch, &program, path);
}
