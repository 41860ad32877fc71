/* SPDX-License-Identifier: MIT */
/*
 * The graph: SSA values, made by nodes that stand in order in blocks.
 *
 * Everything lives in the graph's arena, and every function here may raise. A node has one result
 * and no blocks, but for those of control.h. It can be ordered after nodes that it does not read.
 */
#ifndef BZ_IR_GRAPH_H
#define BZ_IR_GRAPH_H

#include "base/relation.h"
#include "base/vec.h"
#include "compiler/ir/ops.h"
#include "compiler/shape/expr.h"

/* Compiling may make at most so many values, counting those that passes replace. */
#define BZ_MAX_VALUES ((size_t)1 << 20)

struct bz_shape {
	int rank;
	const struct bz_expr *dims[BRAZE_MAX_RANK];
};

enum bz_placement {
	BZ_PLACE_UNKNOWN,
	BZ_PLACE_CPU,
	BZ_PLACE_GPU,
};

/* One read of a value: a node's operand, or a block's result. */
struct bz_use {
	struct bz_value *value;
	struct bz_node *node; /* This is NULL for a block's result. */
	struct bz_use *next, **link;
};

struct bz_value {
	size_t id; /* It is below the graph's value_count, and indexes side tables. */
	enum braze_dtype dtype;
	struct bz_shape shape;
	enum bz_placement placement;
	struct bz_node *node; /* This is NULL for a block's parameter. */
	struct bz_use *uses;
};

/* In a gather's or scatter's `axes`: an index operand drives this axis. */
#define BZ_INDEXED (-1)

/* An operation has the attributes that ops.h names. The others stay zero. */
struct bz_attributes {
	int axis;
	int axes[BRAZE_MAX_RANK];
	uint32_t reduced; /* It has a bit for each axis. */
	enum bz_op combiner;
	const struct bz_expr *starts[BRAZE_MAX_RANK];
	int64_t steps[BRAZE_MAX_RANK];
	const struct bz_expr *const *sizes; /* There is one for each element. */
	const void *data; /* A constant's elements are row-major, and not always aligned. */
};

struct bz_node {
	enum bz_op op;
	struct bz_attributes attributes;
	const char *origin; /* It names the source model's node, or is NULL. */
	size_t operand_count, result_count;
	struct bz_use *operands;
	struct bz_value *results;
	BZ_VEC(struct bz_block *) blocks;
	BZ_VEC(struct bz_node *) after; /* These are control dependences. */
	struct bz_block *block;		/* This is NULL once the node is removed. */
	struct bz_node *previous, *next;
};

/* A fact about sizes that compiling relied on. It is checked as soon as they are known. */
struct bz_guard {
	const struct bz_expr *left;
	enum bz_relation relation;
	const struct bz_expr *right;
	const char *origin; /* It names the node that needs the guard, or is NULL. */
};

/* These are the relations' symbols in the text form and in messages. */
extern const char *const bz_relation_symbols[BZ_RELATION_COUNT];

/* A block's nodes may read the values above it in the enclosing blocks. */
struct bz_block {
	BZ_VEC(struct bz_value *) parameters;
	BZ_VEC(struct bz_use *) results;
	BZ_VEC(struct bz_guard) guards; /* They must hold only if the block runs. */
	struct bz_node *first, *last;
	int depth; /* This is zero for a graph's body. */
};

struct bz_input {
	const char *name;
	const void *fallback; /* This is the input's default value, or NULL. */
	bool is_seed; /* A run that is not given this int64 draws a random, negative one instead. */
	const struct bz_expr *size; /* This is the size that the int64's value gives, or NULL. */
};

/* An output that goes back to an input from one run to the next, under the option `state`. */
struct bz_state_entry {
	const char *output;
	size_t position; /* It counts the model's outputs, caches included. */
	size_t input;

	/*
	 * A cache is no result of the graph. Its input has room to spare, and the graph stores
	 * `added` positions after those in use.
	 */
	const struct bz_expr *added; /* This is NULL if the output is no cache. */
	size_t length_input;	     /* Its value is the number of positions in use. */
	int axis;		     /* The model's tensor grows along this. */
	int room_axis; /* The input has that axis here: in the same place, or first. */

	/*
	 * If the entries of a batch have lengths of their own, the graph also stores to this
	 * int64[batch, added] the position that the runtime then moves each new row to.
	 */
	bool has_positions;
	size_t positions_input;
};

/* Each dimension of an input is a constant or a plain symbol. Other symbols come from data. */
struct bz_graph {
	struct bz_arena *arena;
	struct bz_exprs exprs;
	struct bz_block body;
	BZ_VEC(struct bz_input) inputs;	    /* They are parallel to body.parameters. */
	BZ_VEC(const char *) outputs;	    /* These names are parallel to body.results. */
	BZ_VEC(struct bz_state_entry) kept; /* They are in the order of their positions. */
	/* Constants lie in this memory, which outlives the graph. */
	BZ_VEC(struct bz_span) mappings;
	bool maps_segments; /* The mappings are a program's, and already compact. */
	struct bz_map symbols, input_names, output_names, guard_set;
	size_t value_count;
	size_t cache_count;	  /* So many of `kept` are caches. */
	size_t folded_bytes;	  /* Folding has written so many bytes, and limits them. */
	size_t smallest_region;	  /* Outlining keeps no smaller region. Zero gives the default. */
	size_t source_node_count; /* The user's model had so many nodes. */
};

#define bz_each_node(node, block)                                 \
	for (struct bz_node *node = (block)->first, *node##_next; \
	     (node) && (node##_next = (node)->next, true); (node) = node##_next)
#define bz_each_node_reverse(node, block)                        \
	for (struct bz_node *node = (block)->last, *node##_next; \
	     (node) && (node##_next = (node)->previous, true); (node) = node##_next)
#define bz_each_use(use, value) for (struct bz_use *use = (value)->uses; use; (use) = (use)->next)

static inline struct bz_value *bz_operand(const struct bz_node *node, size_t index)
{
	return node->operands[index].value;
}

static inline bool bz_made_by(const struct bz_value *value, enum bz_op op)
{
	return value->node && value->node->op == op;
}

/* An int8 matmul accumulates this many elements of K per step. Selection pads K to a multiple. */
#define BZ_INT8_PER_STEP 4

static inline bool bz_multiplies_bytes(const struct bz_node *node)
{
	return node->op == BZ_OP_CONTRACT && bz_operand(node, 0)->dtype == BRAZE_UINT8 &&
	       bz_operand(node, 1)->dtype == BRAZE_INT8 && node->results->dtype == BRAZE_INT32;
}

/*
 * Returns whether a run has to do anything for @node. Every limit on the size of a block goes by
 * this.
 */
static inline bool bz_is_executed(const struct bz_node *node)
{
	return node->op != BZ_OP_CONSTANT && node->op != BZ_OP_PROFILE;
}

/* Counts the executed nodes of @block and of the blocks within it, up to @limit. */
size_t bz_count_executed(const struct bz_block *block, size_t limit);

/* Returns whether @block or one within it has an @op node. */
bool bz_block_has(const struct bz_block *block, enum bz_op op);

/* Returns whether a `store` replaces all of its input, element for element. */
bool bz_stores_whole(const struct bz_node *store);

static inline bool bz_graph_writes(const struct bz_graph *graph)
{
	return bz_block_has(&graph->body, BZ_OP_WRITE) || bz_block_has(&graph->body, BZ_OP_STORE);
}

struct bz_graph *bz_graph_new(struct bz_arena *arena);

/* Returns the symbolic dimension called @name, which is made on first use. */
const struct bz_expr *bz_graph_symbol(struct bz_graph *graph, const char *name);

/* Returns a symbol with a new name, for a size that will come from data. */
const struct bz_expr *bz_graph_fresh_symbol(struct bz_graph *graph);

struct bz_value *bz_block_add_parameter(struct bz_graph *graph, struct bz_block *block,
					enum braze_dtype dtype, const struct bz_shape *shape);
void bz_block_add_result(struct bz_graph *graph, struct bz_block *block, struct bz_value *value);
void bz_block_insert_result(struct bz_graph *graph, struct bz_block *block, size_t position,
			    struct bz_value *value);

bool bz_is_input_size(const struct bz_expr *dim);

/* Raises if its fixed sizes alone make a tensor too large. Those of zero are left out. */
void bz_check_bytes(struct bz_arena *arena, enum braze_dtype dtype, const struct bz_shape *shape);

/* Returns a table by value id, which marks the inputs that a `store` changes. */
bool *bz_stored_inputs(const struct bz_graph *graph);

/* Makes the newest input a seed. The evaluator takes zero for one that it is not given. */
void bz_graph_make_seed(struct bz_graph *graph);

/* Makes the newest input, an int64[], give @size. */
void bz_graph_make_size(struct bz_graph *graph, const struct bz_expr *size);

/* Adds an int64[] input whose value gives @size, and returns its position. */
size_t bz_graph_add_size(struct bz_graph *graph, const char *name, const struct bz_expr *size);

/* These two copy @name, and raise if it is taken. */
struct bz_value *bz_graph_add_input(struct bz_graph *graph, const char *name,
				    enum braze_dtype dtype, const struct bz_shape *shape);
void bz_graph_add_output(struct bz_graph *graph, const char *name, struct bz_value *value);

/* Does nothing if the fact is proven, raises if it is false, and otherwise adds a guard. */
void bz_graph_require(struct bz_graph *graph, struct bz_block *block, struct bz_guard guard);

/* Returns whether a guard of @block, or of the graph's body, requires @a and @b to be equal. */
bool bz_graph_requires_equal(const struct bz_graph *graph, const struct bz_block *block,
			     const struct bz_expr *a, const struct bz_expr *b);

/* Unlinks @node, whose results have no uses. The loops above may remove their current node. */
void bz_node_remove(struct bz_node *node);

/* Takes away @node's operands and blocks. */
void bz_node_let_go(struct bz_node *node);

/* Turns @node, whose results have no uses, into a copy of @value, for what is ordered after it. */
void bz_node_become_copy(struct bz_graph *graph, struct bz_node *node, struct bz_value *value);

/* Moves the stores up to @last, in order, to the end of the graph. Their readers get their sources.
 */
void bz_sink_stores(struct bz_graph *graph, const struct bz_node *last);

/* Moves @node in front of @before, or for NULL to the end of @block. It may be in no block yet. */
void bz_node_move(struct bz_node *node, struct bz_block *block, struct bz_node *before);

void bz_use_set(struct bz_use *use, struct bz_value *value);

/* Moves every use, graph outputs included, to @replacement, which has the same type and shape. */
void bz_value_replace(struct bz_value *value, struct bz_value *replacement);

/* Adds an axis at the end, or raises if there would be more than BRAZE_MAX_RANK. */
void bz_shape_append(struct bz_shape *shape, const struct bz_expr *size);

bool bz_shape_equal(const struct bz_shape *a, const struct bz_shape *b);
const struct bz_expr *bz_shape_elements(struct bz_exprs *pool, const struct bz_shape *shape);
const struct bz_expr *bz_value_bytes(struct bz_exprs *pool, const struct bz_value *value);

/* Formats a shape for messages, as in "[batch, 384]". */
const char *bz_shape_string(struct bz_arena *arena, const struct bz_shape *shape);

#endif
