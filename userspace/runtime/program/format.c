// SPDX-License-Identifier: MIT
#include "runtime/program/format.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"

#define MAGIC_BYTES (sizeof(BZ_FILE_MAGIC) - 1)
#define CHECKED_FROM offsetof(struct bz_file_header, file_size)

static _Noreturn void damaged(const char *cause)
{
	bz_raise(BRAZE_ERROR_MODEL, "the program is damaged: %s", cause);
}

static size_t directory_end(const struct bz_file_header *header)
{
	return header->directory_offset + (size_t)header->section_count * header->directory_stride;
}

static uint64_t header_checksum(const struct bz_file_header *header)
{
	return bz_hash((const char *)header + CHECKED_FROM, directory_end(header) - CHECKED_FROM);
}

static struct bz_section *section_at(const struct bz_file_header *header, size_t index)
{
	return (void *)((char *)header + header->directory_offset +
			index * header->directory_stride);
}

bool bz_program_recognise(struct bz_span file)
{
	return file.size && !memcmp(file.data, BZ_FILE_MAGIC, BZ_MIN(file.size, MAGIC_BYTES));
}

static const struct bz_file_header *read_header(struct bz_span file)
{
	const struct bz_file_header *header = file.data;

	if (!bz_program_recognise(file))
		bz_raise(BRAZE_ERROR_MODEL, "this is not a .bzp program");
	if (file.size < sizeof(*header))
		bz_raise(BRAZE_ERROR_MODEL, "the program is truncated within its header");
	if (header->version != BZ_FILE_VERSION)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "the program has format version %u, and this release reads version %d",
			 header->version, BZ_FILE_VERSION);
	if (file.size < header->file_size)
		bz_raise(BRAZE_ERROR_MODEL, "the program is truncated: %zu of %" PRIu64 " bytes",
			 file.size, header->file_size);
	if (file.size > header->file_size)
		damaged("it has bytes past its end");
	if (header->directory_offset < sizeof(*header) ||
	    header->directory_stride < sizeof(struct bz_section) ||
	    (header->directory_offset | header->directory_stride) % sizeof(uint64_t) ||
	    directory_end(header) > file.size || header->checksum != header_checksum(header))
		damaged("its header does not match its checksum");
	return header;
}

static struct bz_span read_section(struct bz_span file, const struct bz_section *section)
{
	struct bz_span bytes;

	if (section->offset % BZ_CACHE_LINE || section->offset > file.size ||
	    section->size > file.size - section->offset)
		damaged("a section is out of place");
	bytes = (struct bz_span){ (const char *)file.data + section->offset, section->size };
	if (bz_hash(bytes.data, bytes.size) != section->checksum)
		damaged("a section does not match its checksum");
	return bytes;
}

/* A table that the file lacks is empty, but not NULL, to which C lets nothing be added. */
static struct bz_executable with_empty_tables(const void *somewhere)
{
	struct bz_executable executable = { 0 };

	for (int table = 0; table < BZ_TABLE_COUNT; table++)
		executable.tables[table].data = somewhere;
	return executable;
}

/* Each time that their number reaches a power of two, they move to twice the room. */
static void take_stage_table(struct bz_arena *arena, struct bz_executable *owner, uint64_t table,
			     struct bz_span bytes)
{
	size_t capacity = owner->stage_count;

	if (table == BZ_TABLE_SUMMARY) {
		if (!(capacity & (capacity - 1)))
			owner->stages = bz_vec_reserve(arena, owner->stages, &capacity,
						       2 * capacity + 1, sizeof(*owner->stages));
		owner->stages[owner->stage_count++] = with_empty_tables(bytes.data);
	}
	if (!owner->stage_count)
		damaged("a table belongs to no stage");
	owner->stages[owner->stage_count - 1].tables[table] = bytes;
}

static struct bz_executable *last_executable(const struct bz_program *program)
{
	if (!program->executables.count)
		damaged("a table belongs to no executable");
	return &program->executables.items[program->executables.count - 1];
}

static void take_section(struct bz_arena *arena, struct bz_program *program, uint64_t kind,
			 struct bz_span bytes)
{
	uint64_t table = kind - BZ_SECTION_TABLE;

	if (kind == BZ_SECTION_GRAPH) {
		program->graph = bytes;
	} else if (kind == BZ_SECTION_FUSION) {
		program->fusion = bz_strndup(arena, bytes.data, bytes.size);
	} else if (kind == BZ_SECTION_SEGMENT) {
		bz_vec_push(arena, &program->segments, bytes);
	} else if (table < BZ_TABLE_COUNT) {
		if (table == BZ_TABLE_SUMMARY)
			bz_vec_push(arena, &program->executables, with_empty_tables(bytes.data));
		last_executable(program)->tables[table] = bytes;
	} else if (kind - BZ_SECTION_STAGE_TABLE < BZ_TABLE_COUNT) {
		take_stage_table(arena, last_executable(program), kind - BZ_SECTION_STAGE_TABLE,
				 bytes);
	}
}

static void keep_current_executables(struct bz_program *program)
{
	size_t kept = 0;

	bz_vec_each(executable, &program->executables) {
		if (executable->tables[BZ_TABLE_SUMMARY].size < sizeof(uint32_t) ||
		    bz_summary_of(executable)->revision != BZ_EXECUTABLE_REVISION)
			continue;
		bz_executable_check(executable, program);
		program->executables.items[kept++] = *executable;
	}
	program->executables.count = kept;
}

struct bz_program bz_program_read(struct bz_arena *arena, struct bz_span file)
{
	const struct bz_file_header *header = read_header(file);
	struct bz_program program = { 0 };

	for (size_t i = 0; i < header->section_count; i++) {
		const struct bz_section *section = section_at(header, i);

		take_section(arena, &program, section->kind, read_section(file, section));
	}
	if (!program.graph.data || !program.fusion)
		damaged("it lacks its graph or its fusion level");
	keep_current_executables(&program);
	return program;
}

struct part {
	uint64_t kind;
	struct bz_span bytes;
};

struct parts {
	struct bz_arena *arena;
	BZ_VEC(struct part) list;
};

static void add_part(struct parts *parts, uint64_t kind, struct bz_span bytes)
{
	bz_vec_push(parts->arena, &parts->list, (struct part){ kind, bytes });
}

static void add_tables(struct parts *parts, uint64_t first_kind,
		       const struct bz_executable *executable)
{
	for (int table = 0; table < BZ_TABLE_COUNT; table++)
		add_part(parts, first_kind + table, executable->tables[table]);
	for (size_t i = 0; i < executable->stage_count; i++)
		add_tables(parts, BZ_SECTION_STAGE_TABLE, &executable->stages[i]);
}

static void list_parts(struct parts *parts, const struct bz_program *program)
{
	add_part(parts, BZ_SECTION_GRAPH, program->graph);
	add_part(parts, BZ_SECTION_FUSION,
		 (struct bz_span){ program->fusion, strlen(program->fusion) });
	bz_vec_each(executable, &program->executables)
		add_tables(parts, BZ_SECTION_TABLE, executable);
	bz_vec_each(segment, &program->segments)
		add_part(parts, BZ_SECTION_SEGMENT, *segment);
}

/* The header, with the directory behind it. */
static struct bz_file_header *lay_out(const struct parts *parts)
{
	size_t count = parts->list.count;
	struct bz_file_header *header =
		bz_alloc(parts->arena, 1, sizeof(*header) + count * sizeof(struct bz_section));

	memcpy(header->magic, BZ_FILE_MAGIC, sizeof(header->magic));
	header->version = BZ_FILE_VERSION;
	header->section_count = (uint32_t)count;
	header->directory_offset = sizeof(*header);
	header->directory_stride = sizeof(struct bz_section);
	header->file_size = directory_end(header);
	for (size_t i = 0; i < count; i++) {
		const struct part *part = &parts->list.items[i];
		size_t offset = bz_round_up(header->file_size, BZ_CACHE_LINE);

		*section_at(header, i) =
			(struct bz_section){ part->kind, offset, part->bytes.size,
					     bz_hash(part->bytes.data, part->bytes.size) };
		header->file_size = offset + part->bytes.size;
	}
	header->checksum = header_checksum(header);
	return header;
}

void bz_program_write(struct bz_arena *scratch, const struct bz_program *program, const char *path)
{
	static const char padding[BZ_CACHE_LINE];
	struct bz_draft *draft = bz_draft_new(scratch, AT_FDCWD, path, 0666);
	struct parts parts = { .arena = scratch };
	const struct bz_file_header *header;
	size_t position;

	list_parts(&parts, program);
	header = lay_out(&parts);
	position = directory_end(header);
	bz_draft_write(draft, header, position);
	for (size_t i = 0; i < parts.list.count; i++) {
		const struct bz_section *section = section_at(header, i);

		bz_draft_write(draft, padding, section->offset - position);
		bz_draft_write(draft, parts.list.items[i].bytes.data, section->size);
		position = section->offset + section->size;
	}
	bz_draft_close(draft, true);
	bz_draft_publish(draft);
}
