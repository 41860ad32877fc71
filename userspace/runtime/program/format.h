/* SPDX-License-Identifier: MIT */
/* The .bzp file, which docs/formats.md describes: a header, a directory, then the sections. */
#ifndef BZ_RUNTIME_PROGRAM_FORMAT_H
#define BZ_RUNTIME_PROGRAM_FORMAT_H

#include "runtime/program/program.h"

/* As in PNG, the odd bytes show up a transfer that took the file for text. */
#define BZ_FILE_MAGIC "\211BZP\r\n\032\n"

/* Goes up only if older readers could not even find the graph and its segments. */
#define BZ_FILE_VERSION 1

struct bz_file_header {
	char magic[8];
	uint32_t version;
	uint32_t section_count;
	uint64_t checksum; /* of all from the next field to the end of the directory */
	uint64_t file_size;
	uint32_t directory_offset, directory_stride;
};

/* Readers skip kinds that they do not know. */
enum bz_section_kind {
	BZ_SECTION_GRAPH = 1,
	BZ_SECTION_FUSION = 2,
	BZ_SECTION_SEGMENT = 3,	  /* in order */
	BZ_SECTION_TABLE = 0x100, /* plus an enum bz_table; each summary begins an executable */
	BZ_SECTION_STAGE_TABLE = 0x200, /* likewise, for the stages of the executable before */
};

struct bz_section {
	uint64_t kind;
	uint64_t offset; /* a multiple of BZ_CACHE_LINE */
	uint64_t size;
	uint64_t checksum;
};

bool bz_program_recognise(struct bz_span file);

/*
 * The program points into @file, which starts on a cache line. Executables of other revisions are
 * left out. Raises, without naming the file.
 */
struct bz_program bz_program_read(struct bz_arena *arena, struct bz_span file);

/* Whole or not at all. Raises. */
void bz_program_write(struct bz_arena *scratch, const struct bz_program *program, const char *path);

#endif
