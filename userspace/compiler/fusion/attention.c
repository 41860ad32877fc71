// SPDX-License-Identifier: MIT
#include "compiler/fusion/attention.h"

#include "compiler/fusion/softmax.h"

/* With fewer rows to each pair of matrices, packing them is most of the work either way. */
#define FEWEST_ROWS 4

#define FUSED_REASON "a few rows at a time pass between them, as in attention"

struct traffic {
	struct bz_group *maker, *reader;
	bool shared; /* with another reader, or the caller */
};

static struct traffic *survey(const struct bz_fusion *fusion)
{
	struct traffic *traffic =
		bz_new_array(fusion->graph->arena, struct traffic, fusion->graph->value_count);

	bz_vec_each(output, &fusion->graph->body.results)
		traffic[(*output)->value->id].shared = true;
	bz_each_node(node, &fusion->graph->body)
		bz_vec_each(earlier, &node->after)
			traffic[(*earlier)->results->id].shared = true;
	bz_vec_each(group, &fusion->groups) {
		bz_vec_each(at, &(*group)->members) {
			const struct bz_member *member = *at;

			if (member->stored)
				traffic[member->node->results->id].maker = *group;
			bz_each_memory_read(read, member) {
				struct traffic *t = &traffic[read->value->id];

				t->shared |= t->reader && t->reader != *group;
				t->reader = *group;
			}
		}
	}
	return traffic;
}

/* The group of @kind that is there only to give @value to its reader, or NULL. */
static struct bz_group *private_maker(const struct traffic *traffic, const struct bz_value *value,
				      enum bz_group_kind kind)
{
	struct bz_group *maker = traffic[value->id].maker;

	if (!maker || maker->kind != kind || maker->feeder ||
	    bz_group_root(maker)->results != value)
		return NULL;
	bz_vec_each(member, &maker->members)
		if (traffic[(*member)->node->results->id].shared ||
		    ((*member)->stored && (*member)->number))
			return NULL;
	return maker;
}

size_t bz_row_order(const struct bz_group *group, const struct bz_expr *index,
		    const struct bz_expr *length, const struct bz_axis **axes)
{
	const struct bz_loop *outer = &group->space.outer;
	size_t wanted = outer->axes.count - (group->columns != NULL);
	bz_axes taken = group->columns ? bz_axis_bit(group->columns) : 0;
	const struct bz_expr *stride = length;
	struct bz_linear linear;

	bz_index_linear(index, &linear);
	for (size_t count = 0; count < wanted; count++) {
		axes[count] = NULL;
		bz_vec_each(axis, &outer->axes)
			if (!(taken & bz_axis_bit(*axis)) &&
			    bz_index_stride(index, *axis) == stride)
				axes[count] = *axis;
		if (!axes[count])
			return 0;
		taken |= bz_axis_bit(axes[count]);
		stride = bz_expr_mul(stride, axes[count]->extent);
	}
	return bz_expr_is(linear.base, 0) ? wanted : 0;
}

/*
 * Returns how many consecutive rows of the matrix at @access, which runs along @along, share the
 * matmul's B. Returns NULL unless the matrix is dense.
 */
static const struct bz_expr *shared_rows(struct bz_group *group, const struct bz_access *access,
					 const struct bz_axis *along)
{
	const struct bz_expr *index = bz_access_offset(&group->space, access);
	const struct bz_axis *axes[BZ_MAX_AXES];

	if (bz_access_dependence(access).irregular ||
	    !bz_expr_is(bz_index_stride(index, along), 1) ||
	    !bz_row_order(group, index, along->extent, axes) ||
	    bz_access_dependence(&bz_group_matmul(group)->reads[1].access).axes &
		    bz_axis_bit(axes[0]))
		return NULL;
	return axes[0]->extent;
}

static const struct bz_loop *row_of(struct bz_group *group)
{
	return bz_space_home(&group->space,
			     bz_access_dependence(&group->members.items[0]->access).axes);
}

/* Whether @group turns each row of @scores, which have @length, into the same row of its result. */
static bool maps_rows(struct bz_group *group, const struct bz_value *scores,
		      const struct bz_expr *length)
{
	const struct bz_access *result = &group->members.items[0]->access;
	const struct bz_loop *row = row_of(group);
	const struct bz_axis *axes[BZ_MAX_AXES];

	bz_vec_each(member, &group->members)
		bz_each_memory_read(read, *member)
			if (read->value == scores &&
			    !bz_access_equal(&group->space, &read->access, result))
				return false;
	return row->parent && bz_loop_trips(&group->space, row) == length &&
	       bz_row_order(group, bz_access_offset(&group->space, result), length, axes) &&
	       bz_shape_elements(length->pool, &scores->shape) ==
		       bz_shape_elements(length->pool, result->shape);
}

static bool widens_half(const struct bz_member *member)
{
	return member->node->op == BZ_OP_CAST && bz_dtype_is_half(member->reads[0].value->dtype);
}

/*
 * Returns the one read from memory under a matmul's A, or NULL if its value is read elsewhere too.
 */
static const struct bz_read *read_of_a(const struct bz_group *group, bool may_widen)
{
	const struct bz_read *a = &bz_group_matmul(group)->reads[0];

	while (a->source && (bz_is_view(a->source->node) || (may_widen && widens_half(a->source))))
		a = &a->source->reads[0];
	bz_vec_each(member, &group->members)
		bz_each_memory_read(read, *member)
			if (read != a && read->value == a->value)
				return NULL;
	return a->source ? NULL : a;
}

/* The lesser of two counts, if it divides the other. */
static const struct bz_expr *common_rows(const struct bz_expr *a, const struct bz_expr *b)
{
	const struct bz_expr *rest;

	for (int turn = 0; a && b && turn < 2; turn++) {
		bz_expr_divide(turn ? a : b, turn ? b : a, &rest);
		if (bz_expr_is(rest, 0))
			return turn ? b : a;
	}
	return NULL;
}

/* Prepacking weights is better than packing them in each task, and int8 has a tile of its own. */
static bool stands_alone(const struct bz_estimate *estimates, const struct bz_group *group)
{
	return estimates[bz_operand(group->matmul, 1)->id].constant ||
	       bz_multiplies_bytes(group->matmul) || bz_op_contracts_blocks(group->matmul->op);
}

static bool multiplies_floats(const struct bz_group *group)
{
	return bz_operand(group->matmul, 1)->dtype == BRAZE_FLOAT32;
}

static bool can_stream(const struct bz_group *first, struct bz_softmax softmax,
		       const struct bz_group *last)
{
	return softmax.row_max && softmax.row_max->node->results->dtype == BRAZE_FLOAT32 &&
	       multiplies_floats(first) && multiplies_floats(last);
}

static bool link_chain(const struct traffic *traffic, const struct bz_estimate *estimates,
		       const struct bz_target *target, struct bz_group *last)
{
	const struct bz_read *a = last->matmul && !stands_alone(estimates, last) ?
					  read_of_a(last, target->has_tensor_cores) :
					  NULL;
	struct bz_group *middle = a ? private_maker(traffic, a->value, BZ_GROUP_ROW) : NULL;
	const struct bz_axis *k_axis;
	struct bz_softmax softmax;

	if (!middle || bz_group_matmul(last)->loop->axes.count > 1 ||
	    bz_shape_elements(last->space.exprs, &a->value->shape) !=
		    bz_shape_elements(last->space.exprs, &bz_operand(last->matmul, 0)->shape))
		return false;
	k_axis = bz_group_matmul(last)->loop->axes.items[0];
	softmax = bz_match_softmax(middle, row_of(middle));
	bz_vec_each(member, &middle->members) {
		bz_each_memory_read(read, *member) {
			struct bz_group *first =
				private_maker(traffic, read->value, BZ_GROUP_OUTPUT);
			const struct bz_expr *rows;

			if (!first || stands_alone(estimates, first) ||
			    bz_group_matmul(first)->loop->axes.count > 1 ||
			    first->columns->extent != k_axis->extent ||
			    !maps_rows(middle, read->value, k_axis->extent) ||
			    (target->needs_online_softmax && !can_stream(first, softmax, last)))
				continue;
			rows = common_rows(shared_rows(first, &first->members.items[0]->access,
						       first->columns),
					   shared_rows(last, &a->access, k_axis));
			if (!rows || bz_expr_estimate(rows) < FEWEST_ROWS)
				continue;
			last->feeder = middle;
			middle->feeder = first;
			middle->softmax = softmax;
			middle->feeds = first->feeds = true;
			last->segment = rows;
			return true;
		}
	}
	return false;
}

static void revise_decisions(struct bz_fusion *fusion, const struct traffic *traffic)
{
	bz_vec_each(decision, &fusion->decisions) {
		const struct bz_group *maker = traffic[decision->producer->results->id].maker;

		if (maker && maker->feeds)
			*decision = (struct bz_decision){ decision->producer, decision->consumer,
							  true, FUSED_REASON };
	}
}

static void place_chain(struct bz_group *group, struct bz_group **order, size_t *count)
{
	if (group->feeder)
		place_chain(group->feeder, order, count);
	order[(*count)++] = group;
}

void bz_find_attention(struct bz_fusion *fusion, const struct bz_target *target)
{
	const struct bz_estimate *estimates = bz_estimate_values(fusion->graph);
	const struct traffic *traffic = survey(fusion);
	struct bz_group **order =
		bz_new_array(fusion->graph->arena, struct bz_group *, fusion->groups.count);
	size_t count = 0;

	bz_vec_each(group, &fusion->groups)
		link_chain(traffic, estimates, target, *group);
	bz_vec_each(group, &fusion->groups)
		if (!(*group)->feeds)
			place_chain(*group, order, &count);
	for (size_t i = 0; i < count; i++) {
		fusion->groups.items[i] = order[i];
		order[i]->number = count - 1 - i;
	}
	revise_decisions(fusion, traffic);
}

const bool *bz_attention_matmuls(const struct bz_fusion *fusion)
{
	bool *marks = NULL;

	bz_vec_each(at, &fusion->groups) {
		const struct bz_group *group = *at;

		if (!group->matmul || !(group->feeds || group->feeder))
			continue;
		marks = marks ?:
				bz_new_array(fusion->graph->arena, bool,
					     fusion->graph->value_count);
		marks[group->matmul->results->id] = true;
	}
	return marks;
}
