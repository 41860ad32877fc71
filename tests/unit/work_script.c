// SPDX-License-Identifier: MIT
#include "tests/unit/work_script.h"

#include "base/pages.h"

#define READ_WRITE (BRAZE_ACCESS_READ | BRAZE_ACCESS_WRITE)
#define PARAMETER(name)                                   \
	((offsetof(struct script_step, parameters.name) - \
	  offsetof(struct script_step, parameters)) /     \
	 8)

static struct braze_error *fetch(struct bz_channel *channel, const struct bz_report *report,
				 struct drm_braze_work **work)
{
	struct script *script = (struct script *)channel;
	struct script_step *step = &script->steps[script->next];

	if (script->next < script->count && report->ticket == step->work.ticket) {
		step->report = *report;
		step->slices++;
		step->work.ticket++;
		step->work.first_command = report->next_command;
		script->next += report->outcome != DRM_BRAZE_OUTCOME_YIELDED;
	}
	*work = script->next < script->count ? &script->steps[script->next].work : NULL;
	return NULL;
}

static struct braze_error *announce(struct bz_channel *channel, uint64_t ticket)
{
	struct script *script = (struct script *)channel;

	script->announcements += ticket == script->steps[script->next].work.ticket;
	script->announced_a = script->a[0];
	return NULL;
}

static struct braze_error *map(struct bz_channel *channel,
			       const struct drm_braze_work_buffer *entry, void **address)
{
	const struct script *script = (struct script *)channel;

	if (entry->id == SCRIPT_CODE)
		*address = (void *)script->code.data;
	else
		*address = entry->id == SCRIPT_A ? script->a : script->b;
	return NULL;
}

static void unmap(struct bz_channel *channel, void *address, size_t size)
{
	(void)channel;
	(void)address;
	(void)size;
}

struct script *script_new(struct bz_arena *arena, const char *kernel_body)
{
	struct script *script = bz_new(arena, struct script);

	script->base = (struct bz_channel){ fetch, announce, map, unmap };
	script->code = cuda_code(arena, (struct bz_cuda_kernel){ 0 }, kernel_body);
	script->a = bz_alloc_pages(arena, SCRIPT_BYTES);
	script->b = bz_alloc_pages(arena, SCRIPT_BYTES);
	for (int i = 0; i < SCRIPT_ELEMENTS; i++) {
		script->a[i] = (float)i;
		script->b[i] = 1;
	}
	return script;
}

static void add_commands(struct script_step *step)
{
	for (size_t i = 0; i < SCRIPT_COMMANDS; i++) {
		step->commands[i].dispatch = (struct braze_cmd_dispatch){
			.header = { BRAZE_CMD_DISPATCH, sizeof(step->commands[i]) },
			.tasks = PARAMETER(tasks),
			.grain = PARAMETER(one),
			.first_size = PARAMETER(n),
			.size_count = 1,
			.range_offset = sizeof(struct braze_cmd_dispatch),
			.range_stride = sizeof(struct braze_cmd_range),
			.range_count = CUDA_CODE_BUFFERS,
		};
		for (size_t j = 0; j < CUDA_CODE_BUFFERS; j++)
			step->commands[i].ranges[j] =
				(struct braze_cmd_range){ j > 0, step->entries[j > 0].access,
							  PARAMETER(zero), PARAMETER(bytes) };
	}
}

struct script_step *script_add(struct script *script, enum drm_braze_work_kind kind)
{
	struct script_step *step = &script->steps[script->count++];

	*step = (struct script_step){
		.entries = { { SCRIPT_A, 0, SCRIPT_BYTES, 0, SCRIPT_BYTES, READ_WRITE, 0 },
			     { SCRIPT_B, 0, SCRIPT_BYTES, 0, SCRIPT_BYTES, BRAZE_ACCESS_READ, 0 } },
		.parameters = { 0, 1, SCRIPT_ELEMENTS / CUDA_CODE_THREADS, SCRIPT_BYTES,
				SCRIPT_ELEMENTS },
	};
	step->work = (struct drm_braze_work){
		.ticket = 100 * script->count,
		.id = SCRIPT_FIRST_JOB + script->count,
		.kind = kind,
		.flags = DRM_BRAZE_WORK_ANNOUNCE,
		.buffer_offset = offsetof(struct script_step, entries),
		.buffer_stride = sizeof(step->entries[0]),
		.buffer_count = BZ_COUNT_OF(step->entries),
		.parameter_offset = offsetof(struct script_step, parameters),
		.parameter_count = sizeof(step->parameters) / sizeof(int64_t),
		.command_offset = offsetof(struct script_step, commands),
		.command_bytes = sizeof(step->commands),
		.code = { SCRIPT_CODE, 0, script->code.size, 0, script->code.size,
			  BRAZE_ACCESS_READ, DRM_BRAZE_BUFFER_SEALED },
	};
	add_commands(step);
	return step;
}
