// SPDX-License-Identifier: MIT
#include "compiler/assemble/report.h"

#include "compiler/assemble/flatten.h"
#include "compiler/eval/eval.h"
#include "compiler/fusion/fusion.h"
#include "compiler/fusion/levels.h"
#include "compiler/fusion/origins.h"
#include "compiler/fusion/work.h"
#include "runtime/program/report.h"

struct bz_report {
	struct bz_arena *arena;
	struct bz_text tables[BZ_TABLE_COUNT];
	struct bz_map offsets; /* Each string is stored once. */
	struct bz_map amounts; /* So is each expression. */
	size_t source_nodes, kernel_count, stages;
};

#define add_record(report, table, record) \
	bz_text_append(&(report)->tables[table], &(record), sizeof(record))

static uint32_t add_string(struct bz_report *report, const char *string)
{
	struct bz_text *strings = &report->tables[BZ_TABLE_REPORT_STRINGS];
	void **slot = bz_map_slot(report->arena, &report->offsets, string, strlen(string));
	uint32_t offset = (uint32_t)strings->length;

	if (!*slot) {
		*slot = bz_memdup(report->arena, &offset, sizeof(offset));
		bz_text_append(strings, string, strlen(string) + 1);
		if (strings->length > UINT32_MAX)
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "the model's names take more than 4 GiB");
	}
	return *(uint32_t *)*slot;
}

/* A list's words are added one after the other. */
static void add_word(struct bz_report *report, struct bz_word_list *list, uint32_t word)
{
	if (!list->count++)
		list->first =
			(uint32_t)(report->tables[BZ_TABLE_REPORT_WORDS].length / sizeof(word));
	add_record(report, BZ_TABLE_REPORT_WORDS, word);
}

static void list_ops(struct bz_report *report, struct bz_word_list *ops,
		     const struct bz_group *group)
{
	const struct bz_node *previous = NULL;

	if (group->feeder)
		list_ops(report, ops, group->feeder);
	for (size_t i = group->members.count; i-- > 0;) {
		const struct bz_node *node = group->members.items[i]->node;

		if (node != previous)
			add_word(report, ops, add_string(report, bz_ops[node->op].name));
		previous = node;
	}
}

static const char *node_label(struct bz_arena *arena, const struct bz_node *node)
{
	const struct bz_use *reader = node->results->uses;

	if (node->origin)
		return bz_format(arena, "%s in %s", bz_ops[node->op].name, node->origin);
	if (bz_op_contracts(node->op) && reader && reader->node && reader->node->origin)
		return bz_format(arena, "contract before %s", reader->node->origin);
	return bz_format(arena, "%s %zu", bz_ops[node->op].name, node->results->id);
}

static struct bz_amount_record flatten_amount(struct bz_report *report, struct bz_graph *graph,
					      const struct bz_expr *amount)
{
	struct bz_text *table = &report->tables[BZ_TABLE_REPORT_STEPS];
	struct bz_amount_record record = { add_string(report, bz_expr_string(amount)),
					   .first_step = table->length / sizeof(struct bz_step) };
	struct bz_flattener flattener = { .arena = report->arena };
	struct bz_step result = { .op = BZ_STEP_COPY };
	struct bz_bindings seen = { 0 };
	const struct bz_atom *symbol;

	while ((symbol = bz_unbound_symbol(&seen, amount))) {
		bz_bind(report->arena, &seen, symbol, 0);
		bz_flatten_symbol(&flattener,
				  bz_expr_of_atom(&graph->exprs, (struct bz_atom *)symbol));
		add_word(report, &record.symbols, add_string(report, symbol->name));
	}
	result.left = bz_flatten(&flattener, amount);
	if (result.left + 1 != flattener.steps.count)
		bz_vec_push(report->arena, &flattener.steps, result);
	record.step_count = (uint32_t)flattener.steps.count;
	bz_text_append(table, flattener.steps.items, record.step_count * sizeof(result));
	return record;
}

static struct bz_amount_record add_amount(struct bz_report *report, struct bz_graph *graph,
					  const struct bz_expr *amount)
{
	void **slot = bz_map_slot(report->arena, &report->amounts, &amount, sizeof(amount));

	if (!*slot) {
		struct bz_amount_record record = flatten_amount(report, graph, amount);

		*slot = bz_memdup(report->arena, &record, sizeof(record));
	}
	return *(struct bz_amount_record *)*slot;
}

static struct bz_word_list add_shape(struct bz_report *report, struct bz_graph *graph,
				     const struct bz_shape *shape)
{
	union {
		struct bz_amount_record sizes[BRAZE_MAX_RANK];
		uint32_t words[BRAZE_MAX_RANK * sizeof(struct bz_amount_record) / sizeof(uint32_t)];
	} records = { 0 };
	struct bz_word_list list = { 0 };

	for (int axis = 0; axis < shape->rank; axis++)
		records.sizes[axis] = add_amount(report, graph, shape->dims[axis]);
	for (size_t i = 0; i < shape->rank * sizeof(*records.sizes) / sizeof(uint32_t); i++)
		add_word(report, &list, records.words[i]);
	return list;
}

/* Lists the model's ports of one @role that @launch binds. @names has them by the stage's ports. */
static struct bz_word_list list_ports(struct bz_report *report, const struct bz_launch *launch,
				      enum bz_storage_role role, const char *const *names)
{
	struct bz_word_list list = { 0 };

	for (size_t i = 0; launch && i < launch->bindings.count; i++) {
		const struct bz_binding *binding = &launch->bindings.items[i];
		const struct bz_storage *storage = binding->storage;

		if (storage->role == role && names[storage->port] &&
		    (role == BZ_STORAGE_INPUT || binding->written))
			add_word(report, &list, add_string(report, names[storage->port]));
	}
	return list;
}

static enum bz_group_kind reported_kind(const struct bz_fusion *fusion,
					const struct bz_group *group)
{
	bz_vec_each(member, &group->members)
		if (bz_levels[fusion->level].outputs_matvecs && bz_is_matvec((*member)->node))
			return BZ_GROUP_OUTPUT;
	return group->feeder ? BZ_GROUP_ATTENTION : group->kind;
}

/* One node, with the addressing of its operands, is a kernel but no group. */
static bool is_group(const struct bz_group *group)
{
	bz_vec_each(member, &group->members) {
		const struct bz_node *node = (*member)->node;

		if (node != bz_group_root(group) && node->op != BZ_OP_BROADCAST)
			return true;
	}
	return group->feeder;
}

/* @makers has, by value, one more than the position of the kernel that stores it. */
static void list_reads(struct bz_report *report, struct bz_word_list *reads,
		       const struct bz_group *group, size_t position, size_t *makers,
		       size_t *last_read_by)
{
	if (group->feeder)
		list_reads(report, reads, group->feeder, position, makers, last_read_by);
	bz_vec_each(member, &group->members) {
		bz_each_memory_read(read, *member) {
			size_t maker = makers[read->value->id];

			if (!maker || last_read_by[maker - 1] == position + 1)
				continue;
			last_read_by[maker - 1] = position + 1;
			add_word(report, reads, (uint32_t)maker - 1);
		}
		if ((*member)->stored && !group->feeds)
			makers[(*member)->node->results->id] = position + 1;
	}
}

struct bz_report *bz_report_new(const struct bz_graph *graph)
{
	struct bz_report *report = bz_new(graph->arena, struct bz_report);

	report->arena = graph->arena;
	for (int table = 0; table < BZ_TABLE_COUNT; table++)
		report->tables[table].arena = graph->arena;
	report->source_nodes = graph->source_node_count;
	return report;
}

static struct bz_kernel_record describe_group(struct bz_report *report,
					      const struct bz_module *module,
					      struct bz_group *group, const bool *recomputed)
{
	bz_origins origins = bz_kernel_origins(report->arena, group, recomputed);
	const struct bz_value *result = bz_group_root(group)->results;
	struct bz_kernel_record kernel = { .stage = (uint32_t)report->stages,
					   .group = is_group(group),
					   .once = group->runs_once,
					   .dtype = result->dtype };

	kernel.name = add_string(report, bz_group_name(group));
	kernel.kind = add_string(report, bz_group_kind_name(reported_kind(module->fusion, group)));
	kernel.target = add_string(report, module->target);
	list_ops(report, &kernel.ops, group);
	bz_vec_each(origin, &origins)
		add_word(report, &kernel.nodes, add_string(report, *origin));
	kernel.bytes = add_amount(report, module->graph, bz_group_bytes(group));
	kernel.operations = add_amount(report, module->graph, bz_group_operations(group));
	kernel.shape = add_shape(report, module->graph, &result->shape);
	return kernel;
}

static struct bz_stage_graph as_one_stage(struct bz_graph *graph)
{
	struct bz_stage_graph stage = {
		.input_names = bz_new_array(graph->arena, const char *, graph->inputs.count),
		.output_names = graph->outputs.items,
	};

	for (size_t i = 0; i < graph->inputs.count; i++)
		stage.input_names[i] = graph->inputs.items[i].name;
	return stage;
}

void bz_report_add(struct bz_report *report, const struct bz_module *module,
		   const struct bz_stage_graph *stage)
{
	const struct bz_fusion *fusion = module->fusion;
	const struct bz_launch *next_launch = module->launches.items;
	struct bz_stage_graph ports = stage ? *stage : as_one_stage(module->graph);
	const bool *recomputed = bz_find_recomputed(fusion);
	size_t *makers = bz_new_array(report->arena, size_t, fusion->graph->value_count);
	size_t *last_read_by =
		bz_new_array(report->arena, size_t, report->kernel_count + fusion->groups.count);

	bz_vec_each(group, &fusion->groups) {
		const struct bz_launch *launch;
		struct bz_kernel_record kernel;

		if ((*group)->feeds)
			continue;
		launch = (*group)->runs_once ? NULL : next_launch++;
		kernel = describe_group(report, module, *group, recomputed);
		list_reads(report, &kernel.reads, *group, report->kernel_count++, makers,
			   last_read_by);
		kernel.inputs = list_ports(report, launch, BZ_STORAGE_INPUT, ports.input_names);
		kernel.outputs = list_ports(report, launch, BZ_STORAGE_OUTPUT, ports.output_names);
		add_record(report, BZ_TABLE_KERNELS, kernel);
	}
	bz_vec_each(decision, &fusion->decisions) {
		struct bz_decision_record record = { .fused = decision->fused };

		record.producer = add_string(report, node_label(report->arena, decision->producer));
		record.consumer = add_string(report, node_label(report->arena, decision->consumer));
		record.reason = add_string(report, decision->reason);
		add_record(report, BZ_TABLE_DECISIONS, record);
	}
	report->stages++;
}

void bz_report_store(const struct bz_report *report, struct bz_arena *arena,
		     struct bz_executable *executable)
{
	((struct bz_summary *)bz_summary_of(executable))->source_nodes =
		(uint32_t)report->source_nodes;
	for (int table = 0; table < BZ_TABLE_COUNT; table++) {
		const struct bz_text *text = &report->tables[table];

		if (text->length)
			executable->tables[table] =
				(struct bz_span){ bz_memdup(arena, text->data, text->length),
						  text->length };
	}
}
