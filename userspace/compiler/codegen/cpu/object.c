// SPDX-License-Identifier: MIT
#include "compiler/codegen/cpu/object.h"

#include <elf.h>
#include <string.h>

#include "base/error.h"

#define AARCH64_REACH (1 << 20)

struct linker {
	const char *file;
	const Elf64_Shdr *sections;
	size_t section_count;
	size_t *addresses; /* by section */
	char *image;
};

static bool is_loaded(const Elf64_Shdr *section)
{
	return section->sh_type == SHT_PROGBITS && section->sh_flags & SHF_ALLOC;
}

/* Places the code, or else the data, from @size on, and returns the new size. */
static size_t lay_out(struct linker *l, size_t size, bool code)
{
	for (size_t i = 0; i < l->section_count; i++) {
		const Elf64_Shdr *section = &l->sections[i];

		if (!is_loaded(section) || !(section->sh_flags & SHF_EXECINSTR) == code)
			continue;
		bz_assert(!(section->sh_flags & SHF_WRITE));
		l->addresses[i] = bz_round_up(size, BZ_CACHE_LINE);
		size = l->addresses[i] + section->sh_size;
	}
	return size;
}

/* Of adr, and of ldr from a literal: the distance in words is at bit 5, and adr's bytes at bit 29.
 */
static uint32_t aarch64_distance_bits(int64_t distance)
{
	if (distance < -AARCH64_REACH || distance >= AARCH64_REACH)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "its code for AArch64 is longer than 1 MiB");
	return ((uint32_t)distance >> 2 & 0x7ffff) << 5 | ((uint32_t)distance & 3) << 29;
}

/* The two architectures number their relocations apart. */
static void patch(char *place, uint32_t type, int64_t distance)
{
	uint32_t word;

	memcpy(&word, place, sizeof(word));
	if (type == R_X86_64_PC32)
		word = (uint32_t)distance;
	else if (type == R_AARCH64_ADR_PREL_LO21 || type == R_AARCH64_LD_PREL_LO19)
		word |= aarch64_distance_bits(distance);
	else
		bz_raise(BRAZE_ERROR_INTERNAL, "the generated code has a relocation of type %u",
			 type);
	memcpy(place, &word, sizeof(word));
}

static void relocate(struct linker *l, const Elf64_Shdr *table)
{
	const Elf64_Shdr *symbols = &l->sections[table->sh_link];
	const Elf64_Sym *known = (const void *)(l->file + symbols->sh_offset);
	const Elf64_Rela *entries = (const void *)(l->file + table->sh_offset);

	for (size_t i = 0; i < table->sh_size / sizeof(*entries); i++) {
		const Elf64_Sym *symbol = &known[ELF64_R_SYM(entries[i].r_info)];
		size_t place = l->addresses[table->sh_info] + entries[i].r_offset;
		int64_t distance;

		if (symbol->st_shndx == SHN_UNDEF)
			bz_raise(BRAZE_ERROR_INTERNAL, "the generated code calls %s",
				 l->file + l->sections[symbols->sh_link].sh_offset +
					 symbol->st_name);
		distance = (int64_t)(l->addresses[symbol->st_shndx] + symbol->st_value) +
			   entries[i].r_addend - (int64_t)place;
		patch(l->image + place, ELF64_R_TYPE(entries[i].r_info), distance);
	}
}

struct bz_span bz_object_flatten(struct bz_arena *arena, struct bz_span object)
{
	const Elf64_Ehdr *header = object.data;
	struct linker l = { .file = object.data, .section_count = header->e_shnum };
	size_t size;

	l.sections = (const void *)(l.file + header->e_shoff);
	l.addresses = bz_new_array(arena, size_t, l.section_count);
	size = lay_out(&l, lay_out(&l, 0, true), false);
	l.image = bz_alloc(arena, size, 1);
	for (size_t i = 0; i < l.section_count; i++)
		if (is_loaded(&l.sections[i]))
			memcpy(l.image + l.addresses[i], l.file + l.sections[i].sh_offset,
			       l.sections[i].sh_size);
	for (size_t i = 0; i < l.section_count; i++)
		if (l.sections[i].sh_type == SHT_RELA &&
		    is_loaded(&l.sections[l.sections[i].sh_info]))
			relocate(&l, &l.sections[i]);
	return (struct bz_span){ l.image, size };
}
