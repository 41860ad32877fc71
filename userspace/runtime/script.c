// SPDX-License-Identifier: MIT
#include "runtime/script.h"

#include <inttypes.h>
#include <string.h>

#include "base/watch.h"
#include "runtime/commands.h"
#include "runtime/program/damage.h"
#include "runtime/slot.h"

struct bz_interpreter {
	const struct bz_executable *executable;
	struct bz_runner *const *stages;
	struct bz_slot *slots;
	int64_t *symbols;

	/* A stage's inputs and outputs, with room for those of any. */
	struct braze_tensor *passed, *produced;
	size_t room, passed_count, produced_count;

	const struct bz_binder *binder;
	struct braze_tensor *outputs;
	const struct braze_placement *placement;
};

static const struct bz_port *port_at(const struct bz_interpreter *in, size_t index)
{
	return (const struct bz_port *)in->executable->tables[BZ_TABLE_PORTS].data + index;
}

static void take_inputs(struct bz_interpreter *in)
{
	const struct bz_summary *summary = bz_summary_of(in->executable);

	for (uint32_t i = 0; i < summary->symbol_count; i++)
		in->symbols[i] = in->binder->parameters[i];
	for (size_t i = 0; i < summary->input_count; i++) {
		in->slots[i].tensor = bz_port_tensor(in->binder, port_at(in, i));
		in->slots[i].tensor.name = NULL;
		in->slots[i].tensor.data = in->binder->buffers[BZ_BUFFER_FIRST_PORT + i].data;
	}
}

static void pass(struct bz_interpreter *in, struct braze_tensor tensor)
{
	bz_program_expect(in->passed_count < in->room, "script");
	in->passed[in->passed_count++] = tensor;
}

static void drop_produced(struct bz_interpreter *in)
{
	while (in->produced_count)
		braze_output_free(in->produced[--in->produced_count].data);
}

static void run_stage(struct bz_interpreter *in, uint32_t stage)
{
	const struct bz_executable *executable = &in->executable->stages[stage];
	struct bz_call call = { in->passed, in->passed_count, .outputs = in->produced };

	drop_produced(in);
	in->passed_count = 0;
	bz_raise_if(bz_runner_run(in->stages[stage], &call));
	in->produced_count = bz_first_segment(executable) - bz_first_output(executable);
	in->placement = bz_runner_placement(in->stages[stage]);
}

static const char *culprit(const struct bz_interpreter *in,
			   const struct bz_instruction *instruction)
{
	return instruction->origin ? bz_string_at(in->executable, instruction->origin) :
				     "with no name";
}

static void give_size(struct bz_interpreter *in, const struct bz_instruction *instruction,
		      int64_t size)
{
	int64_t *symbol = &in->symbols[instruction->symbol];

	if (size < 0 || size > BZ_MAX_SIZE)
		bz_raise(BRAZE_ERROR_ARGUMENT, "node %s: %" PRId64 " is no size",
			 culprit(in, instruction), size);
	if (instruction->checks && *symbol != size)
		bz_raise(BRAZE_ERROR_ARGUMENT, "node %s: expected size %" PRId64 ", got %" PRId64,
			 culprit(in, instruction), *symbol, size);
	*symbol = size;
}

static void give_output(struct bz_interpreter *in, uint32_t number, struct bz_slot *slot)
{
	const struct bz_port *port =
		port_at(in, bz_summary_of(in->executable)->input_count + number);

	bz_program_expect(!in->outputs[number].data && slot->tensor.dtype == port->dtype, "script");
	in->outputs[number] = bz_slot_give(slot);
	in->outputs[number].name = bz_string_at(in->executable, port->name);
}

/* Returns whether it jumps. */
static bool obey(struct bz_interpreter *in, const struct bz_instruction *instruction)
{
	struct bz_slot *to = &in->slots[instruction->to], *from = &in->slots[instruction->from];

	switch (instruction->op) {
	case BZ_SCRIPT_PASS:
		pass(in, from->tensor);
		break;
	case BZ_SCRIPT_PASS_SIZE:
		pass(in, (struct braze_tensor){ .dtype = BRAZE_BOOL,
						.rank = 2,
						.shape = { 0, in->symbols[instruction->symbol] } });
		break;
	case BZ_SCRIPT_RUN:
		run_stage(in, instruction->number);
		break;
	case BZ_SCRIPT_TAKE:
		bz_program_expect(instruction->number < in->produced_count &&
					  in->produced[instruction->number].data,
				  "script");
		bz_slot_adopt(to, &in->produced[instruction->number]);
		break;
	case BZ_SCRIPT_MOVE:
		bz_slot_move(to, from);
		break;
	case BZ_SCRIPT_APPEND:
		if (!bz_slot_append(to, from))
			bz_raise(BRAZE_ERROR_ARGUMENT,
				 "node %s: the rows that it stacks differ in shape",
				 culprit(in, instruction));
		break;
	case BZ_SCRIPT_ZERO:
		bz_slot_set_integer(to, 0);
		break;
	case BZ_SCRIPT_INCREMENT:
		bz_slot_set_integer(to, bz_slot_scalar(from, BRAZE_INT64) + 1);
		break;
	case BZ_SCRIPT_UNLESS:
		return !bz_slot_scalar(from, BRAZE_BOOL);
	case BZ_SCRIPT_UNTIL:
		return bz_slot_scalar(from, BRAZE_INT64) >= bz_slot_scalar(to, BRAZE_INT64);
	case BZ_SCRIPT_SIZE:
		give_size(in, instruction, bz_slot_scalar(from, BRAZE_INT64));
		break;
	case BZ_SCRIPT_AXIS:
		give_size(in, instruction, from->tensor.shape[instruction->number]);
		break;
	case BZ_SCRIPT_OUTPUT:
		give_output(in, instruction->number, from);
		break;
	default:
		return true;
	}
	return false;
}

static void follow(void *context)
{
	struct bz_interpreter *in = context;
	const struct bz_instruction *script = in->executable->tables[BZ_TABLE_SCRIPT].data;
	size_t length = bz_record_count(in->executable, BZ_TABLE_SCRIPT, *script);

	take_inputs(in);
	for (size_t at = 0; at < length;) {
		if (script[at].op == BZ_SCRIPT_RUN || bz_script_jumps(script[at].op))
			bz_raise_if(bz_watch_poll());
		at = obey(in, &script[at]) ? script[at].number : at + 1;
	}
	for (size_t i = bz_first_output(in->executable); i < bz_first_segment(in->executable); i++)
		bz_program_expect(in->outputs[i - bz_first_output(in->executable)].data, "script");
}

struct braze_error *bz_interpret(struct bz_interpreter *in, const struct bz_binder *binder,
				 struct braze_tensor *outputs,
				 const struct braze_placement **placement)
{
	size_t output_count = bz_first_segment(in->executable) - bz_first_output(in->executable);
	struct braze_error *error;

	if (binder->on_stream)
		return bz_error_new(
			BRAZE_ERROR_UNSUPPORTED,
			"a model with control flow, sizes from data or values on the CPU takes its tensors in the host's memory");
	for (size_t i = 0; i < output_count; i++)
		outputs[i].data = NULL;
	in->binder = binder;
	in->outputs = outputs;
	in->passed_count = 0;
	error = bz_try(follow, in);

	drop_produced(in);
	for (uint32_t i = 0; i < bz_summary_of(in->executable)->slot_count; i++)
		bz_slot_clear(&in->slots[i]);
	for (size_t i = 0; error && i < output_count; i++) {
		braze_output_free(outputs[i].data);
		outputs[i].data = NULL;
	}
	*placement = in->placement;
	return error;
}

struct bz_interpreter *bz_interpreter_new(struct bz_arena *arena,
					  const struct bz_executable *executable,
					  struct bz_runner *const *stages)
{
	static const struct braze_placement here = { .description = "ran on the CPU" };
	struct bz_interpreter *in = bz_new(arena, struct bz_interpreter);

	*in = (struct bz_interpreter){
		.executable = executable,
		.stages = stages,
		.slots = bz_new_array(arena, struct bz_slot, bz_summary_of(executable)->slot_count),
		.symbols = bz_new_array(arena, int64_t, bz_summary_of(executable)->symbol_count),
		.placement = &here,
	};
	for (size_t i = 0; i < executable->stage_count; i++)
		in->room = BZ_MAX(in->room, bz_first_segment(&executable->stages[i]));
	in->passed = bz_new_array(arena, struct braze_tensor, in->room);
	in->produced = bz_new_array(arena, struct braze_tensor, in->room);
	return in;
}
