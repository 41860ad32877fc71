// SPDX-License-Identifier: MIT
#include "compiler/text/print.h"

#include <inttypes.h>

#include "base/error.h"
#include "compiler/text/syntax.h"

struct printer {
	struct bz_text *text;
	struct bz_graph *graph;
	const struct bz_constant_locator *locator;
	/* For each value, it has the input's number, or the label plus the number of inputs. */
	size_t *numbers;
	size_t labels;
};

static void put(struct printer *p, const char *string)
{
	bz_text_printf(p->text, "%s", string);
}

static void put_separator(struct printer *p, size_t index)
{
	put(p, index ? ", " : "");
}

static void print_value(struct printer *p, const struct bz_value *value)
{
	put(p, "%");
	if (p->numbers[value->id] >= p->graph->inputs.count)
		bz_text_printf(p->text, "%zu", p->numbers[value->id] - p->graph->inputs.count);
	else
		bz_print_name(p->text, p->graph->inputs.items[p->numbers[value->id]].name);
}

static void print_exprs(struct printer *p, const struct bz_expr *const *exprs, size_t count)
{
	put(p, "[");
	for (size_t i = 0; i < count; i++) {
		put_separator(p, i);
		bz_expr_print(p->text, exprs[i]);
	}
	put(p, "]");
}

static void print_type(struct printer *p, const struct bz_value *value)
{
	bz_text_printf(p->text, ": %s", bz_dtypes[value->dtype].name);
	print_exprs(p, value->shape.dims, value->shape.rank);
	if (value->placement != BZ_PLACE_UNKNOWN)
		bz_text_printf(p->text, " on %s", bz_placement_names[value->placement]);
}

static size_t element_count(struct printer *p, const struct bz_value *value)
{
	int64_t count;

	bz_assert(bz_expr_constant(bz_shape_elements(&p->graph->exprs, &value->shape), &count));
	return count;
}

static void print_data(struct printer *p, const struct bz_value *value, const char *data)
{
	size_t count = element_count(p, value), size = bz_dtypes[value->dtype].size;
	size_t segment, offset;

	if (count && p->locator &&
	    p->locator->locate(p->locator->context, data, count * size, &segment, &offset)) {
		bz_text_printf(p->text, "segment(%zu, %zu)", segment, offset);
		return;
	}
	put(p, "[");
	for (size_t i = 0; i < count; i++) {
		put_separator(p, i);
		bz_element_print(p->text, value->dtype, data + i * size);
	}
	put(p, "]");
}

/* The attributes that have something for each axis of the first operand, or of a window. */
static void print_per_axis(struct printer *p, const struct bz_node *node,
			   enum bz_attribute_kind kind)
{
	const struct bz_attributes *attributes = &node->attributes;
	const struct bz_value *owner =
		node->op == BZ_OP_WINDOW ? node->results : bz_operand(node, 0);
	size_t listed = 0;

	put(p, "[");
	for (int i = 0; i < owner->shape.rank; i++) {
		if (kind == BZ_ATTRIBUTE_REDUCED && !(attributes->reduced >> i & 1))
			continue;
		put_separator(p, listed++);
		if (kind == BZ_ATTRIBUTE_REDUCED)
			bz_text_printf(p->text, "%d", i);
		else if (kind == BZ_ATTRIBUTE_STARTS)
			bz_expr_print(p->text, attributes->starts[i]);
		else if (kind == BZ_ATTRIBUTE_STEPS)
			bz_text_printf(p->text, "%" PRId64, attributes->steps[i]);
		else if (attributes->axes[i] == BZ_INDEXED)
			put(p, "*");
		else
			bz_text_printf(p->text, "%d", attributes->axes[i]);
	}
	put(p, "]");
}

static void print_attribute(struct printer *p, const struct bz_node *node,
			    enum bz_attribute_kind kind)
{
	const struct bz_attributes *attributes = &node->attributes;

	put(p, " ");
	if (bz_attribute_names[kind])
		bz_text_printf(p->text, "%s=", bz_attribute_names[kind]);
	switch (kind) {
	case BZ_ATTRIBUTE_DATA:
		print_data(p, node->results, attributes->data);
		break;
	case BZ_ATTRIBUTE_SIZES:
		print_exprs(p, attributes->sizes, element_count(p, node->results));
		break;
	case BZ_ATTRIBUTE_AXIS:
		bz_text_printf(p->text, "%d", attributes->axis);
		break;
	case BZ_ATTRIBUTE_COMBINER:
		put(p, bz_ops[attributes->combiner].name);
		break;
	default:
		print_per_axis(p, node, kind);
	}
}

static void end_line(struct printer *p, const char *origin)
{
	if (origin) {
		put(p, " from ");
		bz_print_quoted(p->text, origin);
	}
	put(p, "\n");
}

static void print_guard(struct printer *p, const struct bz_guard *guard)
{
	put(p, "guard ");
	bz_expr_print(p->text, guard->left);
	bz_text_printf(p->text, " %s ", bz_relation_symbols[guard->relation]);
	bz_expr_print(p->text, guard->right);
	end_line(p, guard->origin);
}

static void print_definition(struct printer *p, const struct bz_value *value, size_t position)
{
	p->numbers[value->id] = p->graph->inputs.count + p->labels++;
	put_separator(p, position);
	print_value(p, value);
	print_type(p, value);
}

static void indent(struct printer *p, int depth)
{
	for (int i = 0; i < depth; i++)
		put(p, "  ");
}

static void print_contents(struct printer *p, const struct bz_block *block);

static void print_block(struct printer *p, const struct bz_block *block)
{
	put(p, " {");
	for (size_t i = 0; i < block->parameters.count; i++) {
		put(p, i ? "" : " ");
		print_definition(p, block->parameters.items[i], i);
	}
	put(p, "\n");
	print_contents(p, block);
	indent(p, block->depth);
	put(p, "yield");
	for (size_t i = 0; i < block->results.count; i++) {
		put(p, i ? ", " : " ");
		print_value(p, block->results.items[i]->value);
	}
	put(p, "\n");
	indent(p, block->depth - 1);
	put(p, "}");
}

static void print_node(struct printer *p, const struct bz_node *node)
{
	for (size_t i = 0; i < node->result_count; i++)
		print_definition(p, &node->results[i], i);
	bz_text_printf(p->text, " = %s", bz_ops[node->op].name);
	for (size_t i = 0; i < node->operand_count; i++) {
		put(p, i ? ", " : " ");
		print_value(p, bz_operand(node, i));
	}
	for (int kind = 0; kind < BZ_ATTRIBUTE_COUNT; kind++)
		if (bz_op_has_attribute(node->op, kind))
			print_attribute(p, node, kind);
	for (size_t i = 0; i < node->blocks.count; i++) {
		put(p, i ? " else" : "");
		print_block(p, node->blocks.items[i]);
	}
	for (size_t i = 0; i < node->after.count; i++) {
		put(p, i ? ", " : " after ");
		print_value(p, node->after.items[i]->results);
	}
	end_line(p, node->origin);
}

static void print_contents(struct printer *p, const struct bz_block *block)
{
	bz_vec_each(guard, &block->guards) {
		indent(p, block->depth);
		print_guard(p, guard);
	}
	bz_each_node(node, block) {
		indent(p, block->depth);
		print_node(p, node);
	}
}

static void print_input(struct printer *p, const struct bz_input *input,
			const struct bz_value *value)
{
	put(p, "input ");
	bz_print_name(p->text, input->name);
	print_type(p, value);
	if (input->is_seed) {
		put(p, " = random");
	} else if (input->size) {
		put(p, " = size ");
		bz_expr_print(p->text, input->size);
	} else if (input->fallback) {
		put(p, " = ");
		print_data(p, value, input->fallback);
	}
	end_line(p, NULL);
}

static void print_kept(struct printer *p, const struct bz_state_entry *kept)
{
	struct bz_value *const *inputs = p->graph->body.parameters.items;

	put(p, "state ");
	bz_print_name(p->text, kept->output);
	put(p, " into ");
	print_value(p, inputs[kept->input]);
	if (kept->added) {
		put(p, " appends ");
		bz_expr_print(p->text, kept->added);
		put(p, " after ");
		print_value(p, inputs[kept->length_input]);
		bz_text_printf(p->text, " axis=%d%s", kept->axis,
			       kept->room_axis ? " in_order" : "");
	}
	if (kept->has_positions) {
		put(p, " at ");
		print_value(p, inputs[kept->positions_input]);
	}
	end_line(p, NULL);
}

/* A cache's line stands where its output would, and any other state's line follows its output. */
static void print_outputs(struct printer *p)
{
	const struct bz_graph *graph = p->graph;

	for (size_t position = 0, output = 0, next = 0;
	     output < graph->outputs.count || next < graph->kept.count; position++) {
		const struct bz_state_entry *kept = NULL;

		if (next < graph->kept.count && graph->kept.items[next].position == position)
			kept = &graph->kept.items[next++];
		if (!kept || !kept->added) {
			put(p, "output ");
			bz_print_name(p->text, graph->outputs.items[output]);
			put(p, " = ");
			print_value(p, graph->body.results.items[output++]->value);
			end_line(p, NULL);
		}
		if (kept)
			print_kept(p, kept);
	}
}

void bz_graph_print(struct bz_text *text, struct bz_graph *graph,
		    const struct bz_constant_locator *locator)
{
	struct printer p = {
		.text = text,
		.graph = graph,
		.locator = locator,
		.numbers = bz_new_array(text->arena, size_t, graph->value_count),
	};

	bz_text_printf(text, "%s %d\n", BZ_TEXT_MAGIC, BZ_TEXT_VERSION);
	if (graph->source_node_count)
		bz_text_printf(text, "source_nodes %zu\n", graph->source_node_count);
	for (size_t i = 0; i < graph->inputs.count; i++) {
		p.numbers[graph->body.parameters.items[i]->id] = i;
		print_input(&p, &graph->inputs.items[i], graph->body.parameters.items[i]);
	}
	print_contents(&p, &graph->body);
	print_outputs(&p);
}
