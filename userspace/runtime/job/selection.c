// SPDX-License-Identifier: MIT
#include "runtime/job/selection.h"

#include "firmware-stubs/validate.h"
#include "runtime/job/commands.h"

static void select_all(struct bz_selection *s)
{
	s->commands = s->executable->tables[BZ_TABLE_RUN];
	for (size_t i = 0; i < bz_output_count(s->executable); i++)
		s->wanted[i] = s->needed[i] = true;
}

void bz_selection_init(struct bz_selection *s, struct bz_arena *arena,
		       const struct bz_executable *executable)
{
	size_t bytes = executable->tables[BZ_TABLE_RUN].size;

	*s = (struct bz_selection){
		.needed = bz_new_array(arena, bool, bz_output_count(executable)),
		.executable = executable,
		.wanted = bz_new_array(arena, bool, bz_output_count(executable)),
		.copy = bz_alloc(arena, bytes, 1),
		.dispatches = bz_new_array(arena, struct braze_cmd_dispatch *,
					   bytes / sizeof(struct braze_cmd_dispatch)),
		.live = bz_new_array(arena, bool,
				     bz_record_count(executable, BZ_TABLE_USES, uint32_t)),
	};
	select_all(s);
}

static bool is_observed(const struct bz_selection *s, size_t buffer)
{
	return bz_is_output(s->executable, buffer) ?
		       s->wanted[buffer - bz_first_output(s->executable)] :
		       bz_is_written_input(s->executable, buffer);
}

/* @uses has an entry for each of the dispatch's ranges. */
static void keep_or_drop(struct bz_selection *s, struct braze_cmd_dispatch *dispatch,
			 const uint32_t *uses)
{
	uint32_t zero = bz_summary_of(s->executable)->zero;
	bool is_live = false;

	for (uint32_t i = 0; i < dispatch->range_count; i++) {
		const struct braze_cmd_range *range = bz_range_at(&dispatch->header, i);

		if (range->access & BRAZE_ACCESS_WRITE)
			is_live |= s->live[uses[i]] || is_observed(s, range->buffer);
	}
	if (!is_live)
		dispatch->tasks = zero;
	for (uint32_t i = 0; i < dispatch->range_count; i++) {
		struct braze_cmd_range *range =
			(struct braze_cmd_range *)bz_range_at(&dispatch->header, i);

		s->live[uses[i]] |= is_live;
		if (!is_live)
			range->offset = range->bytes = zero;
		else if (bz_is_output(s->executable, range->buffer))
			s->needed[range->buffer - bz_first_output(s->executable)] = true;
	}
}

static void select_wanted(struct bz_selection *s)
{
	const struct bz_span *tables = s->executable->tables;
	size_t count = 0, use_count = bz_record_count(s->executable, BZ_TABLE_USES, uint32_t);
	const uint32_t *uses = (const uint32_t *)tables[BZ_TABLE_USES].data + use_count;

	s->commands.data = memcpy(s->copy, tables[BZ_TABLE_RUN].data, s->commands.size);
	memcpy(s->needed, s->wanted, bz_output_count(s->executable));
	memset(s->live, 0, use_count);
	bz_each_command(command, s->commands)
		s->dispatches[count++] = (struct braze_cmd_dispatch *)command;
	while (count--) {
		uses -= s->dispatches[count]->range_count;
		keep_or_drop(s, s->dispatches[count], uses);
	}
}

void bz_select(struct bz_selection *s, const struct bz_call *call)
{
	bool changed = false, wants_all = true;

	for (size_t i = 0; i < bz_output_count(s->executable); i++) {
		bool wanted = bz_wish_of(call, i) != BZ_WISH_NONE;

		changed |= wanted != s->wanted[i];
		wants_all &= wanted;
		s->wanted[i] = wanted;
	}
	if (changed)
		(wants_all ? select_all : select_wanted)(s);
}
