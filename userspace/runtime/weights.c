// SPDX-License-Identifier: MIT
#include "runtime/weights.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/pages.h"
#include "firmware-stubs/validate.h"
#include "runtime/commands.h"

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
	size_t offset, bytes; /* These are within the stage's prepared buffer. */
};

struct stage {
	const struct bz_executable *executable;
	size_t first_command, end_command;
	const char *prepared;
};

struct bz_weights {
	struct bz_arena *arena;
	const struct bz_program *program;
	BZ_VEC(struct stage) stages;
	BZ_VEC(struct read) reads;
	BZ_VEC(struct packed) packed; /* They are in the order in which they can be released. */
	size_t command_count, current_stage, released;
	pthread_once_t restored;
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
		} else if (range->buffer == BZ_BUFFER_PREPARED &&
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

	for (size_t at = 0, i = 0; at < commands.size; at += bz_command_at(commands, at)->length) {
		struct packed packed = survey_command(w, executable, bz_command_at(commands, at),
						      prepares ? w->command_count++ : IN_EVERY_RUN);

		if (!prepares || packing == end || packing->command != i++)
			continue;
		packed.panels = &packing++->panels;
		if (packed.source.start &&
		    bz_panels_cover(packed.panels,
				    (size_t)(packed.source.end - packed.source.start),
				    packed.bytes))
			bz_vec_push(w->arena, &w->packed, packed);
	}
}

static void survey(struct bz_weights *w, const struct bz_executable *executable)
{
	const struct bz_port *ports = executable->tables[BZ_TABLE_PORTS].data;
	struct stage stage = { executable, .first_command = w->command_count };

	for (size_t i = 0; i < bz_summary_of(executable)->input_count; i++)
		if (ports[i].has_fallback)
			add_read(w, ports[i].fallback_segment, ports[i].fallback_offset,
				 constant_at(executable, ports[i].bytes), IN_EVERY_RUN);
	for (size_t i = 0; i < executable->stage_count; i++)
		survey(w, &executable->stages[i]);
	if (bz_has_script(executable))
		return;
	bz_commands_check(w->arena, w->program, executable);
	for (enum bz_phase phase = 0; phase < BZ_PHASE_COUNT; phase++)
		survey_commands(w, executable, phase);
	stage.end_command = w->command_count;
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
	return (uintptr_t)((const struct read *)key)->start >=
			       (uintptr_t)((const struct read *)item)->end ?
		       1 :
		       BZ_MIN(by_start(key, item), 0);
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

	*w = (struct bz_weights){ arena, program, .restored = PTHREAD_ONCE_INIT };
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

void bz_weights_release(struct bz_weights *w, const struct bz_executable *executable,
			const char *prepared, uint32_t next)
{
	struct stage *stage;

	while (w->stages.items[w->current_stage].executable != executable)
		w->current_stage++;
	stage = &w->stages.items[w->current_stage];
	stage->prepared = prepared;
	for (; w->released < w->packed.count; w->released++) {
		const struct read *source = &w->packed.items[w->released].source;

		if (source->command >= (next ? stage->first_command + next : stage->end_command))
			break;
		bz_pages_discard((char *)source->start, (size_t)(source->end - source->start));
	}
}

/* pthread_once() takes no argument, but unlike a mutex it is safe to fork in the middle of. */
static _Thread_local const struct bz_weights *restoring;

static void restore(void)
{
	for (size_t i = 0; i < restoring->released; i++) {
		const struct packed *packed = &restoring->packed.items[i];
		const char *prepared = restoring->stages.items[packed->stage].prepared;

		bz_panels_unpack(packed->panels, prepared + packed->offset,
				 (char *)packed->source.start);
	}
}

void bz_weights_restore(struct bz_weights *w)
{
	restoring = w;
	if (w)
		pthread_once(&w->restored, restore);
}
