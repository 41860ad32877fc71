// SPDX-License-Identifier: MIT
/*
 * Usage: TARGET COUNT SEED...
 *
 * Takes libFuzzer's place in `make test`, which then needs no second build of the library. It tries
 * COUNT mutations of the seeds, the same ones each time, or for 0 the seeds themselves. The latest
 * is left in ./input.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"

#pragma weak LLVMFuzzerCustomMutator
#pragma weak LLVMFuzzerCustomCrossOver

#define ROOM 65536

static struct dice dice;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room)
{
	size_t at = size ? roll(&dice, size) : 0;

	if (at && !roll(&dice, 8))
		return at;
	if (size < room && (!size || !roll(&dice, 8)))
		memmove(data + at + 1, data + at, size++ - at);
	data[at] = roll(&dice, 2) ? data[roll(&dice, size)] : odd_integer(&dice, data[at]);
	return size;
}

static size_t mutate(uint8_t *out, struct bz_span seed, struct bz_span other)
{
	unsigned int number = roll(&dice, UINT32_MAX);
	size_t size = BZ_MIN(seed.size, ROOM);

	if (LLVMFuzzerCustomCrossOver && roll(&dice, 2))
		return LLVMFuzzerCustomCrossOver(seed.data, size, other.data, other.size, out, ROOM,
						 number);
	memcpy(out, seed.data, size);
	if (LLVMFuzzerCustomMutator)
		return LLVMFuzzerCustomMutator(out, size, ROOM, number);
	return LLVMFuzzerMutate(out, size, ROOM);
}

/* From a block of exactly its size, so that reading past its end is seen. */
static void try_input(FILE *record, const void *data, size_t size)
{
	uint8_t *input = malloc(size);

	if (!input || fseek(record, 0, SEEK_SET) || fwrite(data, 1, size, record) != size ||
	    fflush(record) || ftruncate(fileno(record), (off_t)size))
		found("cannot keep the input");
	LLVMFuzzerTestOneInput(memcpy(input, data, size), size);
	free(input);
}

struct replay {
	struct bz_arena arena;
	size_t count, seed_count;
	char **paths;
	FILE *record;
};

static void replay(void *context)
{
	struct replay *r = context;
	struct bz_span *seeds = bz_new_array(&r->arena, struct bz_span, r->seed_count);
	uint8_t *input = bz_alloc(&r->arena, ROOM, 1);

	for (size_t i = 0; i < r->seed_count; i++)
		seeds[i] = bz_read_file(&r->arena, r->paths[i]);
	for (size_t i = 0; !r->count && i < r->seed_count; i++)
		try_input(r->record, seeds[i].data, seeds[i].size);
	for (size_t i = 0; i < r->count; i++) {
		struct bz_span seed = seeds[roll(&dice, r->seed_count)];
		struct bz_span other = seeds[roll(&dice, r->seed_count)];

		try_input(r->record, input, mutate(input, seed, other));
	}
}

int main(int argc, char **argv)
{
	struct replay r = { .seed_count = argc - 2, .paths = argv + 2 };
	struct braze_error *error;

	r.record = argc < 3 ? NULL : fopen("input", "we");
	if (!r.record)
		found("usage: %s COUNT SEED..., in a writable folder", argv[0]);
	r.count = strtoull(argv[1], NULL, 10);
	error = bz_try(replay, &r);
	if (error)
		found("%s", braze_error_message(error));
	fclose(r.record);
	bz_arena_release(&r.arena);
	return 0;
}
