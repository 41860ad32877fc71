// SPDX-License-Identifier: MIT
#include "compiler/assemble/assemble.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "compiler/assemble/flatten.h"
#include "compiler/assemble/plan.h"
#include "compiler/ir/scope.h"
#include "firmware-stubs/cuda/target.h"
#include "uapi/braze_cmd.h"

struct assembler {
	const struct bz_module *module;
	struct bz_graph *graph;
	struct bz_constants *constants;
	struct bz_flattener sizes;
	struct bz_text tables[BZ_TABLE_COUNT];
	struct bz_summary summary;
	struct bz_plan plan;	    /* Only a run has temporaries. */
	int64_t *prepacked_offsets; /* by storage id */
	int64_t prepacked_total;
	uint32_t *first_uses; /* By storage id, this is one more than its entry in BZ_TABLE_USES. */

	/* A GPU's kernels read copies of the constants, which are aligned and in its own memory. */
	bool copies_constants;
	struct bz_map copies; /* from a constant's bytes to its offset */
	uint32_t copy_count;
};

#define add_record(as, table, record) \
	bz_text_append(&(as)->tables[table], &(record), sizeof(record))

static uint32_t add_string(struct assembler *as, const char *string)
{
	struct bz_text *strings = &as->tables[BZ_TABLE_STRINGS];
	size_t offset = strings->length;

	if (!string)
		return 0;
	bz_text_append(strings, string, strlen(string) + 1);
	if (strings->length > UINT32_MAX)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "the model's names take more than 4 GiB");
	return (uint32_t)offset;
}

static struct bz_quantity add_quantity(struct assembler *as, const struct bz_expr *e)
{
	struct bz_quantity quantity = { .parameter = bz_flatten(&as->sizes, e) };
	int64_t constant;

	if (!bz_expr_constant(e, &constant))
		quantity.name = add_string(as, bz_expr_is_symbol(e) ? bz_expr_atom(e)->name :
								      bz_expr_string(e));
	return quantity;
}

static void add_symbols(struct assembler *as, const struct bz_stages *stages)
{
	bz_vec_each(input, &as->graph->body.parameters) {
		const struct bz_shape *shape = &(*input)->shape;

		for (int axis = 0; axis < shape->rank; axis++)
			if (bz_expr_is_symbol(shape->dims[axis]))
				bz_flatten_symbol(&as->sizes, shape->dims[axis]);
	}
	bz_vec_each(input, &as->graph->inputs)
		if (input->size && bz_expr_is_symbol(input->size))
			bz_flatten_symbol(&as->sizes, input->size);
	as->summary.input_symbol_count = (uint32_t)as->sizes.steps.count;
	for (size_t i = 0; stages && i < stages->host_program.count; i++)
		if (stages->host_program.items[i].symbol)
			bz_flatten_symbol(&as->sizes, stages->host_program.items[i].symbol);
	as->summary.symbol_count = (uint32_t)as->sizes.steps.count;
}

static size_t fixed_size(const struct bz_expr *bytes)
{
	int64_t size;

	bz_assert(bz_expr_constant(bytes, &size));
	return (size_t)size;
}

static struct bz_port port_for(struct assembler *as, const char *name, const struct bz_value *value)
{
	struct bz_port port = {
		.name = add_string(as, name),
		.dtype = value->dtype,
		.rank = (uint32_t)value->shape.rank,
		.bytes = bz_flatten(&as->sizes, bz_value_bytes(&as->graph->exprs, value)),
	};

	for (int axis = 0; axis < value->shape.rank; axis++)
		port.dims[axis] = add_quantity(as, value->shape.dims[axis]);
	return port;
}

static void add_input(struct assembler *as, const struct bz_input *input,
		      const struct bz_value *value, bool written)
{
	struct bz_port port = port_for(as, input->name, value);

	port.written = written;
	port.is_seed = input->is_seed;
	port.is_size = input->size != NULL;
	if (input->size)
		port.size = add_quantity(as, input->size);
	if (input->fallback) {
		struct bz_location location =
			bz_constants_place(as->constants, input->fallback,
					   fixed_size(bz_value_bytes(&as->graph->exprs, value)));

		if (written)
			bz_raise(BRAZE_ERROR_MODEL,
				 "input %s is written to, so it cannot be optional", input->name);
		port.has_default = true;
		port.default_segment = (uint32_t)location.segment;
		port.default_offset = location.offset;
	}
	add_record(as, BZ_TABLE_PORTS, port);
}

static void add_ports(struct assembler *as)
{
	const struct bz_graph *graph = as->graph;
	const bool *stored = bz_stored_inputs(graph);

	as->summary.input_count = (uint32_t)graph->inputs.count;
	for (size_t i = 0; i < graph->inputs.count; i++)
		add_input(as, &graph->inputs.items[i], graph->body.parameters.items[i],
			  stored[graph->body.parameters.items[i]->id]);
	for (size_t i = 0; i < graph->outputs.count; i++) {
		struct bz_port port =
			port_for(as, graph->outputs.items[i], graph->body.results.items[i]->value);

		add_record(as, BZ_TABLE_PORTS, port);
	}
}

static void add_state(struct assembler *as)
{
	bz_vec_each(kept, &as->graph->kept) {
		struct bz_state_port record = {
			.name = add_string(as, kept->output),
			.position = (uint32_t)kept->position,
			.input = (uint32_t)kept->input,
			.is_cache = kept->added != NULL,
			.length_input = (uint32_t)kept->length_input,
			.axis = (uint32_t)kept->axis,
			.room_axis = (uint32_t)kept->room_axis,
			.has_positions = kept->has_positions,
			.positions_input = (uint32_t)kept->positions_input,
		};

		if (kept->added) {
			const struct bz_expr *length =
				as->graph->inputs.items[kept->length_input].size;

			record.added = add_quantity(as, kept->added);
			record.total = add_quantity(as, bz_expr_add(length, kept->added));
		}
		add_record(as, BZ_TABLE_STATE, record);
	}
}

static void add_profiles(struct assembler *as)
{
	bz_each_node(node, &as->graph->body) {
		struct bz_port port;

		if (node->op != BZ_OP_PROFILE)
			continue;
		port = port_for(as, node->origin, node->results);
		add_record(as, BZ_TABLE_PROFILES, port);
	}
}

/* A guard on sizes from data is left to the stage that follows them. */
static void add_guards(struct assembler *as)
{
	struct bz_bindings inputs = bz_input_symbols(as->graph);

	bz_vec_each(guard, &as->graph->body.guards) {
		struct bz_size_guard record = { .relation = guard->relation };

		if (!as->module && !bz_guard_is_bound(&inputs, guard))
			continue;
		record.left = add_quantity(as, guard->left);
		record.right = add_quantity(as, guard->right);
		record.origin = add_string(as, guard->origin);
		add_record(as, BZ_TABLE_GUARDS, record);
	}
}

/*
 * Kernels do not check their arithmetic on indices. So a run checks what that is made of, or an
 * index could wrap around and pass for one in range: every tensor, stored or not, and all padding.
 */
static void add_bounds(struct assembler *as)
{
	bz_each_node(node, &as->graph->body) {
		const struct bz_value *value = node->results;

		bz_flatten_product_bound(&as->sizes, (int64_t)bz_dtypes[value->dtype].size,
					 value->shape.dims, value->shape.rank);
		for (int axis = 0; node->op == BZ_OP_PAD && axis < value->shape.rank; axis++)
			bz_flatten_bound(&as->sizes, node->attributes.starts[axis]);
	}
}

static void place_prepacked(struct assembler *as, const struct bz_storage *storage)
{
	as->prepacked_offsets[storage->id] = as->prepacked_total;
	if (__builtin_add_overflow(as->prepacked_total,
				   bz_round_up(fixed_size(storage->bytes), BZ_CACHE_LINE),
				   &as->prepacked_total))
		bz_raise_error(bz_error_no_memory());
}

static struct braze_cmd_range range_in_segment(struct assembler *as,
					       const struct bz_storage *constant)
{
	size_t first_segment =
		BZ_BUFFER_FIRST_PORT + as->graph->inputs.count + as->graph->outputs.count;
	struct bz_location location =
		bz_constants_place(as->constants, constant->data, fixed_size(constant->bytes));
	struct braze_cmd_range range = { .buffer = (uint32_t)(first_segment + location.segment),
					 .access = BRAZE_ACCESS_READ };

	range.offset = bz_flatten_constant(&as->sizes, (int64_t)location.offset);
	range.bytes = bz_flatten(&as->sizes, constant->bytes);
	return range;
}

static void copy_constant(struct assembler *as, const struct bz_storage *constant)
{
	struct bz_span bytes = { constant->data, fixed_size(constant->bytes) };
	void **slot = bz_map_slot(as->graph->arena, &as->copies, &bytes, sizeof(bytes));
	int64_t *offset = &as->prepacked_offsets[constant->id];
	struct braze_cmd_copy copy = { .header = { BRAZE_CMD_COPY, sizeof(copy) } };

	if (*slot) {
		*offset = *(int64_t *)*slot;
		return;
	}
	*slot = offset;
	place_prepacked(as, constant);
	copy.from = range_in_segment(as, constant);
	copy.to = (struct braze_cmd_range){ BZ_BUFFER_PREPACKED, BRAZE_ACCESS_WRITE,
					    bz_flatten_constant(&as->sizes, *offset),
					    copy.from.bytes };
	add_record(as, BZ_TABLE_PREPARE, copy);
	as->copy_count++;
}

static void copy_constants(struct assembler *as, const struct bz_launch *launches, size_t count)
{
	for (size_t i = 0; i < count; i++)
		bz_vec_each(binding, &launches[i].bindings)
			if (binding->storage->role == BZ_STORAGE_CONSTANT)
				copy_constant(as, binding->storage);
}

static void lay_out_prepacked(struct assembler *as)
{
	const struct bz_module *module = as->module;

	as->prepacked_offsets = bz_new_array(as->graph->arena, int64_t, module->storages.count);
	bz_vec_each(storage, &module->storages)
		if ((*storage)->role == BZ_STORAGE_PREPACKED)
			place_prepacked(as, *storage);
	if (as->copies_constants) {
		copy_constants(as, module->preparations.items, module->preparations.count);
		copy_constants(as, module->launches.items, module->launches.count);
	}
	as->summary.prepared_bytes = bz_flatten_constant(&as->sizes, as->prepacked_total);
}

static struct braze_cmd_range range_of(struct assembler *as, const struct bz_binding *binding)
{
	size_t first_output = BZ_BUFFER_FIRST_PORT + as->graph->inputs.count, buffer = 0;
	const struct bz_storage *storage = binding->storage;
	struct bz_exprs *pool = &as->graph->exprs;
	const struct bz_expr *offset = bz_expr_int(pool, 0);
	struct braze_cmd_range range;

	if (storage->role == BZ_STORAGE_CONSTANT && !as->copies_constants)
		return range_in_segment(as, storage);
	switch (storage->role) {
	case BZ_STORAGE_INPUT:
		buffer = BZ_BUFFER_FIRST_PORT + storage->port;
		break;
	case BZ_STORAGE_OUTPUT:
		buffer = first_output + storage->port;
		break;
	case BZ_STORAGE_TEMPORARY:
		buffer = BZ_BUFFER_WORKSPACE;
		offset = as->plan.offsets[storage->id];
		break;
	case BZ_STORAGE_CONSTANT:
	case BZ_STORAGE_PREPACKED:
		buffer = BZ_BUFFER_PREPACKED;
		offset = bz_expr_int(pool, as->prepacked_offsets[storage->id]);
		break;
	}
	range.buffer = (uint32_t)buffer;
	range.access = binding->written ? BRAZE_ACCESS_WRITE : BRAZE_ACCESS_READ;
	/* A store may leave part of an input as it was, so an engine has to bring that along. */
	if (storage->role == BZ_STORAGE_INPUT)
		range.access |= BRAZE_ACCESS_READ;
	range.offset = bz_flatten(&as->sizes, offset);
	range.bytes = bz_flatten(&as->sizes, storage->bytes);
	return range;
}

static void add_use(struct assembler *as, const struct bz_storage *storage)
{
	uint32_t *first = &as->first_uses[storage->id], use;

	if (!*first)
		*first = (uint32_t)(as->tables[BZ_TABLE_USES].length / sizeof(use)) + 1;
	use = *first - 1;
	add_record(as, BZ_TABLE_USES, use);
}

static void add_dispatch(struct assembler *as, enum bz_table table, const struct bz_launch *launch)
{
	size_t range_count = launch->bindings.count, stride = sizeof(struct braze_cmd_range);
	struct braze_cmd_dispatch dispatch = {
		.header = { BRAZE_CMD_DISPATCH, sizeof(dispatch) + range_count * stride },
		.kernel = launch->kernel,
		.size_count = launch->sizes.count,
		.range_offset = sizeof(dispatch),
		.range_stride = stride,
		.range_count = range_count,
	};

	if (range_count > BRAZE_CMD_MAX_RANGES)
		bz_raise(BRAZE_ERROR_UNSUPPORTED, "kernel %s uses %zu tensors, and the limit is %d",
			 launch->name, range_count, BRAZE_CMD_MAX_RANGES);
	dispatch.tasks = bz_flatten(&as->sizes, launch->tasks);
	dispatch.grain = bz_flatten(&as->sizes, launch->grain);
	dispatch.scratch = bz_flatten(&as->sizes, launch->scratch_bytes);
	dispatch.first_size = bz_flatten_list(&as->sizes, launch->sizes.items, launch->sizes.count);
	add_record(as, table, dispatch);
	bz_vec_each(binding, &launch->bindings) {
		struct braze_cmd_range range = range_of(as, binding);

		add_record(as, table, range);
		if (table == BZ_TABLE_RUN)
			add_use(as, binding->storage);
	}
}

static void add_phase(struct assembler *as, enum bz_phase phase, const struct bz_launch *launches,
		      size_t count)
{
	uint32_t first = phase == BZ_PHASE_PREPARE ? as->copy_count : 0;

	for (uint32_t i = 0; i < count; i++) {
		add_dispatch(as, bz_commands_table(phase), &launches[i]);
		if (launches[i].panels) {
			struct bz_packing packing = { first + i, .panels = *launches[i].panels };

			add_record(as, BZ_TABLE_PACKINGS, packing);
		}
		for (uint32_t check = 0; check < launches[i].checks.count; check++) {
			struct bz_blame blame = { i, check + 1,
						  add_string(as, launches[i].checks.items[check]) };

			add_record(as, BZ_TABLE_BLAME, blame);
		}
	}
}

static void add_code(struct assembler *as, const char *target)
{
	static const char padding[BZ_CACHE_LINE];
	struct bz_text *code = &as->tables[BZ_TABLE_CODE];
	struct braze_code_options options = { .flags = BRAZE_CODE_SHARES_CACHE };
	struct braze_code_header header = {
		.magic = BRAZE_CODE_MAGIC,
		.kernel_offset = sizeof(header) + sizeof(options),
		.kernel_stride = sizeof(struct braze_code_kernel),
		.kernel_count = as->module->kernels.count,
	};
	size_t end = header.kernel_offset + (size_t)header.kernel_count * header.kernel_stride;

	snprintf(header.target, sizeof(header.target), "%s", target);
	add_record(as, BZ_TABLE_CODE, header);
	add_record(as, BZ_TABLE_CODE, options);
	bz_vec_each(blob, &as->module->kernels) {
		struct braze_code_kernel kernel = { bz_round_up(end, BZ_CACHE_LINE), blob->size };

		add_record(as, BZ_TABLE_CODE, kernel);
		end = kernel.offset + kernel.size;
	}
	bz_vec_each(blob, &as->module->kernels) {
		bz_text_append(code, padding,
			       bz_round_up(code->length, BZ_CACHE_LINE) - code->length);
		bz_text_append(code, blob->code, blob->size);
	}
}

static void begin(struct assembler *as, const char *target, const struct bz_stages *stages)
{
	as->sizes.arena = as->graph->arena;
	for (int table = 0; table < BZ_TABLE_COUNT; table++)
		as->tables[table].arena = as->graph->arena;
	add_string(as, "");
	as->summary.revision = BZ_EXECUTABLE_REVISION;
	as->summary.target = add_string(as, target);
	add_symbols(as, stages);
	add_ports(as);
	add_state(as);
	add_guards(as);
	as->summary.zero = bz_flatten_constant(&as->sizes, 0);
}

static struct bz_executable finish(struct assembler *as, struct bz_arena *arena)
{
	struct bz_executable executable = { 0 };

	bz_vec_each(step, &as->sizes.steps)
		add_record(as, BZ_TABLE_STEPS, *step);
	add_record(as, BZ_TABLE_SUMMARY, as->summary);
	for (int table = 0; table < BZ_TABLE_COUNT; table++) {
		const struct bz_text *text = &as->tables[table];

		executable.tables[table] =
			(struct bz_span){ bz_memdup(arena, text->data, text->length),
					  text->length };
	}
	return executable;
}

struct bz_executable bz_assemble(struct bz_arena *arena, const struct bz_module *module,
				 struct bz_constants *constants)
{
	struct assembler as = {
		.module = module,
		.graph = module->graph,
		.constants = constants,
		.first_uses = bz_new_array(module->graph->arena, uint32_t, module->storages.count),
		.copies_constants =
			bz_cuda_target_parse(module->target, &(struct bz_cuda_target){ 0 }),
	};

	begin(&as, module->target, NULL);
	add_profiles(&as);
	add_bounds(&as);
	lay_out_prepacked(&as);
	as.plan = bz_plan_memory(module, module->launches.items, module->launches.count);
	as.summary.workspace_bytes = bz_flatten(&as.sizes, as.plan.bytes);
	add_phase(&as, BZ_PHASE_PREPARE, module->preparations.items, module->preparations.count);
	add_phase(&as, BZ_PHASE_RUN, module->launches.items, module->launches.count);
	add_code(&as, module->target);
	return finish(&as, arena);
}

struct bz_executable bz_assemble_host_program(struct bz_arena *arena,
					      const struct bz_stages *stages, const char *target,
					      struct bz_constants *constants)
{
	struct assembler as = { .graph = constants->graph,
				.constants = constants,
				.summary.slot_count = BZ_MAX(stages->slot_count, 1) };

	begin(&as, target, stages);
	as.summary.prepared_bytes = as.summary.workspace_bytes = as.summary.zero;
	bz_vec_each(draft, &stages->host_program) {
		struct bz_instruction instruction = draft->instruction;

		if (draft->symbol)
			instruction.symbol = bz_flatten(&as.sizes, draft->symbol);
		instruction.origin = add_string(&as, draft->origin);
		add_record(&as, BZ_TABLE_HOST_PROGRAM, instruction);
	}
	return finish(&as, arena);
}
