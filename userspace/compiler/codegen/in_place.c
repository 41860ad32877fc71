// SPDX-License-Identifier: MIT
#include "compiler/codegen/in_place.h"

struct usage {
	struct bz_member *maker;	    /* that stores the value */
	const struct bz_group *last_reader; /* from memory */
	size_t stores;			    /* to an input */
	bool is_taken;			    /* as an output's memory, or an input's */
};

static struct usage *survey(const struct bz_fusion *fusion)
{
	struct usage *usages =
		bz_new_array(fusion->graph->arena, struct usage, fusion->graph->value_count);

	bz_vec_each(output, &fusion->graph->body.results)
		usages[(*output)->value->id].is_taken = true;
	bz_vec_each(group, &fusion->groups) {
		bz_vec_each(at, &(*group)->members) {
			struct bz_member *member = *at;

			if (member->node->op == BZ_OP_STORE)
				usages[bz_operand(member->node, 0)->id].stores++;
			else if (member->stored)
				usages[member->node->results->id].maker = member;
			bz_each_memory_read(read, member)
				usages[read->value->id].last_reader = *group;
		}
	}
	return usages;
}

/*
 * Whether each iteration reads only the element of @input that it then overwrites. GPU threads
 * with no element of their own repeat another's reads, which must not end in a check that can fail.
 */
static bool reads_only_own_element(const struct bz_member *maker, const struct bz_value *input)
{
	struct bz_group *group = maker->group;

	bz_vec_each(member, &group->members) {
		if ((*member)->node->op == BZ_OP_GATHER || bz_op_checks((*member)->node->op))
			return false;
		for (size_t i = 0; i < (*member)->node->operand_count; i++)
			if ((*member)->reads[i].value == input &&
			    !bz_access_equal(&group->space, &(*member)->reads[i].access,
					     &maker->access))
				return false;
	}
	return group->kind == BZ_GROUP_LOOP;
}

static bool can_overwrite(const struct usage *usages, const struct bz_node *store)
{
	const struct bz_value *input = bz_operand(store, 0);
	const struct usage *source = &usages[bz_operand(store, 1)->id];
	const struct bz_group *reader = usages[input->id].last_reader;

	if (!bz_stores_whole(store) || usages[input->id].stores > 1 || !source->maker ||
	    source->is_taken)
		return false;
	if (reader == source->maker->group)
		return reads_only_own_element(source->maker, input);
	/* The groups of an attention kernel take turns. */
	return !reader || (!reader->feeds && reader->number > source->maker->group->number);
}

struct bz_value **bz_store_in_place(struct bz_fusion *fusion)
{
	struct bz_value **homes =
		bz_new_array(fusion->graph->arena, struct bz_value *, fusion->graph->value_count);
	struct usage *usages = survey(fusion);
	size_t kept = 0;

	bz_vec_each(group, &fusion->groups) {
		const struct bz_node *root = bz_group_root(*group);
		struct usage *source;

		if (root->op != BZ_OP_STORE || !can_overwrite(usages, root)) {
			fusion->groups.items[kept++] = *group;
			continue;
		}
		source = &usages[bz_operand(root, 1)->id];
		source->is_taken = source->maker->group->in_place = true;
		homes[bz_operand(root, 1)->id] = bz_operand(root, 0);
	}
	fusion->groups.count = kept;
	return homes;
}
