// SPDX-License-Identifier: MIT
#include "compiler/fusion/rules.h"

#include "compiler/eval/known.h"

/* Bounds one kernel's compile time, and the work of the passes that are quadratic in a group. */
#define MAX_MEMBERS 320
#define WIDE_PARTS 16

/* Fewer rows leave processors idle, which costs more than a launch from so many elements on. */
#define FEWEST_SHARED_ROWS 8
#define FEWEST_SHARED_ELEMENTS (1 << 17)

bool bz_is_view(const struct bz_node *node)
{
	return bz_ops[node->op].kind == BZ_KIND_INDEX_MAP && !bz_ops[node->op].cost;
}

bool bz_is_addressing(const struct bz_candidate *c)
{
	enum bz_op op = c->node->op;

	return op == BZ_OP_BROADCAST || op == BZ_OP_RESHAPE || op == BZ_OP_WINDOW ||
	       op == BZ_OP_DYNAMIC_BROADCAST || (bz_is_view(c->node) && c->estimate->constant);
}

const char *bz_stays_on_device(const struct bz_candidate *c)
{
	enum bz_placement own = bz_placement_of(c->setup, c->node), group = c->group->placement;

	if (c->setup->options.off[own] && !bz_is_addressing(c))
		return own == BZ_PLACE_CPU ? "fusion is off for the CPU" :
					     "fusion is off for the GPU";
	return own && group && own != group && !bz_is_view(c->node) ?
		       "they are on different devices" :
		       NULL;
}

/* Stores run last, one after the other. A whole one mostly vanishes: see
 * compiler/codegen/in_place.h. */
const char *bz_fits_store(const struct bz_candidate *c)
{
	const struct bz_node *root = bz_group_root(c->group);

	if (root->op != BZ_OP_STORE)
		return NULL;
	if (bz_stores_whole(root))
		return "its own kernel can store it";
	if (c->estimate->reads_stored)
		return "it reads an input that a store changes";
	return bz_ops[c->node->op].kind > BZ_KIND_INDEX_MAP ? "a store is a plain loop" : NULL;
}

static bool is_wide_concat(const struct bz_node *node)
{
	return node->op == BZ_OP_CONCAT && node->operand_count > WIDE_PARTS;
}

const char *bz_group_has_capacity(const struct bz_candidate *c)
{
	size_t members = c->group->members.count + c->distinct.count;

	/* Broadcasts are let in past the limit: written out, they can be very large. */
	if (c->node->op == BZ_OP_BROADCAST)
		members /= 2;
	if (members > MAX_MEMBERS)
		return "the group is full";
	if (is_wide_concat(c->node))
		bz_vec_each(member, &c->group->members)
			if (is_wide_concat((*member)->node))
				return "the group has a wide concat already";
	if ((c->node->op == BZ_OP_REDUCE || bz_op_contracts(c->node->op)) &&
	    c->group->space.axis_count + 2 * BRAZE_MAX_RANK > BZ_MAX_AXES)
		return "the group has too many axes";
	return NULL;
}

const char *bz_fits_serial_work(const struct bz_candidate *c)
{
	enum bz_op_kind kind = bz_ops[c->node->op].kind;

	if (kind == BZ_KIND_SERIAL)
		return "its elements depend on each other";
	if (c->group->kind != BZ_GROUP_SERIAL)
		return NULL;
	if (kind == BZ_KIND_REDUCTION || kind == BZ_KIND_CONTRACTION)
		return "the group works through its lines one element at a time";
	if (bz_group_root(c->group)->op == BZ_OP_ARGSORT && !bz_is_view(c->node))
		return "a sort reads its keys many times";
	return NULL;
}

/* It fills whole rows or columns with a number, as a pad does. */
static bool masks_lines(const struct bz_node *node)
{
	return node->op == BZ_OP_SELECT && bz_made_by(bz_operand(node, 0), BZ_OP_BROADCAST) &&
	       bz_splat_element(bz_operand(node, 2));
}

/* The bfloat16 tile copies both operands anyway. Attention's batches are multiplied as float32. */
static bool is_cast_for_bfloat16_tile(const struct bz_candidate *c)
{
	const struct bz_node *matmul = c->group->matmul;

	return c->node->op == BZ_OP_CAST && matmul && bz_operand(matmul, 1)->shape.rank == 2 &&
	       (c->node->results->dtype == BRAZE_BFLOAT16 ||
		bz_operand(c->node, 0)->dtype == BRAZE_BFLOAT16) &&
	       bz_target_dots_bfloat16(c->setup->target, matmul);
}

/* What a cast narrows is better stored narrow, since each tile reads its operands again. */
static bool is_staged_for_free(const struct bz_candidate *c)
{
	const struct bz_node *node = c->node;

	return c->setup->target->converts_operands &&
	       (node->op == BZ_OP_PAD ||
		(node->op == BZ_OP_CAST && bz_dtypes[node->results->dtype].size >=
						   bz_dtypes[bz_operand(node, 0)->dtype].size));
}

const char *bz_fits_contraction_operand(const struct bz_candidate *c)
{
	enum bz_op op = c->node->op;
	bool packs = op == BZ_OP_PAD || op == BZ_OP_CONCAT || masks_lines(c->node) ||
		     (bz_ops[op].kind == BZ_KIND_ELEMENTWISE && c->estimate->constant);

	if (is_staged_for_free(c) || is_cast_for_bfloat16_tile(c))
		return NULL;
	bz_vec_each(read, &c->distinct) {
		if ((*read)->part == BZ_IN_A && !bz_is_view(c->node))
			return "a matrix product reads its left operand many times";
		if ((*read)->part == BZ_IN_B && !bz_is_view(c->node) && !packs)
			return "a matrix product packs its right operand once per block of rows";
	}
	return NULL;
}

/* The threads of a row share out its own reductions, but not those within them. */
static bool is_too_long_to_nest(const struct bz_candidate *c)
{
	const struct bz_shape *shape = &bz_operand(c->node, 0)->shape;
	double elements = 1;

	for (int axis = 0; axis < shape->rank; axis++)
		if (c->node->attributes.reduced >> axis & 1)
			elements *= (double)bz_expr_range(shape->dims[axis]).high;
	return c->setup->target->nested_reduce_limit &&
	       elements > (double)c->setup->target->nested_reduce_limit;
}

static bool would_leave_processors_idle(const struct bz_candidate *c)
{
	struct bz_space *space = &c->group->space;

	return bz_expr_range(bz_loop_trips(space, &space->outer)).high < FEWEST_SHARED_ROWS &&
	       bz_expr_range(bz_shape_elements(space->exprs, &bz_operand(c->node, 0)->shape))
			       .high >= FEWEST_SHARED_ELEMENTS;
}

const char *bz_reduction_fits_rows(const struct bz_candidate *c)
{
	struct bz_dependence dependence = bz_access_dependence(&c->distinct.items[0]->access);
	struct bz_space *space = &c->group->space;
	const struct bz_loop *loop;
	double row_bytes;

	if (c->node->op != BZ_OP_REDUCE)
		return NULL;
	if (c->estimate->reduces_weights)
		return "it reads only weights, so alone it runs only once";
	if (c->group->kind == BZ_GROUP_OUTPUT)
		return "a matrix product's tiles do not hold whole rows";
	if (c->distinct.count > 1 || dependence.irregular)
		return "the reduction would be computed more than once";
	loop = bz_group_loop_of(c->group, dependence.axes);
	if (loop && loop->parent && (is_too_long_to_nest(c) || would_leave_processors_idle(c)))
		return "inside another reduction it would be left to one thread";
	if (loop)
		return NULL;
	if (c->group->kind == BZ_GROUP_ROW)
		return "the group's other reductions run along other axes";

	row_bytes = (double)bz_dtypes[c->node->results->dtype].size;
	bz_vec_each(axis, &space->outer.axes)
		if (!(dependence.axes & bz_axis_bit(*axis)))
			row_bytes *= bz_expr_estimate((*axis)->extent);
	return row_bytes > c->setup->target->costs.cache_bytes ?
		       "a row would not stay in the cache" :
		       NULL;
}

const char *bz_contraction_fits_tiles(const struct bz_candidate *c)
{
	const struct bz_access *access = &c->distinct.items[0]->access;

	if (!bz_op_contracts(c->node->op))
		return NULL;
	if (c->group->kind == BZ_GROUP_ROW)
		return "a matrix product's tiles do not hold whole rows";
	if (c->group->kind == BZ_GROUP_OUTPUT)
		return "the group has a matrix product already";
	if (c->distinct.count > 1 || !bz_group_covers(c->group, access))
		return "the group does not read each element of the product once";
	if (!bz_index_axis(access->index[access->shape->rank - 1]))
		return "the group splits or reverses the product's columns";
	return NULL;
}

/* A group that took the requantisation without its matmul would read the sums as int32. */
const char *bz_requantises_in_epilogue(const struct bz_candidate *c)
{
	if (!bz_quantises(c->node) || !c->estimate->matmul)
		return NULL;
	if (c->group->kind == BZ_GROUP_LOOP && c->group->last_matmul == c->estimate->matmul &&
	    c->distinct.count == 1 && bz_group_covers(c->group, &c->distinct.items[0]->access))
		return NULL;
	return "the matrix product's epilogue can store it as bytes";
}
