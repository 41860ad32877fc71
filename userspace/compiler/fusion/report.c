// SPDX-License-Identifier: MIT
#include "compiler/fusion/report.h"

#include <inttypes.h>

#include "base/json.h"
#include "compiler/fusion/levels.h"
#include "compiler/fusion/origins.h"
#include "compiler/fusion/work.h"

/* It is written as text: json-c leaves parts out, and says nothing, when memory runs short. */
struct bz_report {
	struct bz_arena *arena;
	struct bz_text kernels, decisions;
	size_t source_nodes, kernel_count, stages;
};

/* Begins an item of @list. */
static struct bz_text *item(struct bz_text *list)
{
	bz_text_append(list, ",", list->length > 0);
	return list;
}

/* These two add a member to an object that has one already. */
static void add_string(struct bz_text *object, const char *key, const char *string)
{
	bz_text_printf(object, ",\"%s\":", key);
	bz_text_json(object, string);
}

static void add_flag(struct bz_text *object, const char *key, bool flag)
{
	bz_text_printf(object, ",\"%s\":%s", key, flag ? "true" : "false");
}

static void list_ops(struct bz_text *ops, const struct bz_group *group)
{
	const struct bz_node *previous = NULL;

	if (group->feeder)
		list_ops(ops, group->feeder);
	for (size_t i = group->members.count; i-- > 0;) {
		const struct bz_node *node = group->members.items[i]->node;

		if (node != previous)
			bz_text_json(item(ops), bz_ops[node->op].name);
		previous = node;
	}
}

static const char *node_label(struct bz_arena *arena, const struct bz_node *node)
{
	const struct bz_use *reader = node->results->uses;

	if (node->origin)
		return bz_format(arena, "%s in %s", bz_ops[node->op].name, node->origin);
	if (node->op == BZ_OP_CONTRACT && reader && reader->node && reader->node->origin)
		return bz_format(arena, "contract before %s", reader->node->origin);
	return bz_format(arena, "%s %zu", bz_ops[node->op].name, node->results->id);
}

static void add_amount(struct bz_text *parent, const char *key, const struct bz_expr *amount)
{
	int64_t number;

	if (bz_expr_constant(amount, &number))
		bz_text_printf(parent, ",\"%s\":%" PRId64, key, number);
	else
		add_string(parent, key, bz_expr_string(amount));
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
static void list_reads(struct bz_text *reads, const struct bz_group *group, size_t position,
		       size_t *makers, size_t *last_read_by)
{
	if (group->feeder)
		list_reads(reads, group->feeder, position, makers, last_read_by);
	bz_vec_each(member, &group->members) {
		bz_each_memory_read(read, *member) {
			size_t maker = makers[read->value->id];

			if (!maker || last_read_by[maker - 1] == position + 1)
				continue;
			last_read_by[maker - 1] = position + 1;
			bz_text_printf(item(reads), "%zu", maker - 1);
		}
		if ((*member)->stored && !group->feeds)
			makers[(*member)->node->results->id] = position + 1;
	}
}

struct bz_report *bz_report_new(const struct bz_graph *graph)
{
	struct bz_report *report = bz_new(graph->arena, struct bz_report);

	report->arena = report->kernels.arena = report->decisions.arena = graph->arena;
	report->source_nodes = graph->source_node_count;
	return report;
}

static void add_kernel(struct bz_report *report, const struct bz_fusion *fusion,
		       struct bz_group *group, const char *target, const char *reads,
		       const bool *recomputed)
{
	bz_origins origins = bz_kernel_origins(report->arena, group, recomputed);
	struct bz_text ops = { .arena = report->arena }, nodes = ops;
	struct bz_text *kernel = item(&report->kernels);

	list_ops(&ops, group);
	bz_vec_each(origin, &origins)
		bz_text_json(item(&nodes), *origin);
	bz_text_printf(kernel, "{\"name\":");
	bz_text_json(kernel, bz_group_name(group));
	add_string(kernel, "kind", bz_group_kind_name(reported_kind(fusion, group)));
	add_string(kernel, "target", target);
	bz_text_printf(kernel, ",\"stage\":%zu", report->stages);
	add_flag(kernel, "group", is_group(group));
	add_flag(kernel, "once", group->runs_once);
	bz_text_printf(kernel, ",\"ops\":[%s],\"nodes\":[%s]", bz_text_string(&ops),
		       bz_text_string(&nodes));
	add_amount(kernel, "bytes", bz_group_bytes(group));
	add_amount(kernel, "operations", bz_group_operations(group));
	bz_text_printf(kernel, ",\"reads\":[%s]}", reads);
}

void bz_report_add(struct bz_report *report, const struct bz_fusion *fusion, const char *target)
{
	const bool *recomputed = bz_find_recomputed(fusion);
	size_t *makers = bz_new_array(report->arena, size_t, fusion->graph->value_count);
	size_t *last_read_by =
		bz_new_array(report->arena, size_t, report->kernel_count + fusion->groups.count);

	bz_vec_each(group, &fusion->groups) {
		struct bz_text reads = { .arena = report->arena };

		if ((*group)->feeds)
			continue;
		list_reads(&reads, *group, report->kernel_count++, makers, last_read_by);
		add_kernel(report, fusion, *group, target, bz_text_string(&reads), recomputed);
	}
	bz_vec_each(decision, &fusion->decisions) {
		struct bz_text *entry = item(&report->decisions);

		bz_text_printf(entry, "{\"producer\":");
		bz_text_json(entry, node_label(report->arena, decision->producer));
		add_string(entry, "consumer", node_label(report->arena, decision->consumer));
		add_flag(entry, "fused", decision->fused);
		add_string(entry, "reason", decision->reason);
		bz_text_printf(entry, "}");
	}
	report->stages++;
}

const char *bz_report_text(const struct bz_report *report)
{
	return bz_format(report->arena, "{\"nodes\":%zu,\"kernels\":[%s],\"decisions\":[%s]}",
			 report->source_nodes, bz_text_string(&report->kernels),
			 bz_text_string(&report->decisions));
}
