// SPDX-License-Identifier: MIT
#include "runtime/bind.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/text.h"
#include "runtime/commands.h"

#define wrong(...) bz_error_new(BRAZE_ERROR_ARGUMENT, __VA_ARGS__)

/* An error whose message takes an arena to build. */
struct complaint {
	void (*compose)(struct bz_text *text, const struct complaint *complaint);
	const struct bz_binder *binder;
	const struct bz_port *port;
	const struct braze_tensor *tensor;
	struct bz_arena arena;
};

static const struct bz_port *ports_of(const struct bz_binder *binder)
{
	return binder->executable->tables[BZ_TABLE_PORTS].data;
}

static const struct bz_step *steps_of(const struct bz_binder *binder)
{
	return binder->executable->tables[BZ_TABLE_STEPS].data;
}

static size_t input_count(const struct bz_binder *binder)
{
	return bz_summary_of(binder->executable)->input_count;
}

static const char *string_at(const struct bz_binder *binder, uint32_t string)
{
	return bz_string_at(binder->executable, string);
}

static void raise_complaint(void *context)
{
	struct complaint *complaint = context;
	struct bz_text text = { .arena = &complaint->arena };

	complaint->compose(&text, complaint);
	bz_raise(BRAZE_ERROR_ARGUMENT, "%s", bz_text_string(&text));
}

static struct braze_error *complain(void (*compose)(struct bz_text *, const struct complaint *),
				    const struct bz_binder *binder, const struct bz_port *port,
				    const struct braze_tensor *tensor)
{
	struct complaint complaint = { compose, binder, port, tensor, { 0 } };
	struct braze_error *error = bz_try(raise_complaint, &complaint);

	bz_arena_release(&complaint.arena);
	return error;
}

static void unknown_name(struct bz_text *text, const struct complaint *complaint)
{
	const struct bz_binder *binder = complaint->binder;

	bz_text_printf(text, "the model has no input called %s; it takes %s",
		       complaint->tensor->name, input_count(binder) ? "" : "none");
	for (size_t i = 0; i < input_count(binder); i++)
		bz_text_printf(text, "%s%s", i ? ", " : "",
			       string_at(binder, ports_of(binder)[i].name));
}

static void wrong_shape(struct bz_text *text, const struct complaint *complaint)
{
	const struct bz_binder *binder = complaint->binder;
	const struct bz_port *port = complaint->port;

	bz_text_printf(text, "%s: expected shape [", string_at(binder, port->name));
	for (uint32_t axis = 0; axis < port->rank; axis++) {
		struct bz_quantity dim = port->dims[axis];

		bz_text_printf(text, "%s%s", axis ? ", " : "", string_at(binder, dim.name));
		if (!dim.name)
			bz_text_printf(text, "%" PRId64, steps_of(binder)[dim.parameter].value);
	}
	bz_text_printf(text, "], got [");
	for (int axis = 0; axis < complaint->tensor->rank; axis++)
		bz_text_printf(text, "%s%" PRId64, axis ? ", " : "",
			       complaint->tensor->shape[axis]);
	bz_text_printf(text, "]");
}

/* Callers tend to keep the model's order, so the search starts at the tensor's own @position. */
static size_t find_input(const struct bz_binder *binder, const char *name, size_t position)
{
	size_t count = input_count(binder);

	if (!name)
		return position;
	for (size_t tried = 0; tried < count; tried++, position++) {
		if (position >= count)
			position = 0;
		if (!strcmp(string_at(binder, ports_of(binder)[position].name), name))
			return position;
	}
	return count;
}

static struct braze_error *match_names(struct bz_binder *binder, const struct braze_tensor *inputs,
				       size_t count)
{
	for (size_t i = 0; i < input_count(binder); i++)
		binder->given[i] = NULL;
	for (size_t i = 0; i < count; i++) {
		size_t input = find_input(binder, inputs[i].name, i);

		if (input >= input_count(binder))
			return inputs[i].name ? complain(unknown_name, binder, NULL, &inputs[i]) :
						wrong("the model takes %zu inputs, got %zu",
						      input_count(binder), count);
		if (binder->given[input])
			return wrong("%s: given twice",
				     string_at(binder, ports_of(binder)[input].name));
		binder->given[input] = &inputs[i];
	}
	return NULL;
}

static struct braze_error *bind_symbol(struct bz_binder *binder, const struct bz_port *port,
				       struct bz_quantity symbol, int64_t size)
{
	const struct bz_port *earlier = binder->set_by[symbol.parameter];
	int64_t *value = &binder->parameters[symbol.parameter];

	if (size < 0 || size > BZ_MAX_SIZE)
		return wrong("%s: %s is %" PRId64 ", but sizes run from 0 to %" PRId64,
			     string_at(binder, port->name), string_at(binder, symbol.name), size,
			     BZ_MAX_SIZE);
	if (!earlier) {
		binder->set_by[symbol.parameter] = port;
		binder->settled &= *value == size;
		*value = size;
	} else if (*value != size) {
		return wrong("%s is %" PRId64 " in %s but %" PRId64 " in %s",
			     string_at(binder, symbol.name), *value,
			     string_at(binder, earlier->name), size, string_at(binder, port->name));
	}
	return NULL;
}

static struct braze_error *check_tensor(const struct bz_binder *binder, const struct bz_port *port,
					const struct braze_tensor *tensor)
{
	const char *name = string_at(binder, port->name);

	for (size_t i = 0; i < BZ_COUNT_OF(tensor->reserved); i++)
		if (tensor->reserved[i])
			return wrong("%s: the tensor's reserved words must be zero", name);
	if (tensor->flags & ~(uint64_t)BRAZE_TENSOR_ON_GPU)
		return wrong("%s: the tensor has an unknown flag", name);
	if (tensor->flags && !binder->on_stream)
		return wrong("%s: a tensor on a GPU needs braze_model_run_on_stream()", name);
	if (tensor->dtype != port->dtype)
		return wrong("%s: expected %s, got %s", name, bz_dtypes[port->dtype].name,
			     (unsigned int)tensor->dtype < BZ_DTYPE_COUNT ?
				     bz_dtypes[tensor->dtype].name :
				     "an unknown type");
	if (tensor->rank < 0 || tensor->rank > BRAZE_MAX_RANK)
		return wrong("%s: expected %u axes, got %d", name, port->rank, tensor->rank);
	if (tensor->rank != (int)port->rank)
		return complain(wrong_shape, binder, port, tensor);
	return NULL;
}

static struct braze_error *bind_shape(struct bz_binder *binder, const struct bz_port *port,
				      const struct braze_tensor *tensor)
{
	struct braze_error *error = check_tensor(binder, port, tensor);

	for (uint32_t axis = 0; axis < port->rank && !error; axis++) {
		const struct bz_step *step = &steps_of(binder)[port->dims[axis].parameter];

		if (step->op == BZ_STEP_SYMBOL)
			error = bind_symbol(binder, port, port->dims[axis], tensor->shape[axis]);
		else if (step->value != tensor->shape[axis])
			error = complain(wrong_shape, binder, port, tensor);
	}
	return error;
}

static struct braze_error *bind_shapes(struct bz_binder *binder)
{
	struct braze_error *error = NULL;

	for (size_t i = 0; i < bz_summary_of(binder->executable)->symbol_count; i++)
		binder->set_by[i] = NULL;
	for (size_t i = 0; i < input_count(binder) && !error; i++) {
		const struct bz_port *port = &ports_of(binder)[i];

		if (binder->given[i])
			error = bind_shape(binder, port, binder->given[i]);
		else if (!port->has_fallback)
			error = wrong("%s: this input is missing", string_at(binder, port->name));
	}
	return error;
}

/* The message is about a side that the caller's sizes decide, so never about a constant. */
static struct braze_error *guard_failure(const struct bz_binder *binder,
					 const struct bz_size_guard *guard)
{
	bool about_left = guard->left.name;
	struct bz_quantity subject = about_left ? guard->left : guard->right;
	struct bz_quantity bound = about_left ? guard->right : guard->left;
	const char *inequality = about_left ? "at most " : "at least ";

	return wrong("%s is %" PRId64 ", but %s%s needs %s%s%s%" PRId64,
		     string_at(binder, subject.name), binder->parameters[subject.parameter],
		     guard->origin ? "node " : "the model", string_at(binder, guard->origin),
		     guard->or_less ? inequality : "", string_at(binder, bound.name),
		     bound.name ? ", which is " : "", binder->parameters[bound.parameter]);
}

static size_t wordiness(const struct bz_binder *binder, const struct bz_size_guard *guard)
{
	return strlen(string_at(binder, guard->left.name)) +
	       strlen(string_at(binder, guard->right.name));
}

static struct braze_error *evaluate_sizes(struct bz_binder *binder)
{
	size_t count = bz_record_count(binder->executable, BZ_TABLE_STEPS, struct bz_step);

	if (!bz_steps_evaluate(steps_of(binder), count, binder->parameters))
		return wrong("a tensor or its padding is too large: the limit is 256 TiB");
	return NULL;
}

static bool bytes_fit_shape(const struct bz_binder *binder, const struct bz_port *port)
{
	int64_t bytes = (int64_t)bz_dtypes[port->dtype].size;

	for (uint32_t axis = 0; axis < port->rank; axis++) {
		int64_t size = binder->parameters[port->dims[axis].parameter];

		if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes))
			return false;
	}
	return bytes == binder->parameters[port->bytes];
}

/* Callers go by a tensor's shape, and kernels by its bytes. A script's outputs bring their own. */
static struct braze_error *check_ports(const struct bz_binder *binder)
{
	const struct bz_executable *executable = binder->executable;
	size_t count = bz_has_script(executable) ?
			       input_count(binder) :
			       bz_record_count(executable, BZ_TABLE_PORTS, struct bz_port);

	for (size_t i = 0; i < count; i++)
		if (!bytes_fit_shape(binder, &ports_of(binder)[i]))
			return bz_error_new(
				BRAZE_ERROR_MODEL,
				"the program is damaged: the bytes of %s do not fit its shape",
				string_at(binder, ports_of(binder)[i].name));
	return NULL;
}

/* One mistake may break several guards, of which the plainest tells most. */
static struct braze_error *settle(struct bz_binder *binder)
{
	const struct bz_size_guard *guards = binder->executable->tables[BZ_TABLE_GUARDS].data;
	const struct bz_size_guard *broken = NULL;
	struct braze_error *error = evaluate_sizes(binder);
	bool wants_sizes = false;

	if (error)
		return error;
	for (size_t i = 0; i < bz_record_count(binder->executable, BZ_TABLE_GUARDS, *guards); i++) {
		int64_t left = binder->parameters[guards[i].left.parameter];
		int64_t right = binder->parameters[guards[i].right.parameter];

		if (guards[i].or_less ? left <= right : left == right)
			continue;
		if (!broken || wordiness(binder, &guards[i]) < wordiness(binder, broken))
			broken = &guards[i];
		/* Only a size that is known to be 1 is broadcast or squeezed. */
		wants_sizes |= left == 1 || right == 1;
	}
	error = broken ? guard_failure(binder, broken) : check_ports(binder);
	if (wants_sizes)
		error = bz_error_wanting_sizes(error);
	binder->settled = !error;
	return error;
}

/* The kernel is asked each time, for a generator of braze's own would repeat itself after a fork.
 */
static struct braze_error *draw_seed(int64_t *seed, struct bz_buffer *buffer)
{
	if (getentropy(seed, sizeof(*seed)))
		return bz_error_new(BRAZE_ERROR_DEVICE, "cannot draw a random seed: %s",
				    strerror(errno));
	*seed |= INT64_MIN;
	buffer->data = (char *)seed;
	return NULL;
}

static struct braze_error *bind_data(struct bz_binder *binder)
{
	struct braze_error *error = NULL;

	for (size_t i = 0; i < input_count(binder) && !error; i++) {
		struct bz_buffer *buffer = &binder->buffers[BZ_BUFFER_FIRST_PORT + i];
		const struct bz_port *port = &ports_of(binder)[i];
		struct bz_buffer before = *buffer;

		buffer->size = (size_t)binder->parameters[port->bytes];
		buffer->on_gpu = binder->given[i] && binder->given[i]->flags & BRAZE_TENSOR_ON_GPU;
		if (binder->given[i])
			buffer->data = binder->given[i]->data;
		else if (port->is_seed)
			error = draw_seed(&binder->seeds[i], buffer);
		else
			buffer->data =
				(char *)binder->program->segments.items[port->fallback_segment]
					.data +
				port->fallback_offset;
		binder->apart &= buffer->data == before.data && buffer->size == before.size;
		if (!error && buffer->size && !buffer->data)
			error = wrong("%s: the tensor has no data", string_at(binder, port->name));
	}
	return error;
}

static bool overlap(struct bz_buffer a, struct bz_buffer b)
{
	return a.size && b.size &&
	       ((uintptr_t)a.data - (uintptr_t)b.data < b.size ||
		(uintptr_t)b.data - (uintptr_t)a.data < a.size);
}

static struct braze_error *check_apart(struct bz_binder *binder)
{
	const struct bz_buffer *buffers = binder->buffers + BZ_BUFFER_FIRST_PORT;
	const struct bz_port *ports = ports_of(binder);

	for (size_t i = 0; !binder->apart && i < input_count(binder); i++)
		for (size_t j = 0; ports[i].written && j < input_count(binder); j++)
			if (i != j && overlap(buffers[i], buffers[j]))
				return wrong(
					"%s: the model writes to it, and it shares memory with %s",
					string_at(binder, ports[i].name),
					string_at(binder, ports[j].name));
	binder->apart = true;
	return NULL;
}

struct braze_tensor bz_port_tensor(const struct bz_binder *binder, const struct bz_port *port)
{
	struct braze_tensor tensor = { .name = string_at(binder, port->name),
				       .dtype = port->dtype,
				       .rank = (int)port->rank };

	for (uint32_t axis = 0; axis < port->rank; axis++)
		tensor.shape[axis] = binder->parameters[port->dims[axis].parameter];
	return tensor;
}

struct braze_error *bz_bind_inputs(struct bz_binder *binder, const struct braze_tensor *inputs,
				   size_t count)
{
	struct braze_error *error = match_names(binder, inputs, count) ?: bind_shapes(binder);

	if (!error && !binder->settled)
		error = settle(binder);
	return error ?: bind_data(binder) ?: check_apart(binder);
}

struct braze_error *bz_bind_like(struct bz_binder *binder, const struct bz_binder *bound)
{
	for (size_t i = 0; i < bz_summary_of(binder->executable)->symbol_count; i++) {
		binder->settled &= binder->parameters[i] == bound->parameters[i];
		binder->parameters[i] = bound->parameters[i];
	}
	return binder->settled ? NULL : settle(binder);
}

struct braze_error *bz_bind_nothing(struct bz_binder *binder)
{
	binder->settled = false;
	return evaluate_sizes(binder);
}

void bz_binder_init(struct bz_binder *binder, struct bz_arena *arena,
		    const struct bz_program *program, const struct bz_executable *executable)
{
	const struct bz_summary *summary = bz_summary_of(executable);
	size_t buffer = bz_first_segment(executable);

	*binder = (struct bz_binder){
		.program = program,
		.executable = executable,
		.buffers = bz_new_array(arena, struct bz_buffer, buffer + program->segments.count),
		.parameters =
			bz_new_array(arena, int64_t,
				     bz_record_count(executable, BZ_TABLE_STEPS, struct bz_step)),
		.given = bz_new_array(arena, const struct braze_tensor *, summary->input_count),
		.seeds = bz_new_array(arena, int64_t, summary->input_count),
		.set_by = bz_new_array(arena, const struct bz_port *, summary->symbol_count),
	};
	bz_vec_each(segment, &program->segments)
		binder->buffers[buffer++] =
			(struct bz_buffer){ (char *)segment->data, segment->size, false };
}
