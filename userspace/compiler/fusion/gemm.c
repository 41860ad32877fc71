// SPDX-License-Identifier: MIT
#include "compiler/fusion/gemm.h"

#include "compiler/eval/known.h"
#include "compiler/fusion/rules.h"

/* Fewer rows than this are a GEMV's, however many weights it has. */
#define FEWEST_ROWS 9

static bool is_large(const struct bz_candidate *c, const struct bz_node *matmul)
{
	const struct bz_shape *a = &bz_operand(matmul, 0)->shape, *shape = &matmul->results->shape;
	const struct bz_expr *results = bz_shape_elements(c->group->space.exprs, shape);

	return c->setup->target->library_work &&
	       bz_expr_estimate(results) >=
		       FEWEST_ROWS * bz_expr_estimate(shape->dims[shape->rank - 1]) &&
	       bz_expr_estimate(results) * bz_expr_estimate(a->dims[a->rank - 1]) >=
		       c->setup->target->library_work;
}

static bool widens_half(const struct bz_node *node)
{
	return node && node->op == BZ_OP_CAST && bz_dtype_is_half(bz_operand(node, 0)->dtype);
}

/* Returns the read from memory that @read is, or views or widens; NULL if it computes more. */
static const struct bz_read *plain_load(const struct bz_read *read)
{
	while (read->source && (bz_is_view(read->source->node) || widens_half(read->source->node)))
		read = read->source->reads;
	return read->source || !read->value ? NULL : read;
}

static bool is_bias(const struct bz_read *read, const struct bz_expr *columns,
		    enum braze_dtype dtype)
{
	const struct bz_read *load = plain_load(read);

	return bz_made_by(read->value, BZ_OP_BROADCAST) &&
	       bz_shape_elements(columns->pool, &bz_operand(read->value->node, 0)->shape) ==
		       columns &&
	       load && load->value->dtype == dtype;
}

struct epilogue {
	const struct bz_read *bias;
	bool reorders; /* It has a view that is more than a reshape. */
};

/* Follows @group from its root down to @matmul, which need not have joined it yet. */
static bool match_epilogue(const struct bz_group *group, const struct bz_node *matmul,
			   struct epilogue *epilogue)
{
	const struct bz_shape *shape = &matmul->results->shape;
	const struct bz_member *member = group->members.items[0];
	enum braze_dtype dtype = member->node->results->dtype;

	*epilogue = (struct epilogue){ 0 };
	bz_vec_each(other, &group->members)
		if ((*other)->stored && *other != member)
			return false;
	while (member->node != matmul) {
		const struct bz_node *node = member->node;
		const struct bz_read *next = member->reads;

		if (bz_is_view(node)) {
			epilogue->reorders |= node->op != BZ_OP_RESHAPE;
		} else if (node->op == BZ_OP_ADD && !epilogue->bias &&
			   node->results->dtype == matmul->results->dtype) {
			bool bias_is_first = is_bias(next, shape->dims[shape->rank - 1], dtype);

			epilogue->bias = &member->reads[!bias_is_first];
			next = &member->reads[bias_is_first];
			if (!is_bias(epilogue->bias, shape->dims[shape->rank - 1], dtype))
				return false;
		} else if (node->op != BZ_OP_CAST || epilogue->bias ||
			   !bz_dtype_is_half(node->results->dtype)) {
			return false;
		}
		if (!next->source)
			return next->value == matmul->results;
		member = next->source;
	}
	return true;
}

bool bz_match_gemm(const struct bz_group *group, struct bz_gemm_operands *gemm)
{
	enum braze_dtype result = bz_group_root(group)->results->dtype;
	const struct bz_member *matmul = bz_group_matmul(group);
	struct epilogue epilogue;

	if (!match_epilogue(group, matmul->node, &epilogue))
		return false;
	*gemm = (struct bz_gemm_operands){ plain_load(&matmul->reads[0]),
					   plain_load(&matmul->reads[1]),
					   epilogue.bias ? plain_load(epilogue.bias) : NULL };
	return gemm->a && gemm->b && gemm->a->value->dtype == gemm->b->value->dtype &&
	       (result == gemm->a->value->dtype || result == matmul->node->results->dtype);
}

static bool is_plain_epilogue(const struct bz_candidate *c)
{
	struct epilogue epilogue;

	return c->reads.count == 1 && match_epilogue(c->group, c->node, &epilogue) &&
	       !epilogue.reorders;
}

static bool swaps_last_axes(const struct bz_node *node)
{
	int rank = node->results->shape.rank;

	for (int axis = 0; axis < rank - 2; axis++)
		if (node->attributes.axes[axis] != axis)
			return false;
	return true;
}

static bool fits_operand(const struct bz_node *node, const struct bz_read *read,
			 const struct bz_node *matmul)
{
	const struct bz_node *reader = read->reader->node;
	const struct bz_node *a = bz_operand(matmul, 0)->node, *b = bz_operand(matmul, 1)->node;

	if (node->op == BZ_OP_CAST)
		return reader == matmul && widens_half(a) && widens_half(b) &&
		       bz_operand(a, 0)->dtype == bz_operand(b, 0)->dtype;
	if (node->op == BZ_OP_TRANSPOSE)
		return (reader == matmul || reader->op == BZ_OP_CAST) && swaps_last_axes(node);
	return node->op == BZ_OP_RESHAPE;
}

/* The library cannot read windows, unsigned bytes or blocks, and the tensor cores' tile can. */
static bool needs_own_tile(const struct bz_candidate *c, const struct bz_node *matmul)
{
	const struct bz_value *a = bz_operand(matmul, 0), *b = bz_operand(matmul, 1);

	return matmul->op != BZ_OP_CONTRACT || bz_multiplies_bytes(matmul) ||
	       (c->setup->target->has_tensor_cores && bz_views_windows(a) && widens_half(a->node) &&
		widens_half(b->node));
}

static bool is_for_library(const struct bz_candidate *c, const struct bz_node *matmul)
{
	return is_large(c, matmul) && !needs_own_tile(c, matmul) &&
	       !(c->setup->in_attention && c->setup->in_attention[matmul->results->id]);
}

/* A filter's taps come last in the file, so neither its channels nor its outputs are dense. */
static bool reorders_filter(const struct bz_candidate *c, const struct bz_node *matmul)
{
	return c->setup->target->has_tensor_cores && c->node->op == BZ_OP_TRANSPOSE &&
	       c->estimate->constant && c->distinct.items[0]->part == BZ_IN_B &&
	       bz_views_windows(bz_operand(matmul, 0));
}

/* A library is faster than a generated tile, so a large matmul that it can take is kept a GEMM. */
const char *bz_fits_library(const struct bz_candidate *c)
{
	const struct bz_node *matmul = c->group->matmul;
	enum bz_op op = c->node->op;

	if (op == BZ_OP_CONTRACT && is_for_library(c, c->node) && !is_plain_epilogue(c))
		return "the library's matrix product can add only a bias";
	if (!matmul)
		return NULL;
	if (!is_for_library(c, matmul))
		return reorders_filter(c, matmul) ? "a filter is transposed once, on loading" :
						    NULL;
	bz_vec_each(read, &c->distinct) {
		if ((*read)->part != BZ_IN_BODY && !fits_operand(c->node, *read, matmul))
			return "the library's matrix product reads only plain matrices";
		if ((*read)->part == BZ_IN_BODY && op != BZ_OP_BROADCAST && op != BZ_OP_RESHAPE)
			return "the library's matrix product reads its bias from memory";
	}
	return NULL;
}
