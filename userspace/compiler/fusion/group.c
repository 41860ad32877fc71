// SPDX-License-Identifier: MIT
#include "compiler/fusion/group.h"

#include <string.h>

#include "base/error.h"
#include "compiler/eval/known.h"

#define MAX_NAME_LENGTH 48
#define MAX_STACKED 16

static void add_dependence(struct bz_dependence *dependence, const struct bz_expr *index)
{
	struct bz_linear linear;

	bz_index_linear(index, &linear);
	for (size_t i = 0; i < linear.count; i++) {
		const struct bz_axis *axis = linear.strides[i].axis;

		dependence->axes |= axis->source ? axis->varies_with : bz_axis_bit(axis);
		dependence->irregular |= axis->source != NULL;
	}
}

struct bz_dependence bz_access_dependence(const struct bz_access *access)
{
	struct bz_dependence dependence = { .irregular = access->condition || access->overlaps };

	for (int i = 0; i < access->shape->rank; i++)
		add_dependence(&dependence, access->index[i]);
	for (const struct bz_condition *c = access->condition; c; c = c->outer)
		add_dependence(&dependence, c->slack);
	return dependence;
}

struct bz_axis *bz_index_axis(const struct bz_expr *index)
{
	const struct bz_atom *atom = bz_expr_atom(bz_index_update(index));

	return atom ? atom->meaning : NULL;
}

const struct bz_member *bz_group_matmul(const struct bz_group *group)
{
	const struct bz_member *matmul = NULL;

	bz_vec_each(member, &group->members)
		if ((*member)->node == group->matmul)
			matmul = *member;
	bz_assert(matmul);
	return matmul;
}

struct bz_loop *bz_group_loop_of(struct bz_group *group, bz_axes axes)
{
	struct bz_loop *home = bz_space_home(&group->space, axes);

	return bz_loop_scope(home) == axes ? home : NULL;
}

bool bz_group_covers(struct bz_group *group, const struct bz_access *access)
{
	struct bz_dependence dependence = bz_access_dependence(access);
	struct bz_loop *loop = bz_group_loop_of(group, dependence.axes);
	struct bz_space *space = &group->space;
	const struct bz_expr *trips;

	if (group->kind == BZ_GROUP_SERIAL || dependence.irregular || !loop ||
	    (loop->parent && loop->parent != &space->outer))
		return false;
	/* Regular index maps are one-to-one on the axes that they use, so counting is enough. */
	trips = bz_loop_trips(space, loop);
	if (loop->parent)
		trips = bz_expr_mul(trips, bz_loop_trips(space, loop->parent));
	return trips == bz_shape_elements(space->exprs, access->shape);
}

/* Restates the walk over @loop in @shape, if the two have the same elements. */
static bool walks(struct bz_space *space, const struct bz_loop *loop, const struct bz_shape *shape,
		  struct bz_access *walk)
{
	struct bz_shape *own = bz_new(space->exprs->arena, struct bz_shape);

	if (loop->axes.count > BRAZE_MAX_RANK)
		return false;
	*walk = (struct bz_access){ .shape = own };
	bz_vec_each(axis, &loop->axes) {
		walk->index[own->rank] = (*axis)->symbol;
		own->dims[own->rank++] = (*axis)->extent;
	}
	return bz_access_reshape(space, walk, shape);
}

/*
 * Reductions over the same extents share a loop, and share it with the row that the group stores.
 * That is what makes softmax's exponential one member, read by both the sum and the division.
 */
static struct bz_access enter_reduction(struct bz_group *group, struct bz_member *member)
{
	const struct bz_shape *shape = &bz_operand(member->node, 0)->shape;
	struct bz_space *space = &group->space;
	struct bz_shape *reduced = bz_new(space->exprs->arena, struct bz_shape);
	bz_axes axes = bz_access_dependence(&member->access).axes;
	struct bz_loop *parent;
	struct bz_access walk;

	for (int i = 0; i < shape->rank; i++)
		if (member->node->attributes.reduced >> i & 1)
			reduced->dims[reduced->rank++] = shape->dims[i];
	if (group->kind == BZ_GROUP_LOOP && axes != bz_loop_axes(&space->outer))
		bz_space_sink(space, axes);
	group->kind = BZ_GROUP_ROW;

	parent = bz_group_loop_of(group, axes);
	bz_assert(parent);
	bz_vec_each(child, &parent->children) {
		member->loop = *child;
		if (walks(space, *child, reduced, &walk))
			return walk;
	}
	member->loop = bz_loop_new(space, parent);
	return bz_access_walk(space, member->loop, reduced);
}

static struct bz_access enter_contraction(struct bz_group *group, struct bz_member *member)
{
	const struct bz_shape *left = &bz_operand(member->node, 0)->shape;
	struct bz_access free = { 0 };
	struct bz_axis *k_axis;

	group->kind = BZ_GROUP_OUTPUT;
	group->matmul = member->node;
	group->columns = bz_index_axis(member->access.index[member->access.shape->rank - 1]);
	bz_assert(group->columns);
	group->columns->whole = true;

	member->loop = bz_loop_new(&group->space, &group->space.outer);
	k_axis = bz_loop_add_axis(&group->space, member->loop, left->dims[left->rank - 1]);
	/* Windows are read where they lie, a loop for each of their axes. */
	k_axis->whole = !bz_views_windows(bz_operand(member->node, 0));
	free.index[0] = k_axis->symbol;
	if (!bz_op_contracts_blocks(member->node->op))
		return free;
	/* The fields, scales and zeros have rows of different lengths, so each has its own loop. */
	k_axis->whole = true;
	for (size_t i = 1; i < member->node->operand_count; i++) {
		struct bz_loop *loop = bz_loop_new(&group->space, &group->space.outer);

		free.index[i] = bz_loop_add_axis(&group->space, loop,
						 bz_operand(member->node, i)->shape.dims[1])
					->symbol;
		group->weight_loops[i - 1] = loop;
	}
	return free;
}

static struct bz_access enter_gather(struct bz_group *group, struct bz_member *member)
{
	const struct bz_shape *data = &bz_operand(member->node, 0)->shape;
	bz_axes axes = bz_access_dependence(&member->access).axes;
	struct bz_access positions = { 0 };
	size_t count = 0;

	for (int i = 0; i < data->rank; i++) {
		struct bz_axis *position;

		if (member->node->attributes.axes[i] != BZ_INDEXED)
			continue;
		position = bz_position_new(&group->space, data->dims[i], &member->reads[count + 1],
					   axes);
		member->reads[count + 1].position = position;
		positions.index[count++] = position->symbol;
	}
	return positions;
}

/* Parts of one position each can be read from any position, so they can share their work. */
static void enter_stack(struct bz_member *member)
{
	const struct bz_node *node = member->node;
	struct bz_axis *axis = bz_index_axis(member->access.index[node->attributes.axis]);

	if (!axis || axis->source || node->operand_count > MAX_STACKED ||
	    !bz_expr_is(axis->extent, (int64_t)node->operand_count))
		return;
	for (size_t i = 0; i < node->operand_count; i++)
		if (!bz_expr_is(bz_operand(node, i)->shape.dims[node->attributes.axis], 1))
			return;
	axis->whole = axis->stacked = true;
	for (size_t i = 0; i < node->operand_count; i++)
		member->reads[i].access.condition = member->access.condition;
}

struct bz_member *bz_group_add(struct bz_group *group, struct bz_node *node,
			       const struct bz_access *access, enum bz_kernel_part part)
{
	struct bz_arena *arena = group->space.exprs->arena;
	struct bz_member *member = bz_new(arena, struct bz_member);
	struct bz_access free = { 0 };

	*member = (struct bz_member){
		.number = group->members.count,
		.group = group,
		.node = node,
		.access = *access,
		.reads = bz_new_array(arena, struct bz_read, node->operand_count),
	};
	bz_vec_push(arena, &group->members, member);

	if (node->op == BZ_OP_REDUCE)
		free = enter_reduction(group, member);
	else if (bz_op_contracts(node->op))
		free = enter_contraction(group, member);
	else if (node->op == BZ_OP_GATHER)
		free = enter_gather(group, member);

	for (size_t i = 0; i < node->operand_count; i++) {
		struct bz_read *read = &member->reads[i];

		read->reader = member;
		read->part = part;
		if (bz_op_contracts(node->op))
			read->part = i ? BZ_IN_B : BZ_IN_A;
		if (bz_access_operand(&group->space, node, i, access, free.index, &read->access))
			read->value = bz_operand(node, i);
		read->applies = read->access.condition;
	}
	if (node->op == BZ_OP_CONCAT)
		enter_stack(member);
	return member;
}

static const struct bz_expr *whole_axis(struct bz_space *space, struct bz_loop *loop,
					const struct bz_expr *extent)
{
	struct bz_axis *axis = bz_loop_add_axis(space, loop, extent);

	axis->whole = true;
	return axis->symbol;
}

/* The updates of one line have a loop of their own, beside the one that copies the line's data. */
static void enter_scatter(struct bz_group *group, struct bz_member *root)
{
	struct bz_access walk = { .shape = &bz_operand(root->node, 1)->shape };
	struct bz_read *index = &root->reads[bz_first_index(BZ_OP_SCATTER)];
	const struct bz_shape *data = root->access.shape;
	const int *axes = root->node->attributes.axes;
	struct bz_space *space = &group->space;

	root->loop = bz_loop_new(space, &space->outer);
	for (int i = 0; i < data->rank; i++)
		if (axes[i] != BZ_INDEXED)
			walk.index[axes[i]] = root->access.index[i];
	for (int i = 0; i < walk.shape->rank; i++)
		if (!walk.index[i])
			walk.index[i] = whole_axis(space, root->loop, walk.shape->dims[i]);
	for (size_t i = 1; i < root->node->operand_count; i++)
		root->reads[i].access = walk;

	group->destination = root->access;
	for (int i = 0; i < data->rank; i++) {
		if (axes[i] != BZ_INDEXED)
			continue;
		index->position =
			bz_position_new(space, data->dims[i], index, bz_loop_scope(root->loop));
		group->destination.index[i] = index++->position->symbol;
	}
}

/* The outer loop is over the lines that do not affect each other, and its first child along one. */
static void start_serial(struct bz_group *group, struct bz_node *root)
{
	struct bz_access walk = { .shape = &root->results->shape };
	struct bz_space *space = &group->space;
	struct bz_loop *line = bz_loop_new(space, &space->outer);
	bool scatters = root->op == BZ_OP_SCATTER;

	group->kind = BZ_GROUP_SERIAL;
	for (int i = 0; i < walk.shape->rank; i++) {
		bool along = scatters ? root->attributes.axes[i] == BZ_INDEXED :
					root->attributes.axis == i;

		walk.index[i] =
			whole_axis(space, along ? line : &space->outer, walk.shape->dims[i]);
	}
	bz_group_add(group, root, &walk, BZ_IN_BODY)->stored = true;
	if (scatters)
		enter_scatter(group, group->members.items[0]);
}

struct bz_group *bz_group_new(struct bz_graph *graph, size_t number, struct bz_node *root)
{
	struct bz_group *group = bz_new(graph->arena, struct bz_group);
	struct bz_access walk;

	group->number = number;
	group->space.exprs = &graph->exprs;
	if (bz_ops[root->op].kind == BZ_KIND_SERIAL) {
		start_serial(group, root);
		return group;
	}
	walk = bz_access_walk(&group->space, &group->space.outer, &root->results->shape);
	bz_group_add(group, root, &walk, BZ_IN_BODY)->stored = true;
	return group;
}

const char *bz_group_kind_name(enum bz_group_kind kind)
{
	static const char *const names[] = {
		[BZ_GROUP_LOOP] = "loop",     [BZ_GROUP_ROW] = "row",
		[BZ_GROUP_OUTPUT] = "output", [BZ_GROUP_ATTENTION] = "attention",
		[BZ_GROUP_SERIAL] = "serial",
	};

	return names[kind];
}

static const char *short_name(const struct bz_node *node)
{
	static const char *const reductions[BZ_OP_COUNT] = {
		[BZ_OP_ADD] = "sum",
		[BZ_OP_MUL] = "prod",
		[BZ_OP_MIN] = "amin",
		[BZ_OP_MAX] = "amax",
	};

	return node->op == BZ_OP_REDUCE ? reductions[node->attributes.combiner] :
					  bz_ops[node->op].name;
}

const char *bz_group_name(const struct bz_group *group)
{
	struct bz_text name = { .arena = group->space.exprs->arena };
	const struct bz_node *previous = NULL;

	if (group->feeder)
		bz_text_printf(&name, "%s", bz_group_name(group->feeder));
	for (size_t i = group->members.count; i-- > 0;) {
		const struct bz_member *member = group->members.items[i];
		const struct bz_node *node = member->node;
		bool telling = bz_ops[node->op].cost || (!i && !name.length);
		bool packs = node->operand_count && member->reads[0].part == BZ_IN_B;

		if (node == previous || !telling || packs)
			continue;
		if (name.length > MAX_NAME_LENGTH) {
			bz_text_printf(&name, "%s", strstr(name.data, "_etc") ? "" : "_etc");
			break;
		}
		bz_text_printf(&name, "%s%s", name.length ? "_" : "", short_name(node));
		previous = node;
	}
	return bz_text_string(&name);
}
