// SPDX-License-Identifier: MIT
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/hash.h"
#include "cli/inputs.h"
#include "cli/npy.h"
#include "cli/trace.h"

/* Leaves room for a hash and the suffix in any file system's names. */
#define MAX_STEM_BYTES 200

/* The name comes from the model, so it must not lead anywhere, nor meet another output's. */
static const char *file_name(struct bz_arena *arena, const char *name)
{
	struct bz_text stem = { .arena = arena };

	for (const char *c = name; *c; c++) {
		unsigned char byte = *c;

		if (stem.length >= MAX_STEM_BYTES) {
			bz_text_printf(&stem, "%%%%%016" PRIx64, bz_hash(name, strlen(name)));
			break;
		}
		if (byte < ' ' || strchr("/%\177", byte) || (c == name && strchr(".-", byte)))
			bz_text_printf(&stem, "%%%02X", byte);
		else
			bz_text_append(&stem, c, 1);
	}
	return bz_format(arena, "%s.npy", bz_text_string(&stem));
}

static void write_outputs(struct cli *cli, const struct braze_tensor *outputs, size_t count)
{
	struct bz_arena *arena = &cli->arena;
	struct bz_draft **drafts = bz_new_array(arena, struct bz_draft *, count);
	const char **paths = bz_new_array(arena, const char *, count);

	bz_make_folders(arena, cli->output_folder, 0777);
	for (size_t i = 0; i < count; i++) {
		paths[i] = bz_format(arena, "%s/%s", cli->output_folder,
				     file_name(arena, outputs[i].name));
		drafts[i] = bz_draft_new(arena, AT_FDCWD, paths[i], 0666);
		npy_write(arena, drafts[i], &outputs[i]);
		bz_draft_close(drafts[i], false);
	}
	/* Only once all are written does any appear. */
	for (size_t i = 0; i < count; i++)
		bz_draft_publish(drafts[i]);
	for (size_t i = 0; i < count; i++)
		cli_print(stdout, "%s: %s", paths[i], cli_tensor_type(arena, &outputs[i]));
}

/* The inputs that the run changed are results too. Returns how many there are in all. */
static size_t add_written(const struct braze_model *model, const struct cli_inputs *inputs,
			  struct braze_tensor *results, size_t count)
{
	const struct braze_port *port;

	for (size_t i = 0; (port = braze_model_input(model, i)); i++) {
		for (size_t j = 0; port->written && j < braze_model_output_count(model); j++)
			if (!strcmp(results[j].name, port->name))
				bz_raise(
					BRAZE_ERROR_UNSUPPORTED,
					"%s names an output and an input that is written to, which would share a file",
					port->name);
		bz_vec_each(tensor, &inputs->tensors)
			if (port->written && !strcmp(tensor->name, port->name))
				results[count++] = *tensor;
	}
	return count;
}

void cli_run(struct cli *cli)
{
	int64_t start = bz_nanoseconds();
	struct braze_model *model = cli_load_model(cli);
	struct trace *trace = trace_begin(cli, model, start);
	struct cli_inputs inputs = cli_read_inputs(cli, model);
	size_t count = braze_model_output_count(model);
	struct braze_tensor *outputs =
		bz_new_array(&cli->arena, struct braze_tensor, count + inputs.tensors.count);
	const struct braze_placement *placement;

	start = bz_nanoseconds();
	bz_raise_if(
		braze_model_run(model, inputs.tensors.items, inputs.tensors.count, outputs, count));
	trace_run(trace, start);
	braze_use_watch(NULL); /* results are not thrown away */
	for (size_t i = 0; i < count; i++)
		bz_arena_defer(&cli->arena, braze_output_free, outputs[i].data);
	trace_finish(trace);
	write_outputs(cli, outputs, add_written(model, &inputs, outputs, count));
	cli_note_conversions(&inputs);

	/* Plain use of the CPU is no news. */
	placement = braze_model_placement(model);
	if (placement->on_gpu || placement->reason)
		puts(placement->description);
}
