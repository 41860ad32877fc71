// SPDX-License-Identifier: MIT
#include "runtime/job/bind.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/random.h>

#include "base/relation.h"
#include "base/text.h"
#include "runtime/job/commands.h"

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
	return bz_ports_of(binder->executable);
}

static const struct bz_step *steps_of(const struct bz_binder *binder)
{
	return binder->executable->tables[BZ_TABLE_STEPS].data;
}

static size_t input_count(const struct bz_binder *binder)
{
	return bz_input_count(binder->executable);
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

/* Callers tend to keep the model's order, so the search starts at @position, after the last match.
 */
static size_t find_input(const struct bz_binder *binder, const char *name, size_t position)
{
	size_t count = input_count(binder);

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
	for (size_t i = 0, input = SIZE_MAX; i < count; i++) {
		input = inputs[i].name ? find_input(binder, inputs[i].name, input + 1) : i;
		if (input >= input_count(binder))
			return inputs[i].name ?
				       complain(unknown_name, binder, NULL, &inputs[i]) :
				       bz_wrong_argument("the model takes %zu inputs, got %zu",
							 input_count(binder), count);
		if (binder->given[input])
			return bz_wrong_argument("%s: given twice",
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
		return bz_wrong_argument("%s: %s is %" PRId64 ", but sizes run from 0 to %" PRId64,
					 string_at(binder, port->name),
					 string_at(binder, symbol.name), size, BZ_MAX_SIZE);
	if (!earlier) {
		binder->set_by[symbol.parameter] = port;
		binder->evaluated &= *value == size;
		*value = size;
	} else if (*value != size) {
		return bz_wrong_argument("%s is %" PRId64 " in %s but %" PRId64 " in %s",
					 string_at(binder, symbol.name), *value,
					 string_at(binder, earlier->name), size,
					 string_at(binder, port->name));
	}
	return NULL;
}

static struct braze_error *bind_size(struct bz_binder *binder, const struct bz_port *port,
				     const struct braze_tensor *tensor)
{
	const struct bz_step *step = &steps_of(binder)[port->size.parameter];
	const char *name = string_at(binder, port->name);
	int64_t size;

	if (!tensor->data || tensor->flags)
		return bz_wrong_argument("%s: a size needs its value, in the host's memory", name);
	memcpy(&size, tensor->data, sizeof(size));
	if (step->op == BZ_STEP_SYMBOL)
		return bind_symbol(binder, port, port->size, size);
	if (size != step->value)
		return bz_wrong_argument("%s: expected %" PRId64 ", got %" PRId64, name,
					 step->value, size);
	return NULL;
}

static struct braze_error *bind_shape(struct bz_binder *binder, const struct bz_port *port,
				      const struct braze_tensor *tensor)
{
	struct braze_error *error = bz_check_tensor(string_at(binder, port->name), tensor,
						    port->dtype, binder->call->on_stream);

	if (!error && tensor->rank != (int)port->rank)
		error = complain(wrong_shape, binder, port, tensor);
	for (uint32_t axis = 0; axis < port->rank && !error; axis++) {
		const struct bz_step *step = &steps_of(binder)[port->dims[axis].parameter];

		if (step->op == BZ_STEP_SYMBOL)
			error = bind_symbol(binder, port, port->dims[axis], tensor->shape[axis]);
		else if (step->value != tensor->shape[axis])
			error = complain(wrong_shape, binder, port, tensor);
	}
	return error || !port->is_size ? error : bind_size(binder, port, tensor);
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
		else if (!port->has_default)
			error = bz_wrong_argument("%s: this input is missing",
						  string_at(binder, port->name));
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
	const char *leeway = guard->relation == BZ_AT_MOST	 ? inequality :
			     guard->relation == BZ_BROADCASTS_TO ? "1 or " :
								   "";

	return bz_wrong_argument(
		"%s is %" PRId64 ", but %s%s needs %s%s%s%" PRId64, string_at(binder, subject.name),
		binder->parameters[subject.parameter], guard->origin ? "node " : "the model",
		string_at(binder, guard->origin), leeway, string_at(binder, bound.name),
		bound.name ? ", which is " : "", binder->parameters[bound.parameter]);
}

static size_t wordiness(const struct bz_binder *binder, const struct bz_size_guard *guard)
{
	return strlen(string_at(binder, guard->left.name)) +
	       strlen(string_at(binder, guard->right.name));
}

static struct braze_error *evaluate_sizes(struct bz_binder *binder)
{
	if (!bz_steps_evaluate(steps_of(binder), bz_parameter_count(binder->executable),
			       binder->parameters))
		return bz_wrong_argument(
			"a tensor or its padding is too large: the limit is 256 TiB");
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

/* Callers go by a tensor's shape, and kernels by its bytes. A host program's outputs bring their
 * own. */
static struct braze_error *check_ports(const struct bz_binder *binder)
{
	const struct bz_executable *executable = binder->executable;
	size_t count = bz_has_host_program(executable) ?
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
static struct braze_error *evaluate_and_guard(struct bz_binder *binder)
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
		const char *origin = string_at(binder, guards[i].origin);

		if (bz_relation_holds(guards[i].relation, left, right))
			continue;
		/* After a wrong guess, other guards may fail for no fault of the caller's. */
		if (strstr(origin, BZ_GUESS))
			return bz_error_from_guess(guard_failure(binder, &guards[i]), origin);
		if (!broken || wordiness(binder, &guards[i]) < wordiness(binder, broken))
			broken = &guards[i];
		/* Only a size that is known to be 1 is broadcast or squeezed. */
		wants_sizes |= left == 1 || right == 1;
	}
	error = broken ? guard_failure(binder, broken) : check_ports(binder);
	if (wants_sizes)
		error = bz_error_wanting_sizes(error);
	binder->evaluated = !error;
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

		buffer->size = (size_t)binder->parameters[port->bytes];
		buffer->on_gpu = binder->given[i] && binder->given[i]->flags & BRAZE_TENSOR_ON_GPU;
		if (binder->given[i])
			buffer->data = binder->given[i]->data;
		else if (port->is_seed)
			error = draw_seed(&binder->seeds[i], buffer);
		else
			buffer->data =
				(char *)binder->program->segments.items[port->default_segment]
					.data +
				port->default_offset;
		if (!error && buffer->size && !buffer->data)
			error = bz_wrong_argument("%s: the tensor has no data",
						  string_at(binder, port->name));
	}
	return error;
}

struct braze_tensor bz_port_tensor(const struct bz_binder *binder, const struct bz_port *port)
{
	struct braze_tensor tensor = { .name = string_at(binder, port->name),
				       .dtype = port->dtype,
				       .rank = (int)port->rank };

	for (uint32_t axis = 0; axis < port->rank; axis++) {
		uint32_t size = port->dims[axis].parameter;

		tensor.shape[axis] = binder->from_data[size] ? -1 : binder->parameters[size];
	}
	return tensor;
}

/* Adds the caller's memory for results to the binder's extents, and counts it in *@count. */
static struct braze_error *check_results(struct bz_binder *binder, size_t *count)
{
	const struct bz_call *call = binder->call;

	for (size_t i = 0; call->wishes && i < bz_output_count(binder->executable); i++) {
		const struct braze_tensor *given = &call->outputs[i];
		struct braze_tensor expected;
		struct braze_error *error;

		if (call->wishes[i] != BZ_WISH_GIVEN)
			continue;
		expected = bz_port_tensor(binder, bz_output_port(binder->executable, i));
		error = bz_check_output(&expected, given, call->on_stream);
		if (error)
			return error;
		binder->extents[(*count)++] = (struct bz_extent){ expected.name, given->data,
								  bz_tensor_bytes(given), true };
	}
	if (call->workspace.size)
		binder->extents[(*count)++] =
			(struct bz_extent){ "the workspace", call->workspace.data,
					    call->workspace.size, true };
	return NULL;
}

struct braze_error *bz_bind_memory(struct bz_binder *binder)
{
	size_t count = 0;
	struct braze_error *error = bind_data(binder) ?: check_results(binder, &count);
	bool writes = count;

	if (error)
		return error;
	for (size_t i = 0; i < input_count(binder); i++) {
		const struct bz_buffer *buffer = &binder->buffers[BZ_BUFFER_FIRST_PORT + i];
		const struct bz_port *port = &ports_of(binder)[i];

		binder->extents[count++] =
			(struct bz_extent){ string_at(binder, port->name), buffer->data,
					    buffer->size, port->written };
		writes |= port->written;
	}
	return writes ? bz_check_apart(binder->extents, count) : NULL;
}

struct braze_error *bz_bind_sizes(struct bz_binder *binder, const struct bz_call *call)
{
	struct braze_error *error;

	binder->call = call;
	bz_select(&binder->selection, call);
	error = match_names(binder, call->inputs, call->input_count) ?: bind_shapes(binder);
	return error || binder->evaluated ? error : evaluate_and_guard(binder);
}

struct braze_error *bz_bind_like(struct bz_binder *binder, const struct bz_binder *bound)
{
	bz_select(&binder->selection, bound->call);
	for (size_t i = 0; i < bz_summary_of(binder->executable)->symbol_count; i++) {
		binder->evaluated &= binder->parameters[i] == bound->parameters[i];
		binder->parameters[i] = bound->parameters[i];
	}
	return binder->evaluated ? NULL : evaluate_and_guard(binder);
}

struct braze_error *bz_bind_nothing(struct bz_binder *binder)
{
	binder->evaluated = false;
	return evaluate_sizes(binder);
}

static void find_sizes_from_data(struct bz_binder *binder)
{
	for (size_t i = 0; i < bz_parameter_count(binder->executable); i++) {
		const struct bz_step *step = &steps_of(binder)[i];

		if (step->op == BZ_STEP_SYMBOL)
			binder->from_data[i] =
				i >= bz_summary_of(binder->executable)->input_symbol_count;
		else if (step->op != BZ_STEP_CONSTANT)
			binder->from_data[i] =
				binder->from_data[step->left] ||
				(step->op != BZ_STEP_COPY && binder->from_data[step->right]);
	}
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
		.parameters = bz_new_array(arena, int64_t, bz_parameter_count(executable)),
		.given = bz_new_array(arena, const struct braze_tensor *, summary->input_count),
		.seeds = bz_new_array(arena, int64_t, summary->input_count),
		.set_by = bz_new_array(arena, const struct bz_port *, summary->symbol_count),
		.from_data = bz_new_array(arena, bool, bz_parameter_count(executable)),
		.extents = bz_new_array(arena, struct bz_extent, buffer),
	};
	bz_selection_init(&binder->selection, arena, executable);
	if (bz_has_host_program(executable))
		find_sizes_from_data(binder);
	bz_vec_each(segment, &program->segments)
		binder->buffers[buffer++] =
			(struct bz_buffer){ (char *)segment->data, segment->size, false };
}
