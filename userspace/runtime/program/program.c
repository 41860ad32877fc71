// SPDX-License-Identifier: MIT
#include "runtime/program/program.h"

#include "runtime/program/damage.h"

struct bounds {
	const struct bz_program *program;
	const struct bz_step *steps;
	size_t parameters, strings;
};

static const size_t record_sizes[BZ_TABLE_COUNT] = {
	[BZ_TABLE_SUMMARY] = sizeof(struct bz_summary),
	[BZ_TABLE_PORTS] = sizeof(struct bz_port),
	[BZ_TABLE_STEPS] = sizeof(struct bz_step),
	[BZ_TABLE_GUARDS] = sizeof(struct bz_size_guard),
	[BZ_TABLE_BLAME] = sizeof(struct bz_blame),
	[BZ_TABLE_PROFILES] = sizeof(struct bz_port),
	[BZ_TABLE_HOST_PROGRAM] = sizeof(struct bz_instruction),
	[BZ_TABLE_PACKINGS] = sizeof(struct bz_packing),
	[BZ_TABLE_STATE] = sizeof(struct bz_state_port),
	[BZ_TABLE_USES] = sizeof(uint32_t),
};

static bool quantity_valid(const struct bounds *bounds, struct bz_quantity quantity)
{
	return quantity.parameter < bounds->parameters && quantity.name < bounds->strings;
}

static bool is_input_size(const struct bounds *bounds, struct bz_quantity size)
{
	return quantity_valid(bounds, size) &&
	       bounds->steps[size.parameter].op == (size.name ? BZ_STEP_SYMBOL : BZ_STEP_CONSTANT);
}

static bool default_valid(const struct bounds *bounds, const struct bz_port *port)
{
	const struct bz_step *bytes = &bounds->steps[port->bytes];
	size_t room;

	if (port->default_segment >= bounds->program->segments.count)
		return false;
	room = bounds->program->segments.items[port->default_segment].size;
	return bytes->op == BZ_STEP_CONSTANT && port->default_offset <= room &&
	       (uint64_t)bytes->value <= room - port->default_offset;
}

static void check_port(const struct bounds *bounds, const struct bz_port *port, bool is_input)
{
	bz_program_expect(port->name < bounds->strings && port->dtype < BZ_DTYPE_COUNT &&
				  port->rank <= BRAZE_MAX_RANK && port->bytes < bounds->parameters,
			  "input or output");
	for (uint32_t axis = 0; axis < port->rank; axis++)
		bz_program_expect(
			(is_input ? is_input_size : quantity_valid)(bounds, port->dims[axis]),
			"axis");
	bz_program_expect(!port->is_size ||
				  (port->dtype == BRAZE_INT64 && !port->rank &&
				   !port->has_default && is_input_size(bounds, port->size)),
			  "size");
	bz_program_expect(!port->has_default || (!port->written && default_valid(bounds, port)),
			  "default for an input");
	bz_program_expect(!port->is_seed || (port->dtype == BRAZE_INT64 && !port->rank), "seed");
}

static void check_summary(const struct bounds *bounds, const struct bz_summary *summary,
			  size_t port_count)
{
	bz_program_expect(summary->target < bounds->strings && summary->input_count <= port_count &&
				  summary->input_symbol_count <= summary->symbol_count &&
				  summary->prepared_bytes < bounds->parameters &&
				  summary->workspace_bytes < bounds->parameters &&
				  summary->zero < bounds->parameters,
			  "summary");
	bz_program_expect(bz_steps_valid(bounds->steps, bounds->parameters, summary->symbol_count),
			  "size arithmetic");
}

static void check_state(const struct bounds *bounds, const struct bz_executable *executable)
{
	const struct bz_state_port *kept = executable->tables[BZ_TABLE_STATE].data;
	const struct bz_port *ports = bz_ports_of(executable);
	size_t caches = 0;

	for (size_t i = 0; i < bz_record_count(executable, BZ_TABLE_STATE, *kept); i++) {
		const struct bz_state_port *at = &kept[i];

		caches += !!at->is_cache;
		bz_program_expect(at->name < bounds->strings &&
					  at->input < bz_input_count(executable) &&
					  at->position < bz_output_count(executable) + caches &&
					  (!i || at->position > at[-1].position),
				  "state");
		bz_program_expect(!at->is_cache ||
					  (at->length_input < bz_input_count(executable) &&
					   ports[at->length_input].is_size &&
					   at->axis < ports[at->input].rank &&
					   (!at->room_axis || at->room_axis == at->axis) &&
					   at->positions_input < bz_input_count(executable) &&
					   (!at->has_positions || at->axis) &&
					   is_input_size(bounds, at->added) &&
					   quantity_valid(bounds, at->total)),
				  "cache");
	}
}

static void check_host_program(const struct bounds *bounds, const struct bz_executable *executable,
			       size_t port_count)
{
	const struct bz_instruction *instructions = executable->tables[BZ_TABLE_HOST_PROGRAM].data;
	size_t length = bz_record_count(executable, BZ_TABLE_HOST_PROGRAM, *instructions);
	const struct bz_summary *summary = bz_summary_of(executable);
	const size_t numbers[BZ_HOST_OP_COUNT] = {
		[BZ_HOST_RUN] = executable->stage_count,
		[BZ_HOST_TAKE] = UINT32_MAX,
		[BZ_HOST_AXIS] = BRAZE_MAX_RANK,
		[BZ_HOST_OUTPUT] = port_count - summary->input_count,
	};

	bz_program_expect(length || !executable->stage_count, "host program");
	bz_program_expect(!length || (summary->input_count <= summary->slot_count &&
				      !executable->tables[BZ_TABLE_RUN].size &&
				      !executable->tables[BZ_TABLE_USES].size),
			  "host program");
	/* Each slot is an input's, or one of the two that an instruction names. */
	bz_program_expect(summary->slot_count <= summary->input_count + 2 * length + 1,
			  "host program");
	for (size_t i = 0; i < length; i++) {
		const struct bz_instruction *at = &instructions[i];
		bool has_symbol = at->op == BZ_HOST_PASS_SIZE || at->op == BZ_HOST_SIZE ||
				  at->op == BZ_HOST_AXIS;
		bool has_number = at->number || at->op == BZ_HOST_RUN || at->op == BZ_HOST_OUTPUT;

		bz_program_expect(at->op < BZ_HOST_OP_COUNT && at->to < summary->slot_count &&
					  at->from < summary->slot_count &&
					  at->origin < bounds->strings &&
					  (!has_symbol || at->symbol < summary->symbol_count) &&
					  (!has_number || at->number < (bz_host_op_jumps(at->op) ?
										length + 1 :
										numbers[at->op])),
				  "host program");
	}
	for (size_t i = 0; i < executable->stage_count; i++)
		bz_executable_check(&executable->stages[i], bounds->program);
}

void bz_executable_check(const struct bz_executable *executable, const struct bz_program *program)
{
	const struct bz_span *tables = executable->tables;
	const struct bz_port *ports = tables[BZ_TABLE_PORTS].data;
	const struct bz_port *profiles = tables[BZ_TABLE_PROFILES].data;
	const struct bz_size_guard *guards = tables[BZ_TABLE_GUARDS].data;
	const struct bz_blame *blames = tables[BZ_TABLE_BLAME].data;
	size_t port_count = bz_record_count(executable, BZ_TABLE_PORTS, *ports);
	struct bounds bounds = {
		.program = program,
		.steps = tables[BZ_TABLE_STEPS].data,
		.parameters = bz_record_count(executable, BZ_TABLE_STEPS, struct bz_step),
		.strings = tables[BZ_TABLE_STRINGS].size,
	};

	for (int table = 0; table < BZ_TABLE_COUNT; table++)
		bz_program_expect(!record_sizes[table] ||
					  tables[table].size % record_sizes[table] == 0,
				  "table size");
	bz_program_expect(bounds.strings && !*bz_string_at(executable, bounds.strings - 1),
			  "strings");
	bz_program_expect(tables[BZ_TABLE_SUMMARY].size == sizeof(struct bz_summary), "summary");
	check_summary(&bounds, bz_summary_of(executable), port_count);

	for (size_t i = 0; i < port_count; i++)
		check_port(&bounds, &ports[i], i < bz_summary_of(executable)->input_count);
	for (size_t i = 0; i < bz_record_count(executable, BZ_TABLE_GUARDS, *guards); i++)
		bz_program_expect(quantity_valid(&bounds, guards[i].left) &&
					  quantity_valid(&bounds, guards[i].right) &&
					  guards[i].origin < bounds.strings,
				  "guard");
	for (size_t i = 0; i < bz_record_count(executable, BZ_TABLE_BLAME, *blames); i++)
		bz_program_expect(blames[i].origin < bounds.strings, "index check");
	for (size_t i = 0; i < bz_record_count(executable, BZ_TABLE_PROFILES, *profiles); i++)
		check_port(&bounds, &profiles[i], false);
	check_state(&bounds, executable);
	check_host_program(&bounds, executable, port_count);
}
