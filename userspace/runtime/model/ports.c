// SPDX-License-Identifier: MIT
#include "runtime/model/ports.h"

#include "base/text.h"
#include "runtime/program/damage.h"

static struct braze_dim describe_dim(const struct bz_executable *executable, struct bz_quantity dim)
{
	const struct bz_step *steps = executable->tables[BZ_TABLE_STEPS].data;

	if (dim.name)
		return (struct braze_dim){ -1, bz_string_at(executable, dim.name) };
	return (struct braze_dim){ steps[dim.parameter].value, NULL };
}

static struct braze_port describe_port(const struct bz_executable *executable,
				       const struct bz_port *record)
{
	struct braze_port port = {
		.name = bz_string_at(executable, record->name),
		.dtype = record->dtype,
		.rank = (int)record->rank,
		.optional = record->has_default,
		.written = record->written,
		.seed = record->is_seed,
	};

	for (int axis = 0; axis < port.rank; axis++)
		port.dims[axis] = describe_dim(executable, record->dims[axis]);
	return port;
}

/* Returns the port of each of the executable's inputs, or NULL if it only serves a cache. */
static struct braze_port **describe_inputs(struct bz_ports *ports, struct bz_arena *arena,
					   const struct bz_executable *executable)
{
	const struct bz_state_port *table = executable->tables[BZ_TABLE_STATE].data;
	size_t count = bz_input_count(executable);
	struct braze_port **shown = bz_new_array(arena, struct braze_port *, count);
	bool *is_hidden = bz_new_array(arena, bool, count);

	for (size_t i = 0; i < bz_record_count(executable, BZ_TABLE_STATE, *table); i++) {
		if (table[i].is_cache) {
			is_hidden[table[i].length_input] = true;
			is_hidden[table[i].positions_input] |= table[i].has_positions != 0;
			ports->has_ordered_caches |= table[i].room_axis != 0;
			ports->cache_count++;
		}
	}
	ports->inputs = bz_new_array(arena, struct braze_port, count);
	for (size_t i = 0; i < count; i++) {
		if (is_hidden[i])
			continue;
		shown[i] = &ports->inputs[ports->input_count++];
		*shown[i] = describe_port(executable, &bz_ports_of(executable)[i]);
	}
	return shown;
}

static void describe_cache(struct bz_kept_port *kept, struct braze_port *input,
			   struct braze_port *output, const struct bz_executable *executable,
			   const struct bz_state_port *record)
{
	const struct bz_port *length = &bz_ports_of(executable)[record->length_input];

	kept->length_name = bz_string_at(executable, length->name);
	if (record->has_positions)
		kept->positions_name = bz_string_at(
			executable, bz_ports_of(executable)[record->positions_input].name);
	kept->axis = (int)record->axis;
	kept->room_axis = (int)record->room_axis;
	kept->added = describe_dim(executable, record->added);
	memmove(input->dims, input->dims + 1,
		(record->axis - record->room_axis) * sizeof(*input->dims));
	input->dims[record->axis] = describe_dim(executable, length->size);
	input->written = false;
	*output = *input;
	output->name = bz_string_at(executable, record->name);
	output->dims[record->axis] = describe_dim(executable, record->total);
}

struct bz_ports bz_ports_describe(struct bz_arena *arena, const struct bz_executable *executable)
{
	const struct bz_state_port *record = executable->tables[BZ_TABLE_STATE].data;
	const struct bz_state_port *end =
		record + bz_record_count(executable, BZ_TABLE_STATE, *end);
	struct bz_ports ports = { 0 };
	struct braze_port **inputs = describe_inputs(&ports, arena, executable);

	ports.output_count = bz_output_count(executable) + ports.cache_count;
	ports.outputs = bz_new_array(arena, struct braze_port, ports.output_count);
	for (size_t i = 0, own = 0; i < ports.output_count; i++) {
		bool is_kept = record < end && record->position == i;
		struct braze_port *input = is_kept ? inputs[record->input] : NULL;
		struct bz_kept_port kept = { input, .output = &ports.outputs[i] };

		bz_program_expect(!is_kept || (input && !input->kept), "state");
		if (input && record->is_cache) {
			describe_cache(&kept, input, &ports.outputs[i], executable, record);
		} else {
			bz_program_expect(own < bz_output_count(executable), "state");
			ports.outputs[i] =
				describe_port(executable, bz_output_port(executable, own++));
		}
		if (input) {
			input->kept = ports.outputs[i].kept = true;
			bz_vec_push(arena, &ports.kept, kept);
			record++;
		}
	}
	return ports;
}

const struct braze_port *bz_input_named(const struct bz_ports *ports, const char *name)
{
	for (size_t i = 0; i < ports->input_count; i++)
		if (!strcmp(ports->inputs[i].name, name))
			return &ports->inputs[i];
	return NULL;
}

void bz_require_input(struct bz_arena *scratch, const struct bz_ports *ports, const char *name)
{
	struct bz_text names = { .arena = scratch };

	if (bz_input_named(ports, name))
		return;
	for (size_t i = 0; i < ports->input_count; i++)
		bz_text_printf(&names, "%s%s", i ? ", " : "", ports->inputs[i].name);
	bz_raise(BRAZE_ERROR_ARGUMENT, "the model has no input called %s; it takes %s", name,
		 bz_text_string(&names));
}

int64_t bz_given_size(const struct bz_ports *ports, const struct braze_tensor *inputs, size_t count,
		      struct braze_dim dim)
{
	for (size_t i = 0; dim.name && i < count; i++) {
		const struct braze_port *port =
			bz_input_named(ports, bz_given_name(ports, inputs, i));

		for (int axis = 0; port && port->rank == inputs[i].rank && axis < port->rank;
		     axis++)
			if (port->dims[axis].name && !strcmp(port->dims[axis].name, dim.name))
				return BZ_MAX(BZ_MIN(inputs[i].shape[axis], BZ_MAX_SIZE), 0);
	}
	return dim.size;
}
