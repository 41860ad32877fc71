// SPDX-License-Identifier: MIT
#include "runtime/executor/host_program.h"

#include <inttypes.h>

#include "base/watch.h"
#include "runtime/executor/liveness.h"
#include "runtime/executor/slot.h"
#include "runtime/job/commands.h"
#include "runtime/program/damage.h"

struct loaded {
	struct bz_loaded base;
	const struct bz_executable *executable;
	struct bz_runner *const *stages;
};

struct interpreter {
	struct bz_queue base;
	const struct loaded *loaded;
	const struct bz_executable *executable;
	struct bz_slot *slots;
	int64_t *symbols;
	struct bz_liveness liveness;
	struct bz_slot **results; /* By output. */

	/* These describe one stage's run, and have the capacity for any. */
	struct braze_tensor *passed, *downloaded, *produced;
	uint8_t *wishes;
	size_t capacity, passed_count, last_port_count;

	const struct bz_binder *binder;
	struct bz_gpu_place place;
	bool skips; /* Some outputs are not wanted, so only the live instructions run. */
	const struct braze_placement *placement;
};

static const struct bz_instruction *program_of(const struct interpreter *in)
{
	return in->executable->tables[BZ_TABLE_HOST_PROGRAM].data;
}

static size_t length_of(const struct interpreter *in)
{
	return bz_record_count(in->executable, BZ_TABLE_HOST_PROGRAM, struct bz_instruction);
}

static void take_inputs(struct interpreter *in)
{
	for (uint32_t i = 0; i < bz_summary_of(in->executable)->symbol_count; i++)
		in->symbols[i] = in->binder->parameters[i];
	for (size_t i = 0; i < bz_input_count(in->executable); i++) {
		struct bz_buffer buffer = in->binder->buffers[BZ_BUFFER_FIRST_PORT + i];
		struct braze_tensor *tensor = &in->slots[i].tensor;

		*tensor = bz_port_tensor(in->binder, &bz_ports_of(in->executable)[i]);
		tensor->name = NULL;
		tensor->data = buffer.data;
		tensor->flags = buffer.on_gpu ? BRAZE_TENSOR_ON_GPU : 0;
	}
}

static void pass(struct interpreter *in, struct braze_tensor tensor)
{
	bz_program_expect(in->passed_count < in->capacity, "host program");
	in->passed[in->passed_count++] = tensor;
}

/* Frees whatever the last stage was lent, and what nothing took of its results. */
static void clean_up_stage(struct interpreter *in)
{
	for (size_t i = 0; i < in->last_port_count; i++) {
		bz_tensor_free(&in->place, &in->downloaded[i]);
		bz_tensor_free(&in->place, &in->produced[i]);
	}
}

/* A stage's results are taken by the instructions right after it. */
static const uint8_t *wishes_for(struct interpreter *in, const struct bz_instruction *run)
{
	const struct bz_instruction *program = program_of(in), *end = program + length_of(in);

	if (!in->skips)
		return NULL;
	memset(in->wishes, BZ_WISH_NONE, in->capacity);
	for (const struct bz_instruction *at = run + 1; at < end && at->op == BZ_HOST_TAKE; at++)
		if (in->liveness.instructions[at - program] && at->number < in->capacity)
			in->wishes[at->number] = BZ_WISH_NEW;
	return in->wishes;
}

/* Exchanges the inputs that are on a GPU for copies in the host's memory. */
static void download_inputs(struct interpreter *in, struct braze_tensor *inputs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		inputs[i] = in->passed[i];
		if (bz_is_on_gpu(&inputs[i]))
			inputs[i] = in->downloaded[i] = bz_tensor_clone(
				&in->place, inputs[i], false, bz_tensor_bytes(&inputs[i]));
	}
}

static void upload_written_inputs(struct interpreter *in, const struct bz_executable *stage)
{
	for (size_t i = 0; i < bz_input_count(stage); i++) {
		const struct braze_tensor *copy = &in->downloaded[i];

		if (copy->data && bz_ports_of(stage)[i].written)
			bz_raise_if(bz_buffer_copy(&in->place, bz_tensor_buffer(&in->passed[i], 0),
						   bz_tensor_buffer(copy, bz_tensor_bytes(copy))));
	}
}

static void run_stage(struct interpreter *in, const struct bz_instruction *instruction)
{
	struct bz_runner *stage = in->loaded->stages[instruction->number];
	struct bz_call call = {
		.inputs = in->passed,
		.input_count = in->passed_count,
		.outputs = in->produced,
		.wishes = wishes_for(in, instruction),
		.workspace = in->binder->call->workspace,
		.on_stream = stage->loaded->device->id.gpu >= 0,
		.stream = in->place.stream,
		.caches = in->binder->call->caches,
	};
	bool leaves_gpu = in->place.ordinal >= 0 && !call.on_stream;

	clean_up_stage(in);
	in->last_port_count = BZ_MAX(in->passed_count, bz_output_count(stage->executable));
	in->passed_count = 0;
	if (leaves_gpu) {
		call.inputs = in->passed + in->capacity;
		download_inputs(in, in->passed + in->capacity, call.input_count);
	}
	bz_raise_if(bz_runner_run(stage, &call, &in->placement));
	if (leaves_gpu)
		upload_written_inputs(in, stage->executable);
}

static const char *culprit(const struct interpreter *in, const struct bz_instruction *instruction)
{
	return instruction->origin ? bz_string_at(in->executable, instruction->origin) :
				     "with no name";
}

static void give_size(struct interpreter *in, const struct bz_instruction *instruction,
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

/* Returns whether it jumps. */
static bool execute(struct interpreter *in, const struct bz_instruction *instruction)
{
	struct bz_slot *to = &in->slots[instruction->to], *from = &in->slots[instruction->from];
	const struct bz_gpu_place *place = &in->place;

	switch (instruction->op) {
	case BZ_HOST_PASS:
		pass(in, from->tensor);
		break;
	case BZ_HOST_PASS_SIZE:
		pass(in, (struct braze_tensor){ .data = &in->symbols[instruction->symbol],
						.dtype = BRAZE_INT64 });
		break;
	case BZ_HOST_RUN:
		run_stage(in, instruction);
		break;
	case BZ_HOST_TAKE:
		bz_program_expect(instruction->number < in->capacity &&
					  in->produced[instruction->number].data,
				  "host program");
		bz_slot_adopt(place, to, &in->produced[instruction->number]);
		break;
	case BZ_HOST_MOVE:
		bz_slot_move(place, to, from);
		break;
	case BZ_HOST_APPEND:
		if (!bz_slot_append(place, to, from))
			bz_raise(BRAZE_ERROR_ARGUMENT,
				 "node %s: the rows that it stacks differ in shape",
				 culprit(in, instruction));
		break;
	case BZ_HOST_ZERO:
		bz_slot_set_integer(place, to, 0);
		break;
	case BZ_HOST_INCREMENT:
		bz_slot_set_integer(place, to, bz_slot_scalar(place, from, BRAZE_INT64) + 1);
		break;
	case BZ_HOST_UNLESS:
		return !bz_slot_scalar(place, from, BRAZE_BOOL);
	case BZ_HOST_UNTIL:
		return bz_slot_scalar(place, from, BRAZE_INT64) >=
		       bz_slot_scalar(place, to, BRAZE_INT64);
	case BZ_HOST_SIZE:
		give_size(in, instruction, bz_slot_scalar(place, from, BRAZE_INT64));
		break;
	case BZ_HOST_AXIS:
		give_size(in, instruction, from->tensor.shape[instruction->number]);
		break;
	case BZ_HOST_OUTPUT:
		in->results[instruction->number] = from;
		break;
	default:
		return true;
	}
	return false;
}

static void check_result(const struct interpreter *in, size_t output)
{
	const struct bz_call *call = in->binder->call;
	const struct bz_slot *slot = in->results[output];
	struct braze_tensor result;

	bz_program_expect(
		slot && slot->tensor.dtype == bz_output_port(in->executable, output)->dtype &&
			(slot->tensor.data || !bz_tensor_bytes(&slot->tensor)),
		"host program");
	result = slot->tensor;
	result.name = bz_string_at(in->executable, bz_output_port(in->executable, output)->name);
	if (bz_wish_of(call, output) == BZ_WISH_GIVEN)
		bz_raise_if(bz_check_output(&result, &call->outputs[output], call->on_stream));
}

static void deliver_result(struct interpreter *in, size_t output)
{
	const struct bz_call *call = in->binder->call;
	struct braze_tensor *tensor = &call->outputs[output];
	struct bz_slot *slot = in->results[output];

	if (bz_wish_of(call, output) == BZ_WISH_GIVEN) {
		bz_raise_if(
			bz_buffer_copy(&in->place, bz_tensor_buffer(tensor, 0),
				       bz_tensor_buffer(&slot->tensor, bz_tensor_bytes(tensor))));
		return;
	}
	*tensor = bz_slot_give(&in->place, slot, call->on_stream);
	tensor->name = bz_string_at(in->executable, bz_output_port(in->executable, output)->name);
}

static void interpret(void *context)
{
	struct interpreter *in = context;
	const struct bz_instruction *program = program_of(in);
	size_t count = bz_output_count(in->executable);

	take_inputs(in);
	for (size_t at = 0; at < length_of(in);) {
		if (program[at].op == BZ_HOST_RUN || bz_host_op_jumps(program[at].op))
			bz_raise_if(bz_watch_poll());
		if (in->skips && !in->liveness.instructions[at])
			at++;
		else
			at = execute(in, &program[at]) ? program[at].number : at + 1;
	}
	/* The caller's memory is written only once all of it is known to fit. */
	for (size_t i = 0; i < count; i++)
		if (bz_wish_of(in->binder->call, i) != BZ_WISH_NONE)
			check_result(in, i);
	for (size_t i = 0; i < count; i++)
		if (bz_wish_of(in->binder->call, i) != BZ_WISH_NONE)
			deliver_result(in, i);
}

static struct braze_error *run(struct bz_queue *queue, const struct bz_binder *binder,
			       const struct braze_placement **placement)
{
	static const struct braze_placement no_stage = { .description = "ran on the CPU" };
	struct interpreter *in = (struct interpreter *)queue;
	size_t count = bz_output_count(in->executable);
	const struct bz_call *call = binder->call;
	struct braze_error *error;

	in->binder = binder;
	in->place = bz_gpu_place_of(in->loaded->base.device, call->stream);
	in->placement = &no_stage;
	in->passed_count = 0;
	in->skips = false;
	for (size_t i = 0; i < count; i++) {
		in->results[i] = NULL;
		in->skips |= bz_wish_of(call, i) == BZ_WISH_NONE;
		if (bz_wish_of(call, i) != BZ_WISH_GIVEN)
			call->outputs[i] = (struct braze_tensor){ 0 };
	}
	if (in->skips)
		bz_find_live_instructions(&in->liveness, call);
	error = bz_try(interpret, in);

	clean_up_stage(in);
	for (uint32_t i = 0; i < bz_summary_of(in->executable)->slot_count; i++)
		bz_slot_clear(&in->place, &in->slots[i]);
	for (size_t i = 0; error && i < count; i++)
		if (bz_wish_of(call, i) == BZ_WISH_NEW)
			bz_tensor_free(&in->place, &call->outputs[i]);
	*placement = in->placement;
	return error;
}

static struct bz_queue *open_queue(struct bz_loaded *base, struct bz_arena *arena)
{
	const struct loaded *loaded = (struct loaded *)base;
	const struct bz_executable *executable = loaded->executable;
	struct interpreter *in = bz_new(arena, struct interpreter);
	size_t capacity = 0;

	for (size_t i = 0; i < executable->stage_count; i++)
		capacity = BZ_MAX(capacity, bz_first_segment(&executable->stages[i]));
	*in = (struct interpreter){
		.base = { run },
		.loaded = loaded,
		.executable = executable,
		.slots = bz_new_array(arena, struct bz_slot, bz_summary_of(executable)->slot_count),
		.symbols = bz_new_array(arena, int64_t, bz_summary_of(executable)->symbol_count),
		.results = bz_new_array(arena, struct bz_slot *, bz_output_count(executable)),
		/* Its second half is for the inputs of a stage that leaves the GPU. */
		.passed = bz_new_array(arena, struct braze_tensor, 2 * capacity),
		.downloaded = bz_new_array(arena, struct braze_tensor, capacity),
		.produced = bz_new_array(arena, struct braze_tensor, capacity),
		.wishes = bz_new_array(arena, uint8_t, capacity),
		.capacity = capacity,
	};
	bz_liveness_init(&in->liveness, arena, executable);
	return &in->base;
}

struct bz_loaded *bz_host_program_load(struct bz_device *device, struct bz_arena *arena,
				       const struct bz_executable *executable,
				       struct bz_runner *const *stages)
{
	struct loaded *loaded = bz_new(arena, struct loaded);

	*loaded = (struct loaded){ { device, open_queue }, executable, stages };
	return &loaded->base;
}
