// SPDX-License-Identifier: MIT
/*
 * Reads every line before it builds any node. A guard narrows the range of a symbol, after which
 * the same text can simplify to another expression; this way each is read just as it was written.
 */
#include "compiler/text/parse.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "compiler/compose/compose.h"
#include "compiler/ir/control.h"
#include "compiler/ir/scope.h"
#include "compiler/ir/state.h"
#include "compiler/text/composite.h"
#include "compiler/text/scan.h"
#include "compiler/text/syntax.h"
#include "compiler/text/upgrade.h"

#define UTF8_MARK "\xef\xbb\xbf"

enum statement_kind {
	INPUT,
	GUARD,
	NODE,
	OUTPUT,
	STATE
};

struct block;
struct statement;

/* A value that a statement or a block introduces. */
struct definition {
	struct bz_type type;
	enum bz_placement placement;
	const struct block *block;
	size_t input;		      /* This is its position, if it is an input. */
	const struct statement *node; /* This statement makes the value, or is NULL. */
	struct bz_value *value;	      /* It is set once the node is built. */
};

typedef BZ_VEC(struct definition *) definitions;

struct statement {
	enum statement_kind kind;
	size_t line;
	const char *name; /* It names an input, an output or a node's origin. */
	struct bz_guard guard;
	bool is_seed;
	bool is_in_order;
	const struct bz_expr *size; /* An input gives it, or a cache grows by it. */

	enum bz_op op;
	struct bz_composite_call *call;	 /* A composite call has this instead of an op. */
	struct bz_attributes attributes; /* `data` also holds an input's default value. */
	definitions results, operands, after;
	BZ_VEC(struct block *) blocks;
};

struct block {
	definitions parameters, results;
	BZ_VEC(struct statement *) statements;
	int depth;
	bool closed;
};

struct parser {
	struct bz_arena *arena;
	struct bz_graph *graph;
	struct bz_scanner scanner;
	struct bz_map numbered, named; /* They are apart, since an input may be called "1". */
	struct block *block;	       /* This block is being read. */
	struct bz_builder builder;
};

/* Reads a label, after its "%", and returns it with the table that it belongs in. */
static const char *parse_label(struct parser *p, struct bz_map **labels)
{
	*labels = bz_is_digit(bz_scan_peek(&p->scanner)) ? &p->numbered : &p->named;
	return bz_scan_name(&p->scanner);
}

static struct definition *declare(struct parser *p, struct bz_map *labels, const char *label)
{
	void **slot = bz_map_slot(p->arena, labels, label, strlen(label));

	if (*slot)
		bz_raise(BRAZE_ERROR_MODEL, "%%%s is defined twice", label);
	*slot = bz_new(p->arena, struct definition);
	return *slot;
}

static struct definition *parse_reference(struct parser *p)
{
	struct definition *definition;
	struct bz_map *labels;
	const char *label;

	bz_scan_expect(&p->scanner, "%");
	label = parse_label(p, &labels);
	definition = bz_map_get(labels, label, strlen(label));
	if (!definition || !definition->block)
		bz_raise(BRAZE_ERROR_MODEL, "%%%s is not defined above", label);
	if (definition->block->closed)
		bz_raise(BRAZE_ERROR_MODEL, "%%%s belongs to a block that has ended", label);
	return definition;
}

static struct definition *parse_operand(struct parser *p)
{
	struct definition *definition = parse_reference(p);
	const struct statement *node = definition->node;

	if (node && node->op == BZ_OP_PROFILE && !node->operands.count)
		bz_raise(BRAZE_ERROR_MODEL,
			 "a profile node with no operand has no elements to read");
	return definition;
}

static void parse_references(struct parser *p, definitions *list)
{
	for (bool more = bz_scan_peek(&p->scanner) == '%'; more;
	     more = bz_scan_accept(&p->scanner, ","))
		bz_vec_push(p->arena, list, parse_operand(p));
}

static enum braze_dtype parse_dtype(struct bz_scanner *s)
{
	for (int dtype = 0; dtype < BZ_DTYPE_COUNT; dtype++)
		if (bz_scan_accept(s, bz_dtypes[dtype].name))
			return dtype;
	bz_scan_fail(s, "an element type");
}

static enum bz_placement parse_placement(struct bz_scanner *s)
{
	if (!bz_scan_accept(s, "on"))
		return BZ_PLACE_UNKNOWN;
	return bz_placement_named(bz_scan_name(s));
}

static void parse_type(struct bz_scanner *s, struct definition *definition, bool declares)
{
	struct bz_shape *shape = &definition->type.shape;

	bz_scan_expect(s, ":");
	definition->type.dtype = parse_dtype(s);
	while (bz_scan_list(s, shape->rank))
		bz_shape_append(shape, bz_scan_expr(s, declares));
	definition->placement = parse_placement(s);
}

/* Reads definitions, which cannot be referred to until they are given a block. */
static void parse_definitions(struct parser *p, definitions *list)
{
	for (bool more = bz_scan_peek(&p->scanner) == '%'; more;
	     more = bz_scan_accept(&p->scanner, ",")) {
		struct bz_map *labels;
		const char *label;

		bz_scan_expect(&p->scanner, "%");
		label = parse_label(p, &labels);
		bz_vec_push(p->arena, list, declare(p, labels, label));
		parse_type(&p->scanner, list->items[list->count - 1], true);
	}
}

static const char *parse_origin(struct bz_scanner *s)
{
	return bz_scan_accept(s, "from") ? bz_scan_name(s) : NULL;
}

static size_t element_count(struct parser *p, const struct statement *st)
{
	const struct bz_shape *shape = &st->results.items[0]->type.shape;
	int64_t count;

	if (!bz_expr_constant(bz_shape_elements(&p->graph->exprs, shape), &count) || count < 0 ||
	    count > BZ_MAX_SIZE)
		bz_raise(BRAZE_ERROR_MODEL, "the elements of shape %s cannot be listed",
			 bz_shape_string(p->arena, shape));
	return count;
}

static void check_count(size_t listed, size_t expected, const char *what)
{
	if (listed != expected)
		bz_raise(BRAZE_ERROR_MODEL, "expected %zu %s, but found %zu", expected, what,
			 listed);
}

/* Reads what follows the word "segment". */
static const void *parse_location(struct parser *p, size_t bytes)
{
	struct bz_scanner *s = &p->scanner;
	size_t number, offset;
	struct bz_span segment;

	bz_scan_expect(s, "(");
	number = bz_scan_integer(s, 0, INT64_MAX);
	bz_scan_expect(s, ",");
	offset = bz_scan_integer(s, 0, INT64_MAX);
	bz_scan_expect(s, ")");
	if (number >= p->graph->mappings.count)
		bz_raise(BRAZE_ERROR_MODEL, "there is no segment %zu", number);
	segment = p->graph->mappings.items[number];
	if (offset > segment.size || bytes > segment.size - offset)
		bz_raise(BRAZE_ERROR_MODEL,
			 "%zu bytes at %zu do not fit in segment %zu of %zu bytes", bytes, offset,
			 number, segment.size);
	return (const char *)segment.data + offset;
}

static const void *parse_data(struct parser *p, const struct statement *st)
{
	enum braze_dtype dtype = st->results.items[0]->type.dtype;
	size_t count = element_count(p, st), size = bz_dtypes[dtype].size, listed = 0;
	struct bz_text data = { .arena = p->arena };

	if (bz_scan_accept(&p->scanner, "segment"))
		return parse_location(p, count * size);
	for (; bz_scan_list(&p->scanner, listed); listed++) {
		uint64_t element;

		bz_scan_element(&p->scanner, dtype, &element);
		bz_text_append(&data, &element, size);
	}
	check_count(listed, count, "elements");
	return bz_text_string(&data);
}

static const struct bz_expr *const *parse_sizes(struct parser *p, const struct statement *st)
{
	BZ_VEC(const struct bz_expr *) sizes = { 0 };

	while (bz_scan_list(&p->scanner, sizes.count))
		bz_vec_push(p->arena, &sizes, bz_scan_expr(&p->scanner, false));
	check_count(sizes.count, element_count(p, st), "elements");
	return sizes.items;
}

static int parse_axis(struct bz_scanner *s)
{
	return bz_scan_integer(s, 0, BRAZE_MAX_RANK - 1);
}

/* The attributes that have something for each axis of the first operand, or of a window. */
static void parse_per_axis(struct bz_scanner *s, struct statement *st, enum bz_attribute_kind kind)
{
	const definitions *listed = st->op == BZ_OP_WINDOW ? &st->results : &st->operands;
	size_t rank = listed->count ? listed->items[0]->type.shape.rank : 0, i;
	struct bz_attributes *attributes = &st->attributes;

	for (i = 0; bz_scan_list(s, i); i++) {
		if (i == rank)
			bz_raise(BRAZE_ERROR_MODEL, "%s lists more than the operand's %zu axes",
				 bz_attribute_names[kind], rank);
		if (kind == BZ_ATTRIBUTE_REDUCED)
			attributes->reduced |= 1u << parse_axis(s);
		else if (kind == BZ_ATTRIBUTE_STARTS)
			attributes->starts[i] = bz_scan_expr(s, false);
		else if (kind == BZ_ATTRIBUTE_STEPS)
			attributes->steps[i] = bz_scan_integer(s, -BZ_MAX_SIZE, BZ_MAX_SIZE);
		else
			attributes->axes[i] = bz_scan_accept(s, "*") ? BZ_INDEXED : parse_axis(s);
	}
	if (kind != BZ_ATTRIBUTE_REDUCED)
		check_count(i, rank, bz_attribute_names[kind]);
}

static void parse_attribute(struct parser *p, struct statement *st, enum bz_attribute_kind kind)
{
	struct bz_scanner *s = &p->scanner;

	if (bz_attribute_names[kind]) {
		bz_scan_expect(s, bz_attribute_names[kind]);
		bz_scan_expect(s, "=");
	}
	switch (kind) {
	case BZ_ATTRIBUTE_DATA:
		st->attributes.data = parse_data(p, st);
		break;
	case BZ_ATTRIBUTE_SIZES:
		st->attributes.sizes = parse_sizes(p, st);
		break;
	case BZ_ATTRIBUTE_AXIS:
		st->attributes.axis = parse_axis(s);
		break;
	case BZ_ATTRIBUTE_COMBINER:
		st->attributes.combiner = bz_scan_op(s);
		break;
	default:
		parse_per_axis(s, st, kind);
	}
}

static bool next_line(struct bz_scanner *s)
{
	if (bz_scan_peek(s) != '\n')
		bz_scan_fail(s, "the end of the line");
	return bz_scan_next_line(s);
}

static void parse_statement(struct parser *p);

/* Reads a block, after its "{". */
static struct block *parse_block(struct parser *p)
{
	struct block *outer = p->block, *block = bz_new(p->arena, struct block);
	struct bz_scanner *s = &p->scanner;

	block->depth = outer->depth + 1;
	bz_check_depth(block->depth);
	p->block = block;
	parse_definitions(p, &block->parameters);
	bz_vec_each(parameter, &block->parameters)
		(*parameter)->block = block;
	while (next_line(s) && !bz_scan_accept(s, "yield"))
		parse_statement(p);
	parse_references(p, &block->results);
	next_line(s);
	bz_scan_expect(s, "}");
	block->closed = true;
	p->block = outer;
	return block;
}

static void parse_after_operands(struct parser *p, struct statement *st)
{
	struct bz_scanner *s = &p->scanner;

	for (int kind = 0; kind < BZ_ATTRIBUTE_COUNT; kind++)
		if (bz_op_has_attribute(st->op, kind))
			parse_attribute(p, st, kind);
	for (bool more = bz_scan_peek(s) == '{'; more; more = bz_scan_accept(s, "else")) {
		bz_scan_expect(s, "{");
		bz_vec_push(p->arena, &st->blocks, parse_block(p));
	}
	for (bool more = bz_scan_accept(s, "after"); more; more = bz_scan_accept(s, ",")) {
		struct definition *earlier = parse_reference(p);

		if (!earlier->node)
			bz_raise(BRAZE_ERROR_MODEL, "a node can only be after other nodes");
		if (earlier->node->op == BZ_OP_STORE)
			bz_raise(BRAZE_ERROR_MODEL,
				 "nothing can be after a store, which comes last");
		bz_vec_push(p->arena, &st->after, earlier);
	}
}

static void parse_node(struct parser *p, struct statement *st)
{
	struct bz_scanner *s = &p->scanner;
	size_t symbols = p->graph->symbols.count;

	parse_definitions(p, &st->results);
	bz_scan_expect(s, "=");
	if (bz_scan_accept(s, "call"))
		st->call = bz_composite_scan(s);
	else
		st->op = bz_scan_op(s);
	if (p->graph->symbols.count > symbols &&
	    (st->call || bz_ops[st->op].kind != BZ_KIND_CONTROL))
		bz_raise(BRAZE_ERROR_MODEL, "nothing above gives a size of %s",
			 bz_shape_string(p->arena, &st->results.items[0]->type.shape));
	parse_references(p, &st->operands);
	if (st->call)
		bz_composite_scan_parameters(s, st->call);
	else
		parse_after_operands(p, st);
	st->name = parse_origin(s);
	bz_vec_each(result, &st->results) {
		(*result)->block = p->block;
		(*result)->node = st;
	}
}

static void parse_input(struct parser *p, struct statement *st)
{
	st->name = bz_scan_name(&p->scanner);
	bz_vec_push(p->arena, &st->results, declare(p, &p->named, st->name));
	st->results.items[0]->block = p->block;
	parse_type(&p->scanner, st->results.items[0], true);
	if (!bz_scan_accept(&p->scanner, "="))
		return;
	st->is_seed = bz_scan_accept(&p->scanner, "random");
	if (!st->is_seed && bz_scan_accept(&p->scanner, "size"))
		st->size = bz_scan_expr(&p->scanner, true);
	else if (!st->is_seed)
		st->attributes.data = parse_data(p, st);
}

static void parse_guard(struct parser *p, struct statement *st)
{
	struct bz_scanner *s = &p->scanner;

	/* Guards come first, and may speak of sizes that nodes below take from data. */
	st->guard.left = bz_scan_expr(s, true);
	for (st->guard.relation = 0; !bz_scan_accept(s, bz_relation_symbols[st->guard.relation]);)
		if (++st->guard.relation == BZ_RELATION_COUNT)
			bz_scan_fail(s, "'==', '<=' or broadcasts_to");
	st->guard.right = bz_scan_expr(s, true);
	st->guard.origin = parse_origin(s);
}

static void parse_output(struct parser *p, struct statement *st)
{
	st->name = bz_scan_name(&p->scanner);
	bz_scan_expect(&p->scanner, "=");
	bz_vec_push(p->arena, &st->operands, parse_operand(p));
}

static void parse_kept_input(struct parser *p, struct statement *st)
{
	struct definition *input = parse_reference(p);

	if (input->node)
		bz_raise(BRAZE_ERROR_MODEL, "state must name inputs, not nodes");
	bz_vec_push(p->arena, &st->operands, input);
}

static void parse_state(struct parser *p, struct statement *st)
{
	struct bz_scanner *s = &p->scanner;

	st->name = bz_scan_name(s);
	bz_scan_expect(s, "into");
	parse_kept_input(p, st);
	if (!bz_scan_accept(s, "appends"))
		return;
	st->size = bz_scan_expr(s, false);
	bz_scan_expect(s, "after");
	parse_kept_input(p, st);
	bz_scan_expect(s, "axis");
	bz_scan_expect(s, "=");
	st->attributes.axis = (int)bz_scan_integer(s, 0, BRAZE_MAX_RANK - 1);
	st->is_in_order = bz_scan_accept(s, "in_order");
	if (bz_scan_accept(s, "at"))
		parse_kept_input(p, st);
}

static void give_value(struct definition *definition, struct bz_value *value)
{
	definition->value = value;
	value->placement = definition->placement;
}

static void build_input(struct parser *p, struct statement *st)
{
	struct definition *input = st->results.items[0];

	input->input = p->graph->inputs.count;
	give_value(input,
		   bz_graph_add_input(p->graph, st->name, input->type.dtype, &input->type.shape));
	p->graph->inputs.items[p->graph->inputs.count - 1].fallback = st->attributes.data;
	if (st->is_seed)
		bz_graph_make_seed(p->graph);
	if (st->size)
		bz_graph_make_size(p->graph, st->size);
}

static void build_guard(struct parser *p, struct statement *st)
{
	bz_graph_require(p->graph, p->builder.block, st->guard);
}

static void build_statements(struct parser *p, const struct block *block);

static struct bz_block *build_block(struct parser *p, const struct block *block)
{
	struct bz_builder outer = p->builder, inner = bz_builder_inside(&outer);

	p->builder = inner;
	bz_vec_each(parameter, &block->parameters)
		give_value(*parameter,
			   bz_block_add_parameter(p->graph, inner.block, (*parameter)->type.dtype,
						  &(*parameter)->type.shape));
	build_statements(p, block);
	bz_vec_each(result, &block->results)
		bz_block_add_result(p->graph, inner.block, (*result)->value);
	p->builder = outer;
	return inner.block;
}

static void build_node(struct parser *p, struct statement *st)
{
	struct bz_value **operands = bz_new_array(p->arena, struct bz_value *, st->operands.count);
	struct bz_block **blocks = bz_new_array(p->arena, struct bz_block *, st->blocks.count);
	struct bz_type *types = bz_new_array(p->arena, struct bz_type, st->results.count);
	const struct bz_blueprint plan = { st->op, &st->attributes,  operands, st->operands.count,
					   blocks, st->blocks.count, types,    st->results.count };
	struct bz_node *node;

	for (size_t i = 0; i < st->operands.count; i++)
		operands[i] = st->operands.items[i]->value;
	for (size_t i = 0; i < st->blocks.count; i++)
		blocks[i] = build_block(p, st->blocks.items[i]);
	for (size_t i = 0; i < st->results.count; i++)
		types[i] = st->results.items[i]->type;
	p->scanner.line = st->line;
	p->builder.origin = st->name;
	if (st->call) {
		struct bz_value **results = bz_composite_build(&p->builder, st->call, &plan);

		for (size_t i = 0; i < st->results.count; i++)
			give_value(st->results.items[i], results[i]);
		return;
	}
	node = bz_build_node(&p->builder, &plan);
	for (size_t i = 0; i < st->results.count; i++)
		give_value(st->results.items[i], &node->results[i]);
	bz_vec_each(earlier, &st->after)
		bz_vec_push(p->arena, &node->after, (*earlier)->value->node);
}

static void build_output(struct parser *p, struct statement *st)
{
	bz_graph_add_output(p->graph, st->name, st->operands.items[0]->value);
}

static void build_state(struct parser *p, struct statement *st)
{
	struct bz_state_entry kept = { st->name, .input = st->operands.items[0]->input,
				       .added = st->size, .axis = st->attributes.axis };

	if (kept.added)
		kept.length_input = st->operands.items[1]->input;
	kept.room_axis = st->is_in_order ? kept.axis : 0;
	kept.has_positions = st->operands.count > 2;
	if (kept.has_positions)
		kept.positions_input = st->operands.items[2]->input;
	bz_graph_keep(p->graph, kept);
}

static const struct {
	void (*parse)(struct parser *p, struct statement *st);
	void (*build)(struct parser *p, struct statement *st);
} statement_kinds[] = {
	[INPUT] = { parse_input, build_input }, [GUARD] = { parse_guard, build_guard },
	[NODE] = { parse_node, build_node },	[OUTPUT] = { parse_output, build_output },
	[STATE] = { parse_state, build_state },
};

static enum statement_kind parse_opening(struct parser *p)
{
	struct bz_scanner *s = &p->scanner;

	if (bz_scan_peek(s) == '%')
		return NODE;
	if (bz_scan_accept(s, "guard"))
		return GUARD;
	if (p->block->depth)
		bz_scan_fail(s, "guard, yield or a %value");
	if (bz_scan_accept(s, "input"))
		return INPUT;
	if (bz_scan_accept(s, "output"))
		return OUTPUT;
	if (bz_scan_accept(s, "state"))
		return STATE;
	bz_scan_fail(s, "input, guard, output, state or a %value");
}

static void parse_statement(struct parser *p)
{
	struct statement *st = bz_new(p->arena, struct statement);

	st->kind = parse_opening(p);
	st->line = p->scanner.line;
	statement_kinds[st->kind].parse(p, st);
	bz_vec_push(p->arena, &p->block->statements, st);
}

static void build_statements(struct parser *p, const struct block *block)
{
	bz_vec_each(st, &block->statements) {
		p->scanner.line = (*st)->line;
		statement_kinds[(*st)->kind].build(p, *st);
	}
}

/* Lines of nodes are counted first, which takes a fraction of the time that reading them does. */
static void check_length(struct bz_scanner scanner)
{
	for (size_t nodes = 0; scanner.at && bz_scan_next_line(&scanner);) {
		nodes += bz_scan_peek(&scanner) == '%';
		if (nodes > BZ_MAX_VALUES)
			bz_raise(BRAZE_ERROR_UNSUPPORTED, "the graph has more than %zu nodes",
				 BZ_MAX_VALUES);
		scanner.at = memchr(scanner.at, '\n', scanner.end - scanner.at);
	}
}

static void parse_graph(void *context)
{
	struct parser *p = context;
	struct bz_scanner *s = &p->scanner;
	int64_t version;

	bz_scan_next_line(s);
	bz_scan_expect(s, BZ_TEXT_MAGIC);
	version = bz_scan_integer(s, 0, INT64_MAX);
	if (version != BZ_TEXT_VERSION)
		bz_raise(BRAZE_ERROR_UNSUPPORTED,
			 "the graph is of version %" PRId64 ", but braze reads version %d", version,
			 BZ_TEXT_VERSION);
	check_length(*s);
	while (next_line(s)) {
		if (bz_scan_accept(s, "source_nodes"))
			p->graph->source_node_count = bz_scan_integer(s, 0, INT64_MAX);
		else
			parse_statement(p);
	}

	p->builder = bz_builder_at_end(p->graph);
	build_statements(p, p->block);
	if (!p->graph->outputs.count && !bz_graph_writes(p->graph))
		bz_raise(BRAZE_ERROR_MODEL, "the graph ends without an output");
	bz_upgrade_state_ports(p->graph);
	bz_check_sizes_known(p->graph);
}

static bool begins_with(const char *text, size_t size, const char *mark)
{
	return size >= strlen(mark) && !memcmp(text, mark, strlen(mark));
}

static bool is_utf16(const char *text, size_t size)
{
	return begins_with(text, size, "\xff\xfe") || begins_with(text, size, "\xfe\xff");
}

/* Editors on Windows put a byte-order mark before UTF-8. */
static struct bz_scanner start_scanning(struct bz_graph *graph, const char *text, size_t size)
{
	struct bz_scanner scanner = { graph, text, size ? text + size : text, 1 };

	if (begins_with(text, size, UTF8_MARK))
		scanner.at += strlen(UTF8_MARK);
	return scanner;
}

bool bz_graph_text_recognise(const char *text, size_t size)
{
	struct bz_scanner scanner = start_scanning(NULL, text, size);

	if (is_utf16(text, size))
		return true;
	return bz_scan_next_line(&scanner) && bz_scan_accept(&scanner, BZ_TEXT_MAGIC);
}

struct bz_graph *bz_graph_parse(struct bz_arena *arena, const char *text, size_t size,
				const struct bz_span *segments, size_t segment_count)
{
	struct parser p = { .arena = arena,
			    .graph = bz_graph_new(arena),
			    .block = bz_new(arena, struct block) };
	struct braze_error *error;

	p.scanner = start_scanning(p.graph, text, size);
	for (size_t i = 0; i < segment_count; i++)
		bz_vec_push(arena, &p.graph->mappings, segments[i]);
	error = bz_try(parse_graph, &p);
	bz_raise_if(bz_error_wrap(error, "line %zu", p.scanner.line));
	return p.graph;
}

struct bz_graph *bz_graph_parse_file(struct bz_arena *arena, struct bz_span file)
{
	const char *text = file.data;
	size_t length = strnlen(text, file.size);

	if (is_utf16(text, file.size))
		bz_raise(BRAZE_ERROR_MODEL, "this is UTF-16 text; save a text graph as UTF-8");
	if (length == file.size)
		return bz_graph_parse(arena, text, length, NULL, 0);
	return bz_graph_parse(arena, text, length,
			      &(struct bz_span){ text + length + 1, file.size - length - 1 }, 1);
}
