// SPDX-License-Identifier: MIT
#include "fusion/report.h"

#include <json-c/json.h>
#include <string.h>

#include "base/error.h"
#include "fusion/levels.h"
#include "fusion/work.h"

struct bz_report {
	struct bz_arena *arena;
	json_object *whole, *kernels, *decisions;
	size_t stages;
};

static void release(void *object)
{
	json_object_put(object);
}

/* Gives @child to @parent, under @key or with NULL at the end of an array, and returns it. */
static json_object *attach(json_object *parent, const char *key, json_object *child)
{
	if (!child || (key ? json_object_object_add(parent, key, child) :
			     json_object_array_add(parent, child))) {
		json_object_put(child);
		bz_raise_error(bz_error_no_memory());
	}
	return child;
}

static void attach_string(json_object *parent, const char *key, const char *string)
{
	attach(parent, key, json_object_new_string(string));
}

static void list_members(struct bz_arena *arena, const struct bz_group *group, json_object *ops,
			 json_object *nodes, struct bz_map *listed)
{
	const struct bz_node *previous = NULL;

	if (group->feeder)
		list_members(arena, group->feeder, ops, nodes, listed);
	for (size_t i = group->members.count; i-- > 0;) {
		struct bz_node *node = group->members.items[i]->node;
		void **seen;

		if (node == previous)
			continue;
		previous = node;
		attach_string(ops, NULL, bz_ops[node->op].name);
		if (!node->origin)
			continue;
		seen = bz_map_slot(arena, listed, node->origin, strlen(node->origin));
		if (!*seen)
			attach_string(nodes, NULL, node->origin);
		*seen = node;
	}
}

static const char *node_label(struct bz_arena *arena, const struct bz_node *node)
{
	if (node->origin)
		return bz_format(arena, "%s in %s", bz_ops[node->op].name, node->origin);
	return bz_format(arena, "%s %zu", bz_ops[node->op].name, node->results->id);
}

static void attach_amount(json_object *parent, const char *key, const struct bz_expr *amount)
{
	int64_t number;

	if (bz_expr_constant(amount, &number))
		attach(parent, key, json_object_new_int64(number));
	else
		attach_string(parent, key, bz_expr_string(amount));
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
static void list_reads(json_object *reads, const struct bz_group *group, size_t position,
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
			attach(reads, NULL, json_object_new_uint64(maker - 1));
		}
		if ((*member)->stored && !group->feeds)
			makers[(*member)->node->results->id] = position + 1;
	}
}

struct bz_report *bz_report_new(const struct bz_graph *graph)
{
	struct bz_report *report = bz_new(graph->arena, struct bz_report);

	report->arena = graph->arena;
	report->whole = json_object_new_object();
	if (!report->whole)
		bz_raise_error(bz_error_no_memory());
	bz_arena_defer(report->arena, release, report->whole);
	attach(report->whole, "nodes", json_object_new_uint64(graph->source_node_count));
	report->kernels = attach(report->whole, "kernels", json_object_new_array());
	report->decisions = attach(report->whole, "decisions", json_object_new_array());
	return report;
}

void bz_report_add(struct bz_report *report, const struct bz_fusion *fusion, const char *target)
{
	size_t position = json_object_array_length(report->kernels);
	size_t *makers = bz_new_array(report->arena, size_t, fusion->graph->value_count);
	size_t *last_read_by = bz_new_array(report->arena, size_t, position + fusion->groups.count);

	bz_vec_each(group, &fusion->groups) {
		json_object *kernel, *ops;

		if ((*group)->feeds)
			continue;
		kernel = attach(report->kernels, NULL, json_object_new_object());
		attach_string(kernel, "name", bz_group_name(*group));
		attach_string(kernel, "kind", bz_group_kind_name(reported_kind(fusion, *group)));
		attach_string(kernel, "target", target);
		attach(kernel, "stage", json_object_new_uint64(report->stages));
		attach(kernel, "group", json_object_new_boolean(is_group(*group)));
		attach(kernel, "once", json_object_new_boolean((*group)->runs_once));
		ops = attach(kernel, "ops", json_object_new_array());
		list_members(report->arena, *group, ops,
			     attach(kernel, "nodes", json_object_new_array()),
			     &(struct bz_map){ 0 });
		attach_amount(kernel, "bytes", bz_group_bytes(*group));
		attach_amount(kernel, "operations", bz_group_operations(*group));
		list_reads(attach(kernel, "reads", json_object_new_array()), *group, position++,
			   makers, last_read_by);
	}
	bz_vec_each(decision, &fusion->decisions) {
		json_object *entry = attach(report->decisions, NULL, json_object_new_object());

		attach_string(entry, "producer", node_label(report->arena, decision->producer));
		attach_string(entry, "consumer", node_label(report->arena, decision->consumer));
		attach(entry, "fused", json_object_new_boolean(decision->fused));
		attach_string(entry, "reason", decision->reason);
	}
	report->stages++;
}

const char *bz_report_text(const struct bz_report *report)
{
	const char *text =
		json_object_to_json_string_ext(report->whole, JSON_C_TO_STRING_NOSLASHESCAPE);

	if (!text)
		bz_raise_error(bz_error_no_memory());
	return text;
}
