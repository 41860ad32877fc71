// SPDX-License-Identifier: MIT
/* Programs, sealed again after each change so that it gets past the checksums. */
#include <string.h>

#include "base/hash.h"
#include "runtime/program/format.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/fuzz.h"

/* The directory, if it is as braze writes it. */
static struct bz_section *directory_of(uint8_t *data, size_t size)
{
	struct bz_file_header *header = (void *)data;

	if (size < sizeof(*header) || !header->section_count ||
	    header->section_count > (size - sizeof(*header)) / sizeof(struct bz_section))
		return NULL;
	return (void *)(header + 1);
}

static bool is_within(const struct bz_section *section, size_t size)
{
	return section->offset <= size && section->size <= size - section->offset;
}

static void seal(uint8_t *data, size_t size, struct bz_section *sections, size_t count)
{
	struct bz_file_header *header = (void *)data;

	for (struct bz_section *section = sections; section < sections + count; section++)
		if (is_within(section, size))
			section->checksum = bz_hash(data + section->offset, section->size);
	header->checksum = bz_hash(&header->file_size,
				   (char *)(sections + count) - (char *)&header->file_size);
}

/* Tables consist of 32-bit and 64-bit numbers. */
static void change_number(struct dice *dice, uint8_t *data, size_t size)
{
	size_t width = roll(dice, 4) ? sizeof(uint32_t) : sizeof(uint64_t);
	int64_t number = 0;

	if (size < width)
		return;
	data += roll(dice, size / width) * width;
	memcpy(&number, data, width);
	number = odd_integer(dice, number);
	memcpy(data, &number, width);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned int seed)
{
	struct bz_section *sections = directory_of(data, size), *section;
	struct dice dice = { (uint64_t)seed << 32 };
	size_t count;

	if (!sections || !roll(&dice, 32))
		return LLVMFuzzerMutate(data, size, room);
	count = ((struct bz_file_header *)data)->section_count;
	section = &sections[roll(&dice, count)];
	if (!roll(&dice, 16))
		change_number(&dice, data, sizeof(struct bz_file_header));
	else if (!is_within(section, size) || !section->size || !roll(&dice, 8))
		change_number(&dice, (uint8_t *)section, sizeof(*section));
	else if (roll(&dice, 4))
		change_number(&dice, data + section->offset, section->size);
	else
		LLVMFuzzerMutate(data + section->offset, section->size, section->size);
	seal(data, size, sections, count);
	return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bz_span file = { data, size };

	if (bz_program_recognise(file))
		exercise_model(file);
	return 0;
}
