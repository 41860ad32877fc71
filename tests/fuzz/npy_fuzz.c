// SPDX-License-Identifier: MIT
/* .npy files, and archives of them. */
#include "cli/npz.h"
#include "tests/fuzz/fuzz.h"

struct reading {
	struct bz_arena arena;
	struct bz_span file;
};

static void read_all(void *context)
{
	struct reading *r = context;
	named_tensors tensors = npz_parse(&r->arena, r->file);

	if (!npz_recognise(r->file))
		bz_vec_push(&r->arena, &tensors, npy_parse(&r->arena, r->file));
	bz_vec_each(tensor, &tensors)
		bz_memdup(&r->arena, tensor->data, npy_data_size(tensor));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reading reading = { .file = { data, size } };

	went_well(bz_try(read_all, &reading));
	bz_arena_release(&reading.arena);
	return 0;
}
