// SPDX-License-Identifier: MIT
#include "runtime/model/report.h"

#include <stdlib.h>

#include "base/json.h"
#include "runtime/model/variant.h"
#include "runtime/program/damage.h"
#include "runtime/program/report.h"

struct braze_amount {
	const char *text;
	const char *const *symbols;
	const struct bz_step *steps;
	size_t symbol_count, step_count;
};

struct bz_read_report {
	struct bz_arena arena;
	const struct bz_executable *executable;
	struct braze_report report;
};

const char *braze_amount_text(const struct braze_amount *amount)
{
	return amount->text;
}

static int64_t size_named(const struct braze_dim *sizes, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (sizes[i].name && !strcmp(sizes[i].name, name))
			return sizes[i].size;
	return -1;
}

int64_t braze_amount_at(const struct braze_amount *amount, const struct braze_dim *sizes,
			size_t count)
{
	int64_t *values = calloc(amount->step_count, sizeof(*values)), result = -1;
	bool is_known = values;

	for (size_t i = 0; is_known && i < amount->symbol_count; i++) {
		values[i] = size_named(sizes, count, amount->symbols[i]);
		is_known = values[i] >= 0;
	}
	if (is_known && bz_steps_evaluate(amount->steps, amount->step_count, values))
		result = values[amount->step_count - 1];
	free(values);
	return result;
}

static const char *string_at(const struct bz_read_report *r, uint32_t string)
{
	struct bz_span strings = r->executable->tables[BZ_TABLE_REPORT_STRINGS];

	bz_program_expect(string < strings.size && !((const char *)strings.data)[strings.size - 1],
			  "report");
	return (const char *)strings.data + string;
}

static const uint32_t *words_at(const struct bz_read_report *r, struct bz_word_list list)
{
	bz_program_expect((size_t)list.first + list.count <=
				  bz_record_count(r->executable, BZ_TABLE_REPORT_WORDS, uint32_t),
			  "report");
	return (const uint32_t *)r->executable->tables[BZ_TABLE_REPORT_WORDS].data + list.first;
}

static const char *const *strings_at(struct bz_read_report *r, struct bz_word_list list)
{
	const uint32_t *words = words_at(r, list);
	const char **strings = bz_new_array(&r->arena, const char *, list.count);

	for (size_t i = 0; i < list.count; i++)
		strings[i] = string_at(r, words[i]);
	return strings;
}

static const struct braze_amount *read_amount(struct bz_read_report *r,
					      const struct bz_amount_record *record)
{
	const struct bz_step *steps = r->executable->tables[BZ_TABLE_REPORT_STEPS].data;
	struct braze_amount *amount = bz_new(&r->arena, struct braze_amount);

	bz_program_expect(
		record->step_count &&
			(size_t)record->first_step + record->step_count <=
				bz_record_count(r->executable, BZ_TABLE_REPORT_STEPS, *steps) &&
			bz_steps_valid(steps + record->first_step, record->step_count,
				       record->symbols.count),
		"report");
	*amount = (struct braze_amount){ string_at(r, record->text), strings_at(r, record->symbols),
					 steps + record->first_step, record->symbols.count,
					 record->step_count };
	return amount;
}

static void read_result(struct bz_read_report *r, const struct bz_kernel_record *record,
			struct braze_kernel *kernel)
{
	const struct bz_amount_record *sizes = (const void *)words_at(r, record->shape);
	size_t rank = record->shape.count * sizeof(uint32_t) / sizeof(*sizes);
	const struct braze_amount **shape =
		bz_new_array(&r->arena, const struct braze_amount *, rank);

	bz_program_expect(record->dtype < BZ_DTYPE_COUNT && rank <= BRAZE_MAX_RANK, "report");
	for (size_t axis = 0; axis < rank; axis++)
		shape[axis] = read_amount(r, &sizes[axis]);
	kernel->dtype = record->dtype;
	kernel->rank = rank;
	kernel->shape = shape;
}

static const struct braze_kernel *
read_kernel(struct bz_read_report *r, const struct bz_kernel_record *record, size_t position)
{
	struct braze_kernel *kernel = bz_new(&r->arena, struct braze_kernel);
	const uint32_t *words = words_at(r, record->reads);
	size_t *reads = bz_new_array(&r->arena, size_t, record->reads.count);

	for (size_t i = 0; i < record->reads.count; i++) {
		bz_program_expect(words[i] <= position, "report");
		reads[i] = words[i];
	}
	*kernel = (struct braze_kernel){
		.name = string_at(r, record->name),
		.kind = string_at(r, record->kind),
		.target = string_at(r, record->target),
		.stage = record->stage,
		.group = record->group,
		.once = record->once,
		.ops = strings_at(r, record->ops),
		.op_count = record->ops.count,
		.nodes = strings_at(r, record->nodes),
		.node_count = record->nodes.count,
		.reads = reads,
		.read_count = record->reads.count,
		.bytes = read_amount(r, &record->bytes),
		.operations = read_amount(r, &record->operations),
		.inputs = strings_at(r, record->inputs),
		.input_count = record->inputs.count,
		.outputs = strings_at(r, record->outputs),
		.output_count = record->outputs.count,
	};
	read_result(r, record, kernel);
	return kernel;
}

static void read_report(void *context)
{
	struct bz_read_report *r = context;
	const struct bz_kernel_record *kernel_records =
		r->executable->tables[BZ_TABLE_KERNELS].data;
	const struct bz_decision_record *records = r->executable->tables[BZ_TABLE_DECISIONS].data;
	size_t kernel_count = bz_record_count(r->executable, BZ_TABLE_KERNELS, *kernel_records);
	size_t decision_count = bz_record_count(r->executable, BZ_TABLE_DECISIONS, *records);
	const struct braze_kernel **kernels =
		bz_new_array(&r->arena, const struct braze_kernel *, kernel_count);
	const struct braze_decision **decisions =
		bz_new_array(&r->arena, const struct braze_decision *, decision_count);

	for (size_t i = 0; i < kernel_count; i++)
		kernels[i] = read_kernel(r, &kernel_records[i], i);
	for (size_t i = 0; i < decision_count; i++) {
		struct braze_decision decision = { string_at(r, records[i].producer),
						   string_at(r, records[i].consumer),
						   string_at(r, records[i].reason),
						   records[i].fused };

		decisions[i] = bz_memdup(&r->arena, &decision, sizeof(decision));
	}
	r->report = (struct braze_report){ bz_summary_of(r->executable)->source_nodes,
					   r->executable->stage_count,
					   kernels,
					   kernel_count,
					   decisions,
					   decision_count };
}

static void free_report(struct bz_read_report *r)
{
	if (r)
		bz_arena_release(&r->arena);
	free(r);
}

const struct braze_report *bz_model_report(struct braze_model *model)
{
	struct bz_read_report *held = model->report, *fresh;
	struct braze_error *error;

	if (held)
		return &held->report;
	bz_expect_own_code(model);
	fresh = calloc(1, sizeof(*fresh));
	if (!fresh)
		bz_raise_error(bz_error_no_memory());
	fresh->executable = model->own.executable;
	error = bz_try(read_report, fresh);
	if (!error && atomic_compare_exchange_strong(&model->report, &held, fresh))
		return &fresh->report;
	free_report(fresh);
	bz_raise_if(error);
	return &held->report;
}

void bz_report_free(struct braze_model *model)
{
	free_report(model->report);
}

static void write_strings(struct bz_json *json, const char *key, const char *const *strings,
			  size_t count)
{
	bz_json_open(json, key, '[');
	for (size_t i = 0; i < count; i++)
		bz_json_string(json, NULL, strings[i]);
	bz_json_close(json, ']');
}

/* It is a number, or where it depends on symbolic sizes, an expression. */
static void write_amount(struct bz_json *json, const char *key, const struct braze_amount *amount)
{
	if (amount->step_count == 1 && !amount->symbol_count)
		bz_json_integer(json, key, amount->steps->value);
	else
		bz_json_string(json, key, amount->text);
}

static void write_kernel(struct bz_json *json, const struct braze_kernel *kernel)
{
	bz_json_open(json, NULL, '{');
	bz_json_string(json, "name", kernel->name);
	bz_json_string(json, "kind", kernel->kind);
	bz_json_string(json, "target", kernel->target);
	bz_json_integer(json, "stage", (int64_t)kernel->stage);
	bz_json_flag(json, "group", kernel->group);
	bz_json_flag(json, "once", kernel->once);
	write_strings(json, "ops", kernel->ops, kernel->op_count);
	write_strings(json, "nodes", kernel->nodes, kernel->node_count);
	write_amount(json, "bytes", kernel->bytes);
	write_amount(json, "operations", kernel->operations);
	bz_json_string(json, "dtype", bz_dtypes[kernel->dtype].name);
	bz_json_open(json, "shape", '[');
	for (size_t axis = 0; axis < kernel->rank; axis++)
		write_amount(json, NULL, kernel->shape[axis]);
	bz_json_close(json, ']');
	write_strings(json, "inputs", kernel->inputs, kernel->input_count);
	write_strings(json, "outputs", kernel->outputs, kernel->output_count);
	bz_json_open(json, "reads", '[');
	for (size_t i = 0; i < kernel->read_count; i++)
		bz_json_integer(json, NULL, (int64_t)kernel->reads[i]);
	bz_json_close(json, ']');
	bz_json_close(json, '}');
}

static void write_decision(struct bz_json *json, const struct braze_decision *decision)
{
	bz_json_open(json, NULL, '{');
	bz_json_string(json, "producer", decision->producer);
	bz_json_string(json, "consumer", decision->consumer);
	bz_json_flag(json, "fused", decision->fused);
	bz_json_string(json, "reason", decision->reason);
	bz_json_close(json, '}');
}

const char *bz_report_json(struct bz_arena *arena, const struct braze_report *report)
{
	struct bz_json json = { .text.arena = arena };

	bz_json_open(&json, NULL, '{');
	bz_json_integer(&json, "nodes", (int64_t)report->nodes);
	bz_json_open(&json, "kernels", '[');
	for (size_t i = 0; i < report->kernel_count; i++)
		write_kernel(&json, report->kernels[i]);
	bz_json_close(&json, ']');
	bz_json_open(&json, "decisions", '[');
	for (size_t i = 0; i < report->decision_count; i++)
		write_decision(&json, report->decisions[i]);
	bz_json_close(&json, ']');
	bz_json_close(&json, '}');
	return bz_text_string(&json.text);
}
