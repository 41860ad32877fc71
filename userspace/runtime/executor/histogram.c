// SPDX-License-Identifier: MIT
#include "runtime/executor/histogram.h"

#include <stdlib.h>

static void release(void *object)
{
	struct bz_histogram *histogram = object;

	for (size_t i = 0; i < BZ_HISTOGRAM_BINS; i++)
		free(histogram->bins[i]);
}

static void leave_out(struct bz_histogram *histogram, struct bz_quantity size)
{
	if (size.parameter < histogram->symbol_count)
		histogram->counts[size.parameter] = false;
}

struct bz_histogram *bz_histogram_new(struct bz_arena *arena,
				      const struct bz_executable *executable)
{
	const struct bz_state_port *kept = executable->tables[BZ_TABLE_STATE].data;
	struct bz_histogram *histogram = bz_new(arena, struct bz_histogram);
	const struct bz_port *ports = bz_ports_of(executable);

	histogram->symbol_count = bz_summary_of(executable)->input_symbol_count;
	histogram->counts = bz_new_array(arena, bool, histogram->symbol_count);
	memset(histogram->counts, true, histogram->symbol_count);
	for (size_t i = 0; i < bz_record_count(executable, BZ_TABLE_STATE, *kept); i++) {
		if (kept[i].is_cache) {
			leave_out(histogram, ports[kept[i].input].dims[kept[i].room_axis]);
			leave_out(histogram, ports[kept[i].length_input].size);
		}
	}
	bz_arena_defer(arena, release, histogram);
	return histogram;
}

static bool holds(const struct bz_histogram *histogram, const struct bz_histogram_bin *bin,
		  const int64_t *symbols)
{
	for (size_t i = 0; i < histogram->symbol_count; i++)
		if (histogram->counts[i] && bin->symbols[i] != symbols[i])
			return false;
	return true;
}

/* Another thread may have filled the place first, with other sizes. */
static struct bz_histogram_bin *claim(struct bz_histogram *histogram, size_t place,
				      const int64_t *symbols)
{
	struct bz_histogram_bin *held = NULL;
	struct bz_histogram_bin *fresh =
		calloc(1, sizeof(*fresh) + histogram->symbol_count * sizeof(*symbols));

	if (!fresh)
		return NULL;
	for (size_t i = 0; i < histogram->symbol_count; i++)
		fresh->symbols[i] = histogram->counts[i] ? symbols[i] : 0;
	if (atomic_compare_exchange_strong(&histogram->bins[place], &held, fresh))
		return fresh;
	free(fresh);
	return held;
}

struct bz_histogram_bin *bz_histogram_find(struct bz_histogram *histogram, const int64_t *symbols,
					   struct bz_histogram_bin *likely)
{
	struct bz_histogram_bin *bin = likely;

	for (size_t i = 0; !bin || !holds(histogram, bin, symbols); i++) {
		if (i == BZ_HISTOGRAM_BINS)
			return NULL;
		bin = atomic_load(&histogram->bins[i]) ?: claim(histogram, i, symbols);
		if (!bin)
			return NULL;
	}
	return bin;
}
