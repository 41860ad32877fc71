// SPDX-License-Identifier: MIT
#include "compiler/onnx/metadata.h"

#include <inttypes.h>

#include "base/error.h"
#include "compiler/onnx/wire.h"

/* A two-byte field can ask for a hundred bytes of memory, so the count is bounded. */
#define MAX_ENTRIES ((size_t)1 << 16)

/* Field numbers */
enum {
	MODEL_VERSION = 5,
	MODEL_GRAPH = 7,
	MODEL_METADATA = 14,
};
enum {
	ENTRY_KEY = 1,
	ENTRY_VALUE = 2,
};

/* These are the keys of the fields that hold text, by their numbers. */
static const char *const model_keys[] = {
	[2] = "producer_name", [3] = "producer_version", [4] = "domain", [6] = "description"
};
static const char *const graph_keys[] = { [2] = "graph_name", [10] = "graph_description" };

static char *copy_text(struct bz_arena *arena, struct bz_span text)
{
	char *copy = bz_new_array(arena, char, text.size + 1);

	return text.size ? memcpy(copy, text.data, text.size) : copy;
}

static void add(struct bz_onnx_source *source, const char *key, struct bz_span value, bool custom)
{
	if (source->metadata.count == MAX_ENTRIES)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "the model has more than %zu entries of metadata",
			 MAX_ENTRIES);
	bz_vec_push(source->lasting, &source->metadata,
		    (struct braze_metadata){ key, copy_text(source->lasting, value), value.size,
					     custom });
}

static void read_entry(struct bz_onnx_source *source, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("StringStringEntryProto", span);
	struct bz_span key = { 0 }, value = { 0 };

	while (bz_wire_next(&wire)) {
		if (wire.field == ENTRY_KEY)
			key = bz_wire_bytes(&wire);
		else if (wire.field == ENTRY_VALUE)
			value = bz_wire_bytes(&wire);
	}
	add(source, copy_text(source->lasting, key), value, true);
}

static void read_graph(struct bz_onnx_source *source, struct bz_span span)
{
	struct bz_wire wire = bz_wire_open("GraphProto", span);

	while (bz_wire_next(&wire))
		if (wire.field < BZ_COUNT_OF(graph_keys) && graph_keys[wire.field])
			add(source, graph_keys[wire.field], bz_wire_bytes(&wire), false);
}

void bz_onnx_read_metadata(struct bz_onnx_source *source)
{
	struct bz_wire wire = bz_wire_open("ModelProto", source->file);

	while (bz_wire_next(&wire)) {
		if (wire.field < BZ_COUNT_OF(model_keys) && model_keys[wire.field]) {
			add(source, model_keys[wire.field], bz_wire_bytes(&wire), false);
		} else if (wire.field == MODEL_VERSION) {
			const char *digits =
				bz_format(source->lasting, "%" PRId64, bz_wire_integer(&wire));

			add(source, "version", (struct bz_span){ digits, strlen(digits) }, false);
		} else if (wire.field == MODEL_GRAPH) {
			read_graph(source, bz_wire_bytes(&wire));
		} else if (wire.field == MODEL_METADATA) {
			read_entry(source, bz_wire_bytes(&wire));
		}
	}
}
