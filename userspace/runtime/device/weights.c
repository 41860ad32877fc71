// SPDX-License-Identifier: MIT
#include "runtime/device/weights.h"

#include <stdlib.h>

#include "base/lock.h"
#include "base/pages.h"
#include "firmware-stubs/validate.h"
#include "runtime/job/commands.h"

/* Preparing commands are numbered through all stages. A run's commands come after them all. */
#define IN_EVERY_RUN SIZE_MAX

/* Bytes of the segments, and the number of the last command that reads any of them. */
struct read {
	const char *start, *end;
	size_t command;
};

struct packed {
	const struct bz_panels *panels;
	struct read source;
	size_t stage;
	size_t offset, bytes; /* These are within the stage's cache. */
	bool is_kept;
};

struct stage {
	const struct bz_executable *executable;
	size_t first_command;
	const struct bz_cache_map *cache;
};

struct bz_weights {
	struct bz_arena *arena;
	const struct bz_program *program;
	BZ_VEC(struct stage) stages;
	BZ_VEC(struct read) reads;
	BZ_VEC(struct packed) packed; /* They are in the order in which they can be released. */
	size_t command_count, current_stage, released;
	size_t borrowers; /* BZ_LOCK_WEIGHTS covers this, and which of the weights are kept. */
};

static size_t constant_at(const struct bz_executable *executable, uint32_t parameter)
{
	const struct bz_step *steps = executable->tables[BZ_TABLE_STEPS].data;

	return steps[parameter].op == BZ_STEP_CONSTANT ? (size_t)steps[parameter].value : SIZE_MAX;
}

/* A range that is not known to lie within its segment counts as all of it. */
static struct read add_read(struct bz_weights *w, size_t segment, size_t offset, size_t bytes,
			    size_t command)
{
	struct bz_span whole = w->program->segments.items[segment];
	struct read read = { whole.data, (const char *)whole.data + whole.size, IN_EVERY_RUN };

	if (offset <= whole.size && bytes <= whole.size - offset)
		read = (struct read){ read.start + offset, read.start + offset + bytes, command };
	if (read.end != read.start)
		bz_vec_push(w->arena, &w->reads, read);
	return read;
}

/* Returns the last of the @command's reads, and where it writes among the prepared weights. */
static struct packed survey_command(struct bz_weights *w, const struct bz_executable *executable,
				    const struct braze_cmd_header *command, size_t number)
{
	struct packed packed = { .stage = w->stages.count };

	for (uint32_t i = 0; i < bz_range_count(command); i++) {
		const struct braze_cmd_range *range = bz_range_at(command, i);
		size_t offset = constant_at(executable, range->offset);
		size_t bytes = constant_at(executable, range->bytes);

		if (range->buffer >= bz_first_segment(executable)) {
			packed.source = add_read(w, range->buffer - bz_first_segment(executable),
						 offset, bytes, number);
		} else if (range->buffer == BZ_BUFFER_PREPACKED &&
			   range->access & BRAZE_ACCESS_WRITE) {
			packed.offset = offset;
			packed.bytes = bytes;
		}
	}
	return packed;
}

static void survey_commands(struct bz_weights *w, const struct bz_executable *executable,
			    enum bz_phase phase)
{
	struct bz_span commands = executable->tables[bz_commands_table(phase)];
	const struct bz_packing *packing = executable->tables[BZ_TABLE_PACKINGS].data;
	const struct bz_packing *end =
		packing + bz_record_count(executable, BZ_TABLE_PACKINGS, *end);
	bool prepares = phase == BZ_PHASE_PREPARE;
	size_t i = 0;

	bz_each_command(command, commands) {
		struct packed packed = survey_command(w, executable, command,
						      prepares ? w->command_count++ : IN_EVERY_RUN);

		if (!prepares || packing == end || packing->command != i++)
			continue;
		packed.panels = &packing++->panels;
		if (packed.source.end != packed.source.start &&
		    bz_panels_cover(packed.panels,
				    (size_t)(packed.source.end - packed.source.start),
				    packed.bytes))
			bz_vec_push(w->arena, &w->packed, packed);
	}
}

static void survey(struct bz_weights *w, const struct bz_executable *executable)
{
	const struct bz_port *ports = bz_ports_of(executable);
	struct stage stage = { executable, .first_command = w->command_count };

	for (size_t i = 0; i < bz_input_count(executable); i++)
		if (ports[i].has_default)
			add_read(w, ports[i].default_segment, ports[i].default_offset,
				 constant_at(executable, ports[i].bytes), IN_EVERY_RUN);
	for (size_t i = 0; i < executable->stage_count; i++)
		survey(w, &executable->stages[i]);
	if (bz_has_host_program(executable))
		return;
	for (enum bz_phase phase = 0; phase < BZ_PHASE_COUNT; phase++)
		survey_commands(w, executable, phase);
	bz_vec_push(w->arena, &w->stages, stage);
}

static int by_start(const void *left, const void *right)
{
	uintptr_t a = (uintptr_t)((const struct read *)left)->start;
	uintptr_t b = (uintptr_t)((const struct read *)right)->start;

	return (a > b) - (a < b);
}

static int by_overlap(const void *key, const void *item)
{
	const struct read *a = key, *b = item;

	if ((uintptr_t)a->start >= (uintptr_t)b->end)
		return 1;
	return (uintptr_t)a->end <= (uintptr_t)b->start ? -1 : 0;
}

static int by_last_read(const void *left, const void *right)
{
	size_t a = ((const struct packed *)left)->source.command;
	size_t b = ((const struct packed *)right)->source.command;

	return (a > b) - (a < b);
}

/* Tensors may share bytes of a file, so reads that overlap become one. */
static void merge_reads(struct bz_weights *w)
{
	struct read *last = w->reads.items;

	qsort(w->reads.items, w->reads.count, sizeof(*last), by_start);
	bz_vec_each(read, &w->reads) {
		if ((uintptr_t)read->start >= (uintptr_t)last->end && read != last) {
			*++last = *read;
			continue;
		}
		last->end = BZ_MAX(last->end, read->end);
		last->command = BZ_MAX(last->command, read->command);
	}
	w->reads.count = (size_t)(last + 1 - w->reads.items);
}

struct bz_weights *bz_weights_plan(struct bz_arena *arena, const struct bz_program *program,
				   const struct bz_executable *executable)
{
	struct bz_weights *w = bz_new(arena, struct bz_weights);

	*w = (struct bz_weights){ .arena = arena, .program = program };
	survey(w, executable);
	if (!w->packed.count)
		return w;
	merge_reads(w);
	bz_vec_each(packed, &w->packed) {
		const struct read *merged = bsearch(&packed->source, w->reads.items, w->reads.count,
						    sizeof(*merged), by_overlap);

		packed->source.command = merged->command;
	}
	qsort(w->packed.items, w->packed.count, sizeof(*w->packed.items), by_last_read);
	return w;
}

static void discard(const struct packed *packed)
{
	bz_pages_discard((char *)packed->source.start,
			 (size_t)(packed->source.end - packed->source.start));
}

void bz_weights_release(struct bz_weights *w, const struct bz_executable *executable,
			const struct bz_cache_map *cache, size_t commands)
{
	struct stage *stage;

	while (w->stages.items[w->current_stage].executable != executable)
		w->current_stage++;
	stage = &w->stages.items[w->current_stage];
	stage->cache = cache;
	while (w->released < w->packed.count &&
	       w->packed.items[w->released].source.command < stage->first_command + commands)
		discard(&w->packed.items[w->released++]);
}

static void restore(const struct bz_weights *w, const struct packed *packed)
{
	const struct bz_cache_part *part =
		bz_cache_find(w->stages.items[packed->stage].cache, packed->offset, packed->bytes);

	bz_panels_unpack(packed->panels, part->memory.data, (char *)packed->source.start);
}

static void give_back(void *object)
{
	struct bz_weights *w = object;

	bz_lock(BZ_LOCK_WEIGHTS);
	w->borrowers--;
	for (size_t i = 0; !w->borrowers && i < w->released; i++)
		if (!w->packed.items[i].is_kept)
			discard(&w->packed.items[i]);
	bz_unlock(BZ_LOCK_WEIGHTS);
}

void bz_weights_borrow(struct bz_weights *w, struct bz_arena *arena)
{
	if (!w)
		return;
	bz_lock(BZ_LOCK_WEIGHTS);
	for (size_t i = 0; !w->borrowers && i < w->released; i++)
		if (!w->packed.items[i].is_kept)
			restore(w, &w->packed.items[i]);
	w->borrowers++;
	bz_unlock(BZ_LOCK_WEIGHTS);
	bz_arena_defer(arena, give_back, w);
}

void bz_weights_keep(struct bz_weights *w, struct bz_arena *scratch,
		     const struct bz_program *program, const struct bz_executable *executable)
{
	struct bz_weights other = { .arena = scratch, .program = program };
	size_t count = 0;

	if (!w)
		return;
	survey(&other, executable);
	bz_vec_each(read, &other.reads)
		if (read->command == IN_EVERY_RUN)
			other.reads.items[count++] = *read;
	other.reads.count = count;
	if (!count)
		return;
	merge_reads(&other);
	bz_lock(BZ_LOCK_WEIGHTS);
	bz_vec_each(packed, &w->packed)
		packed->is_kept |= bsearch(&packed->source, other.reads.items, other.reads.count,
					   sizeof(struct read), by_overlap) != NULL;
	bz_unlock(BZ_LOCK_WEIGHTS);
}
