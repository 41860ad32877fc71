// SPDX-License-Identifier: MIT
#include "compiler/fusion/cost.h"

#include "compiler/eval/known.h"

/* Shared operands count once per use, so a ladder of diamonds would grow without this. */
#define CEILING 1e9

static double elements_of(struct bz_exprs *exprs, const struct bz_value *value)
{
	return BZ_MAX(bz_expr_estimate(bz_shape_elements(exprs, &value->shape)), 1);
}

static struct bz_estimate from_memory(const struct bz_value *value, bool constant)
{
	return (struct bz_estimate){ 1, (double)bz_dtypes[value->dtype].size, constant,
				     .quantised = constant && bz_is_quantised(value),
				     .source = constant ? NULL : value };
}

bool bz_quantises(const struct bz_node *node)
{
	enum braze_dtype dtype = node->results->dtype;

	return node->op == BZ_OP_CAST && (dtype == BRAZE_INT8 || dtype == BRAZE_UINT8) &&
	       bz_dtype_is(bz_operand(node, 0)->dtype, BZ_CLASS_FLOAT);
}

/* Bytes are the cheapest place to store a chain, so their readers do not pay for what made them. */
static struct bz_estimate as_operand(const struct bz_value *value, struct bz_estimate estimate)
{
	if (value->node && bz_quantises(value->node) && !estimate.constant) {
		estimate.operations = estimate.bytes = 1;
		estimate.reads_bytes = true;
	}
	return estimate;
}

static struct bz_estimate estimate_node(struct bz_graph *graph, const struct bz_node *node,
					const struct bz_estimate *estimates)
{
	struct bz_estimate total = { .operations = bz_ops[node->op].cost, .constant = true };
	enum bz_op_kind kind = bz_ops[node->op].kind;

	if (node->op == BZ_OP_CONSTANT)
		return from_memory(node->results, true);
	if (kind > BZ_KIND_INDEX_MAP) {
		total = from_memory(node->results, false);
		if (kind == BZ_KIND_REDUCTION) {
			const struct bz_value *x = bz_operand(node, 0);

			total.source = estimates[x->id].source;
			total.reduces_weights =
				estimates[x->id].constant &&
				bz_shape_is_within(&x->shape, SIZE_MAX, &(size_t){ 0 });
		}
		return total;
	}

	for (size_t i = 0; i < node->operand_count; i++) {
		const struct bz_value *operand = bz_operand(node, i);
		struct bz_estimate part = as_operand(operand, estimates[operand->id]);
		/* A smaller operand is computed once, by hoisting or by a kernel of its own. */
		double share = BZ_MIN(elements_of(&graph->exprs, operand) /
					      elements_of(&graph->exprs, node->results),
				      1);

		total.operations = BZ_MIN(total.operations + share * part.operations, CEILING);
		total.bytes = BZ_MIN(total.bytes + share * part.bytes, CEILING);
		total.constant &= part.constant;
		total.reads_stored |= part.reads_stored;
		if (part.source &&
		    (!total.source || elements_of(&graph->exprs, part.source) >
					      elements_of(&graph->exprs, total.source)))
			total.source = part.source;
		total.quantised |= part.quantised;
		total.reads_bytes |= part.reads_bytes;
		total.matmul = BZ_MAX(total.matmul, part.matmul);
	}
	total.quantised &= total.constant;
	return total;
}

struct bz_estimate *bz_estimate_values(struct bz_graph *graph)
{
	struct bz_estimate *estimates =
		bz_new_array(graph->arena, struct bz_estimate, graph->value_count);
	const bool *stored = bz_stored_inputs(graph);
	size_t matmuls = 0;

	bz_vec_each(input, &graph->body.parameters) {
		estimates[(*input)->id] = from_memory(*input, false);
		estimates[(*input)->id].reads_stored = stored[(*input)->id];
	}
	bz_each_node(node, &graph->body) {
		estimates[node->results->id] = estimate_node(graph, node, estimates);
		if (bz_op_contracts(node->op))
			estimates[node->results->id].matmul = ++matmuls;
	}
	return estimates;
}

/* If so, the matmul's kernel can store @value in place of its own result. */
static bool could_end_epilogue(struct bz_exprs *exprs, const struct bz_value *value,
			       const struct bz_estimate *estimate)
{
	const struct bz_value *source = estimate->source;

	return bz_ops[value->node->op].kind == BZ_KIND_ELEMENTWISE && source && source->node &&
	       bz_op_contracts(source->node->op) && !source->uses->next &&
	       bz_shape_elements(exprs, &source->shape) == bz_shape_elements(exprs, &value->shape);
}

bool bz_recomputing_pays(const struct bz_cost_model *costs, struct bz_exprs *exprs,
			 const struct bz_value *value, const struct bz_estimate *estimate,
			 const struct bz_demand *demand)
{
	double elements = elements_of(exprs, value), groups = (double)demand->groups;
	double size = (double)bz_dtypes[value->dtype].size;
	struct bz_estimate alone = from_memory(value, false);
	double again, keep;

	if (demand->evaluations <= elements || estimate->quantised)
		return true;
	if (demand->groups == 1 && !estimate->reads_bytes &&
	    could_end_epilogue(exprs, value, estimate))
		return false;
	/* An index map answers for itself: if its operand is dear, that is the place to store. */
	if (bz_ops[value->node->op].kind == BZ_KIND_INDEX_MAP) {
		alone.operations += bz_ops[value->node->op].cost;
		estimate = &alone;
	}
	again = (demand->evaluations - elements) * estimate->operations +
		(groups - 1) * elements * estimate->bytes * costs->byte;
	keep = demand->evaluations +
	       (groups + demand->needs_launch) * elements * size * costs->byte +
	       demand->needs_launch * costs->launch;
	return again <= keep;
}
