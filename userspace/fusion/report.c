// SPDX-License-Identifier: MIT
#include <json-c/json.h>
#include <string.h>

#include "base/error.h"
#include "fusion/fusion.h"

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

static void describe_group(struct bz_arena *arena, json_object *kernel,
			   const struct bz_group *group)
{
	const struct bz_node *previous = NULL;
	struct bz_map listed = { 0 };
	json_object *ops, *nodes;

	attach_string(kernel, "name", bz_group_name(group));
	attach_string(kernel, "kind", bz_group_kind_name(group->kind));
	ops = attach(kernel, "ops", json_object_new_array());
	nodes = attach(kernel, "nodes", json_object_new_array());
	for (size_t i = group->members.count; i-- > 0;) {
		struct bz_node *node = group->members.items[i]->node;
		void **seen;

		if (node == previous)
			continue;
		previous = node;
		attach_string(ops, NULL, bz_ops[node->op].name);
		if (!node->origin)
			continue;
		seen = bz_map_slot(arena, &listed, node->origin, strlen(node->origin));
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

const char *bz_fusion_report(const struct bz_fusion *fusion)
{
	struct bz_arena *arena = fusion->graph->arena;
	json_object *report = json_object_new_object(), *list;
	const char *text;

	if (!report)
		bz_raise_error(bz_error_no_memory());
	bz_arena_defer(arena, release, report);
	attach(report, "nodes", json_object_new_uint64(fusion->graph->source_node_count));

	list = attach(report, "kernels", json_object_new_array());
	bz_vec_each(group, &fusion->groups)
		describe_group(arena, attach(list, NULL, json_object_new_object()), *group);

	list = attach(report, "decisions", json_object_new_array());
	bz_vec_each(decision, &fusion->decisions) {
		json_object *entry = attach(list, NULL, json_object_new_object());

		attach_string(entry, "producer", node_label(arena, decision->producer));
		attach_string(entry, "consumer", node_label(arena, decision->consumer));
		attach(entry, "fused", json_object_new_boolean(decision->fused));
		attach_string(entry, "reason", decision->reason);
	}

	text = json_object_to_json_string_ext(report, JSON_C_TO_STRING_NOSLASHESCAPE);
	if (!text)
		bz_raise_error(bz_error_no_memory());
	return text;
}
